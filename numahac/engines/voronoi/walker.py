"""The forest as a space for the merge loop, which takes one closest pair at a time.

That serves centroid and median, and data on which rounds find few mutual partners. A list holds
only its cluster's partner, and the space searches by itself. It pauses now and then, so that trees
can be rebuilt.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from numahac.arrays import Ints, Longs, Records, record, signed
from numahac.engines import space
from numahac.engines.candidates import (
    Lists,
    clear,
    front,
    is_current,
    new_lists,
    put,
    record_merge,
    stamp,
)
from numahac.engines.space import Pace, Request
from numahac.engines.voronoi.forest import MERGES, ROUND, Forest
from numahac.engines.voronoi.merging import Log, fuse
from numahac.engines.voronoi.search import Scout, search_leaf
from numahac.engines.voronoi.tiles import tidy_path
from numahac.jit import inlined, kernel
from numahac.lanes import WIDTH
from numahac.simd import prefetch

_MOST_LINES = 16  # of a tile, to fetch ahead; a longer burst would be dropped
_CLUSTER = record(size=np.float64, slot=np.int32, part=np.int32)


class Walker(NamedTuple):
    rule: int
    clusters: Records  # in order of name
    numbers: Ints  # for each slot, its place among those
    pause: Longs  # one number: the count of merges at which to stop
    forest: Forest
    scout: Scout
    log: Log


@inlined
def _list_partner(walker: Walker, lists: Lists, x: int) -> None:
    cluster = walker.forest.clusters[walker.clusters[x].slot]
    clear(lists, x, cluster.gap, False)
    if cluster.partner >= 0:
        lists.heads[x].count = 1
        put(
            front(lists, x),
            signed(walker.numbers[cluster.partner]),
            cluster.gap,
            stamp(lists, True),
        )


@space.settle.of(Walker)
@inlined
def _settle(walker: Walker, lists: Lists, x: int, exact_up_to: float) -> None:
    if not (lists.heads[x].count and is_current(lists, front(lists, x))):
        place = signed(walker.forest.clusters[walker.clusters[x].slot].place)
        part = signed(walker.clusters[x].part)
        search_leaf(walker.forest, walker.scout, part, place // WIDTH, 1 << place % WIDTH)
        _list_partner(walker, lists, x)


@space.unite.of(Walker)
@inlined
def _unite(
    walker: Walker, lists: Lists, kept: int, gone: int, height: float, lowest: float
) -> None:
    forest, grown, other = walker.forest, walker.clusters[kept], walker.clusters[gone]
    forest.tally[ROUND] += 1
    fuse(forest, walker.log, signed(grown.slot), signed(other.slot), height)
    grown.size += other.size
    for cluster in grown, other:
        leaf = signed(forest.clusters[cluster.slot].place // WIDTH)
        if forest.leaf_links[leaf].changed:
            tidy_path(forest, leaf)
    record_merge(lists, kept, gone)
    for x in kept, gone:
        clear(lists, x, math.inf, False)
    _settle(walker, lists, kept, math.inf)


@space.expect.of(Walker)
@inlined
def _expect(walker: Walker, x: int, stage: int) -> None:
    forest = walker.forest
    if stage == 0:
        prefetch(walker.clusters, x)
        return
    slot, columns = signed(walker.clusters[x].slot), forest.centres.shape[1]
    if stage == 1:
        prefetch(forest.clusters, slot)
        prefetch(forest.centres, slot * columns)
        prefetch(forest.names, slot)
        prefetch(walker.numbers, slot)
        return
    leaf, values = signed(forest.clusters[slot].place) // WIDTH, WIDTH * forest.leaves.shape[1]
    prefetch(forest.lows, forest.clusters[slot].low * columns)
    prefetch(forest.leaf_links, leaf)
    prefetch(forest.leaf_slots, leaf * WIDTH)
    for at in range(0, min(values, 8 * _MOST_LINES), 8):
        prefetch(forest.leaves, leaf * values + at)


@space.must_scan.of(Walker)
@inlined
def _must_scan(walker: Walker) -> bool:
    return walker.forest.tally[MERGES] >= walker.pause[0]


@kernel
def _list_partners(walker: Walker, lists: Lists) -> None:
    for x in range(len(walker.clusters)):
        _list_partner(walker, lists, x)


class WalkingEngine:
    """Takes over `slots`, which all have their partners. `rest` returns when to pause next."""

    pace, evaluations = Pace(1, 1), 0

    def __init__(
        self, forest: Forest, scout: Scout, log: Log, slots: Ints, rest: Callable[[], int]
    ) -> None:
        clusters, numbers = np.empty(len(slots), _CLUSTER), np.empty(len(forest.names), np.int32)
        clusters["size"], clusters["slot"] = forest.clusters["size"][slots], slots
        clusters["part"] = forest.parts["stop"].searchsorted(slots, "right")
        numbers[slots] = np.arange(len(slots))
        self.space = Walker(forest.rule, clusters, numbers, np.array([rest()]), forest, scout, log)
        self.lists, self._rest = new_lists(len(slots), 1), rest
        _list_partners(self.space, self.lists)

    def refill(self, request: Request) -> Ints:
        self.space.pause[0] = self._rest()
        return request.queries
