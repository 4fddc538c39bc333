"""The merge loop: a resumable kernel that merges until enough clusters are out of candidates.

Invariant: for every two live clusters, the key of at least one is at most their distance. So when
the smallest key is an exact distance, that pair is a closest one.

A cluster that cannot go on is *parked*: as a query if it needs a scan, else merely held. Centroid
and median then stop merging. Under the other linkages no merge brings a cluster closer, and each
key bounds all its cluster's distances: so two unparked clusters at the top are each other's
nearest, and may merge ahead of their turn. Sorting by height restores the order.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from numahac.arrays import Bytes, Doubles, Ints, Longs, signed
from numahac.engines.candidates import (
    MERGES,
    TIE,
    Lists,
    expect_list,
    front,
    is_current,
    is_exact,
    nearest_bound,
)
from numahac.engines.space import (
    Engine,
    Merges,
    Monitor,
    Pace,
    Request,
    expect,
    must_scan,
    settle,
    unite,
)
from numahac.jit import helper, inlined, kernel
from numahac.linkages import INVERTING, inverts
from numahac.tournament import Tournament, key_of, new_tournament, set_key, top, upcoming

_NEARLY_OUT = 2  # a parked cluster with this few candidates joins the scan
_NEVER, _ASKED, _SCANNED = range(3)


class _Loop(NamedTuple):
    queue: Tournament
    coming: Longs  # the last few slots that were seen to near the top
    queries: Ints
    held: Ints
    held_keys: Doubles
    waiting: Ints
    scans: Bytes  # for each slot: _NEVER, _ASKED or _SCANNED
    summits: Doubles  # for each slot, the height of its last merge
    frontier: Doubles  # the least key at which a cluster was parked: in this round, and before
    asked: Longs  # one number: how many slots are _ASKED
    pairs: Longs
    heights: Doubles


@helper
def _expect(space: Any, lists: Lists, coming: Longs, x: int) -> None:
    """Fetch in stages, as each address comes from memory that the stage before has fetched."""
    expect_list(lists, x)
    expect(space, x, signed(0))
    expect(space, coming[1], signed(1))
    expect(space, coming[3], signed(2))
    coming[0], coming[1], coming[2], coming[3] = x, coming[0], coming[1], coming[2]


@inlined
def _requeue(space: Any, lists: Lists, loop: _Loop, x: int, key: float) -> None:
    before = upcoming(loop.queue, x)
    set_key(loop.queue, x, key)
    if upcoming(loop.queue, x) != before:
        _expect(space, lists, loop.coming, upcoming(loop.queue, x))


@inlined
def _merge(space: Any, lists: Lists, loop: _Loop, x: int, lowest: float) -> None:
    kept, gone, height = x, signed(front(lists, x).slot), front(lists, x).bound
    if space.clusters[gone].size > space.clusters[kept].size:  # the larger keeps its slot
        kept, gone = gone, kept
    step = lists.tally[MERGES]
    loop.pairs[step, 0], loop.pairs[step, 1], loop.heights[step] = kept, gone, height
    if not inverts(space.rule):  # among ties, rounding must not sort a parent before its child
        loop.heights[step] = max(height, loop.summits[kept], loop.summits[gone])
        loop.summits[kept] = loop.heights[step]
    unite(space, lists, kept, gone, height, lowest)
    _requeue(space, lists, loop, gone, math.inf)
    _requeue(space, lists, loop, kept, nearest_bound(lists, kept))


@inlined
def has_exact_front(lists: Lists, x: int, limit: float) -> bool:
    if not lists.heads[x].count:
        return False
    entry = front(lists, x)
    return entry.bound <= limit and is_exact(entry) and is_current(lists, entry)


@inlined
def _is_parked(loop: _Loop, x: int) -> bool:
    return key_of(loop.queue, x) == math.inf


@inlined
def _ask(space: Any, lists: Lists, loop: _Loop, x: int, queries: int) -> int:
    """Park x as a query, unless it is one. Return the number of queries."""
    if loop.scans[x] == _ASKED:
        return queries
    _requeue(space, lists, loop, x, math.inf)
    loop.queries[queries], loop.scans[x] = x, _ASKED
    loop.asked[0] += 1
    return queries + 1


@inlined
def _awaited(space: Any, lists: Lists, loop: _Loop, x: int) -> int:
    """Return the cluster whose scan will let x go on.

    When a hub grows, many clusters lose their distance to it. One scan of the hub serves all.
    """
    if loop.scans[x] == _SCANNED and lists.heads[x].count > _NEARLY_OUT:
        y = signed(front(lists, x).slot)
        is_larger = space.clusters[y].size > space.clusters[x].size
        if is_larger and front(lists, x).bound < lists.heads[x].floor:
            return y
    return x


@kernel
def _advance(space: Any, lists: Lists, loop: _Loop, pace: Pace, scanned: Ints) -> tuple[int, int]:
    """Requeue the clusters just `scanned`, and merge. Return how many are queries, and waiting."""
    for slot in scanned:
        set_key(loop.queue, signed(slot), nearest_bound(lists, signed(slot)))
        loop.asked[0] -= loop.scans[slot] == _ASKED
        loop.scans[slot] = _SCANNED if loop.scans[slot] else _NEVER
    queries = held = waiting = signed(0)
    loop.frontier[1] = loop.frontier[0] if loop.asked[0] else math.inf
    while lists.tally[MERGES] < len(loop.heights):
        x, key = top(loop.queue)
        if key == math.inf or queries == pace.most_queries or held == pace.most_held:
            break
        merging = not (must_scan(space) or (queries and inverts(space.rule)))
        settle(space, lists, x, key * TIE if merging else -1.0)
        ready = merging and has_exact_front(lists, x, key * TIE)
        if ready and not (loop.asked[0] and _is_parked(loop, signed(front(lists, x).slot))):
            _merge(space, lists, loop, x, key)
            continue
        if not ready and nearest_bound(lists, x) > key:
            _requeue(space, lists, loop, x, nearest_bound(lists, x))
            continue
        head, y = lists.heads[x], -1
        loop.frontier[0] = min(key, loop.frontier[0]) if queries or held else key
        if (head.count <= _NEARLY_OUT and head.floor < math.inf) or (merging and not ready):
            y = _awaited(space, lists, loop, x)
            queries = _ask(space, lists, loop, y, queries)
        if y != x:
            _requeue(space, lists, loop, x, math.inf)
            loop.held[held], loop.held_keys[held] = x, key
            loop.waiting[waiting, 0], loop.waiting[waiting, 1] = x, y
            held, waiting = held + 1, waiting + (y >= 0)
    for index in range(held):
        if loop.scans[loop.held[index]] != _ASKED:  # no query may merge while its scan runs
            set_key(loop.queue, signed(loop.held[index]), loop.held_keys[index])
    return queries, waiting


def merge_all(engine: Engine, is_enough: Monitor) -> Merges:
    space, lists, pace = engine.space, engine.lists, engine.pace
    slots = len(lists.heads)
    loop = _Loop(
        new_tournament(slots),
        np.zeros(4, np.int64),
        np.empty(pace.most_queries, np.int32),
        np.empty(pace.most_held, np.int32),
        np.empty(pace.most_held),
        np.empty((pace.most_held, 2), np.int32),
        np.full(slots, _NEVER, np.uint8),
        np.zeros(slots),
        np.zeros(2),
        np.zeros(1, np.int64),
        np.empty((slots - 1, 2), np.int64),
        np.empty(slots - 1),
    )
    scanned, before = np.arange(slots, dtype=np.int32), 0
    while True:
        count, waiting = _advance(space, lists, loop, engine.pace, scanned)
        done = lists.tally[MERGES]
        if done == slots - 1 or is_enough(loop.heights[:done], loop.frontier.min):
            break
        queries, merged = loop.queries[:count].copy(), loop.pairs[before:done]
        scanned, before = engine.refill(Request(queries, merged, loop.waiting[:waiting])), done
    if loop.asked[0] > count:  # a scan is still running
        engine.refill(Request(loop.queries[:0], loop.pairs[before:done], loop.waiting[:0]))
    merges = Merges(loop.pairs[:done], loop.heights[:done])
    return merges if space.rule in INVERTING else merges.by_height()
