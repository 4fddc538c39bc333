"""Turn array-likes into arrays that kernels can read, without changing a value."""

import math
from typing import Any

import numpy as np

from numahac.arrays import Doubles, Singles
from numahac.sizes import format_size


def as_numbers(values: Any, name: str) -> np.ndarray[Any, Any]:
    if hasattr(values, "tocsr"):
        raise TypeError(f"{name} is sparse; pass a dense array")
    if hasattr(values, "mask") and np.ma.is_masked(values):
        raise ValueError(f"row {np.argwhere(values.mask)[0, 0]} of {name} has a masked value")
    try:
        array = np.asarray(values)
    except ValueError:
        lengths = [np.size(row) for row in values]
        row = next((row for row, length in enumerate(lengths) if length != lengths[0]), None)
        if row is None:
            raise
        found = f"row {row} of {name} has {lengths[row]} values"
        raise ValueError(f"{found}, but row 0 has {lengths[0]}") from None
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind in "OUST" and array.ndim:
        return _objects_as_numbers(np.asarray(values, dtype=object), name)
    found = f"values of type {array.dtype}" if array.ndim else f"a {type(values).__name__}"
    raise TypeError(f"{name} must be an array of real numbers, not {found}")


def _objects_as_numbers(cells: np.ndarray[Any, Any], name: str) -> Doubles:
    """Convert Python numbers. Text is refused even if it spells one: it may well be a name."""
    kinds = set(map(type, cells.flat))
    bad = {k for k in kinds if not hasattr(k, "__float__") or issubclass(k, str | bytes | complex)}
    if not bad:
        try:
            return cells.astype(np.float64)
        except OverflowError:
            row = np.unravel_index(abs(cells).argmax(), cells.shape)[0]
            raise ValueError(f"row {row} of {name} holds a number beyond float64") from None
    place, cell = next(item for item in np.ndenumerate(cells) if type(item[1]) in bad)
    column = f" in column {place[1]}" if len(place) > 1 else ""
    raise TypeError(f"row {place[0]} of {name} holds {cell!r}{column}, which is not a real number")


def as_floats(array: np.ndarray[Any, Any], memory_limit: float = math.inf) -> Singles | Doubles:
    """Return `array` itself if kernels can read it, and else the smallest lossless copy."""
    kind = np.float32 if array.itemsize <= (4 if array.dtype.kind == "f" else 2) else np.float64
    is_copied = array.dtype != kind or not array.flags.c_contiguous
    if is_copied and (size := array.size * kind().itemsize) > memory_limit:
        raise ValueError(
            f"y must be converted to C-ordered {kind.__name__}, which takes {format_size(size)}, "
            f"but the memory limit is {format_size(memory_limit)}"
        )
    values: Any = np.ascontiguousarray(array, kind)
    if array.dtype.kind in "iu" and max(int(array.max()), -int(array.min())) > 2**53:
        with np.errstate(invalid="ignore"):
            rounded = np.argwhere(values.astype(array.dtype) != array)
        if len(rounded):
            raise ValueError(
                f"y{rounded[0].tolist()} is {array[*rounded[0]]}, which float64 cannot hold; "
                "subtract an offset, or pass y.astype(float) to accept the rounding"
            )
    return values if values.flags.aligned else values.copy()
