"""How a kernel asks for distances without knowing where they come from.

A source is any NamedTuple with an implementation of `measure_from`. It measures one of its askers
against some of its targets; the two may be the same points.
"""

import ctypes
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from numahac.arrays import Doubles, Longs, Records, Singles, record
from numahac.jit import ByClass, inlined, kernel
from numahac.simd import INT64, doubles_at, singles_at

LARGEST = 2.0**1000  # sums of a few distances must stay finite
ROUNDING = 2.0**-44  # a distance is trusted to this share of itself
_NOISE = 1e-12  # a distance this far below zero is rounding

_TALLY = record(evaluations=np.int64, asker=np.int64, refused=np.int64)
_WORDS = 5  # the arguments of a callback: layout, asker, wanted, found, count
_CALLBACK = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * _WORDS)

# (source, asker, is_new, request, count). `is_new` is false only if the last call had this asker.
measure_from = ByClass()


class Request(NamedTuple):
    """One caller's questions and answers. It is never shared."""

    wanted: Longs  # targets
    found: Doubles  # their distances
    tally: Records  # `refused` is the place in `found` of what is no distance, or -1


def new_request(wanted: Longs) -> Request:
    return Request(wanted, np.empty(len(wanted)), np.array([(0, -1, -1)], _TALLY))


@inlined
def ask(source: Any, asker: int, is_new: bool, request: Request, count: int) -> bool:
    """Measure the first `count` wanted targets. After a false result the caller must stop."""
    measure_from(source, asker, is_new, request, count)
    tally = request.tally[0]
    tally.evaluations += count
    for at in range(count):
        if not -_NOISE <= request.found[at] <= LARGEST:
            tally.asker, tally.refused = asker, at
            return False
        request.found[at] = max(request.found[at], 0.0)
    return True


@kernel
def ask_all(source: Any, asker: int, request: Request) -> None:
    ask(source, asker, True, request, len(request.wanted))


class Called(NamedTuple):
    """A source behind a C function pointer, so that one cached kernel serves every callable."""

    address: int
    layout: Longs  # for `compiled_callback`


@intrinsic
def _call(typing: Any, address: Any, words: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [INT64] * _WORDS).as_pointer()
        values = [builder.extract_value(args[1], at) for at in range(_WORDS)]
        builder.call(builder.inttoptr(args[0], kind), values)

    return types.none(types.int64, types.UniTuple(types.int64, _WORDS)), emit


@inlined
def _address(array: Any) -> int:
    return np.int64(array.ctypes.data)  # type: ignore[return-value]


@measure_from.of(Called)
@inlined
def _call_back(source: Called, asker: int, is_new: bool, request: Request, count: int) -> None:
    for at in range(count):
        request.found[at] = math.nan  # what a callback that fails leaves behind
    wanted, found = _address(request.wanted), _address(request.found)
    _call(source.address, (_address(source.layout), asker, wanted, found, count))


def python_callback(
    answer: Callable[[int, int], None], faults: list[BaseException]
) -> tuple[Called, object]:
    """Return a source that calls `answer(asker, count)`, and what must outlive its use.

    An exception cannot cross a kernel, so it is left in `faults`.
    """

    def guarded(layout: int, asker: int, wanted: int, found: int, count: int) -> None:
        try:
            answer(asker, count)
        except BaseException as fault:
            faults.append(fault)

    callback = _CALLBACK(guarded)
    address = ctypes.c_void_p.from_buffer(callback).value or 0
    return Called(address, np.empty(0, np.int64)), callback


def compiled_callback(
    function: Callable[..., float], askers: Singles | Doubles, targets: Singles | Doubles
) -> tuple[Called, object]:
    """Return a source that calls a numba function of two rows, and what must outlive its use."""
    sides = [(rows.ctypes.data, rows.itemsize, rows.shape[1]) for rows in (askers, targets)]
    callback = _compile_callback(function)
    return Called(callback.address, np.array(sides, np.int64).ravel()), callback


@functools.lru_cache(maxsize=4)
def _compile_callback(function: Callable[..., float]) -> Any:
    @numba.njit
    def row_of(side: Longs, row: int) -> Doubles:
        start = side[0] + row * side[1] * side[2]
        if side[1] == 4:
            return singles_at(start, side[2]).astype(np.float64)
        return doubles_at(start, side[2])

    longs, doubles = types.CPointer(types.int64), types.CPointer(types.float64)

    @numba.cfunc(types.none(longs, types.int64, longs, doubles, types.int64))
    def answer(layout: Any, asker: int, wanted: Any, found: Any, count: int) -> None:
        sides = numba.carray(layout, (2, 3))
        own = row_of(sides[0], asker)
        for at in range(count):
            try:
                found[at] = function(own, row_of(sides[1], wanted[at]))
            except Exception:  # the caller repeats the pair from Python, to raise it
                return

    return answer
