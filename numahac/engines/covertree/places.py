"""Centres as the shards hold them, and how one moves in its tree.

A *place* is a row: a header, the centre rounded to float64, and what that rounding lost. So the
distance of two places keeps its digits however close they are, which the tree's bounds need.
"""

import math
from typing import NamedTuple

from numahac.arrays import Doubles, Ints, signed, unsigned
from numahac.engines.centres.clusters import Centres
from numahac.engines.covertree.grove import CHANGES_LEFT, MIXED, USED, Grove
from numahac.jit import helper, inlined, kernel, vectorized
from numahac.linkages import shares, two_sum
from numahac.metrics.points import read_row
from numahac.simd import prefetch
from numahac.spatial.covertree.nodes import NONE, attach, unlink, widen
from numahac.spatial.sources import Request, ask, measure_from

# A search passes over the clusters whose `REMOTENESS` is less than the asker's.
LIGHTNESS, SPREAD, REMOTENESS, _HAS_REST, HEADER = range(5)
# The columns of a query: its rows of the answer, and its cluster. Any further columns hold the
# clusters that will join that one, in order, with the last repeated to fill the row.
START, STOP, OWN = range(3)


class Places(NamedTuple):
    """A source of the Euclidean distances between centres."""

    askers: Doubles
    targets: Doubles


def place_width(columns: int) -> int:
    return HEADER + 2 * columns


@vectorized
def _squared_gap(first: Doubles, second: Doubles) -> float:
    columns, total = (len(first) - HEADER) // 2, 0.0
    own, other = first[HEADER:], second[HEADER:]
    for k in range(columns):
        gap = own[k] - other[k]
        total += gap * gap
    return total


@inlined
def _difference(first: Doubles, second: Doubles, rounded: int, rest: int) -> float:
    """Subtract one coordinate. This is a function of its own so that no flag reorders it."""
    return (first[rounded] - second[rounded]) + (first[rest] - second[rest])


@vectorized
def _squared_fine_gap(first: Doubles, second: Doubles) -> float:
    columns, total = unsigned((len(first) - HEADER) // 2), 0.0
    for k in range(unsigned(HEADER), unsigned(HEADER) + columns):
        gap = _difference(first, second, k, k + columns)
        total += gap * gap
    return total


@measure_from.of(Places)
@inlined
def _measure(source: Places, asker: int, is_new: bool, request: Request, count: int) -> None:
    own, width = source.askers[asker], source.targets.shape[1]
    for at in range(count):
        for column in range(0, min(width // 2 + 9, 128), 8):
            prefetch(source.targets, request.wanted[at] * width + column)
    for at in range(count):
        other = source.targets[request.wanted[at]]
        if own[_HAS_REST] or other[_HAS_REST]:
            request.found[at] = math.sqrt(_squared_fine_gap(own, other))
        else:
            request.found[at] = math.sqrt(_squared_gap(own, other))


@helper
def _round(place: Doubles) -> None:
    """Move what can be of the rest into the rounded centre, and lose nothing."""
    columns, has_rest = (len(place) - HEADER) // 2, False
    rounded, rest = place[HEADER:], place[HEADER + columns :]
    for k in range(columns):
        rounded[k], rest[k] = two_sum(rounded[k], rest[k])
        has_rest |= rest[k] != 0
    place[_HAS_REST] = has_rest


@helper
def _locate(centres: Centres, slot: int, place: Doubles) -> None:
    cluster, columns = centres.clusters[slot], centres.offsets.shape[1]
    place[LIGHTNESS], place[SPREAD] = cluster.lightness, cluster.spread
    read_row(centres.points, signed(cluster.anchor), place[HEADER : HEADER + columns])
    for k in range(columns):
        place[HEADER + columns + k] = centres.offsets[cluster.offset, k]
    _round(place)


@kernel
def locate(
    centres: Centres, remoteness: Doubles, queries: Ints, places: Doubles, spare: Doubles
) -> None:
    """Write the place of each query. A union keeps the lightness and the spread of its first
    cluster, which is right under centroid and median."""
    columns = centres.offsets.shape[1]
    for at in range(len(queries)):
        x, place = signed(queries[at, OWN]), places[at]
        _locate(centres, x, place)
        place[REMOTENESS], size = remoteness[x], centres.clusters[x].size
        for column in range(OWN + 1, queries.shape[1]):
            y = signed(queries[at, column])
            if y == queries[at, column - 1]:
                break
            _locate(centres, y, spare)
            _, share = shares(centres.rule, size, centres.clusters[y].size)
            for k in range(HEADER, HEADER + columns):
                place[k + columns] += share * _difference(spare, place, k, k + columns)
            _round(place)
            place[REMOTENESS], size = 0.0, size + centres.clusters[y].size


@helper
def _hang(grove: Grove, node: int, parent: int, request: Request) -> None:
    """Make a node a leaf of `parent`, and have the bounds of all its ancestors hold it."""
    tree, source, below = grove.tree, Places(grove.places, grove.places), node
    attach(tree, node, parent, 0, 0.0)
    while parent >= 0:
        request.wanted[0] = parent
        ask(source, node, True, request, signed(1))
        if below == node:
            tree.nodes[node].near = request.found[0]
        widen(tree, below, request.found[0], request.found[0])
        below, parent = parent, signed(tree.nodes[parent].parent)


@kernel
def move(grove: Grove, slots: Ints, places: Doubles, request: Request) -> None:
    """Give those of `slots` that live here their new places."""
    nodes, marks, tally = grove.tree.nodes, grove.marks, grove.tally
    for at in range(len(slots)):
        node = signed(grove.nodes_of[slots[at]])
        if node == NONE:
            continue
        parent = signed(nodes[node].parent)
        tally[CHANGES_LEFT] -= nodes[node].child != NONE
        if tally[CHANGES_LEFT] >= 0 and nodes[node].child != NONE:
            parent, node = node, tally[USED]
            tally[USED] += 1
            nodes[node].child = marks[parent].slot = NONE
            marks[node].slot, marks[node].group, grove.nodes_of[slots[at]] = slots[at], MIXED, node
        elif tally[CHANGES_LEFT] >= 0:
            unlink(grove.tree, node)
        # These only fall, so the ancestors' marks still hold.
        marks[node].lightest, marks[node].remotest = places[at, LIGHTNESS], places[at, REMOTENESS]
        for k in range(places.shape[1]):
            grove.places[node, k] = places[at, k]
        if tally[CHANGES_LEFT] >= 0:
            _hang(grove, node, parent, request)
