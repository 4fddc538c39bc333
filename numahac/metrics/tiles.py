"""Exact distances between two sets of rows, for the tuned metrics.

Points are packed `LANES` to a panel: [panel, column, lane]. A lane holds one pair and runs over the
columns in order, so a distance has the same bits in a tile of any shape. Differences are taken
directly: close points far from the origin lose nothing.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from numahac.arrays import Doubles
from numahac.jit import kernel
from numahac.metrics.bits import bit_distance
from numahac.metrics.table import DIFFERING_BITS, LARGEST, SUM, SUM_OF_SQUARES, Formula
from numahac.simd import FLOAT64, INT64, REGISTER_WORDS, array_parts, call, load, splat, store

LANES = REGISTER_WORDS  # two registers of float64
_ROWS = 4
_CACHED_BYTES = 256 * 1024  # left points that stay in the level-2 cache while the right go by
_VECTOR = ir.VectorType(FLOAT64, LANES)

_WORDS = ir.VectorType(INT64, LANES)
_WHOLE = 2.0**52  # a float64 this large counts in its lowest bits


def _add_differing_bits(builder: Any, total: Any, own: Any, lanes: Any) -> Any:
    total, own, lanes = (builder.bitcast(vector, _WORDS) for vector in (total, own, lanes))
    kind = ir.FunctionType(_WORDS, [_WORDS])
    count = cgutils.get_or_insert_function(builder.module, kind, f"llvm.ctpop.v{LANES}i64")
    return builder.bitcast(
        builder.add(total, builder.call(count, [builder.xor(own, lanes)])), _VECTOR
    )


def _step(builder: Any, fold: int, total: Any, own: Any, lanes: Any, one: Any) -> Any:
    if fold == DIFFERING_BITS:
        return _add_differing_bits(builder, total, own, lanes)
    gap = builder.fsub(own, lanes)
    if fold == SUM_OF_SQUARES:
        return call(builder, "fmuladd", gap, gap, total)
    if fold == SUM:  # multiplying by one moves the sum from the busy adders to the FMA units
        return call(builder, "fmuladd", call(builder, "fabs", gap), one, total)
    return call(builder, "maxnum", total, call(builder, "fabs", gap))


@intrinsic
def _fold_tile(
    typing: Any,
    fold: Any,
    rooted: Any,
    left: Any,
    lane: Any,
    right: Any,
    out: Any,
    at: Any,
    one: Any,
) -> Any:
    """Measure `_ROWS` lanes of panel `left` against panel `right`, into `out.flat` from `at`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        (left_data, (columns, _)), (right_data, _), (out_data, (_, width)) = (
            array_parts(context, builder, signature.args[index], args[index]) for index in (2, 4, 5)
        )
        left_data = builder.gep(left_data, [args[3]])
        totals = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in range(_ROWS)]
        one = splat(builder, args[7], LANES)
        for fold in (SUM_OF_SQUARES, SUM, LARGEST, DIFFERING_BITS):
            with builder.if_then(builder.icmp_signed("==", args[0], INT64(fold))):
                origin = _VECTOR(_WHOLE if fold == DIFFERING_BITS else 0.0)
                for total in totals:
                    builder.store(origin, total)
                first = INT64(int(fold == DIFFERING_BITS))  # past the count of ones
                with cgutils.for_range(builder, columns, start=first) as loop:
                    column = builder.mul(loop.index, INT64(LANES))
                    lanes = load(builder, builder.gep(right_data, [column]), _VECTOR)
                    for row, total in enumerate(totals):
                        place = builder.gep(left_data, [builder.add(column, INT64(row))])
                        own = splat(builder, load(builder, place, FLOAT64), LANES)
                        builder.store(
                            _step(builder, fold, builder.load(total), own, lanes, one), total
                        )
                for total in totals:
                    builder.store(builder.fsub(builder.load(total), origin), total)
        with builder.if_then(args[1]):
            for total in totals:
                builder.store(call(builder, "sqrt", builder.load(total)), total)
        for row, total in enumerate(totals):
            place = builder.gep(out_data, [builder.add(builder.mul(INT64(row), width), args[6])])
            store(builder, place, builder.load(total))

    return types.none(
        types.intp, types.boolean, left, types.intp, right, out, types.intp, types.float64
    ), emit


@kernel
def measure_tuned(
    fold: int,
    rooted: bool,
    left: Doubles,
    rows: int,
    right: Doubles,
    out: Doubles,
    start: int,
    one: float,
) -> None:
    """Measure the first `rows` points of `left`, into `out` from column `start`.

    Whole panels are written, so `out` must have room for both counts rounded up to `LANES`.
    `one` is 1.0, which the compiler must not know.
    """
    band = max(LANES, _CACHED_BYTES // (8 * left.shape[1]) // LANES * LANES)
    for top in range(0, rows, band):
        for panel in range(len(right)):
            for row in range(top, min(rows, top + band), _ROWS):
                at = row * out.shape[1] + start + panel * LANES
                _fold_tile(
                    fold, rooted, left[row // LANES], row % LANES, right[panel], out, at, one
                )


@kernel
def finish_bits(
    formula: Formula, left: Doubles, rows: int, right: Doubles, out: Doubles, start: int
) -> None:
    """Turn the counts of differing bits that `measure_tuned` left into distances."""
    for row in range(rows):
        ones = left[row // LANES, 0, row % LANES]
        for panel in range(len(right)):
            counts, theirs = out[row, start + panel * LANES :], right[panel, 0]
            for lane in range(len(theirs)):
                counts[lane] = bit_distance(formula, counts[lane], ones + theirs[lane])
