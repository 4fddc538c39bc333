"""Clusters as sets of points, and their candidate lists.

With m the weighted mean of the stored values over all pairs of members (for complete linkage, the
largest), distance = (m - spread a - spread b) / (lightness a + lightness b). Ward, centroid and
median read the values squared; only they have spreads.

The space itself evaluates only pairs of clusters with few pairs of members. Other entries stay
exact by the Lance-Williams formula where they can, and are lower bounds until a scan where not.
"""

import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, Records, record, signed, unsigned
from numahac.engines import space
from numahac.engines.candidates import (
    MERGES,
    Lists,
    clear,
    front,
    inherited,
    is_current,
    is_exact,
    offer,
    put,
    record_merge,
    stamp,
)
from numahac.engines.pairwise.nearest import DEPTH, Nearest
from numahac.jit import helper, inlined, kernel
from numahac.linkages import (
    COMPLETE,
    GEOMETRIC,
    inverts,
    lightness,
    merged_distance,
    merged_spread,
    shares,
)
from numahac.metrics.probe import Probe, affordable_pairs, expect_pair, read_pair
from numahac.unionfind import find

# Columns of the log of merges. A node is a slot, or the number of slots plus a merge's number.
KEPT, GONE, STAY, MOVE, SPREAD, LIGHTNESS, _KEPT_NODE, _GONE_NODE = range(8)
LOG_COLUMNS = 8

CLUSTER = record(
    size=np.float64,
    spread=np.float64,
    lightness=np.float64,
    members=np.int32,
    node=np.int32,
)
# What the lists of two merging clusters say of a third.
_SIDE = record(bound=np.float64, exact=np.bool_)


class Pairwise(NamedTuple):
    rule: int
    least_size: float
    squared: bool
    few_pairs: int
    probe: Probe
    clusters: Records
    log: Doubles
    evaluations: Longs
    # Work space: two clusters' members and their shares; and the join of two lists.
    members: Longs
    member_shares: Doubles
    joined: Longs
    sides: Records


def new_pairwise(probe: Probe, rule: int, sizes: Doubles, lightnesses: Doubles) -> Pairwise:
    few_pairs = affordable_pairs(probe)
    clusters = np.zeros(len(sizes), CLUSTER)
    clusters["size"], clusters["members"], clusters["node"] = sizes, 1, np.arange(len(sizes))
    clusters["lightness"] = lightnesses
    return Pairwise(
        rule,
        float(sizes.min()),
        rule in GEOMETRIC,
        few_pairs,
        probe,
        clusters,
        np.empty((len(sizes) - 1, LOG_COLUMNS)),
        np.zeros(1, np.int64),
        np.empty((2, few_pairs), np.int64),
        np.empty((2, few_pairs)),
        np.empty(2 * DEPTH, np.int64),
        np.empty((2 * DEPTH, 2), _SIDE),
    )


@inlined
def _pairs(state: Pairwise, x: int, y: int) -> int:
    return signed(state.clusters[x].members) * state.clusters[y].members


@inlined
def _list_members(state: Pairwise, x: int, nodes: Longs, parts: Doubles) -> int:
    nodes[0], parts[0], count = state.clusters[x].node, 1.0, 1
    for index in range(state.clusters[x].members):
        while nodes[index] >= len(state.clusters):
            merge = state.log[nodes[index] - len(state.clusters)]
            nodes[count], parts[count] = merge[_GONE_NODE], parts[index] * merge[MOVE]
            nodes[index], parts[index] = merge[_KEPT_NODE], parts[index] * merge[STAY]
            count += 1
    return count


@helper
def _distance(state: Pairwise, x: int, y: int) -> float:
    """Evaluate two clusters that have few pairs of members."""
    own, other = state.members[0], state.members[1]
    own_shares, other_shares = state.member_shares[0], state.member_shares[1]
    own_count = _list_members(state, x, own, own_shares)
    other_count = _list_members(state, y, other, other_shares)
    for p in own[:own_count]:
        for q in other[:other_count]:
            expect_pair(state.probe, p, q)
    mean = largest = 0.0
    for i in range(own_count):
        for j in range(other_count):
            value = read_pair(state.probe, own[i], other[j], j == 0)
            mean, largest = mean + own_shares[i] * other_shares[j] * value, max(largest, value)
    state.evaluations[0] += own_count * other_count
    first, second = state.clusters[x], state.clusters[y]
    gap = largest if state.rule == COMPLETE else max(mean - first.spread - second.spread, 0.0)
    return gap / (first.lightness + second.lightness)


@inlined
def _current_entry(lists: Lists, x: int, y: int) -> int:
    """Return where x's list has a current entry for y, or -1."""
    head = lists.heads[x]
    for index in range(unsigned(head.start), unsigned(head.start + head.count)):
        if lists.entries[index].slot == y and is_current(lists, lists.entries[index]):
            return signed(index)
    return -1


@helper
def _known(lists: Lists, x: int, y: int) -> tuple[float, bool]:
    """Return x's bound on live y, and whether it is exact."""
    head, current = lists.heads[x], _current_entry(lists, x, y)
    if current >= 0:
        return lists.entries[current].bound, is_exact(lists.entries[current])
    for index in range(head.start + head.count - 1, head.start - 1, -1):  # nearest first
        entry = lists.entries[unsigned(index)]
        if not is_current(lists, entry) and find(lists.parents, signed(entry.slot)) == y:
            return min(entry.bound, head.floor), False
    return head.floor, False


