"""Merge clusters that have found their partners, a round at a time, and keep the log.

Where no merge brings a cluster closer, all mutual partners may merge at once. Under single linkage,
each component takes its shortest edge (Borůvka). Sorting the log restores the order.
"""

import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, signed, unsigned
from numahac.engines.space import Merges
from numahac.engines.voronoi.forest import CENTRES, FREE_LOW, LOWS_USED, MERGES, ROUND, Forest
from numahac.engines.voronoi.members import add_fork
from numahac.engines.voronoi.tiles import comes_first
from numahac.jit import inlined, kernel
from numahac.lanes import WIDTH
from numahac.linkages import (
    AVERAGE,
    COMPLETE,
    WEIGHTED,
    inverts,
    lightness,
    merged_spread,
    shares,
    two_sum,
)
from numahac.simd import lowest_bit
from numahac.unionfind import find


class Log(NamedTuple):
    pairs: Longs  # names
    distances: Doubles
    ranks: Longs  # the order among equal distances

    def in_order(self, count: int) -> Merges:
        order = self.distances[:count].argsort()
        distances = self.distances[order]
        is_tied = np.zeros(count + 1, bool)
        is_tied[1:count] = distances[1:] == distances[:-1]
        tied = np.flatnonzero(is_tied[1:] | is_tied[:-1])
        order[tied] = order[tied[np.lexsort((self.ranks[order[tied]], distances[tied]))]]
        return Merges(self.pairs.take(order, axis=0), distances)


def new_log(slots: int) -> Log:
    return Log(
        np.empty((slots - 1, 2), np.int64), np.empty(slots - 1), np.empty(slots - 1, np.int64)
    )


@inlined
def _write(forest: Forest, log: Log, x: int, y: int, distance: float, rank: int) -> None:
    step = forest.tally[MERGES]
    log.pairs[step, 0], log.pairs[step, 1] = forest.names[x], forest.names[y]
    log.distances[step], log.ranks[step], forest.tally[MERGES] = distance, rank, step + 1


@inlined
def _record(forest: Forest, log: Log, kept: int, gone: int, distance: float) -> None:
    grown, other = forest.clusters[kept], forest.clusters[gone]
    if not inverts(forest.rule):  # among ties, rounding must not sort a parent before its child
        distance = grown.summit = max(distance, grown.summit, other.summit)
    grown.stamp = other.stamp = forest.tally[ROUND]
    _write(forest, log, kept, gone, distance, forest.tally[ROUND] << 31 | forest.names[kept])


@inlined
def _spare_low(forest: Forest) -> int:
    row = forest.tally[FREE_LOW]
    if row:
        forest.tally[FREE_LOW] = forest.lows[row, 0]
        for k in range(forest.lows.shape[1]):
            forest.lows[row, k] = 0.0
        return row
    forest.tally[LOWS_USED] += 1
    return forest.tally[LOWS_USED]


