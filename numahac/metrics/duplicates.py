"""Find the distinct rows, and give each a slot.

Slots follow a hash of the row. That order is as good as random, which keeps scans fast and shards
even whatever order the rows came in. A few rows keep their order, so that ties fall to the first.
"""

from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs
from numahac.jit import kernel
from numahac.metrics.points import Points, read_row
from numahac.simd import as_long

_ODD_A, _ODD_B = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D


_MOST_KEPT_IN_ORDER = 1024


class Distinct(NamedTuple):
    rows: Longs  # for each slot, the row that stands for it
    slots: Longs  # for each row, its slot


@kernel
def _hash_rows(points: Points, values: Doubles, hashes: Longs) -> None:
    for row in range(len(hashes)):
        read_row(points, row, values)
        total = 0
        for k in range(len(values)):
            bits = as_long(values[k] + 0.0)  # adding zero turns -0.0 into 0.0
            bits = ((bits ^ (bits >> 32)) + k * _ODD_B) * _ODD_A
            total += (bits ^ (bits >> 29)) * _ODD_B
        hashes[row] = total


@kernel
def _group(points: Points, hashes: Longs, order: Longs, pair: Doubles, distinct: Distinct) -> int:
    """Rows that a hash collision keeps apart get two slots, and merge later at height 0."""
    count = 0
    for row in order:
        same = count > 0 and hashes[row] == hashes[distinct.rows[count - 1]]
        if same:
            read_row(points, row, pair[0])
            read_row(points, distinct.rows[count - 1], pair[1])
            for k in range(pair.shape[1]):
                same &= pair[0, k] == pair[1, k]
        if same:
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


def find_distinct(points: Points, count: int, columns: int) -> Distinct:
    hashes, pair = np.empty(count, np.int64), np.empty((2, columns))
    _hash_rows(points, pair[0], hashes)
    distinct = Distinct(np.empty(count, np.int64), np.empty(count, np.int64))
    found = _group(points, hashes, hashes.argsort(), pair, distinct)
    return Distinct(distinct.rows[:found], distinct.slots)
