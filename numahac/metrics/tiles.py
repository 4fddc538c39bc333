"""Exact distances between two sets of dense rows, for the tuned metrics.

One side is packed `LANES` to a panel: [panel, column, lane]. The other is read where it lies. A
lane holds one pair and runs over the columns in order, so a distance has the same bits in a tile of
any shape. Differences are taken directly: close points far from the origin lose nothing.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from numahac.arrays import Doubles, Longs, aligned_empty, signed
from numahac.jit import inlined, kernel
from numahac.metrics.bits import bit_distance
from numahac.metrics.points import Points, expect_row, read_part, read_row
from numahac.metrics.table import (
    DIFFERING_BITS,
    LARGEST,
    SUM,
    SUM_OF_SQUARES,
    WHOLE_SQUARES,
    Formula,
    Metric,
)
from numahac.simd import (
    FLOAT64,
    INT16,
    INT32,
    INT64,
    REGISTER_WORDS,
    add_products,
    array_parts,
    call,
    load,
    shuffle,
    splat,
    store,
    up_to,
)

LANES = REGISTER_WORDS  # two registers of float64
ROWS = 6 if LANES == 16 else 4  # in flight
_DEPTH = 256  # columns at a time, so that this much of all panels stays in the level-2 cache
_VECTOR = ir.VectorType(FLOAT64, LANES)
_WORDS = ir.VectorType(INT64, LANES)
_FIRST, _CONVERT, _ROOT = 1, 2, 4  # whether a tile starts its sums, and how it ends them


def _step(builder: Any, fold: int, total: Any, own: Any, lanes: Any, unit: Any) -> Any:
    if fold == DIFFERING_BITS:  # the total is an integer until `_finish_bits`
        total, own, lanes = (builder.bitcast(vector, _WORDS) for vector in (total, own, lanes))
        kind = ir.FunctionType(_WORDS, [_WORDS])
        count = cgutils.get_or_insert_function(builder.module, kind, f"llvm.ctpop.v{LANES}i64")
        differing = builder.call(count, [builder.xor(own, lanes)])
        return builder.bitcast(builder.add(total, differing), _VECTOR)
    if fold == WHOLE_SQUARES:  # the total is two integers until the last column
        shorts, halves = ir.VectorType(INT16, 4 * LANES), ir.VectorType(INT32, 2 * LANES)
        gap = builder.sub(builder.bitcast(own, shorts), builder.bitcast(lanes, shorts))
        total, gap = builder.bitcast(total, halves), builder.bitcast(gap, halves)
        return builder.bitcast(add_products(builder, False, total, gap, gap), _VECTOR)
    gap = builder.fsub(own, lanes)
    if fold == SUM_OF_SQUARES:
        return call(builder, "fmuladd", gap, gap, total)
    if fold == SUM:  # multiplying by one moves the sum from the busy adders to the FMA units
        return call(builder, "fmuladd", call(builder, "fabs", gap), unit, total)
    return call(builder, "maxnum", total, call(builder, "fabs", gap))


@intrinsic
def _fold_tile(
    typing: Any, fold: Any, stage: Any, left: Any, right: Any, out: Any, at: Any, unit: Any
) -> Any:
    """Fold the `ROWS` rows of `left` against the piece of a panel, into `out` from column `at`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        (left_data, _), (right_data, (columns, _)), (out_data, (rows, width)) = (
            array_parts(context, builder, signature.args[index], args[index]) for index in (2, 3, 4)
        )

        def is_at(stage: int) -> Any:
            return builder.icmp_signed("!=", builder.and_(args[1], INT64(stage)), INT64(0))

        totals = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in range(ROWS)]
        starts = (
            builder.add(builder.mul(row, width), args[5])
            for row in up_to(builder, INT64(0), ROWS, rows)
        )
        places = [builder.gep(out_data, [start]) for start in starts]
        with builder.if_then(builder.not_(is_at(_FIRST))):
            for total, place in zip(totals, places, strict=True):
                builder.store(load(builder, place, _VECTOR), total)
        unit = splat(builder, args[6], LANES)
        for fold in (SUM_OF_SQUARES, SUM, LARGEST, DIFFERING_BITS, WHOLE_SQUARES):
            chosen = builder.icmp_signed("==", args[0], INT64(fold))
            with builder.if_then(chosen), cgutils.for_range(builder, columns) as loop:
                column = builder.gep(right_data, [builder.mul(loop.index, INT64(LANES))])
                lanes = load(builder, column, _VECTOR)
                for row, total in enumerate(totals):
                    place = builder.gep(left_data, [builder.add(loop.index, INT64(row * _DEPTH))])
                    own = splat(builder, load(builder, place, FLOAT64), LANES)
                    builder.store(
                        _step(builder, fold, builder.load(total), own, lanes, unit), total
                    )
        with builder.if_then(is_at(_CONVERT)):
            for total in totals:
                halves = builder.bitcast(builder.load(total), ir.VectorType(INT32, 2 * LANES))
                sums = builder.add(
                    *(shuffle(builder, halves, halves, range(k, 2 * LANES, 2)) for k in (0, 1))
                )
                builder.store(builder.fmul(builder.uitofp(sums, _VECTOR), unit), total)
        with builder.if_then(is_at(_ROOT)):
            for total in totals:
                builder.store(call(builder, "sqrt", builder.load(total)), total)
        for total, place in zip(totals, places, strict=True):
            store(builder, place, builder.load(total))

    return types.none(types.intp, types.intp, left, right, out, types.intp, types.float64), emit