@inlined
def fuse(forest: Forest, log: Log, kept: int, gone: int, distance: float) -> None:
    """Make `kept` the union of two clusters, and mark their leaves as changed."""
    grown, other, rule = forest.clusters[kept], forest.clusters[gone], forest.rule
    stay, move = shares(rule, grown.size, other.size)
    if forest.kind != CENTRES:
        branches = signed(grown.branch), signed(other.branch)
        grown.branch = add_fork(forest.members, forest.tally[MERGES], *branches, (stay, move))
    _record(forest, log, kept, gone, distance)
    if not grown.low:
        grown.low = _spare_low(forest)
    centre, low, squared = forest.centres[kept], forest.lows[grown.low], 0.0
    other_centre, other_low = forest.centres[gone], forest.lows[other.low]
    for k in range(len(centre)):
        step = (other_centre[k] - centre[k]) + (other_low[k] - low[k])
        centre[k], low[k] = two_sum(centre[k], low[k] + move * step)
        squared += step * step
    if other.low:
        other_low[0], forest.tally[FREE_LOW] = forest.tally[FREE_LOW], other.low
    if rule == AVERAGE or rule == WEIGHTED or rule == COMPLETE:
        grown.spread = merged_spread(stay, move, grown.spread, other.spread, squared)
    grown.size += other.size
    grown.lightness = lightness(rule, grown.size)
    for cluster in grown, other:
        forest.leaf_links[cluster.place // WIDTH].changed |= 1 << cluster.place % WIDTH
    forest.leaf_links[other.place // WIDTH].lives &= ~(1 << other.place % WIDTH)


@kernel
def merge_mutual(forest: Forest, log: Log) -> None:
    forest.tally[ROUND] += 1
    clusters, names = forest.clusters, forest.names
    for part in forest.parts:
        for leaf in range(part.first_leaf, part.end_leaf):
            lives = signed(forest.leaf_links[leaf].lives)
            while lives:
                x = signed(forest.leaf_slots[leaf, unsigned(lowest_bit(lives))])
                lives &= lives - 1
                y = signed(clusters[unsigned(x)].partner)
                if (y > x) & (clusters[unsigned(y)].partner == x):
                    is_kept = (clusters[x].size, names[y]) > (clusters[y].size, names[x])
                    fuse(forest, log, x if is_kept else y, y if is_kept else x, clusters[x].gap)


@kernel
def record_all(forest: Forest, log: Log, slots: Ints, merges: Merges) -> None:
    """Log merges of `slots` that were found elsewhere, in order, and are not squared."""
    for step in range(len(merges.pairs)):
        forest.tally[ROUND] += 1
        kept, gone = signed(slots[merges.pairs[step, 0]]), signed(slots[merges.pairs[step, 1]])
        _record(forest, log, kept, gone, merges.distances[step] ** 2)


@inlined
def _ends(forest: Forest, x: int) -> tuple[int, int]:
    y = signed(forest.clusters[x].partner)
    return (x, y) if comes_first(forest, x, y) else (y, x)


@inlined
def _has_better_edge(forest: Forest, x: int, rival: int) -> bool:
    """Order the edges to partners by length, and then by their ends."""
    if forest.clusters[x].gap != forest.clusters[rival].gap:
        return forest.clusters[x].gap < forest.clusters[rival].gap
    (a, b), (c, d) = _ends(forest, x), _ends(forest, rival)
    return comes_first(forest, b if a == c else a, d if a == c else c)


@inlined
def _leads_out(forest: Forest, x: int) -> bool:
    partner = forest.clusters[x].partner
    return (partner >= 0) & (forest.groups[np.uint32(max(partner, 0))] != forest.groups[x])


@kernel
def join_components(forest: Forest, log: Log, parents: Ints, exits: Ints) -> float:
    """Join each component to its nearest. Return the least of the lengths that they chose."""
    clusters, groups, shortest, least = forest.clusters, forest.groups, forest.shortest, math.inf
    for x in range(len(groups)):
        group = signed(np.uint32(groups[x]))
        if (clusters[x].gap <= shortest[group]) & _leads_out(forest, x):
            rival = signed(exits[group])
            if rival < 0 or _has_better_edge(forest, x, rival):
                exits[group] = x
    for group in range(len(groups)):
        x = signed(exits[group])
        if x >= 0:
            y, least = signed(clusters[x].partner), min(least, clusters[x].gap)
            a, b = find(parents, group), find(parents, signed(groups[y]))
            exits[group], shortest[group] = -1, math.inf
            if a != b:
                parents[max(a, b)] = min(a, b)
                own, other = signed(forest.names[x]), signed(forest.names[y])
                _write(forest, log, x, y, clusters[x].gap, min(own, other) << 31 | max(own, other))
    for x in range(len(groups)):  # a parent comes before its children
        groups[x] = parents[x] = parents[np.uint32(parents[x])]
    for x in range(len(groups)):
        group = signed(np.uint32(groups[x]))
        shortest[group] = min(
            shortest[group], clusters[x].gap if _leads_out(forest, x) else math.inf
        )
    return least
