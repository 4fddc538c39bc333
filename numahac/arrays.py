"""Array types for signatures, and allocation with the cache in mind."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Codes = NDArray[np.int8] | NDArray[np.int16]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Singles = NDArray[np.float32]
Doubles = NDArray[np.float64]
Records = NDArray[Any]
Record = Any  # one element of those, whose fields a kernel reads as attributes

# Casts for kernels. `signed` keeps a helper to one compiled signature; an `unsigned` index needs no
# test for a negative.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)


def aligned_empty(shape: tuple[int, ...], kind: type) -> NDArray[Any]:
    """Allocate an array that starts a cache line, so that no vector in it straddles two."""
    buffer: NDArray[Any] = np.empty(math.prod(shape) + 16, kind)
    return np.ndarray(shape, kind, buffer, -buffer.__array_interface__["data"][0] % 64)


def aligned_zeros(size: int) -> Bytes:
    """Allocate bytes that start a cache line. They take no memory until they are touched."""
    buffer = np.zeros(size + 64, np.uint8)
    return buffer[-buffer.__array_interface__["data"][0] % 64 :]


def spread_rows(rows: int, columns: int) -> Doubles:
    """Allocate rows with 16 or more spare columns, for whole vectors.

    They are an odd number of cache lines long, so that a column uses the whole cache.
    """
    return aligned_empty((rows, (columns // 8 + 3 | 1) * 8), np.float64)


def record(**fields: type) -> np.dtype[np.void]:
    """Return an aligned structured type, whose fields kernels read as attributes."""
    return np.dtype(list(fields.items()), align=True)
