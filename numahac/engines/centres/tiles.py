"""The innermost loop: bound a few queries against one tile of sketches, in registers.

A tile holds `LANES` sketches transposed, so that each word of a sketch is one vector.
"""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from numahac.engines.centres.sketches import FLOOR, GROUP, HEADER, LIGHTNESS, NORM, OFFSET, SCALE
from numahac.simd import (
    FLOAT32,
    INT32,
    INT64,
    REGISTER_WORDS,
    add_products,
    array_parts,
    load,
    splat,
    store,
    up_to,
)

LANES = 32 if REGISTER_WORDS == 16 else 16
ROWS = 6  # queries in flight
SPAN = 256  # sketches bounded between two looks at the marks

_ADD_128 = 0x80808080 - 2**32  # the instruction takes one side unsigned
_WORDS, _FLOATS = ir.VectorType(INT32, LANES), ir.VectorType(FLOAT32, LANES)


@intrinsic
def screen_tile(
    typing: Any, queries: Any, limits: Any, first: Any, tile: Any, bounds: Any, marks: Any, at: Any
) -> Any:
    """Bound `ROWS` queries from `first` against `tile`; past the last query, repeat it.

    Each numerator goes to `bounds[row, at + lane]`. The bit of `marks` in the same place says
    whether the pair is of two groups, and within the query's limit or the lane's floor.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def array(index: int) -> tuple[Any, list[Any]]:
            return array_parts(context, builder, signature.args[index], args[index])

        (query_data, (count, words)), limit_data, tile_data = array(0), array(1)[0], array(3)[0]
        bound_data, mark_data = array(4)[0], builder.bitcast(array(5)[0], cgutils.voidptr_t)
        rows = up_to(builder, args[2], ROWS, count)

        def of_lanes(word: Any, kind: Any) -> Any:
            return load(builder, builder.gep(tile_data, [builder.mul(word, INT64(LANES))]), kind)

        def of_query(row: Any, word: Any, kind: Any) -> Any:
            place = builder.gep(query_data, [builder.add(builder.mul(row, words), word)])
            return splat(builder, load(builder, place, kind.element), LANES)

        def both(row: Any, field: int, kind: Any = _FLOATS) -> tuple[Any, Any]:
            return of_lanes(INT64(field), kind), of_query(row, INT64(field), kind)

        products = [cgutils.alloca_once_value(builder, _WORDS(None)) for _ in rows]

        def multiply(in_bytes: bool) -> None:
            for row, product in zip(rows, products, strict=True) if in_bytes else ():
                builder.store(of_query(row, INT64(OFFSET), _WORDS), product)
            with cgutils.for_range(builder, words, start=INT64(HEADER + in_bytes)) as loop:
                lanes = of_lanes(loop.index, _WORDS)
                lanes = builder.xor(lanes, _WORDS(_ADD_128)) if in_bytes else lanes
                for row, product in zip(rows, products, strict=True):
                    operands = builder.load(product), lanes, of_query(row, loop.index, _WORDS)
                    builder.store(add_products(builder, in_bytes, *operands), product)

        scale = builder.load(builder.gep(query_data, [INT64(SCALE)]))
        with builder.if_else(builder.icmp_signed("<", scale, INT32(0))) as branches:
            for branch, in_bytes in zip(branches, (True, False), strict=True):
                with branch:
                    multiply(in_bytes)

        for index, (row, product) in enumerate(zip(rows, products, strict=True)):
            codes = builder.sitofp(builder.load(product), _FLOATS)
            cross = builder.fmul(builder.fmul(*both(row, SCALE)), codes, flags=["contract"])
            bound = builder.fsub(builder.fadd(*both(row, NORM)), cross, flags=["contract"])
            limit = splat(builder, load(builder, builder.gep(limit_data, [row]), FLOAT32), LANES)
            floor = of_lanes(INT64(FLOOR), _FLOATS)
            limit = builder.select(builder.fcmp_ordered(">", floor, limit), floor, limit)
            limit = builder.fmul(limit, builder.fadd(*both(row, LIGHTNESS)))
            together = builder.icmp_signed("==", *both(row, GROUP, _WORDS))
            limit = builder.select(together, _FLOATS(-math.inf), limit)
            marked = builder.fcmp_ordered("<=", bound, limit)
            place = builder.add(args[6], INT64(index * SPAN))
            store(builder, builder.gep(bound_data, [place]), bound)
            bits = builder.bitcast(marked, ir.IntType(LANES))
            store(builder, builder.gep(mark_data, [builder.lshr(place, INT64(3))]), bits)

    return types.none(queries, limits, types.intp, tile, bounds, marks, types.intp), emit
