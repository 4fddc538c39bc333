"""Any linkage, on the rows of a square matrix in which no column is ever read or written.

A row is put together when it is first needed, from the stored triangle and its transpose, and its
memory is used again once its cluster has gone. It is brought up to date by replaying the merges
that it missed. Live clusters fill the first places of a row: the last one moves into any hole.
Centroid and median take the closest pair from a queue. The others follow a chain of nearest
neighbours, whose rows are still in the cache when they merge.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, Records, record, signed, spread_rows, unsigned
from numahac.engines.space import Merges
from numahac.engines.whole.turns import in_turns, least
from numahac.jit import helper, inlined, kernel
from numahac.linkages import CENTROID, INVERTING, WARD, inverts, mixed_distance, shares
from numahac.metrics.stored import (
    NOTHING_STORED,
    Stored,
    lower_start,
    read_run,
    row_addresses,
    transposed,
)
from numahac.simd import doubles_at, smallest
from numahac.tournament import Tournament, new_tournament, set_key, top

_HUB_STREAK = 6  # shorter ones would only mislead the branch predictor

_MERGE = record(
    a=np.uint32,  # the places
    b=np.uint32,
    streak=np.int64,  # how many merges just before it had the same a
    stay=np.float64,
    move=np.float64,
    between=np.float64,
)
_CLUSTER = record(
    row=np.int64,  # its address, or 0 until it is needed
    place=np.int32,
    epoch=np.int32,  # the number of merges that the row has seen
    partner=np.int32,  # its nearest; in the chain, the one before it
    found=np.int32,  # the number of merges before that was found; in the chain, 1
    changed=np.int32,  # and up to its own last
    key=np.float64,  # in the chain, the distance to its partner
)


class _Square(NamedTuple):
    rule: int
    stored: Stored
    lower: Doubles
    spare: Longs  # how many rows are free, and then their addresses
    clusters: Records  # by slot
    log: Records
    queue: Tournament
    end: Longs  # one slot: the last of the chain, or -1
    # By place:
    slots: Ints
    sizes: Doubles
    work: Doubles


@inlined
def _formula(rule: int) -> int:
    """Ward's rows hold the squared distances of centres, which need no third cluster's size."""
    return CENTROID if rule == WARD else rule


@inlined
def _release(square: _Square, x: int) -> None:
    square.spare[0] += 1
    square.spare[square.spare[0]], square.clusters[x].row = square.clusters[x].row, 0


@inlined
def _make_room(square: _Square, needed: int) -> None:
    """Take the rows of clusters that have never merged. Theirs can be put together again."""
    for x in range(len(square.clusters)):
        if square.clusters[x].row and not square.clusters[x].changed and x != needed:
            square.clusters[x].epoch = 0
            _release(square, x)


@inlined
def _fetch(square: _Square, x: int) -> None:
    square.clusters[x].row = square.spare[square.spare[0]]
    square.spare[0] -= 1
    row = doubles_at(square.clusters[x].row, len(square.slots))
    earlier = square.lower[lower_start(x) :][:x]
    for k in range(len(earlier)):
        row[k] = earlier[k]
    read_run(square.stored, x, x + 1, row[x + 1 :])
    row[x] = math.inf


@helper
def _catch_up(square: _Square, step: int, x: int, needed: int) -> None:
    """Make x's row current, and leave that of `needed` as it is."""
    cluster, formula = square.clusters[x], _formula(square.rule)
    count = len(square.slots) - cluster.epoch
    missed = square.log[cluster.epoch : step]
    if not cluster.row:
        if not square.spare[0]:
            _make_room(square, needed)
        _fetch(square, x)
    elif len(missed) > count // 64:  # load it in order; a burst of prefetches would be dropped
        square.work[0] = smallest(doubles_at(cluster.row, count), count // 16 * 16)
    row = doubles_at(cluster.row, count)
    k, stop = unsigned(0), unsigned(len(missed))
    while k < stop:
        a = missed[k].a
        value = row[a]
        while True:  # a hub's distance stays in a register
            merge, moved = missed[k], row[unsigned(count - 1) - k]
            to_b, row[merge.b] = row[merge.b], moved
            value = mixed_distance(formula, value, to_b, merge.between, merge.stay, merge.move)
            k += unsigned(1)
            if k == stop or missed[k].streak < _HUB_STREAK:
                break
        row[a] = value
    cluster.epoch = step


@helper
def _nearest(square: _Square, step: int, x: int) -> tuple[int, float]:
    _catch_up(square, step, x, x)
    count, cluster = len(square.slots) - step, square.clusters[x]
    values = doubles_at(cluster.row, count)
    if square.rule == WARD:
        own, sizes, work = square.sizes[cluster.place], square.sizes, square.work
        for k in range(count):
            work[k] = values[k] * (own * sizes[k] / (own + sizes[k]))
        values = work[:count]
    place = least(values)
    return signed(square.slots[place]), values[place]


@helper
def _join(square: _Square, merges: Merges, step: int, x: int, y: int) -> int:
    """Merge two clusters. Return the slot of their union."""
    clusters, sizes, last = square.clusters, square.sizes, len(square.slots) - step - 1
    _catch_up(square, step, y, x)
    _catch_up(square, step, x, y)
    x, y = (x, y) if clusters[x].place < clusters[y].place else (y, x)
    a, b, merge = clusters[x].place, clusters[y].place, square.log[step]
    row, other = doubles_at(clusters[x].row, last + 1), doubles_at(clusters[y].row, last + 1)
    between, formula = row[b], _formula(square.rule)
    stay, move = shares(formula, sizes[a], sizes[b])
    merge.a, merge.b, merge.stay, merge.move, merge.between = a, b, stay, move, between
    merge.streak = square.log[step - 1].streak + 1 if step and square.log[step - 1].a == a else 0
    for k in range(len(row)):
        row[k] = mixed_distance(formula, row[k], other[k], between, stay, move)
    row[a], row[b] = math.inf, row[last]
    sizes[a], sizes[b] = sizes[a] + sizes[b], sizes[last]
    square.slots[b], clusters[square.slots[last]].place = square.slots[last], b
    clusters[x].epoch = clusters[x].changed = clusters[y].changed = step + 1
    _release(square, y)
    merges.pairs[step, 0], merges.pairs[step, 1] = x, y
    return x


@inlined
def _merge_in_chain(square: _Square, merges: Merges, step: int) -> None:
    clusters, x = square.clusters, square.end[0]
    if x < 0:
        x = signed(square.slots[0])
        clusters[x].partner, clusters[x].key, clusters[x].found = -1, math.inf, 1
    while True:
        y, distance = _nearest(square, step, x)
        # Two rows may round one distance differently: then a link further back seems shorter.
        if distance >= clusters[x].key or clusters[y].found:
            break
        clusters[y].partner, clusters[y].key, clusters[y].found = x, distance, 1
        x = y
    y, merges.distances[step] = signed(clusters[x].partner), clusters[x].key
    square.end[0], clusters[x].found, clusters[y].found = clusters[y].partner, 0, 0
    _join(square, merges, step, x, y)


@helper
def _enqueue(square: _Square, step: int, x: int) -> None:
    square.clusters[x].partner, key = _nearest(square, step, x)
    square.clusters[x].found = step
    set_key(square.queue, x, key)


@inlined
def _enqueue_point(square: _Square, x: int) -> None:
    """At first, the queue needs each pair from one side only."""
    cluster = square.clusters[x]
    later = (doubles_at(cluster.row, len(square.work)) if cluster.row else square.work)[x + 1 :]
    if not cluster.row:
        read_run(square.stored, x, x + 1, later)
    place = least(later)
    cluster.partner = x + 1 + place
    set_key(square.queue, x, later[place])


@inlined
def _merge_closest(square: _Square, merges: Merges, step: int) -> None:
    """Of any two clusters, one has a key that is at most their distance."""
    clusters = square.clusters
    for x in range(0 if step else len(clusters) - 1):
        _enqueue_point(square, x)
    x, key = top(square.queue)
    while clusters[x].found < clusters[clusters[x].partner].changed:
        _enqueue(square, step, x)
        x, key = top(square.queue)
    y, merges.distances[step] = signed(clusters[x].partner), key
    kept = _join(square, merges, step, x, y)
    set_key(square.queue, x + y - kept, math.inf)
    _enqueue(square, step + 1, kept)


@kernel
def _advance(square: _Square, merges: Merges, first: int, stop: int) -> None:
    for slot in range(0 if first else len(square.slots)):
        square.slots[slot] = square.clusters[slot].place = slot
        if square.clusters[slot].row:
            doubles_at(square.clusters[slot].row, slot + 1)[slot] = math.inf
    for step in range(first, stop):
        if inverts(square.rule):
            _merge_closest(square, merges, step)
        else:
            _merge_in_chain(square, merges, step)


def _most_rows(points: int) -> int:
    """At most half of the points can each stand for a merged cluster."""
    return points // 2 + 2


def square_bytes(points: int) -> int:
    """Bound the memory of the transpose and the rows."""
    return 4 * points * points + 8 * _most_rows(points) * (points + 32)


def merge_stored(rule: int, stored: Stored, sizes: Doubles) -> Merges:
    rows = spread_rows(_most_rows(len(sizes)), len(sizes))  # most are never touched
    return _merge(rule, stored, row_addresses(rows)[::-1], 0, sizes)


def merge_rows(rule: int, rows: Longs, sizes: Doubles) -> Merges:
    """Consume the symmetric matrix with `rows` at these addresses.

    Its values are squares for Ward, centroid and median.
    """
    return _merge(rule, NOTHING_STORED, rows[:0], rows, sizes)


def _merge(rule: int, stored: Stored, free: Longs, rows: Longs | int, sizes: Doubles) -> Merges:
    count = len(sizes)
    clusters, spare = np.zeros(count, _CLUSTER), np.empty(count + 3, np.int64)
    clusters["row"], spare[0], spare[1 : len(free) + 1] = rows, len(free), free
    square = _Square(
        rule,
        stored,
        transposed(stored),
        spare,
        clusters,
        np.empty(count, _MERGE),
        new_tournament(count),
        np.array([-1]),
        np.empty(count, np.int32),
        sizes.copy(),
        np.empty(count),
    )
    merges = in_turns(count, functools.partial(_advance, square))
    return merges if rule in INVERTING else merges.in_order()
