"""Measure chunks of rows against each other, under any metric."""

from typing import Any, NamedTuple

import numpy as np

from numahac import meter, threads
from numahac.arrays import Doubles, Longs, spread_rows
from numahac.metrics.points import Points
from numahac.metrics.sparse import SparsePoints
from numahac.metrics.sparse_tiles import SparseTiles
from numahac.metrics.stored import in_place, write_tile
from numahac.metrics.table import LARGEST_DISTANCE, Metric
from numahac.metrics.tiles import TunedTiles
from numahac.metrics.untuned import measure_untuned

AnyPoints = Points | SparsePoints

NOISE = 1e-12  # a distance this far below zero is rounding
_ONE_TILE = 256  # points


class Chunk(NamedTuple):
    """The points of consecutive slots from `start`, or of any slots if that is -1."""

    start: int
    rows: Longs  # in the input, for messages
    points: AnyPoints
    places: Longs  # in `points`

    @classmethod
    def of(cls, points: AnyPoints, rows: Longs) -> "Chunk":
        return cls(0, rows, points, rows)

    def piece(self, start: int, count: int) -> "Chunk":
        part = slice(start, start + count)
        return Chunk(self.start + start, self.rows[part], self.points, self.places[part])

    def split(self, count: int) -> list["Chunk"]:
        return [self.piece(start, count) for start in range(0, len(self.rows), count)]

    def take(self, slots: Longs) -> "Chunk":
        return Chunk(-1, self.rows[slots], self.points, self.places[slots])

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel without the other points."""
        return Chunk, (
            self.start,
            self.rows,
            self.points.take(self.places),
            np.arange(len(self.rows)),
        )


class Yardstick:
    """A chunk, laid out to be measured against many others."""

    def __init__(self, metric: Metric, right: Chunk) -> None:
        self._metric, self.right = metric, right
        self._tiles: Any = None
        if isinstance(right.points, SparsePoints):
            self._tiles = SparseTiles(metric, right.points, right.places)
        elif metric.fold:
            self._tiles = TunedTiles(metric, right.points, right.places)
        else:
            self._values = _plain_values(right)

    def measure(self, left: Chunk, out: Doubles) -> None:
        """Write a row of `out` for each point of `left`. Up to 15 more columns are overwritten."""
        if self._tiles:
            self._tiles.measure(left.points, left.places, out)
            return
        distances, right = self._untuned(left), self.right
        if left.start < 0:
            distances[left.rows[:, None] == right.rows] = 0  # never used, and perhaps not defined
        if not (distances.min() >= -NOISE and distances.max() <= LARGEST_DISTANCE):
            i, j = np.argwhere(~((distances >= -NOISE) & (distances <= LARGEST_DISTANCE)))[0]
            first, second = sorted((left.rows[i], right.rows[j]))
            raise ValueError(
                f"the {self._metric.name} distance between rows {first} and {second} is "
                f"{distances[i, j]}; it must be from 0 to {LARGEST_DISTANCE:.0e}"
            )
        np.maximum(distances, 0, out=out[: len(left.rows), : len(right.rows)])

    def _untuned(self, left: Chunk) -> Doubles:
        metric, own = self._metric, _plain_values(left)
        if left.start >= 0:
            is_same = left.start == self.right.start and len(left.rows) == len(self.right.rows)
            return measure_untuned(metric, own, None if is_same else self._values)
        if not metric.function:
            return measure_untuned(metric, own, self._values)
        distances = np.zeros((len(self._values), len(own)))
        for row, other, out in zip(self.right.rows, self._values[:, None], distances, strict=True):
            before, after = left.rows < row, left.rows > row  # as in `pdist`, the earlier is first
            out[before] = measure_untuned(metric, own[before], other)[:, 0]
            out[after] = measure_untuned(metric, other, own[after])[0]
        return distances.T


def _plain_values(chunk: Chunk) -> Doubles:
    assert isinstance(chunk.points, Points)
    return chunk.points.as_given[chunk.places].astype(np.float64, copy=False)


def measure_upper(metric: Metric, points: Chunk) -> Doubles:
    """Return the distance of every pair: in the order of `pdist`, or if few, in a wide square."""
    count, chunks = len(points.rows), points.split(_ONE_TILE)
    if len(chunks) == 1:
        return measure_square(metric, points)
    condensed = np.empty(count * (count - 1) // 2)
    stored = in_place(condensed, count, 0.0)

    def measure_column(band: int) -> None:
        right, tile = chunks[band], spread_rows(_ONE_TILE, _ONE_TILE)
        yardstick = Yardstick(metric, right)
        for left in chunks[: band + 1]:
            yardstick.measure(left, tile)
            write_tile(stored, left.start, right.start, tile[: len(left.rows)], len(right.rows))

    bands = meter.along_triangle(range(len(chunks)), rising=True)
    threads.share_among([measure_column] * threads.count(), bands)
    return condensed


def measure_square(metric: Metric, points: Chunk) -> Doubles:
    """Return the whole matrix of a few points, in the left of a wider array."""
    out = spread_rows(len(points.rows), len(points.rows))
    Yardstick(metric, points).measure(points, out)
    return out


def measure_probes(metric: Metric, points: Chunk, count: int) -> Doubles:
    """Return the distances of the first `count` points to all, a row for each."""
    probes = points.piece(0, count)
    out = spread_rows(len(points.rows), len(probes.rows))

    def measure(span: range) -> None:
        Yardstick(metric, probes).measure(points.piece(span.start, len(span)), out[span.start :])

    threads.share(measure, threads.spans(len(points.rows), points.points.width))
    return out[:, : len(probes.rows)].T.copy()
