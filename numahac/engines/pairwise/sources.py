"""Where a shard gets the distances of points: from storage, or by measuring."""

from collections.abc import Callable
from typing import Protocol

from numahac.arrays import Doubles, Longs
from numahac.metrics.measure import Chunk, Yardstick
from numahac.metrics.stored import Stored, read_cross, read_upper_halves
from numahac.metrics.table import Metric

_TILE_ROWS, _WIDE = 120, 256

Tiler = Callable[[Longs, Doubles], None]  # writes a row of distances for each of some points


class Source(Protocol):
    pairs: int  # distances that it has computed
    tile_rows: int  # how many points it likes to take at once

    def against(self, lanes: Longs) -> Tiler:
        """Prepare to give the distances of any points to the points `lanes`."""


class StoredSource:
    pairs, tile_rows = 0, _TILE_ROWS

    def __init__(self, stored: Stored) -> None:
        self._stored = stored

    def against(self, lanes: Longs) -> Tiler:
        return lambda points, out: read_cross(self._stored, points, lanes, out)

    def upper_halves(self, points: Longs, out: Doubles) -> None:
        """Write the distances of each point to those after it, in their columns."""
        read_upper_halves(self._stored, points, out)


class MeasuredSource:
    def __init__(self, metric: Metric, points: Chunk) -> None:
        self._metric, self._points = metric, points
        self.pairs = 0
        # Wide lanes outgrow the cache, and are fetched again for each tile.
        self.tile_rows = _TILE_ROWS * (4 if points.points.width > _WIDE else 1)

    def against(self, lanes: Longs) -> Tiler:
        yardstick = Yardstick(self._metric, self._points.take(lanes))

        def measure(points: Longs, out: Doubles) -> None:
            yardstick.measure(self._points.take(points), out)
            self.pairs += len(points) * len(lanes)

        return measure