class _Packed(NamedTuple):
    fold: int
    ending: int
    formula: Formula
    unit: float  # mostly 1.0, which the compiler must not know
    panels: Doubles
    strip: Doubles  # work space: pieces of `ROWS` rows


@kernel
def _pack(points: Points, rows: Longs, row: Doubles, panels: Doubles) -> None:
    for index in range(len(panels) * LANES):
        read_row(points, rows[min(index, len(rows) - 1)], row)
        panel, lane = panels[index // LANES], index % LANES
        for k in range(len(row)):
            panel[k, lane] = row[k]


@inlined
def _finish_bits(packed: _Packed, ones: float, out: Doubles) -> None:
    counts = out.view(np.int64)
    for panel in range(len(packed.panels)):
        theirs, at = packed.panels[panel, 0], np.uint64(panel * LANES)
        for lane in range(np.uint64(len(theirs))):
            differing = float(np.int32(counts[at + lane]))
            out[at + lane] = bit_distance(packed.formula, differing, ones + theirs[lane])


@kernel
def _measure(packed: _Packed, points: Points, rows: Longs, out: Doubles) -> None:
    panels, strip, is_bits = packed.panels, packed.strip, packed.fold == DIFFERING_BITS
    first, last = signed(is_bits), len(rows) - 1  # a packed row starts with its count of ones
    for start in range(first, panels.shape[1], _DEPTH):
        stop = min(start + _DEPTH, panels.shape[1])
        stage = _FIRST * (start == first) + packed.ending * (stop == panels.shape[1])
        for top in range(0, len(rows), ROWS):
            for row in range(ROWS):
                read_part(points, rows[min(top + row, last)], start, strip[row, : stop - start])
            for panel in range(len(panels)):
                for row in range(panel, ROWS, len(panels)):  # spread out, so that none has to wait
                    expect_row(points, rows[min(top + ROWS + row, last)], start, stop)
                piece, rest = panels[panel, start:stop], out[top : len(rows)]
                _fold_tile(packed.fold, stage, strip, piece, rest, panel * LANES, packed.unit)
    for row in range(len(rows) if is_bits else 0):
        _finish_bits(packed, points.doubles[rows[row], 0], out[row])


class TunedTiles:
    """Some rows of `points`, ready to be measured against many others."""

    def __init__(self, metric: Metric, points: Points, rows: Longs) -> None:
        panels = aligned_empty((-(-len(rows) // LANES), points.width, LANES), np.float64)
        _pack(points, rows, np.empty(points.width), panels)
        strip = np.empty((ROWS, _DEPTH))
        ending = _CONVERT * (metric.fold == WHOLE_SQUARES) + _ROOT * metric.rooted
        self._packed = _Packed(metric.fold, ending, metric.formula, metric.unit, panels, strip)

    def measure(self, points: Points, rows: Longs, out: Doubles) -> None:
        _measure(self._packed, points, rows, out)
