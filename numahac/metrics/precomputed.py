"""Check a user's distance matrix where it lies."""

import math
from typing import Any

import numpy as np

from numahac import threads
from numahac.arrays import Doubles, Singles

_NOISE = 1e-6  # the share of a distance that counts as rounding; float32 gives about 1e-7
_SAMPLE = 1024
_PIECE = 1 << 16
_SIDE = 256


class _AsymmetryError(Exception):
    """Ends the search for one."""


def count_points(shape: tuple[int, ...]) -> int:
    if len(shape) == 2 and shape[0] == shape[1]:
        return shape[0]
    if len(shape) != 1:
        raise ValueError(f"a distance matrix must be square or condensed, not of shape {shape}")
    points = (1 + math.isqrt(1 + 8 * shape[0])) // 2
    if points * (points - 1) // 2 != shape[0]:
        raise ValueError(
            f"y has {shape[0]:,} values, which is n(n - 1)/2 for no n, so it is not a condensed "
            "distance matrix; for one column of points, use y.reshape(-1, 1)"
        )
    return points


def cell_of(index: int, points: int) -> tuple[int, int]:
    """Return the row and column of an index into a condensed matrix."""
    from_end = points * (points - 1) // 2 - 1 - index
    row = points - 2 - (math.isqrt(1 + 8 * from_end) - 1) // 2
    return row, index - row * (2 * points - row - 3) // 2 + 1


def _noise(flat: Singles | Doubles) -> float:
    """Return the rounding to allow near zero. A few huge distances must not excuse everything."""
    sample = flat[np.random.default_rng(0).integers(len(flat), size=_SAMPLE)]
    positive = np.sort(sample[sample > 0])
    return _NOISE * float(positive[len(positive) // 2]) if len(positive) else 0.0


def check_distances(matrix: Singles | Doubles, points: int, transposed: bool) -> float:
    """Refuse a contiguous matrix that is wrong by more than rounding. Return its largest value."""
    flat = matrix.reshape(-1)

    def ends(span: range) -> tuple[float, float, int]:
        piece = flat[span.start : span.stop]
        # As unsigned bits, a negative value or a NaN is the largest: one pass clears most pieces.
        low, high = 0.0, float(piece.view(f"u{piece.itemsize}").max().view(piece.dtype))
        if math.copysign(1, high) < 0:
            low, high = float(piece.min()), float(piece.max())
        if not -math.inf < low <= high < math.inf:
            index = span.start + int(np.isfinite(piece).argmin())
            raise _bad_cell(matrix, points, transposed, index, "finite")
        return high, low, span.start + int(piece.argmin()) if low < 0 else 0

    found = [(0.0, 0.0, 0), *threads.share(ends, threads.spans(len(flat), 1) if len(flat) else [])]
    largest, (least, least_at) = max(found)[0], min(each[1:] for each in found)
    noise = _noise(flat) if least < 0 or matrix.ndim == 2 else 0.0
    if least < -noise:
        raise _bad_cell(matrix, points, transposed, least_at, "not negative")
    if matrix.ndim == 2 and (fault := find_asymmetry(matrix.T if transposed else matrix, noise)):
        raise ValueError(fault)
    return largest


def refuse_vanishing(
    matrix: Singles | Doubles, points: int, transposed: bool, least: float
) -> None:
    """Refuse a positive distance whose square would vanish beside that of the largest."""
    flat = matrix.reshape(-1)
    for start in range(0, len(flat), _PIECE):
        piece = flat[start : start + _PIECE]
        if (lost := (piece > 0) & (piece < least)).any():
            rule = f"0 or at least {least:g}, for float64 to square it beside the largest"
            raise _bad_cell(matrix, points, transposed, start + int(lost.argmax()), rule)


def _bad_cell(
    matrix: Singles | Doubles, points: int, transposed: bool, index: int, rule: str
) -> ValueError:
    row, column = divmod(index, points) if matrix.ndim == 2 else cell_of(index, points)
    row, column = (column, row) if transposed else (row, column)
    place = f"[{row}, {column}]" if matrix.ndim == 2 else f"[{index}], of rows {row} and {column},"
    return ValueError(f"the distance y{place} is {matrix.flat[index]}; it must be {rule}")


def find_asymmetry(square: np.ndarray[Any, Any], noise: float) -> str | None:
    """Describe the first cell at which `square` is not symmetric with a zero diagonal."""
    if not (small := abs(square.diagonal()) <= noise).all():
        row = small.argmin()
        return f"y[{row}, {row}] is {square[row, row]}, but a distance matrix has a zero diagonal"

    def in_band(top: int) -> None:
        for left in range(top, len(square), _SIDE):
            rows, columns = slice(top, top + _SIDE), slice(left, left + _SIDE)
            upper = square[rows, columns]
            close = abs(upper - square[columns, rows].copy().T) <= noise + _NOISE * upper
            if not close.all():
                i, j = np.argwhere(~close)[0] + (top, left)
                cells = f"y[{i}, {j}] is {square[i, j]} and y[{j}, {i}] is {square[j, i]}"
                raise _AsymmetryError(f"{cells}, but a distance matrix is symmetric")

    try:
        threads.share(in_band, range(0, len(square), _SIDE))
    except _AsymmetryError as fault:
        return str(fault)
    return None


def looks_like_distances(rows: Singles | Doubles) -> bool:
    if len(rows) != rows.shape[1] or not 0 < rows.max() < math.inf:
        return False
    noise = _noise(rows.reshape(-1))
    return bool(rows.min() >= -noise) and not find_asymmetry(rows, noise)
