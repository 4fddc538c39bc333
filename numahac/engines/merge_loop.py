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

from numahac.arrays import Doubles, Ints, Longs, signed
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
from numahac.engines.space import Engine, Merges, Pace, must_scan, settle, unite
from numahac.jit import inlined, kernel
from numahac.linkages import INVERTING, inverts
from numahac.tournament import Tournament, key_of, new_tournament, set_key, top, upcoming

_NEARLY_OUT = 2  # a parked cluster with this few candidates joins the scan


class _Loop(NamedTuple):
    queue: Tournament
    queries: Ints
    held: Ints
    held_keys: Doubles
    summits: Doubles  # for each slot, the height of its last merge
    pairs: Longs
    heights: Doubles


@inlined
def _requeue(lists: Lists, loop: _Loop, x: int, key: float) -> None:
    set_key(loop.queue, x, key)
    expect_list(lists, upcoming(loop.queue, x))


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
    _requeue(lists, loop, gone, math.inf)
    _requeue(lists, loop, kept, nearest_bound(lists, kept))


@inlined
def _has_exact_front(lists: Lists, x: int, limit: float) -> bool:
    if not lists.heads[x].count:
        return False
    entry = front(lists, x)
    return entry.bound <= limit and is_exact(entry) and is_current(lists, entry)


@kernel
def _advance(space: Any, lists: Lists, loop: _Loop, pace: Pace, scanned: Ints) -> int:
    """Requeue the clusters just `scanned`, and merge. Return the number of new queries."""
    for slot in scanned:
        set_key(loop.queue, signed(slot), nearest_bound(lists, signed(slot)))
    queries = held = 0
    while lists.tally[MERGES] < len(loop.heights):
        x, key = top(loop.queue)
        if key == math.inf or queries == pace.most_queries or held == pace.most_held:
            break
        merging = not (must_scan(space) or (queries and inverts(space.rule)))
        settle(space, lists, x, key * TIE if merging else -1.0)
        ready = merging and _has_exact_front(lists, x, key * TIE)
        if ready and (not queries or key_of(loop.queue, signed(front(lists, x).slot)) < math.inf):
            _merge(space, lists, loop, x, key)
        elif not ready and nearest_bound(lists, x) > key:
            _requeue(lists, loop, x, nearest_bound(lists, x))
        else:
            _requeue(lists, loop, x, math.inf)
            head = lists.heads[x]
            nearly_out = head.count <= _NEARLY_OUT and head.floor < math.inf
            if nearly_out or (merging and not ready):
                loop.queries[queries] = x
                queries += 1
            else:
                loop.held[held], loop.held_keys[held] = x, key
                held += 1
    for index in range(held):
        set_key(loop.queue, signed(loop.held[index]), loop.held_keys[index])
    return queries


def merge_all(engine: Engine) -> Merges:
    space, lists, pace = engine.space, engine.lists, engine.pace
    slots = len(lists.heads)
    loop = _Loop(
        new_tournament(slots),
        np.empty(pace.most_queries, np.int32),
        np.empty(pace.most_held, np.int32),
        np.empty(pace.most_held),
        np.zeros(slots),
        np.empty((slots - 1, 2), np.int64),
        np.empty(slots - 1),
    )
    scanned, before = np.arange(slots, dtype=np.int32), 0
    while True:
        count = _advance(space, lists, loop, engine.pace, scanned)
        if (done := lists.tally[MERGES]) == slots - 1:
            break
        scanned, before = engine.refill(loop.queries[:count].copy(), loop.pairs[before:done]), done
    merges = Merges(loop.pairs, loop.heights)
    return merges if space.rule in INVERTING else merges.by_height()
