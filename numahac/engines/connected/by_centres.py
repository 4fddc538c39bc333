"""Contract a graph in which an edge's length is the linkage's own distance between two centres.

A union is measured against all its neighbours. But under centroid linkage a large cluster hardly
moves, so it gets *leeway*: its edges' keys are lower bounds that hold until it has moved that far.
An edge that comes to the top is measured exactly, and its halves are *watched*, so that it is
measured again when either end moves.
"""

import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs, signed
from numahac.background import checkpoint
from numahac.engines.centres.clusters import Centres, distance, fuse
from numahac.engines.connected.by_edges import (
    BATCH,
    Contraction,
    contract_shortest,
    new_contraction,
)
from numahac.engines.connected.graph import NONE, ends, first_half, next_half
from numahac.engines.space import Merges
from numahac.jit import helper, inlined, kernel
from numahac.linkages import CENTROID, SINGLE
from numahac.tournament import set_key, top

_LONG_RIM = 64  # neighbours; fewer are quicker to measure than to bound
_UNWATCHED = -2


class _Watch(NamedTuple):
    leeways: Doubles  # for each slot, what is left
    heads: Longs  # for each slot, its first watched half
    links: Longs  # for each half, the next, or `_UNWATCHED`


@inlined
def _leeway(state: Contraction, watch: _Watch, half: int) -> float:
    """Return how far this end of an edge may move unnoticed."""
    leeway = watch.leeways[state.graph.halves[half].slot]
    return leeway if leeway and watch.links[half] == _UNWATCHED else 0.0


@inlined
def _doubt(state: Contraction, watch: _Watch, edge: int) -> float:
    return _leeway(state, watch, 2 * edge) + _leeway(state, watch, 2 * edge + 1)


@helper
def _measure(state: Contraction, centres: Centres, watch: _Watch, edge: int) -> None:
    a, b = ends(state.graph, edge)
    key, doubt = distance(centres, a, b), _doubt(state, watch, edge)
    if not key:  # small clusters first, lest one swallow a flat area and measure its rim each time
        key = -1 / (state.graph.degrees[a] + state.graph.degrees[b])
    elif doubt:
        key = max(math.sqrt(key) - doubt, 0.0) ** 2
    set_key(state.queue, edge, key)


@inlined
def _make_top_exact(state: Contraction, centres: Centres, watch: _Watch) -> None:
    edge = top(state.queue)[0]
    while _doubt(state, watch, edge):
        for half in 2 * edge, 2 * edge + 1:
            if _leeway(state, watch, half):
                slot = state.graph.halves[half].slot
                watch.links[half], watch.heads[slot] = watch.heads[slot], half
        _measure(state, centres, watch, edge)
        edge = top(state.queue)[0]


@inlined
def _unwatch(state: Contraction, centres: Centres, watch: _Watch, slot: int) -> None:
    while watch.heads[slot] != NONE:
        half = watch.heads[slot]
        watch.heads[slot], watch.links[half] = watch.links[half], _UNWATCHED
        if state.graph.halves[half].slot == slot:
            _measure(state, centres, watch, half // 2)


@inlined
def _spend_leeway(watch: _Watch, slot: int, rim: int, gap: float, share: float) -> bool:
    """Move a centre by a `share` of the `gap` to another. Return whether its keys still hold.

    With leeway for √rim such moves, renewing all keys costs about as much as making some exact.
    """
    if watch.leeways[slot] > share * gap:
        watch.leeways[slot] -= share * gap
        return True
    ahead = share * math.sqrt(rim)
    watch.leeways[slot] = ahead * gap if rim >= _LONG_RIM and ahead < 0.5 else 0.0
    return False


@kernel
def _merge_batch(state: Contraction, centres: Centres, watch: _Watch, start: int) -> None:
    graph, sizes, merges = state.graph, state.sizes, state.merges
    for edge in range(0 if start else len(graph.chained)):
        _measure(state, centres, watch, edge)
    for step in range(start, min(start + BATCH, len(sizes) - 1)):
        _make_top_exact(state, centres, watch)
        gained = contract_shortest(state, signed(SINGLE), step)  # which can only lower a key
        kept, gone = merges.pairs[step, 0], merges.pairs[step, 1]
        fuse(centres, kept, gone)
        rim, gap = graph.degrees[kept], math.sqrt(merges.distances[step])
        share = sizes[gone] / sizes[kept]
        holds = centres.rule == CENTROID and _spend_leeway(watch, kept, rim, gap, share)
        for slot in gone, kept:
            _unwatch(state, centres, watch, slot)
        half = first_half(graph, kept)
        for _ in range(gained if holds else rim):
            _measure(state, centres, watch, half // 2)
            half = next_half(graph, half)


def merge_by_centres(centres: Centres, firsts: Longs, seconds: Longs) -> Merges:
    state, slots = new_contraction(firsts, seconds, centres.clusters["size"]), len(centres.clusters)
    watch = _Watch(np.zeros(slots), np.full(slots, NONE), np.full(2 * len(firsts), _UNWATCHED))
    for start in range(0, slots - 1, BATCH):
        checkpoint()
        _merge_batch(state, centres, watch, start)
    return state.merges
