"""Exact distances between two sets of sparse rows, from the columns that both use.

One side is laid out in lanes: its common columns as vectors, the others as lists. A fold is then
the two norms less twice the overlap; where that cancels too far, the pair is folded directly. The
overlap is summed in the order of the columns, so a distance has the same bits in any tile.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from numahac.arrays import Doubles, Ints, Longs, aligned_empty, signed, unsigned
from numahac.jit import helper, inlined, kernel
from numahac.metrics.sparse import SparsePoints, finish, fold_pair
from numahac.metrics.table import SUM, Formula, Metric
from numahac.simd import FLOAT64, INT64, array_parts, call, load, splat, store

_LANES = 16
_VECTOR = ir.VectorType(FLOAT64, _LANES)
_MEAN, _NORM, _DOUBT = range(3)


class _Index(NamedTuple):
    fold: int
    rooted: bool
    formula: Formula
    points: SparsePoints
    rows: Longs
    facts: Doubles  # of each lane: _MEAN, _NORM and _DOUBT
    panels: Doubles  # [panel, common column, lane]
    lists: Ints  # for each other column, the number of its list, or 0
    starts: Ints  # of each list in the next two
    lanes: Ints
    values: Doubles
    shared: Longs  # work space: the cells of a row whose columns have a list


@kernel
def _fill(index: _Index) -> None:
    points, lists, starts = index.points, index.lists, index.starts
    count = 0
    for place in index.rows:
        for cell in range(points.rows[place].rare, points.rows[place].stop):
            column = points.columns[cell]
            if not lists[column]:
                count += 1
                lists[column] = count
            starts[lists[column]] += 1
    for number in range(count + 1):
        starts[number + 1] += starts[number]
    for lane in range(len(index.rows)):
        row, facts = points.rows[index.rows[lane]], index.facts[:, lane]
        facts[_MEAN], facts[_NORM], facts[_DOUBT] = row.mean, row.norm, row.doubt
        for cell in range(row.start, row.rare):
            index.panels[lane // _LANES, points.columns[cell], lane % _LANES] = points.values[cell]
        for cell in range(row.rare, row.stop):
            number = lists[points.columns[cell]]
            starts[number] -= 1
            index.lanes[starts[number]], index.values[starts[number]] = lane, points.values[cell]


@intrinsic
def _overlap_common(
    typing: Any, is_sum: Any, columns: Any, values: Any, panel: Any, out: Any
) -> Any:
    """Write the overlap of a row's common cells with each lane of a panel."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        (column_data, (cells,)), (value_data, _), (panel_data, _), (out_data, _) = (
            array_parts(context, builder, signature.args[index], args[index])
            for index in range(1, 5)
        )
        total = cgutils.alloca_once_value(builder, _VECTOR(None))
        for is_sum in True, False:
            chosen = args[0] if is_sum else builder.not_(args[0])
            with builder.if_then(chosen), cgutils.for_range(builder, cells) as loop:
                column = builder.sext(builder.load(builder.gep(column_data, [loop.index])), INT64)
                place = builder.gep(panel_data, [builder.mul(column, INT64(_LANES))])
                lanes, zero = load(builder, place, _VECTOR), _VECTOR(None)
                own = splat(builder, builder.load(builder.gep(value_data, [loop.index])), _LANES)
                if is_sum:
                    low, high = (call(builder, end, own, zero) for end in ("minnum", "maxnum"))
                    within = call(builder, "minnum", call(builder, "maxnum", lanes, low), high)
                    more = builder.fadd(builder.load(total), call(builder, "fabs", within))
                else:
                    more = call(builder, "fmuladd", own, lanes, builder.load(total))
                builder.store(more, total)
        store(builder, out_data, builder.load(total))

    return types.none(types.boolean, columns, values, panel, out), emit


@inlined
def _overlap(is_sum: bool, a: float, b: float) -> float:
    return abs(min(max(b, min(a, 0.0)), max(a, 0.0))) if is_sum else a * b


@helper
def _add_rare(index: _Index, points: SparsePoints, p: int, totals: Doubles) -> None:
    count, is_sum = unsigned(0), index.fold == SUM
    for cell in range(unsigned(points.rows[p].rare), unsigned(points.rows[p].stop)):
        index.shared[count] = cell  # without a branch, which would be a coin toss
        count += unsigned(index.lists[np.uint32(points.columns[cell])] != 0)
    for each in range(count):
        cell = unsigned(index.shared[each])
        own, number = points.values[cell], index.lists[np.uint32(points.columns[cell])]
        first, last = index.starts[np.uint32(number)], index.starts[np.uint32(number + 1)]
        for place in range(np.uint32(first), np.uint32(last)):
            totals[np.uint32(index.lanes[place])] += _overlap(is_sum, own, index.values[place])


@kernel
def _measure(index: _Index, points: SparsePoints, rows: Longs, out: Doubles) -> None:
    for panel in range(len(index.panels)):
        for row in range(len(rows)):
            own, is_sum = points.rows[rows[row]], index.fold == SUM
            columns, values = points.columns[own.start : own.rare], points.values[own.start :]
            _overlap_common(
                is_sum, columns, values, index.panels[panel], out[row, panel * _LANES :]
            )
    means, norms, doubts = index.facts[_MEAN], index.facts[_NORM], index.facts[_DOUBT]
    for row in range(len(rows)):
        own, totals = points.rows[rows[row]], out[row, : len(index.rows)]
        mean, norm, doubt = own.mean, own.norm, own.doubt
        _add_rare(index, points, rows[row], totals)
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
        cells = int((points.rows["stop"][rows] - points.rows["rare"][rows]).sum())
        panels = aligned_empty((-(-len(rows) // _LANES), points.common, _LANES), np.float64)
        panels.fill(0)
        self._index = _Index(
            metric.fold,
            metric.rooted,
            metric.formula,
            points,
            rows,
            np.empty((3, len(rows))),
            panels,
            np.zeros(points.used, np.int32),
            np.zeros(cells + 2, np.int32),
            np.empty(cells, np.int32),
            np.empty(cells),
            np.empty(min(cells, points.used) + 1, np.int64),
        )
        _fill(self._index)

    def measure(self, points: SparsePoints, rows: Longs, out: Doubles) -> None:
        _measure(self._index, points, rows, out)
