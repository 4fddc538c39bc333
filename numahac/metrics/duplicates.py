"""Find the distinct rows, and give each a slot.

Slots follow a hash of the row. That order is as good as random, which keeps scans fast and shards
even whatever order the rows came in. A few rows keep their order, so that ties fall to the first.
"""

from typing import NamedTuple

import numpy as np

from numahac import threads
from numahac.arrays import Doubles, Longs, signed
from numahac.jit import ByClass, inlined, kernel
from numahac.metrics.measure import AnyPoints
from numahac.metrics.points import Points, read_row
from numahac.metrics.sparse import SparsePoints, fold_pair
from numahac.metrics.table import SUM
from numahac.simd import SCATTER, as_long

_STIR = 0x5851F42D4C957F2D


_MOST_KEPT_IN_ORDER = 1024


class Distinct(NamedTuple):
    rows: Longs  # for each slot, the row that stands for it
    slots: Longs  # for each row, its slot


_hash_row = ByClass()
_are_same = ByClass()


@inlined
def _hash_cell(column: int, value: float) -> int:
    bits = as_long(value + 0.0)  # adding zero turns -0.0 into 0.0
    bits = ((bits ^ (bits >> 32)) + column * _STIR) * SCATTER
    return (bits ^ (bits >> 29)) * _STIR


@_hash_row.of(Points)
@inlined
def _hash_dense(points: Points, row: int, pair: Doubles) -> int:
    values, total = pair[0], 0
    read_row(points, row, values)
    for k in range(len(values)):
        total += _hash_cell(k, values[k])
    return total


@_are_same.of(Points)
@inlined
def _same_dense(points: Points, p: int, q: int, pair: Doubles) -> bool:
    read_row(points, p, pair[0])
    read_row(points, q, pair[1])
    same = True
    for k in range(pair.shape[1]):
        same &= pair[0, k] == pair[1, k]
    return same


@_hash_row.of(SparsePoints)
@inlined
def _hash_sparse(points: SparsePoints, row: int, pair: Doubles) -> int:
    total = 0
    for cell in range(points.rows[row].start, points.rows[row].stop):
        total += _hash_cell(signed(points.columns[cell]), points.values[cell])
    return total


@_are_same.of(SparsePoints)
@inlined
def _same_sparse(points: SparsePoints, p: int, q: int, pair: Doubles) -> bool:
    return fold_pair(points, p, points, q, signed(SUM)) == 0


@kernel
def _hash_rows(points: AnyPoints, start: int, stop: int, pair: Doubles, hashes: Longs) -> None:
    for row in range(start, stop):
        hashes[row] = _hash_row(points, row, pair)


@kernel
def _group(
    points: AnyPoints, hashes: Longs, order: Longs, pair: Doubles, distinct: Distinct
) -> int:
    """Rows that a hash collision keeps apart get two slots, and merge later at height 0."""
    count = 0
    for row in order:
        same = count > 0 and hashes[row] == hashes[distinct.rows[count - 1]]
        if same and _are_same(points, row, distinct.rows[count - 1], pair):
            distinct.rows[count - 1] = min(row, distinct.rows[count - 1])
        else:
            distinct.rows[count] = row
            count += 1
        distinct.slots[row] = count - 1
    if count <= _MOST_KEPT_IN_ORDER:
        for row in range(len(order)):
            order[row] = distinct.rows[distinct.slots[row]]
        count = 0
        for row in range(len(order)):
            distinct.slots[row] = count if order[row] == row else distinct.slots[order[row]]
            if order[row] == row:
                distinct.rows[count] = row
                count += 1
    return count


def find_distinct(points: AnyPoints, count: int) -> Distinct:
    hashes = np.empty(count, np.int64)
    pair = np.empty((2, points.width if isinstance(points, Points) else 0))
    threads.share(
        lambda span: _hash_rows(points, span.start, span.stop, np.empty_like(pair), hashes),
        threads.spans(count, pair.shape[1]),
    )
    distinct = Distinct(np.empty(count, np.int64), np.empty(count, np.int64))
    found = _group(points, hashes, hashes.argsort(), pair, distinct)
    return Distinct(distinct.rows[:found], distinct.slots)