@space.settle.of(Pairwise)
@helper
def _settle(state: Pairwise, lists: Lists, x: int, exact_up_to: float) -> None:
    head = lists.heads[x]
    while head.count:
        entry = front(lists, x)
        current, bound = is_current(lists, entry), entry.bound
        if current and (is_exact(entry) or bound > exact_up_to):
            return
        head.count -= 1
        y = find(lists.parents, signed(entry.slot))
        # Under centroid and median, a cluster that changed has been scanned, and covers the pair.
        if y == x or inverts(state.rule) or (not current and _current_entry(lists, x, y) >= 0):
            continue
        if _pairs(state, x, y) <= state.few_pairs:
            bound, exact = _distance(state, x, y), True
        else:
            theirs, exact = _known(lists, y, x)
            if current and not exact and theirs <= bound:
                head.count += 1  # only a scan can say more
                return
            bound = theirs if exact else max(bound, theirs)
        offer(lists.heads, lists.entries, x, y, bound, stamp(lists, exact))


@inlined
def _join(state: Pairwise, lists: Lists, kept: int, gone: int) -> int:
    """Collect what either list knows of each third cluster. Return how many there are."""
    count = 0
    for side in range(2):
        head = lists.heads[gone if side else kept]
        for index in range(head.start, head.start + head.count):
            entry = lists.entries[index]
            y = find(lists.parents, signed(entry.slot))
            if y == kept or y == gone:
                continue
            place, state.joined[count] = 0, y
            while state.joined[place] != y:
                place += 1
            if place == count:
                for each in range(2):
                    state.sides[place, each].bound = lists.heads[gone if each else kept].floor
                    state.sides[place, each].exact = False
                count += 1
            known = state.sides[place, side]
            if is_current(lists, entry) and is_exact(entry):
                known.bound, known.exact = entry.bound, True
            elif not known.exact:
                known.bound = min(known.bound, entry.bound)
    return count


@inlined
def _keep_exact(state: Pairwise, kept: int, gone: int, place: int) -> None:
    """Evaluate the parents now, if that is cheap and the union will be too large to evaluate."""
    y, to_kept, to_gone = state.joined[place], state.sides[place, 0], state.sides[place, 1]
    kept_pairs, gone_pairs = _pairs(state, kept, y), _pairs(state, gone, y)
    cost = (0 if to_kept.exact else kept_pairs) + (0 if to_gone.exact else gone_pairs)
    if cost <= state.few_pairs < kept_pairs + gone_pairs:
        for side in range(2):
            if not state.sides[place, side].exact:
                state.sides[place, side].bound = _distance(state, gone if side else kept, y)
                state.sides[place, side].exact = True


@inlined
def _fuse(state: Pairwise, kept: int, gone: int, height: float, step: int) -> None:
    grown, other, merge = state.clusters[kept], state.clusters[gone], state.log[step]
    stay, move = shares(state.rule, grown.size, other.size)
    if state.squared:
        gap = height * (grown.lightness + other.lightness)
        grown.spread = merged_spread(stay, move, grown.spread, other.spread, gap)
    grown.size += other.size
    grown.members += other.members
    grown.lightness = lightness(state.rule, grown.size)
    merge[KEPT], merge[GONE], merge[STAY], merge[MOVE] = kept, gone, stay, move
    merge[SPREAD], merge[LIGHTNESS] = grown.spread, grown.lightness
    merge[_KEPT_NODE], merge[_GONE_NODE] = grown.node, other.node
    grown.node = len(state.clusters) + step


@space.unite.of(Pairwise)
@helper
def _unite(
    state: Pairwise, lists: Lists, kept: int, gone: int, height: float, lowest: float
) -> None:
    rule, size_a, size_b = state.rule, state.clusters[kept].size, state.clusters[gone].size
    floor, count = 0.0, 0  # so that a cluster which may undercut other floors is scanned at once
    if not inverts(rule):
        floor_a, floor_b = (
            max(lists.heads[kept].floor, lowest),
            max(lists.heads[gone].floor, lowest),
        )
        floor = inherited(rule, floor_a, floor_b, height, (size_a, size_b, state.least_size))
        count = _join(state, lists, kept, gone)
    for place in range(count):
        _keep_exact(state, kept, gone, place)
    _fuse(state, kept, gone, height, lists.tally[MERGES])
    record_merge(lists, kept, gone)
    clear(lists, kept, floor, False)
    for place in range(count):
        y, a, b = state.joined[place], state.sides[place, 0], state.sides[place, 1]
        size, exact = state.clusters[y].size, a.exact and b.exact
        if exact:
            bound = merged_distance(rule, a.bound, b.bound, height, size_a, size_b, size)
        else:
            to_a, to_b = max(a.bound, lowest), max(b.bound, lowest)
            bound = inherited(rule, to_a, to_b, height, (size_a, size_b, size))
        offer(lists.heads, lists.entries, kept, y, bound, stamp(lists, exact))


@space.must_scan.of(Pairwise)
@inlined
def _must_scan(state: Pairwise) -> bool:
    return False


@kernel
def absorb(lists: Lists, queries: Ints, nearest: Nearest, exact: bool) -> None:
    """Make each row of `nearest` the list of its query."""
    for row in range(len(queries)):
        x = signed(queries[row])
        head = lists.heads[x]
        clear(lists, x, nearest.distances[row, DEPTH - 1], False)
        for rank in range(DEPTH - 2, -1, -1):
            if nearest.distances[row, rank] < math.inf:
                entry, slot = (
                    lists.entries[head.start + head.count],
                    signed(nearest.slots[row, rank]),
                )
                put(entry, slot, nearest.distances[row, rank], stamp(lists, exact))
                head.count += 1


@kernel
def absorb_awaited(lists: Lists, waiting: Ints, distances: Doubles) -> None:
    for index in range(len(waiting)):
        x, y = signed(waiting[index, 0]), signed(waiting[index, 1])
        if distances[index] >= 0:
            offer(lists.heads, lists.entries, x, y, distances[index], stamp(lists, True))
