"""Turn array-likes into arrays that kernels can read, without changing a value."""

import math
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from numahac.arrays import Doubles, Singles
from numahac.sizes import format_size

# A copy this small is made anyway, so that a refusal can name the whole need.
_HARMLESS = 64_000_000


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


def as_objects(given: Any, name: str) -> list[Any]:
    if isinstance(given, str | bytes | Mapping | Set) or not isinstance(given, Iterable):
        raise TypeError(f"{name} must be a sequence, not a {type(given).__name__}")
    return list(given)


def as_floats(
    array: np.ndarray[Any, Any], name: str, memory_limit: float = math.inf
) -> Singles | Doubles:
    """Return `array` itself if kernels can read it, and else the smallest lossless copy."""
    kind = np.float32 if array.itemsize <= (4 if array.dtype.kind == "f" else 2) else np.float64
    is_copied = array.dtype != kind or not array.flags.c_contiguous
    if is_copied:
        _check_room(name, f"C-ordered {kind.__name__}", array.size * kind().itemsize, memory_limit)
    values: Any = np.ascontiguousarray(array, kind)
    if (cell := _first_rounded(array, values)) is not None:
        raise _rounding(name, cell, array[*cell])
    return values if values.flags.aligned else values.copy()


def as_sparse_floats(given: Any, name: str, memory_limit: float = math.inf) -> Any:
    """Return a CSR copy in float64: sorted, with repeated cells summed and without zeros."""
    if given.dtype.kind not in "biuf":
        raise TypeError(
            f"{name} must be an array of real numbers, not values of type {given.dtype}"
        )
    _check_room(name, "CSR of float64", 12 * given.nnz, memory_limit)
    matrix = given.tocsr(copy=True)
    matrix.check_format(full_check=True)  # kernels do not test indices
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    cells, matrix.data = matrix.data, matrix.data.astype(np.float64, copy=False)
    if (cell := _first_rounded(cells, matrix.data)) is not None:
        row = int(matrix.indptr.searchsorted(cell[0], "right")) - 1
        raise _rounding(name, [row, int(matrix.indices[cell[0]])], cells[cell[0]])
    return matrix


def _check_room(name: str, form: str, size: int, memory_limit: float) -> None:
    if size > max(memory_limit, _HARMLESS):
        raise ValueError(
            f"{name} must be converted to {form}, which takes {format_size(size)} beside {name} "
            f"itself, but the memory limit is {format_size(memory_limit)}"
        )


def _first_rounded(given: np.ndarray[Any, Any], floats: Doubles) -> list[int] | None:
    if given.dtype.kind not in "iu" or not given.size:
        return None
    if max(int(given.max()), -int(given.min())) <= 2**53:
        return None
    with np.errstate(invalid="ignore"):
        rounded = np.argwhere(floats.astype(given.dtype) != given)
    return rounded[0].tolist() if len(rounded) else None


def _rounding(name: str, cell: list[int], value: int) -> ValueError:
    return ValueError(
        f"{name}{cell} is {value}, which float64 cannot hold; "
        f"subtract an offset, or pass {name}.astype(float) to accept the rounding"
    )
