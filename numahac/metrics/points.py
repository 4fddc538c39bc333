"""The user's rows, read in float64 in the form that a metric needs, without a converted copy.

For a tuned metric on numbers, rows are read magnified by a power of two, up to `2**MAGNITUDE`:
squares then neither overflow nor underflow, and no digit changes.
"""

import math
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from numahac import threads
from numahac.arrays import Doubles, Longs, Singles, signed
from numahac.jit import helper, inlined, kernel, vectorized
from numahac.metrics.table import AS_GIVEN, CENTRED_UNIT, DIFFERING_BITS, UNIT, UNTUNED, Metric
from numahac.simd import as_double, as_long, prefetch

MAGNITUDE = 448
_MAGNIFIED = 2.0**MAGNITUDE
SMALLEST_STEP = 2.0**-447  # two different values this large have a difference that can be squared

UNFRAMED = 1.0, 0.0, 0.0, 1.0  # reads a row as it is

_PIECE = 1 << 16

_NO_SINGLES, _NO_DOUBLES = np.empty((0, 0), np.float32), np.empty((0, 0))
_NO_SINGLES.flags.writeable = _NO_DOUBLES.flags.writeable = False


class Points(NamedTuple):
    """Rows in either precision, so that one compiled kernel serves both."""

    singles: Singles
    doubles: Doubles
    # (scale, shift, fine shift, second scale) for each row, or one frame for all rows
    frames: Doubles

    @property
    def width(self) -> int:
        return self.as_given.shape[1]

    @property
    def as_given(self) -> Singles | Doubles:
        return self.singles if len(self.singles) else self.doubles

    def take(self, rows: Longs) -> "Points":
        """Return a copy of some rows."""
        frames = self.frames[rows] if len(self.frames) > 1 else self.frames
        return as_points(self.as_given[rows], frames)


def as_points(rows: Any, frames: Doubles) -> Points:
    rows = rows.view()
    rows.flags.writeable = False
    if rows.dtype == np.float32:
        return Points(rows, _NO_DOUBLES, frames)
    return Points(_NO_SINGLES, rows, frames)


NO_POINTS = Points(_NO_SINGLES, _NO_DOUBLES, np.empty((0, 4)))


Kind = TypeVar("Kind")


class Prepared(NamedTuple, Generic[Kind]):
    """Checked points. They are read as `2**exponent` times the metric's form."""

    points: Kind
    exponent: int


@vectorized
def squared_norm(vector: Doubles) -> float:
    total = 0.0
    for k in range(len(vector)):
        total += vector[k] * vector[k]
    return total


@vectorized
def absolute_sum(vector: Doubles) -> float:
    total = 0.0
    for k in range(len(vector)):
        total += abs(vector[k])
    return total


@vectorized
def mean(vector: Doubles) -> float:
    total = 0.0
    for k in range(len(vector)):
        total += vector[k]
    return total / len(vector)


@helper
def read_part(points: Points, row: int, start: int, out: Doubles) -> None:
    frame = points.frames[min(row, len(points.frames) - 1)]
    scale, shift, fine_shift, second_scale = frame[0], frame[1], frame[2], frame[3]
    if len(points.singles):
        singles = points.singles[row, start:]
        for k in range(len(out)):
            out[k] = (singles[k] * scale - shift - fine_shift) * second_scale
    else:
        doubles = points.doubles[row, start:]
        for k in range(len(out)):
            out[k] = (doubles[k] * scale - shift - fine_shift) * second_scale


@inlined
def read_row(points: Points, row: int, out: Doubles) -> None:
    read_part(points, row, signed(0), out)


@kernel
def _read_rows(points: Points, rows: Longs, out: Doubles) -> None:
    for index in range(len(rows)):
        read_row(points, rows[index], out[index])


def read_rows(points: Points, rows: Longs, out: Doubles | None = None) -> Doubles:
    out = np.empty((len(rows), points.width)) if out is None else out
    _read_rows(points, rows, out)
    return out


