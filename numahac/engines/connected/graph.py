"""A graph whose edges can be contracted. No two live edges join the same two slots.

Edge e has the halves 2e and 2e + 1, one in the list of each of its slots. A dead edge stays in a
list until that is next walked. A hash table finds the live edge between two slots, so that a
contraction need walk only the shorter of the two lists.
"""

from typing import NamedTuple

import numpy as np

from numahac.arrays import Longs, Records, record
from numahac.jit import helper, inlined, kernel
from numahac.simd import SCATTER

NONE = -1

_HALF = record(slot=np.int64, next=np.int64)


class Graph(NamedTuple):
    halves: Records  # the slot of a dead one is `NONE`
    heads: Longs  # for each slot, its first half
    degrees: Longs  # for each slot, its live edges
    buckets: Longs  # the first edge of each; their number is a power of two
    chained: Longs  # for each edge, the next in its bucket


def new_graph(slots: int, firsts: Longs, seconds: Longs) -> Graph:
    """Take each pair of different slots at most once."""
    graph = Graph(
        np.empty(2 * len(firsts), _HALF),
        np.full(slots, NONE),
        np.zeros(slots, np.int64),
        np.full(1 << len(firsts).bit_length(), NONE),
        np.empty(len(firsts), np.int64),
    )
    _add_edges(graph, firsts, seconds)
    return graph


@kernel
def _add_edges(graph: Graph, firsts: Longs, seconds: Longs) -> None:
    for edge in range(len(firsts)):
        _attach(graph, 2 * edge, firsts[edge])
        _attach(graph, 2 * edge + 1, seconds[edge])
        _enter(graph, edge)


@inlined
def ends(graph: Graph, edge: int) -> tuple[int, int]:
    return graph.halves[2 * edge].slot, graph.halves[2 * edge + 1].slot


@inlined
def _bucket(graph: Graph, a: int, b: int) -> int:
    return ((min(a, b) * SCATTER + max(a, b)) * SCATTER >> 24) & (len(graph.buckets) - 1)


@inlined
def _attach(graph: Graph, half: int, slot: int) -> None:
    graph.halves[half].slot, graph.halves[half].next = slot, graph.heads[slot]
    graph.heads[slot] = half
    graph.degrees[slot] += 1


@inlined
def _enter(graph: Graph, edge: int) -> None:
    a, b = ends(graph, edge)
    bucket = _bucket(graph, a, b)
    graph.chained[edge], graph.buckets[bucket] = graph.buckets[bucket], edge


@helper
def _withdraw(graph: Graph, edge: int) -> None:
    a, b = ends(graph, edge)
    links, place = graph.buckets, _bucket(graph, a, b)
    while links[place] != edge:
        links, place = graph.chained, links[place]
    links[place] = graph.chained[edge]


@inlined
def edge_between(graph: Graph, a: int, b: int) -> int:
    edge = graph.buckets[_bucket(graph, a, b)]
    while edge != NONE and ends(graph, edge) != (a, b) and ends(graph, edge) != (b, a):
        edge = graph.chained[edge]
    return edge


@inlined
def remove(graph: Graph, edge: int) -> None:
    _withdraw(graph, edge)
    for half in 2 * edge, 2 * edge + 1:
        graph.degrees[graph.halves[half].slot] -= 1
        graph.halves[half].slot = NONE


@inlined
def move(graph: Graph, half: int, slot: int) -> None:
    """Give `slot` a half from a list that will not be used again."""
    _withdraw(graph, half // 2)
    _attach(graph, half, slot)
    _enter(graph, half // 2)


@inlined
def _first_live(graph: Graph, half: int) -> int:
    while half != NONE and graph.halves[half].slot == NONE:
        half = graph.halves[half].next
    return half


@inlined
def first_half(graph: Graph, slot: int) -> int:
    graph.heads[slot] = _first_live(graph, graph.heads[slot])
    return graph.heads[slot]


@inlined
def next_half(graph: Graph, half: int) -> int:
    graph.halves[half].next = _first_live(graph, graph.halves[half].next)
    return graph.halves[half].next
