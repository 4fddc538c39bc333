"""The merge loop: a resumable kernel that merges until some cluster runs out of candidates.

Invariant: for every two live clusters, the key of at least one is at most their distance. So when
the smallest key is an exact distance, that pair is a closest one.

Under centroid and median a new cluster may undercut other floors. It is then *young*: compared
directly with each later new cluster, until a scan publishes it to the lists of all that it passes.
"""

import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs
from numahac.engines import sketches as sk
from numahac.engines.candidates import MERGES, TIE, Lists, expect_list, front, nearest_bound
from numahac.engines.centres import Centres
from numahac.engines.refinement import (
    HUNGRY_MEALS,
    ask,
    introduce,
    limit_word,
    settle,
    unite,
    wants_exact_scan,
)
from numahac.jit import inlined, kernel
from numahac.linkages import inverts
from numahac.tournament import Tournament, key_of, new_tournament, set_key, top, upcoming

import os

E = lambda k, v: int(os.environ.get(k, v))
MOST_YOUNG = 96
MOST_EXACT = 64  # exact scans in a batch; each may report every cluster
MOST_QUERIES = 256
_LOOK = 1024

# Rows of `Loop.rosters`.
QUERIES, MOVED, NOTED, _YOUNG, _HELD = range(5)


class Loop(NamedTuple):
    queue: Tournament
    rosters: Ints
    counts: Longs  # the length of each roster
    pairs: Longs
    heights: Doubles
    held_keys: Doubles
    least_size: float
    tune: Longs


def new_loop(slots: int, least_size: float) -> Loop:
    """Return a loop in which every cluster has just been scanned."""
    rosters, counts = np.empty((5, 2 * slots), np.int32), np.zeros(5, np.int64)
    rosters[QUERIES, :slots], counts[QUERIES] = np.arange(slots), slots
    pairs, heights = np.empty((slots - 1, 2), np.int64), np.empty(slots - 1)
    return Loop(
        new_tournament(slots),
        rosters,
        counts,
        pairs,
        heights,
        np.empty(slots),
        least_size,
        np.array([E("MQ", 256), E("LOOK", 512), E("MY", 96), E("DIV", 8), E("LOW", 2)]),
    )


@inlined
def _enrol(loop: Loop, which: int, slot: int) -> None:
    loop.rosters[which, loop.counts[which]] = slot
    loop.counts[which] += 1


@inlined
def _requeue(lists: Lists, loop: Loop, x: int, key: float) -> None:
    set_key(loop.queue, x, key)
    expect_list(lists, upcoming(loop.queue, x))


@inlined
def _note_floor(centres: Centres, lists: Lists, loop: Loop, x: int) -> None:
    centres.sketches[x, sk.FLOOR] = limit_word(lists.heads[x].floor)


@inlined
def _resume(centres: Centres, lists: Lists, loop: Loop) -> None:
    """Requeue the clusters that were just scanned, and start a new batch."""
    loop.counts[MOVED] = loop.counts[NOTED] = 0
    for x in loop.rosters[QUERIES, : loop.counts[QUERIES]]:
        set_key(loop.queue, x, nearest_bound(lists, x))
        centres.sketches[x, sk.PUBLISH] = 0
        if inverts(centres.rule):
            _note_floor(centres, lists, loop, x)
            _enrol(loop, NOTED, x)
    loop.counts[QUERIES] = 0


@inlined
def _greet_young(centres: Centres, lists: Lists, loop: Loop, newest: int) -> None:
    young = loop.rosters[_YOUNG, : loop.counts[_YOUNG]]
    loop.counts[_YOUNG] = 0
    for x in young:
        if x != newest and lists.parents[x] == x:
            introduce(centres, lists, newest, np.intp(x))
            _enrol(loop, _YOUNG, x)
    _enrol(loop, _YOUNG, newest)
    _note_floor(centres, lists, loop, newest)


