"""Contract the shortest edge of a connected graph until one cluster is left.

By centres, an edge's length is the linkage's own distance between its two clusters. By edges, only
distances along the graph are known: a neighbour of both merged clusters gets the linkage's update,
and a neighbour of one keeps its length. Either way, heights may fall.
"""

import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs, signed
from numahac.engines.centres.clusters import Centres, distance, fuse
from numahac.engines.connected import graph as gr
from numahac.engines.space import Merges
from numahac.jit import helper, inlined, kernel
from numahac.linkages import SINGLE, merged_distance
from numahac.tournament import Tournament, key_of, new_tournament, set_key, top

_BATCH = 1024  # merges between chances for Python to see an interrupt


class _State(NamedTuple):
    graph: gr.Graph
    queue: Tournament  # of edges
    sizes: Doubles
    merges: Merges


def _new_state(firsts: Longs, seconds: Longs, sizes: Doubles) -> _State:
    merges = Merges(np.empty((len(sizes) - 1, 2), np.int64), np.empty(len(sizes) - 1))
    graph = gr.new_graph(len(sizes), firsts, seconds)
    return _State(graph, new_tournament(len(firsts)), sizes.copy(), merges)


@inlined
def _drop(state: _State, edge: int) -> None:
    gr.remove(state.graph, edge)
    set_key(state.queue, edge, math.inf)


@helper
def _contract_shortest(state: _State, rule: int, step: int) -> tuple[int, int]:
    graph, queue, sizes, merges = state
    edge, height = top(queue)
    kept, gone = gr.ends(graph, edge)
    if graph.degrees[kept] < graph.degrees[gone]:
        kept, gone = gone, kept
    merges.pairs[step, 0], merges.pairs[step, 1] = kept, gone
    merges.distances[step] = max(height, 0.0)
    _drop(state, edge)
    half = gr.first_half(graph, gone)
    while half != gr.NONE:
        following, other = gr.next_half(graph, half), graph.halves[half ^ 1].slot
        twin = gr.edge_between(graph, kept, other)
        if twin == gr.NONE:
            gr.move(graph, half, kept)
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
    return kept, gone


@kernel
def _enqueue(queue: Tournament, lengths: Doubles) -> None:
    for edge in range(len(lengths)):
        set_key(queue, edge, lengths[edge])


@kernel
def _merge_by_edges(state: _State, rule: int, start: int) -> None:
    for step in range(start, min(start + _BATCH, len(state.sizes) - 1)):
        _contract_shortest(state, rule, step)


def merge_by_edges(
    rule: int, firsts: Longs, seconds: Longs, lengths: Doubles, sizes: Doubles
) -> Merges:
    state = _new_state(firsts, seconds, sizes)
    _enqueue(state.queue, lengths)
    for start in range(0, len(sizes) - 1, _BATCH):
        _merge_by_edges(state, rule, start)
    return state.merges


@helper
def _measure(state: _State, centres: Centres, edge: int) -> None:
    """Equal centres get a key below zero that lets small clusters go first.

    One cluster would otherwise swallow a flat area point by point, measuring its rim each time.
    """
    a, b = gr.ends(state.graph, edge)
    length = distance(centres, a, b)
    rim = state.graph.degrees[a] + state.graph.degrees[b]
    set_key(state.queue, edge, length if length > 0 else -1 / rim)


@kernel
def _merge_by_centres(state: _State, centres: Centres, start: int) -> None:
    for edge in range(0 if start else len(state.graph.chained)):
        _measure(state, centres, edge)
    for step in range(start, min(start + _BATCH, len(state.sizes) - 1)):
        kept, gone = _contract_shortest(state, signed(SINGLE), step)  # its lengths are replaced
        fuse(centres, kept, gone)
        half = gr.first_half(state.graph, kept)
        while half != gr.NONE:
            _measure(state, centres, half // 2)
            half = gr.next_half(state.graph, half)


def merge_by_centres(centres: Centres, firsts: Longs, seconds: Longs) -> Merges:
    state = _new_state(firsts, seconds, centres.clusters["size"])
    for start in range(0, len(state.sizes) - 1, _BATCH):
        _merge_by_centres(state, centres, start)
    return state.merges
