"""Single linkage as a minimum spanning tree, by Borůvka's rounds over the candidate lists.

A component is a group: scans pass over its own points. It takes its shortest known
edge once no member's floor is lower; the members in the way are *needy*, and are scanned.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, Records, record, signed
from numahac.engines.candidates import TIE, Lists, front, is_exact, nearest_bound
from numahac.engines.space import Merges, Monitor, SpanningEngine, settle
from numahac.jit import inlined, kernel
from numahac.unionfind import find

_COMPONENT = record(length=np.float64, inner=np.int32, outer=np.int32, needy=np.int64)


class _Forest(NamedTuple):
    parents: Ints
    groups: Ints  # each point's root when the round began
    components: Records  # at each root, its shortest known edge and its count of needy members
    pairs: Longs
    heights: Doubles
    queries: Ints


@inlined
def _find_edges(space: Any, lists: Lists, forest: _Forest) -> None:
    groups = forest.groups
    for x in range(len(groups)):
        groups[x] = find(forest.parents, x)
        forest.components[x].length, forest.components[x].needy = math.inf, 0
    for x in range(len(groups)):
        head, best = lists.heads[x], forest.components[groups[x]]
        while head.count and front(lists, x).bound < best.length:
            entry = front(lists, x)
            if forest.parents[entry.slot] == groups[x]:
                head.count -= 1
            elif is_exact(entry):
                best.length, best.inner, best.outer = entry.bound, x, entry.slot
            else:
                settle(space, lists, x, entry.bound)


@inlined
def _is_needy(lists: Lists, forest: _Forest, x: int) -> bool:
    return lists.heads[x].floor * TIE < forest.components[forest.groups[x]].length


@kernel
def _grow(space: Any, lists: Lists, forest: _Forest, edges: int) -> tuple[int, int]:
    """Run one round. Return the edges so far and, if it added none, the number of queries."""
    _find_edges(space, lists, forest)
    groups, components = forest.groups, forest.components
    for x in range(len(groups)):
        components[groups[x]].needy += _is_needy(lists, forest, x)
    before, neediest = edges, signed(groups[0])
    for x in range(len(groups)):
        best = components[x]
        if best.needy > components[neediest].needy:
            neediest = x
        if groups[x] != x or best.needy:
            continue
        a, b = find(forest.parents, signed(best.inner)), find(forest.parents, signed(best.outer))
        if a != b:  # a cycle of chosen edges is all ties, so any one may be left out
            forest.parents[max(a, b)] = min(a, b)
            forest.pairs[edges, 0], forest.pairs[edges, 1] = best.inner, best.outer
            forest.heights[edges] = best.length
            edges += 1
    count = 0
    if edges == before:
        for x in range(len(groups)):  # one component can wait to be found by the others
            if groups[x] != neediest and _is_needy(lists, forest, x):
                forest.queries[count] = x
                count += 1
    return edges, count


@kernel
def _frontier(lists: Lists) -> float:
    least = math.inf
    for x in range(len(lists.heads)):
        least = min(least, nearest_bound(lists, x))
    return least


def span(engine: SpanningEngine, is_enough: Monitor) -> Merges:
    slots = len(engine.lists.heads)
    forest = _Forest(
        np.arange(slots, dtype=np.int32),
        np.empty(slots, np.int32),
        np.empty(slots, _COMPONENT),
        np.empty((slots - 1, 2), np.int64),
        np.empty(slots - 1),
        np.empty(slots, np.int32),
    )
    edges = 0
    while edges < slots - 1 and not is_enough(
        forest.heights[:edges], lambda: _frontier(engine.lists)
    ):
        edges, count = _grow(engine.space, engine.lists, forest, edges)
        if count:
            engine.refill_apart(forest.queries[:count], forest.groups)
    return Merges(forest.pairs[:edges], forest.heights[:edges]).by_height()