@inlined
def _merge(centres: Centres, lists: Lists, loop: Loop, x: int, lowest: float, since: int) -> None:
    kept, gone, height = x, np.intp(front(lists, x).slot), front(lists, x).bound
    if centres.clusters[gone].size > centres.clusters[kept].size:
        kept, gone = gone, kept
    step = lists.tally[MERGES]
    loop.pairs[step, 0], loop.pairs[step, 1], loop.heights[step] = kept, gone, height
    if lists.changed[kept] <= 2 * since:
        _enrol(loop, MOVED, kept)
    _enrol(loop, NOTED, gone)
    unite(centres, lists, kept, gone, height, lowest, loop.least_size)
    if inverts(centres.rule):
        _greet_young(centres, lists, loop, kept)
    _requeue(lists, loop, gone, math.inf)
    _requeue(lists, loop, kept, nearest_bound(lists, kept))


@inlined
def _gather_stuck(centres: Centres, lists: Lists, loop: Loop) -> None:
    """Query the clusters near the top of the queue that have no candidate left."""
    alive = len(lists.heads) - lists.tally[MERGES]
    exact = 0
    look = min(loop.tune[1], max(64, alive // loop.tune[3]))
    while loop.counts[QUERIES] < loop.tune[0] and loop.counts[_HELD] < look:
        x, key = top(loop.queue)
        if key == math.inf or exact == MOST_EXACT:
            break
        settle(centres, lists, x, -1.0)
        if nearest_bound(lists, x) > key:
            _requeue(lists, loop, x, nearest_bound(lists, x))
            continue
        _requeue(lists, loop, x, math.inf)
        if lists.heads[x].count > loop.tune[4] or lists.heads[x].floor == math.inf:
            loop.held_keys[x] = key
            _enrol(loop, _HELD, x)
        else:
            _enrol(loop, QUERIES, x)
            exact += wants_exact_scan(lists, x)


@inlined
def _publish_young(centres: Centres, lists: Lists, loop: Loop, since: int) -> int:
    """Query the young, but for a few that are still growing fast: they would be young again."""
    young = loop.rosters[_YOUNG, : loop.counts[_YOUNG]]
    loop.counts[_YOUNG] = 0
    for x in young:
        head = lists.heads[x]
        growing = lists.changed[x] > 2 * since and (head.hungry or head.meals >= HUNGRY_MEALS)
        if growing and loop.counts[_YOUNG] < MOST_YOUNG // 4:
            _enrol(loop, _YOUNG, x)
            continue
        centres.sketches[x, sk.PUBLISH] = 1
        if key_of(loop.queue, x) < math.inf:  # else it is a query already
            _enrol(loop, QUERIES, x)
    return len(young) - loop.counts[_YOUNG]


@kernel
def advance(centres: Centres, lists: Lists, loop: Loop) -> int:
    """Merge until done or in need of a scan, which the rosters then describe.

    Return how many of the queries are exact or published.
    """
    _resume(centres, lists, loop)
    since = lists.tally[MERGES]
    while loop.counts[_YOUNG] < loop.tune[2]:
        if lists.tally[MERGES] == len(loop.heights):
            return 0
        x, key = top(loop.queue)
        settle(centres, lists, x, key * TIE)
        if lists.heads[x].count and front(lists, x).bound <= key * TIE:
            _merge(centres, lists, loop, x, key, since)
        elif nearest_bound(lists, x) > key:
            _requeue(lists, loop, x, nearest_bound(lists, x))
        else:
            break
    _gather_stuck(centres, lists, loop)
    for x in loop.rosters[_HELD, : loop.counts[_HELD]]:
        set_key(loop.queue, x, loop.held_keys[x])
    loop.counts[_HELD] = 0
    opened = _publish_young(centres, lists, loop, since)
    for x in loop.rosters[QUERIES, : loop.counts[QUERIES]]:
        opened += ask(centres, lists, np.intp(x))
    return opened
