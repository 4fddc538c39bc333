"""Any linkage, by whole rows of a square matrix.

Centroid and median take the closest pair from a queue. The others follow a chain of nearest
neighbours, whose rows are still in the cache when they merge.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from numahac import meter, threads
from numahac.arrays import Longs, Records, record, signed
from numahac.engines.space import Merges
from numahac.engines.whole.rows import Rows, current_row, join
from numahac.engines.whole.turns import in_turns, least
from numahac.jit import helper, inlined, kernel
from numahac.linkages import INVERTING, WARD, inverts
from numahac.metrics.stored import lower_start
from numahac.simd import doubles_at
from numahac.tournament import Tournament, new_tournament, set_key, top

_LINK = record(
    partner=np.int32,  # its nearest; in the chain, the one before it
    found=np.int32,  # the number of merges before that was found; in the chain, 1
    key=np.float64,  # the distance to its partner
)


class _Square(NamedTuple):
    rows: Rows
    links: Records  # by slot
    queue: Tournament
    end: Longs  # one slot: the last of the chain, or -1


@helper
def _nearest(square: _Square, step: int, x: int) -> tuple[int, float]:
    rows = square.rows
    values = doubles_at(current_row(rows, step, x, x), len(rows.slots) - step)
    if rows.rule == WARD:
        own, sizes, work = rows.sizes[rows.clusters[x].place], rows.sizes, rows.work
        for k in range(len(values)):
            work[k] = values[k] * (own * sizes[k] / (own + sizes[k]))
        values = work[: len(values)]
    place = least(values)
    return signed(rows.slots[place]), values[place]


@inlined
def _merge(square: _Square, merges: Merges, step: int, x: int) -> int:
    """Merge x with its partner. Return the slot of their union."""
    y, merges.distances[step] = signed(square.links[x].partner), square.links[x].key
    kept = join(square.rows, step, x, y)
    merges.pairs[step, 0], merges.pairs[step, 1] = kept, x + y - kept
    return kept


@inlined
def _merge_in_chain(square: _Square, merges: Merges, step: int) -> None:
    links, x = square.links, square.end[0]
    if x < 0:
        x = signed(square.rows.slots[0])
        links[x].partner, links[x].key, links[x].found = -1, math.inf, 1
    while True:
        y, distance = _nearest(square, step, x)
        # Two rows may round one distance differently: then a link further back seems shorter.
        if distance >= links[x].key or links[y].found:
            break
        links[y].partner, links[y].key, links[y].found = x, distance, 1
        x = y
    y = signed(links[x].partner)
    square.end[0], links[x].found, links[y].found = links[y].partner, 0, 0
    _merge(square, merges, step, x)


@helper
def _enqueue(square: _Square, step: int, x: int) -> None:
    link = square.links[x]
    link.partner, link.key = _nearest(square, step, x)
    link.found = step
    set_key(square.queue, x, link.key)


@kernel
def _link_to_earlier(square: _Square, start: int, stop: int) -> None:
    """At first, the queue needs each pair from one side only."""
    for x in range(max(start, 1), stop):
        address, link = square.rows.clusters[x].row, square.links[x]
        earlier = doubles_at(address, x) if address else square.rows.lower[lower_start(x) :][:x]
        link.partner = least(earlier)
        link.key = earlier[link.partner]


@inlined
def _merge_closest(square: _Square, merges: Merges, step: int) -> None:
    """Of any two clusters, one has a key that is at most their distance."""
    links = square.links
    for x in range(1, 0 if step else len(links)):
        set_key(square.queue, x, links[x].key)
    x, _ = top(square.queue)
    while links[x].found < square.rows.clusters[links[x].partner].changed:
        _enqueue(square, step, x)
        x, _ = top(square.queue)
    kept = _merge(square, merges, step, x)
    set_key(square.queue, merges.pairs[step, 1], math.inf)
    _enqueue(square, step + 1, kept)


@kernel
def _advance(square: _Square, merges: Merges, first: int, stop: int) -> None:
    for slot in range(0 if first else len(square.links)):
        if square.rows.clusters[slot].row:
            doubles_at(square.rows.clusters[slot].row, slot + 1)[slot] = math.inf
    for step in range(first, stop):
        if inverts(square.rows.rule):
            _merge_closest(square, merges, step)
        else:
            _merge_in_chain(square, merges, step)


def merge_all(rows: Rows) -> Merges:
    meter.begin(1.0)
    count = len(rows.slots)
    square = _Square(rows, np.zeros(count, _LINK), new_tournament(count), np.array([-1]))
    if rows.rule in INVERTING:
        spans = threads.spans(count, count // 2)
        threads.share(lambda span: _link_to_earlier(square, span.start, span.stop), spans)
    merges = in_turns(count, functools.partial(_advance, square))
    return merges if rows.rule in INVERTING else merges.in_order()
