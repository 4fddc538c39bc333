"""Exact distances between two sets of sparse rows, from the columns that both use.

One side is indexed by column. A fold is then the two norms less twice the overlap; where that
cancels too far, the pair is folded directly. The overlap is summed in the order of the columns, and
a zero adds nothing, so a distance has the same bits in a tile of any shape.
"""

from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, aligned_empty, signed, unsigned
from numahac.jit import helper, inlined, kernel
from numahac.metrics.sparse import SparsePoints, finish, fold_pair
from numahac.metrics.table import SUM, Formula, Metric

_CROWDED = 16  # a column in this share of the rows is kept as a vector, with its zeros
_MEAN, _NORM, _DOUBT = range(3)


class _Index(NamedTuple):
    fold: int
    rooted: bool
    formula: Formula
    points: SparsePoints
    rows: Longs
    facts: Doubles  # of each lane: _MEAN, _NORM and _DOUBT
    # For each column: 0 if no lane has it, minus its vector's number from 1, or its list's number.
    entries: Ints
    vectors: Doubles
    starts: Ints  # of each list in the next two
    lanes: Ints
    values: Doubles
    shared: Longs  # work space: the cells of a row whose columns have an entry


@kernel
def _count_columns(points: SparsePoints, rows: Longs, entries: Ints, starts: Ints) -> int:
    """Give each used column an entry, and each list its end. Return the number of vectors."""
    for row in rows:
        for cell in range(points.rows[row].start, points.rows[row].stop):
            entries[points.columns[cell]] += 1
    vectors = lists = 0
    for column in range(len(entries)):
        if entries[column] * _CROWDED >= len(rows):
            vectors += 1
            entries[column] = -vectors
        elif entries[column]:
            lists += 1
            starts[lists], entries[column] = starts[lists - 1] + entries[column], lists
    starts[lists + 1] = starts[lists]
    return vectors


@kernel
def _fill(index: _Index) -> None:
    points = index.points
    for lane in range(len(index.rows) - 1, -1, -1):
        row, facts = points.rows[index.rows[lane]], index.facts[:, lane]
        facts[_MEAN], facts[_NORM], facts[_DOUBT] = row.mean, row.norm, row.doubt
        for cell in range(row.start, row.stop):
            entry = index.entries[points.columns[cell]]
            if entry < 0:
                index.vectors[-1 - entry, lane] = points.values[cell]
            else:
                index.starts[entry] -= 1
                place = index.starts[entry]
                index.lanes[place], index.values[place] = lane, points.values[cell]


@inlined
def _overlap(is_sum: bool, a: float, b: float) -> float:
    if not is_sum:
        return a * b
    b = b if a > 0 else -b
    return 0.0 if b < 0 else abs(a) if abs(a) < b else b


@helper
def _add_overlaps(index: _Index, points: SparsePoints, p: int, totals: Doubles) -> None:
    count, is_sum = unsigned(0), index.fold == SUM
    for cell in range(unsigned(points.rows[p].start), unsigned(points.rows[p].stop)):
        index.shared[count] = cell  # without a branch, which would be a coin toss
        count += unsigned(index.entries[np.uint32(points.columns[cell])] != 0)
    for each in range(count):
        cell = unsigned(index.shared[each])
        own, entry = points.values[cell], index.entries[np.uint32(points.columns[cell])]
        if entry < 0:
            vector = index.vectors[-1 - entry]
            for lane in range(len(totals)):
                totals[lane] += _overlap(is_sum, own, vector[lane])
        else:
            first, last = index.starts[np.uint32(entry)], index.starts[np.uint32(entry + 1)]
            for place in range(np.uint32(first), np.uint32(last)):
                totals[np.uint32(index.lanes[place])] += _overlap(is_sum, own, index.values[place])


@kernel
def _measure(index: _Index, points: SparsePoints, rows: Longs, out: Doubles) -> None:
    means, norms, doubts = index.facts[_MEAN], index.facts[_NORM], index.facts[_DOUBT]
    for row in range(len(rows)):
        own, totals = points.rows[rows[row]], out[row, : len(index.rows)]
        mean, norm, doubt = own.mean, own.norm, own.doubt
        for lane in range(len(totals)):
            totals[lane] = 0.0
        _add_overlaps(index, points, rows[row], totals)
        doubtful = False
        for lane in range(len(totals)):
            apart = mean - means[lane]
            totals[lane] = norm + norms[lane] - 2 * totals[lane] - points.width * apart * apart
            doubtful |= totals[lane] < doubt + doubts[lane]
        for lane in range(len(totals) if doubtful else 0):
            if totals[lane] < doubt + doubts[lane]:
                other = signed(index.rows[lane])
                totals[lane] = fold_pair(points, rows[row], index.points, other, index.fold)
        for lane in range(len(totals)):
            both = norm + norms[lane]
            totals[lane] = finish(index.fold, index.rooted, index.formula, totals[lane], both)


class SparseTiles:
    """Some rows of `points`, ready to be measured against many others."""

    def __init__(self, metric: Metric, points: SparsePoints, rows: Longs) -> None:
        cells = int((points.rows["stop"][rows] - points.rows["start"][rows]).sum())
        entries, starts = np.zeros(points.used, np.int32), np.zeros(cells + 2, np.int32)
        shape = (_count_columns(points, rows, entries, starts), -(-len(rows) // 8) * 8)
        vectors = aligned_empty(shape, np.float64)
        vectors.fill(0)
        self._index = _Index(
            metric.fold,
            metric.rooted,
            metric.formula,
            points,
            rows,
            np.empty((3, len(rows))),
            entries,
            vectors,
            starts,
            np.empty(cells, np.int32),
            np.empty(cells),
            np.empty(min(cells, points.used) + 1, np.int64),
        )
        _fill(self._index)

    def measure(self, points: SparsePoints, rows: Longs, out: Doubles) -> None:
        _measure(self._index, points, rows, out)
