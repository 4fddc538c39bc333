"""Contract the shortest edge of a connected graph until one cluster is left. Heights may fall.

Only distances along the graph are known: a neighbour of both merged clusters gets the linkage's
update, and a neighbour of one keeps its length.
"""

import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs, signed
from numahac.background import checkpoint
from numahac.engines.connected.graph import (
    NONE,
    Graph,
    edge_between,
    ends,
    first_half,
    move,
    new_graph,
    next_half,
    remove,
)
from numahac.engines.space import Merges
from numahac.jit import helper, inlined, kernel
from numahac.linkages import merged_distance
from numahac.tournament import Tournament, key_of, new_tournament, set_key, top

BATCH = 1024  # merges between chances for Python to see an interrupt


class Contraction(NamedTuple):
    graph: Graph
    queue: Tournament  # of edges
    sizes: Doubles
    merges: Merges


def new_contraction(firsts: Longs, seconds: Longs, sizes: Doubles) -> Contraction:
    merges = Merges(np.empty((len(sizes) - 1, 2), np.int64), np.empty(len(sizes) - 1))
    graph = new_graph(len(sizes), firsts, seconds)
    return Contraction(graph, new_tournament(len(firsts)), sizes.copy(), merges)


@inlined
def _drop(state: Contraction, edge: int) -> None:
    remove(state.graph, edge)
    set_key(state.queue, edge, math.inf)


@helper
def contract_shortest(state: Contraction, rule: int, step: int) -> int:
    """Make and log a merge. Return how many halves the kept cluster gained; they lead its list."""
    graph, queue, sizes, merges = state
    edge, height = top(queue)
    kept, gone = ends(graph, edge)
    if graph.degrees[kept] < graph.degrees[gone]:
        kept, gone = gone, kept
    merges.pairs[step, 0], merges.pairs[step, 1] = kept, gone
    merges.distances[step] = max(height, 0.0)
    _drop(state, edge)
    half, gained = first_half(graph, gone), signed(0)
    while half != NONE:
        following, other = next_half(graph, half), graph.halves[half ^ 1].slot
        twin = edge_between(graph, kept, other)
        if twin == NONE:
            move(graph, half, kept)
            gained += 1
        else:
            to_kept, to_gone = key_of(queue, twin), key_of(queue, half // 2)
            length = merged_distance(
                rule, to_kept, to_gone, height, sizes[kept], sizes[gone], sizes[other]
            )
            _drop(state, half // 2)
            if length != to_kept:
                set_key(queue, twin, length)
        half = following
    sizes[kept] += sizes[gone]
    return gained


@kernel
def _merge_batch(state: Contraction, rule: int, lengths: Doubles, start: int) -> None:
    for edge in range(0 if start else len(lengths)):
        set_key(state.queue, edge, lengths[edge])
    for step in range(start, min(start + BATCH, len(state.sizes) - 1)):
        contract_shortest(state, rule, step)


def merge_by_edges(
    rule: int, firsts: Longs, seconds: Longs, lengths: Doubles, sizes: Doubles
) -> Merges:
    state = new_contraction(firsts, seconds, sizes)
    for start in range(0, len(sizes) - 1, BATCH):
        checkpoint()
        _merge_batch(state, rule, lengths, start)
    return state.merges
