"""How a kernel asks for distances without knowing where they come from.

A source is any NamedTuple with an implementation of `measure_from`. It measures one of its askers
against some of its targets; the two may be the same points.
"""

import ctypes
import functools
import math
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from numahac.arrays import Doubles, Longs, Records, Singles, record, signed
from numahac.jit import ByClass, inlined, kernel
from numahac.metrics.measure import NOISE
from numahac.simd import INT64, doubles_at, singles_at

LONGEST = 2.0**1000  # sums of a few distances must stay finite
ROUNDING = 2.0**-44  # a distance is trusted to this share of itself

_EVALUATIONS_A_CALL = 1 << 22

_TALLY = record(evaluations=np.int64, asker=np.int64, refused=np.int64)
_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int64)

# (source, asker, is_new, request, count). `is_new` is false only if the last call had this asker.
measure_from = ByClass()


class Request(NamedTuple):
    """One caller's questions and answers. It is never shared."""

    wanted: Longs  # targets
    found: Doubles  # their distances
    tally: Records  # `refused` is the place in `found` of what is no distance, or -1


def new_request(wanted: Longs) -> Request:
    return Request(wanted, np.empty(len(wanted)), np.array([(0, -1, -1)], _TALLY))


def take_evaluations(request: Request) -> int:
    """Return the distances measured since the last call."""
    counts = request.tally["evaluations"]
    spent, counts[0] = counts.item(), 0
    return spent


@inlined
def ask(source: Any, asker: int, is_new: bool, request: Request, count: int) -> bool:
    """Measure the first `count` wanted targets. After a false result the caller must stop."""
    measure_from(source, asker, is_new, request, count)
    tally = request.tally[0]
    tally.evaluations += count
    for at in range(count):
        if not -NOISE <= request.found[at] <= LONGEST:
            tally.asker, tally.refused = asker, at
            return False
        request.found[at] = max(request.found[at], 0.0)
    return True


@inlined
def is_long(request: Request) -> bool:
    """Say whether a kernel should return soon, so that Python can notice Ctrl-C."""
    return request.tally[0].evaluations > _EVALUATIONS_A_CALL


@kernel
def ask_all(source: Any, asker: int, request: Request) -> None:
    ask(source, asker, True, request, len(request.wanted))


class Called(NamedTuple):
    """A source behind a C function pointer, so that one cached kernel serves every callable."""

    address: int
    # Its one argument: asker, count, and the addresses of `wanted` and `found`. For a compiled
    # function, then the address, item size and width of the askers' rows and of the targets'.
    words: Longs


@intrinsic
def _call(typing: Any, address: Any, argument: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [INT64]).as_pointer()
        builder.call(builder.inttoptr(args[0], kind), [args[1]])

    return types.none(types.int64, types.int64), emit


@measure_from.of(Called)
@inlined
def _call_back(source: Called, asker: int, is_new: bool, request: Request, count: int) -> None:
    for at in range(count):
        request.found[at] = math.nan  # what a callback that fails leaves behind
    words = source.words
    words[0], words[1] = asker, count
    words[2], words[3] = request.wanted.ctypes.data, request.found.ctypes.data
    if count:
        _call(source.address, signed(words.ctypes.data))


def python_callback(
    answer: Callable[[int, int], None], faults: list[BaseException]
) -> tuple[Called, object]:
    """Return a source that calls `answer(asker, count)`, and what must outlive its use.

    An exception cannot cross a kernel, so it is left in `faults`. The callback is a generator
    because that resumes inside its `try`: a function would meet a pending Ctrl-C before it.
    """
    words = np.zeros(4, np.int64)

    def serve() -> Generator[None, object, None]:
        try:
            while True:
                yield
                answer(words.item(0), words.item(1))
        except GeneratorExit:
            return
        except BaseException as fault:
            faults.append(fault)
        while True:  # if the last answer was whole, the kernel stops only at the next
            yield

    server = serve()
    next(server)
    callback = _CALLBACK(server.send)
    return Called(ctypes.c_void_p.from_buffer(callback).value or 0, words), callback


def compiled_callback(
    function: Callable[..., float], askers: Singles | Doubles, targets: Singles | Doubles
) -> tuple[Called, object]:
    """Return a source that calls a numba function of two rows, and what must outlive its use."""
    words = [0, 0, 0, 0]
    for rows in askers, targets:
        words += [rows.ctypes.data, rows.itemsize, rows.shape[1]]
    callback = _compile_callback(function)
    return Called(callback.address, np.array(words, np.int64)), callback


@functools.lru_cache(maxsize=4)
def _compile_callback(function: Callable[..., float]) -> Any:
    @numba.njit
    def row_of(side: Longs, row: int) -> Doubles:
        start = side[0] + row * side[1] * side[2]
        if side[1] == 4:
            return singles_at(start, side[2]).astype(np.float64)
        return doubles_at(start, side[2])

    @numba.cfunc(types.none(types.CPointer(types.int64)))
    def answer(pointer: Any) -> None:
        words = numba.carray(pointer, 10)
        own, count = row_of(words[4:7], words[0]), words[1]
        wanted, found = doubles_at(words[2], count).view(np.int64), doubles_at(words[3], count)
        for at in range(count):
            try:
                found[at] = function(own, row_of(words[7:], wanted[at]))
            except Exception:  # the caller repeats the pair from Python, to raise it
                return

    return answer
