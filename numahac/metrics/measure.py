"""Measure chunks of rows against each other, under any metric."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import is_jitted

from numahac.arrays import Doubles, Longs, aligned_empty, spread_rows
from numahac.jit import kernel
from numahac.metrics.points import Points, read_row
from numahac.metrics.table import DIFFERING_BITS, LARGEST_DISTANCE, Metric
from numahac.metrics.tiles import LANES, finish_bits, measure_tuned

_NOISE = 1e-12  # a distance this far below zero is rounding


class Chunk(NamedTuple):
    """The points of consecutive slots from `start`, or of any slots if that is -1."""

    start: int
    rows: Longs  # their rows in the input, for messages
    values: Doubles  # [panel, column, lane]; an untuned metric has one lane

    def piece(self, start: int, count: int) -> "Chunk":
        """Return a view from the start of a panel."""
        lanes = self.values.shape[2]
        values = self.values[start // lanes : -(-(start + count) // lanes)]
        return Chunk(self.start + start, self.rows[start : start + count], values)

    def split(self, count: int) -> list["Chunk"]:
        return [self.piece(start, count) for start in range(0, len(self.rows), count)]

    def take(self, slots: Longs) -> "Chunk":
        chunk = blank_chunk(self, len(slots))
        _repack(self.values, slots, chunk.values)
        return Chunk(-1, self.rows[slots], chunk.values)


def _blank(count: int, columns: int, lanes: int) -> Doubles:
    values = aligned_empty((-(-count // lanes), columns, lanes), np.float64)
    values[-1] = 0
    return values


def blank_chunk(like: Chunk, count: int) -> Chunk:
    return Chunk(0, np.empty(count, np.int64), _blank(count, *like.values.shape[1:]))


@kernel
def _repack(source: Doubles, slots: Longs, target: Doubles) -> None:
    lanes = source.shape[2]
    for index in range(len(slots)):
        panel, lane = source[slots[index] // lanes], slots[index] % lanes
        new_panel, new_lane = target[index // lanes], index % lanes
        for k in range(source.shape[1]):
            new_panel[k, new_lane] = panel[k, lane]


@kernel
def _pack(points: Points, rows: Longs, row: Doubles, values: Doubles) -> None:
    for index in range(len(rows)):
        read_row(points, rows[index], row)
        panel, lane = values[index // values.shape[2]], index % values.shape[2]
        for k in range(len(row)):
            panel[k, lane] = row[k]


def pack(metric: Metric, points: Points, rows: Longs, columns: int) -> Chunk:
    """Return all slots as one chunk."""
    values = _blank(len(rows), columns, LANES if metric.fold else 1)
    _pack(points, rows, np.empty(columns), values)
    return Chunk(0, rows, values)


def measure(metric: Metric, left: Chunk, right: Chunk, out: Doubles, start: int = 0) -> None:
    """Write the distances into `out` from column `start`, and perhaps up to `LANES` beyond them."""
    if metric.fold:
        count = len(left.rows)
        measure_tuned(metric.fold, metric.rooted, left.values, count, right.values, out, start, 1.0)
        if metric.fold == DIFFERING_BITS:
            finish_bits(metric.formula, left.values, count, right.values, out, start)
        return
    own, others = left.values[:, :, 0], right.values[:, :, 0]
    if left.start < 0 and metric.function:
        earlier = right.rows.searchsorted(left.rows)
        distances = np.array(
            [_measure_in_order(metric, *each, others) for each in zip(own, earlier, strict=True)]
        )
    else:
        distances = _measure_untuned(metric, own, None if left.start == right.start else others)
    if left.start < 0:
        distances[left.rows[:, None] == right.rows] = 0  # never used, and perhaps not defined
    if not (distances.min() >= -_NOISE and distances.max() <= LARGEST_DISTANCE):
        i, j = np.argwhere(~((distances >= -_NOISE) & (distances <= LARGEST_DISTANCE)))[0]
        first, second = sorted((left.rows[i], right.rows[j]))
        raise ValueError(
            f"the {metric.name} distance between rows {first} and {second} is {distances[i, j]}; "
            f"it must be from 0 to {LARGEST_DISTANCE:.0e}"
        )
    np.maximum(distances, 0, out=out[: len(left.rows), start : start + len(right.rows)])


def measure_square(metric: Metric, points: Chunk) -> Doubles:
    """Return the whole matrix, in the top left of a larger array."""
    side = len(points.values) * points.values.shape[2]
    out = spread_rows(side, side)
    measure(metric, points, points, out)
    return out


def _measure_in_order(metric: Metric, own: Doubles, place: int, others: Doubles) -> Doubles:
    """Measure the row at `place` against all. As in `pdist`, the earlier of a pair goes first."""
    before = _measure_untuned(metric, others[:place], own[None])[:, 0]
    return np.concatenate(
        [before, [0.0], _measure_untuned(metric, own[None], others[place + 1 :])[0]]
    )


def _measure_untuned(metric: Metric, left: Doubles, right: Doubles | None) -> Doubles:
    from scipy.spatial import distance  # slow to import, and seldom needed

    function: Any = metric.function or metric.name
    parameters = metric.parameters or {}
    if is_jitted(function) and not parameters:
        out = np.zeros((len(left), len(left if right is None else right)))
        _compiled_loop(function)(left, left if right is None else right, right is None, out)
        return out + out.T if right is None else out
    if metric.function:  # SciPy would treat it as its own metric of the same name
        function = functools.partial(metric.function)
    with np.errstate(all="ignore" if metric.function is None else None):
        if right is None:
            return distance.squareform(distance.pdist(left, function, **parameters))
        return distance.cdist(left, right, function, **parameters)


@functools.lru_cache(maxsize=4)
def _compiled_loop(function: Callable[..., float]) -> Any:
    @numba.njit
    def loop(left: Doubles, right: Doubles, upper: bool, out: Doubles) -> None:
        for i in range(len(left)):
            for j in range(i + 1 if upper else 0, len(right)):
                out[i, j] = function(left[i], right[j])

    return loop
