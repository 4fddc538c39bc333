"""The rows of a square matrix in which no column is ever read or written.

A row is put together when it is first needed, from the stored triangle and its transpose, and its
memory is used again once its cluster has gone. It is brought up to date by replaying the merges
that it missed. Live clusters fill the first places of a row: the last one moves into any hole.
"""

import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, Records, record, signed, spread_rows, unsigned
from numahac.jit import helper, inlined
from numahac.linkages import CENTROID, WARD, mixed_distance, shares
from numahac.metrics.stored import (
    NOTHING_STORED,
    Stored,
    lower_start,
    read_run,
    row_addresses,
    transpose,
)
from numahac.simd import doubles_at, smallest

_HUB_STREAK = 6  # shorter ones would only mislead the branch predictor
_REPLAY_COST, _UNION_COST = 4, 128  # of a merge, and of asking a union, in values moved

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
    changed=np.int32,  # the number of merges up to its own last
    listed=np.int32,  # its index in `unions`
)


class Rows(NamedTuple):
    rule: int
    stored: Stored
    lower: Doubles
    clusters: Records  # by slot
    log: Records
    # Each is a count, and then so many:
    spare: Longs  # addresses of free rows
    unions: Ints  # live clusters that have merged
    # By place:
    slots: Ints
    sizes: Doubles
    work: Doubles


def _most_rows(points: int) -> int:
    """At most half of the points can each stand for a cluster that has merged."""
    return points // 2 + 2


def square_bytes(points: int) -> int:
    """Bound the memory of the transpose and the rows."""
    return 8 * (2 * _most_rows(points)) * (points + 32)


def rows_from(rule: int, stored: Stored, sizes: Doubles) -> Rows:
    """Return rows that are yet to be made. Most of their memory will never be touched."""
    most = _most_rows(len(sizes))
    room = spread_rows(2 * most, len(sizes))  # in one piece, an allocator keeps it for the next job
    rows = _new_rows(rule, stored, room[most:].reshape(-1), sizes)
    rows.spare[0], rows.spare[1 : most + 1] = most, row_addresses(room[:most])[::-1]
    transpose(stored, rows.lower)
    return rows


def rows_at(rule: int, addresses: Longs, sizes: Doubles) -> Rows:
    """Take over a symmetric matrix. Its values are squares for Ward, centroid and median."""
    rows = _new_rows(rule, NOTHING_STORED, np.empty(0), sizes)
    rows.clusters["row"] = addresses
    return rows


def _new_rows(rule: int, stored: Stored, lower: Doubles, sizes: Doubles) -> Rows:
    count = len(sizes)
    clusters, log = np.zeros(count, _CLUSTER), np.empty(count, _MERGE)
    clusters["place"] = slots = np.arange(count, dtype=np.int32)
    lists = np.zeros(count + 3, np.int64), np.zeros(count + 1, np.int32)
    return Rows(rule, stored, lower, clusters, log, *lists, slots, sizes.copy(), np.empty(count))


@inlined
def _formula(rows: Rows) -> int:
    """Ward's rows hold the squared distances of centres, which need no third cluster's size."""
    return CENTROID if rows.rule == WARD else rows.rule


@inlined
def _release(rows: Rows, x: int) -> None:
    rows.spare[0] += 1
    rows.spare[rows.spare[0]], rows.clusters[x].row = rows.clusters[x].row, 0


@inlined
def _make_room(rows: Rows, needed: int) -> None:
    """Take the rows of clusters that have never merged. Theirs can be put together again."""
    for x in range(len(rows.clusters)):
        if rows.clusters[x].row and not rows.clusters[x].changed and x != needed:
            rows.clusters[x].epoch = 0
            _release(rows, x)


@inlined
def _fetch(rows: Rows, x: int) -> None:
    rows.clusters[x].row = rows.spare[rows.spare[0]]
    rows.spare[0] -= 1
    row, earlier = doubles_at(rows.clusters[x].row, len(rows.slots)), rows.lower[lower_start(x) :]
    for k in range(x):
        row[k] = earlier[k]
    read_run(rows.stored, x, x + 1, row[x + 1 :])
    row[x] = math.inf


@helper
def _replay(rows: Rows, step: int, x: int, is_cold: bool) -> None:
    cluster, formula = rows.clusters[x], _formula(rows)
    count = len(rows.slots) - cluster.epoch
    row, missed = doubles_at(cluster.row, count), rows.log[cluster.epoch : step]
    if is_cold and len(missed) > count // 64:  # a burst of prefetches would be dropped
        rows.work[0] = smallest(row, count // 16 * 16)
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


@inlined
def _ask_unions(rows: Rows, step: int, x: int) -> None:
    """Make a new row current without a replay. A cluster that has moved came from past the end."""
    cluster, slots = rows.clusters[x], rows.slots[: len(rows.slots) - step]
    row = doubles_at(cluster.row, len(rows.slots))
    for place in range(len(slots)):
        row[place] = row[np.uint32(slots[place])]
    for union in rows.unions[1 : rows.unions[0] + 1]:
        _replay(rows, step, signed(union), step > 0)
        theirs = doubles_at(rows.clusters[union].row, len(slots))
        row[rows.clusters[union].place] = theirs[cluster.place]
    cluster.epoch = step


@helper
def current_row(rows: Rows, step: int, x: int, needed: int) -> int:
    """Return the address of x's row after `step` merges. Leave that of `needed` as it is."""
    count, is_cold = len(rows.slots) - step, rows.clusters[x].row != 0
    if not is_cold:
        if not rows.spare[0]:
            _make_room(rows, needed)
        _fetch(rows, x)
        if count + _UNION_COST * rows.unions[0] < _REPLAY_COST * step:
            _ask_unions(rows, step, x)
    _replay(rows, step, x, is_cold)
    return rows.clusters[x].row


@inlined
def _note_union(rows: Rows, kept: int, gone: int) -> None:
    clusters, unions = rows.clusters, rows.unions
    if clusters[gone].changed:
        moved = unions[clusters[gone].listed] = unions[unions[0]]
        clusters[moved].listed, unions[0] = clusters[gone].listed, unions[0] - 1
    if not clusters[kept].changed:
        unions[0] += 1
        unions[unions[0]], clusters[kept].listed = kept, unions[0]


@helper
def join(rows: Rows, step: int, x: int, y: int) -> int:
    """Merge two clusters. Return the slot of their union."""
    clusters, sizes, last = rows.clusters, rows.sizes, len(rows.slots) - step - 1
    x, y = (x, y) if clusters[x].place < clusters[y].place else (y, x)
    other = doubles_at(current_row(rows, step, y, x), last + 1)
    row = doubles_at(current_row(rows, step, x, y), last + 1)
    a, b, merge = clusters[x].place, clusters[y].place, rows.log[step]
    between, formula = row[b], _formula(rows)
    stay, move = shares(formula, sizes[a], sizes[b])
    merge.a, merge.b, merge.stay, merge.move, merge.between = a, b, stay, move, between
    merge.streak = rows.log[step - 1].streak + 1 if step and rows.log[step - 1].a == a else 0
    for k in range(len(row)):
        row[k] = mixed_distance(formula, row[k], other[k], between, stay, move)
    row[a], row[b] = math.inf, row[last]
    sizes[a], sizes[b] = sizes[a] + sizes[b], sizes[last]
    rows.slots[b], clusters[rows.slots[last]].place = rows.slots[last], b
    _note_union(rows, x, y)
    clusters[x].epoch = clusters[x].changed = clusters[y].changed = step + 1
    _release(rows, y)
    return x
