"""The user's rows, read in float64 in the form that a metric needs, without a converted copy.

For a tuned metric on numbers, rows are read magnified by a power of two, up to `2**MAGNITUDE`:
squares then neither overflow nor underflow, and no digit changes.
"""

import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Singles
from numahac.jit import helper, inlined, kernel, vectorized
from numahac.metrics.table import AS_GIVEN, CENTRED_UNIT, DIFFERING_BITS, UNIT, UNTUNED, Metric
from numahac.simd import as_double, as_long

MAGNITUDE = 448
_MAGNIFIED = 2.0**MAGNITUDE
SMALLEST_STEP = 2.0**-447  # two different values this large have a difference that can be squared

_NO_SINGLES, _NO_DOUBLES = np.empty((0, 0), np.float32), np.empty((0, 0))
_NO_SINGLES.flags.writeable = _NO_DOUBLES.flags.writeable = False


class Points(NamedTuple):
    """Rows in either precision, so that one compiled kernel serves both."""

    singles: Singles
    doubles: Doubles
    # (scale, shift, fine shift, second scale) for each row, or one frame for all rows
    frames: Doubles


NO_POINTS = Points(_NO_SINGLES, _NO_DOUBLES, np.empty((0, 4)))


class Prepared(NamedTuple):
    """Checked points. What `read_row` gives is `2**exponent` times the metric's form."""

    points: Points
    exponent: int


@vectorized
def squared_norm(vector: Doubles) -> float:
    total = 0.0
    for k in range(len(vector)):
        total += vector[k] * vector[k]
    return total


@vectorized
def _mean(vector: Doubles) -> float:
    total = 0.0
    for k in range(len(vector)):
        total += vector[k]
    return total / len(vector)


@helper
def read_row(points: Points, row: int, out: Doubles) -> None:
    frame = points.frames[min(row, len(points.frames) - 1)]
    scale, shift, fine_shift, second_scale = frame[0], frame[1], frame[2], frame[3]
    if len(points.singles):
        for k in range(len(out)):
            out[k] = (points.singles[row, k] * scale - shift - fine_shift) * second_scale
    else:
        for k in range(len(out)):
            out[k] = (points.doubles[row, k] * scale - shift - fine_shift) * second_scale


@inlined
def peak(vector: Doubles) -> float:
    """Return the largest magnitude, or NaN. Bits are compared because that vectorises."""
    largest = 0
    for k in range(len(vector)):
        largest = max(largest, as_long(abs(vector[k])))
    return as_double(largest)


@kernel
def _frame_rows(points: Points, form: int, values: Doubles) -> tuple[int, float]:
    """Fill the frames of unit rows. Return the first unusable row or -1, and the peak so far."""
    largest = 0.0
    for row in range(len(points.singles) + len(points.doubles)):
        frame = points.frames[min(row, len(points.frames) - 1)]
        frame[0], frame[1], frame[2], frame[3] = 1.0, 0.0, 0.0, 1.0
        read_row(points, row, values)
        size = peak(values)
        if not size < math.inf:
            return row, size
        largest = max(largest, size)
        if form == AS_GIVEN:
            continue
        frame[0] = math.ldexp(1.0, min(-math.frexp(size)[1], 1000))
        if form == CENTRED_UNIT:
            frame[1] = values[0] * frame[0]  # takes out a large offset with no rounding
            read_row(points, row, values)
            frame[2] = _mean(values)
        read_row(points, row, values)
        squared = squared_norm(values)
        if squared == 0:
            return row, 0.0
        frame[3] = _MAGNIFIED / math.sqrt(squared)
    return -1, largest


def prepare(rows: Singles | Doubles, metric: Metric) -> Prepared:
    """Check C-ordered `rows` and choose how to read them."""
    rows = rows.view()
    rows.flags.writeable = False
    frames = np.empty((1 if metric.form == AS_GIVEN else len(rows), 4))
    if rows.dtype == np.float32:
        points = Points(rows, _NO_DOUBLES, frames)  # type: ignore[arg-type]
    else:
        points = Points(_NO_SINGLES, rows, frames)  # type: ignore[arg-type]
    bad_row, largest = _frame_rows(points, metric.form, np.empty(rows.shape[1]))
    if bad_row >= 0:
        raise ValueError(_describe_bad_row(rows[bad_row], bad_row, metric))
    if metric.form != AS_GIVEN:
        return Prepared(points, MAGNITUDE)
    exponent = (
        MAGNITUDE - math.frexp(largest)[1] if metric.fold not in (UNTUNED, DIFFERING_BITS) else 0
    )
    if exponent < 0:
        _check_range(rows, exponent, largest)
    frames[0, 0], frames[0, 3] = 2.0 ** (exponent // 2), 2.0 ** (exponent - exponent // 2)
    return Prepared(points, exponent)


def _describe_bad_row(values: Singles | Doubles, row: int, metric: Metric) -> str:
    columns = np.flatnonzero(~np.isfinite(values))
    if len(columns):
        return f"row {row} holds {values[columns[0]]} in column {columns[0]}; values must be finite"
    cause = "all zeros" if metric.form == UNIT else "constant"
    return f"row {row} is {cause}, so its {metric.name} distances are undefined"


def _check_range(rows: Singles | Doubles, exponent: int, largest: float) -> None:
    """Refuse values whose differences would vanish once the largest is shrunk to fit."""
    smallest = math.ldexp(SMALLEST_STEP, -exponent)
    for row, values in enumerate(rows):
        lost = values[(values != 0) & (abs(values) < smallest)]
        if len(lost):
            peak_row = int(np.argmax(np.maximum(rows.max(axis=1), -rows.min(axis=1))))
            raise ValueError(
                f"row {peak_row} holds a value of size {largest:g} and row {row} holds "
                f"{lost[0]:g}: float64 cannot hold squared distances over that range"
            )
