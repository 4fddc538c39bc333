"""Atomic access to words of shared memory, and the copy that a ring needs."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from numahac.simd import INT64, array_parts


def _element(context: Any, builder: Any, signature: Any, args: Any, at: int = 0) -> Any:
    data, _ = array_parts(context, builder, signature.args[at], args[at])
    return builder.gep(data, [args[at + 1]])


@intrinsic
def load_acquire(typing: Any, words: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = _element(context, builder, signature, args)
        return builder.load_atomic(place, "acquire", 8, typ=INT64)

    return types.int64(words, types.intp), emit


@intrinsic
def store_release(typing: Any, words: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(args[2], _element(context, builder, signature, args), "release", 8)

    return types.none(words, types.intp, types.int64), emit


@intrinsic
def fence(typing: Any) -> Any:
    """Keep later loads behind earlier stores, which acquire and release alone do not."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.fence("seq_cst")

    return types.none(), emit


@intrinsic
def copy_bytes(typing: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        ends = (_element(context, builder, signature, args, at) for at in (0, 2))
        cgutils.raw_memcpy(builder, *ends, args[4], 1)

    return types.none(target, types.intp, source, types.intp, types.intp), emit
