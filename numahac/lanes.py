"""Sixteen float64 as one value in a kernel. LLVM splits it over the registers that the CPU has.

`+`, `-`, `*` and `/` work lane by lane, also with a scalar. `<=` and `==` give a mask of 16 bits.
No lane that counts may be NaN.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from numahac import simd
from numahac.simd import FLOAT64, INT16, INT32, INT64

WIDTH = 16
ALL = (1 << WIDTH) - 1
Lanes = Any

_VECTOR = ir.VectorType(FLOAT64, WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _vectors(builder: Any, values: Any) -> list[Any]:
    return [each if each.type == _VECTOR else simd.splat(builder, each, WIDTH) for each in values]


def _define(operation: Any, result: Any, emit: Callable[..., Any]) -> None:
    type_callable(operation)(lambda _: lambda a, b: result if _LANES in (a, b) else None)
    for kinds in (_LANES, _LANES), (_LANES, types.float64), (types.float64, _LANES):
        lower_builtin(operation, *kinds)(
            lambda _, builder, __, args: emit(builder, *_vectors(builder, args))
        )


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.zext(
        builder.bitcast(builder.fcmp_ordered(sign, a, b), INT16), INT64
    )


_define(operator.add, _LANES, ir.IRBuilder.fadd)
_define(operator.sub, _LANES, ir.IRBuilder.fsub)
_define(operator.mul, _LANES, ir.IRBuilder.fmul)
_define(operator.truediv, _LANES, ir.IRBuilder.fdiv)
_define(operator.le, types.int64, _comparison("<="))
_define(operator.eq, types.int64, _comparison("=="))


def _calling(name: str) -> Callable[..., Any]:
    return lambda _, builder, __, args: simd.call(builder, name, *_vectors(builder, args))


@intrinsic
def every(typing: Any, value: Any) -> Any:
    return _LANES(types.float64), lambda _, builder, __, args: _vectors(builder, args)[0]


@intrinsic
def higher(typing: Any, a: Any, b: Any) -> Any:
    return _LANES(a, b), _calling("maxnum")


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    return _LANES(a, b, c), _calling("fmuladd")


@intrinsic
def root(typing: Any, a: Any) -> Any:
    return _LANES(a), _calling("sqrt")


def _row_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data, _ = simd.array_parts(context, builder, signature.args[0], args[0])
    return builder.gep(data, [builder.mul(args[1], INT64(WIDTH))])


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    """Read a row of a C-ordered array that is `WIDTH` wide."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return simd.load(builder, _row_pointer(context, builder, signature, args), _VECTOR)

    return _LANES(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        simd.store(builder, _row_pointer(context, builder, signature, args), args[2])

    return types.none(array, types.intp, _LANES), emit


def _reduction(combine: Callable[..., Any], neutral: float) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.bitcast(builder.trunc(args[1], INT16), ir.VectorType(ir.IntType(1), WIDTH))
        lanes = builder.select(chosen, args[0], _VECTOR(neutral))
        while (half := lanes.type.count // 2) > 0:
            ends = (range(half), range(half, 2 * half))
            lanes = combine(builder, *(simd.shuffle(builder, lanes, lanes, end) for end in ends))
        return builder.extract_element(lanes, INT32(0))

    return types.float64(_LANES, types.int64), emit


@intrinsic
def least(typing: Any, lanes: Any, mask: Any) -> Any:
    return _reduction(lambda builder, a, b: simd.call(builder, "minnum", a, b), math.inf)


@intrinsic
def greatest(typing: Any, lanes: Any, mask: Any) -> Any:
    return _reduction(lambda builder, a, b: simd.call(builder, "maxnum", a, b), -math.inf)


@intrinsic
def total(typing: Any, lanes: Any, mask: Any) -> Any:
    return _reduction(ir.IRBuilder.fadd, 0.0)