@inlined
def expect_row(points: Points, row: int, start: int, stop: int) -> None:
    """Start fetching some columns of a row."""
    if len(points.singles):
        for column in range(start, stop + 15, 16):
            prefetch(points.singles, row * points.singles.shape[1] + column)
    else:
        for column in range(start, stop + 7, 8):
            prefetch(points.doubles, row * points.doubles.shape[1] + column)


@inlined
def peak(vector: Doubles) -> float:
    """Return the largest magnitude, or NaN. Bits are compared because that vectorises."""
    largest = 0
    for k in range(len(vector)):
        largest = max(largest, as_long(abs(vector[k])))
    return as_double(largest)


@inlined
def unit_scale(size: float) -> float:
    """Return a power of two that brings `size` near 1."""
    return math.ldexp(1.0, min(-math.frexp(size)[1], 1000))


@kernel
def _frame_rows(
    points: Points, form: int, start: int, stop: int, values: Doubles
) -> tuple[int, float]:
    """Fill the frames of unit rows. Return the first unusable row or -1, and the peak so far."""
    largest = 0.0
    for row in range(start, stop):
        frame = points.frames[min(row, len(points.frames) - 1)]
        read_row(points, row, values)
        size = peak(values)
        if not size < math.inf:
            return row, size
        largest = max(largest, size)
        if form == AS_GIVEN:
            continue
        frame[0] = unit_scale(size)
        if form == CENTRED_UNIT:
            frame[1] = values[0] * frame[0]  # takes out a large offset with no rounding
            read_row(points, row, values)
            frame[2] = mean(values)
        read_row(points, row, values)
        squared = squared_norm(values)
        if squared == 0:
            return row, 0.0
        frame[3] = _MAGNIFIED / math.sqrt(squared)
    return -1, largest


def prepare(rows: Singles | Doubles, metric: Metric) -> Prepared[Points]:
    """Check C-ordered `rows` and choose how to read them."""
    frames = np.empty((1 if metric.form == AS_GIVEN else len(rows), 4))
    frames[:] = UNFRAMED
    points = as_points(rows, frames)

    def frame(span: range) -> float:
        row, size = _frame_rows(points, metric.form, span.start, span.stop, np.empty(points.width))
        if row >= 0:
            columns = np.flatnonzero(~np.isfinite(rows[row]))
            cell = (int(columns[0]), rows[row, columns[0]]) if len(columns) else None
            raise unusable_row(row, metric, cell)
        return size

    largest = max(threads.share(frame, threads.spans(*rows.shape)))
    if metric.form != AS_GIVEN:
        return Prepared(points, MAGNITUDE)
    exponent = 0
    if metric.fold not in (UNTUNED, DIFFERING_BITS):
        exponent = magnify(rows.reshape(-1), largest, lambda cell: cell // rows.shape[1])
    frames[0, 0], frames[0, 3] = 2.0 ** (exponent // 2), 2.0 ** (exponent - exponent // 2)
    return Prepared(points, exponent)


def unusable_row(row: int, metric: Metric, cell: tuple[int, float] | None = None) -> ValueError:
    """Describe a row that has a `cell` which is not finite, or else has no direction."""
    if cell:
        return ValueError(f"row {row} holds {cell[1]} in column {cell[0]}; values must be finite")
    cause = "all zeros" if metric.form == UNIT else "constant"
    return ValueError(f"row {row} is {cause}, so its {metric.name} distances are undefined")


def magnify(cells: Singles | Doubles, largest: float, row_of: Callable[[int], int]) -> int:
    """Return the exponent for cells up to `largest`. Refuse any whose differences would vanish."""
    exponent = MAGNITUDE - math.frexp(largest)[1]
    for start in range(0, len(cells) if exponent < 0 else 0, _PIECE):
        piece = cells[start : start + _PIECE]
        lost = np.flatnonzero((piece != 0) & (np.abs(piece) < math.ldexp(SMALLEST_STEP, -exponent)))
        if len(lost):
            peak_row = row_of(int(cells.argmax() if cells.max() == largest else cells.argmin()))
            raise ValueError(
                f"row {peak_row} holds a value of size {largest:g} and row "
                f"{row_of(start + lost[0])} holds {piece[lost[0]]:g}: float64 cannot hold squared "
                "distances over that range"
            )
    return exponent
