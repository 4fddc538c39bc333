"""Stored distances, wherever they lie: a user's condensed or square array, or tiles in blocks.

The distance of i < j is at the address `row_starts[i] + band_starts[i >> shift, j >> shift] +
j * item`. Whoever makes a `Stored` keeps that memory alive. Nothing here writes to it.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs, Singles, spread_rows, unsigned
from numahac.jit import helper, inlined, kernel
from numahac.simd import doubles_at, prefetch_address, singles_at

_ONE_BAND = 40
_AHEAD = 4  # rows whose cache lines are on their way during a walk down columns


class Stored(NamedTuple):
    row_starts: Longs
    band_starts: Longs
    shift: int
    item: int  # bytes in a value
    magnifier: float  # if not zero, a value is read as (magnifier * value)²


NOTHING_STORED = Stored(np.empty(0, np.int64), np.empty((0, 0), np.int64), _ONE_BAND, 8, 0.0)


class Grid(NamedTuple):
    """Square tiles over the upper triangle. It depends on the number of points alone."""

    points: int
    shift: int

    @classmethod
    def over(cls, points: int) -> "Grid":
        """Aim for 32 bands or more, so that equal shares of tiles can be dealt."""
        return cls(points, min(8, max(4, points.bit_length() - 6)))

    @property
    def side(self) -> int:
        return 1 << self.shift

    @property
    def bands(self) -> int:
        return -(-self.points // self.side)

    @property
    def tile_bytes(self) -> int:
        return 8 * self.side**2

    @property
    def nbytes(self) -> int:
        return self.bands * (self.bands + 1) // 2 * self.tile_bytes

    def band(self, index: int) -> range:
        return range(index * self.side, min((index + 1) * self.side, self.points))

    def offset(self, row: Any, column: Any) -> Any:
        """Return where a tile lies in a block. Every block has room for all; few are placed."""
        return (row * (2 * self.bands - row - 1) // 2 + column) * self.tile_bytes

    def stored(self, blocks: Longs, magnifier: float) -> Stored:
        """Describe the tiles, given the address of the block that holds each."""
        bands = np.arange(self.bands)
        band_starts = blocks + self.offset(bands[:, None], bands) - 8 * self.side * bands
        return Stored(_rows_in_tiles(self), band_starts, self.shift, 8, magnifier)

    def one_tile(self, address: int, column: int, magnifier: float) -> Stored:
        """Describe a lone tile, which may be read only for its own rows and columns."""
        start = np.array([[address - 8 * self.side * column]])
        return Stored(_rows_in_tiles(self), start, _ONE_BAND, 8, magnifier)


@functools.lru_cache(maxsize=1)
def _rows_in_tiles(grid: Grid) -> Longs:
    return np.arange(grid.points) % grid.side * (8 * grid.side)


def address_of(array: np.ndarray[Any, Any]) -> int:
    return array.__array_interface__["data"][0]


def in_place(matrix: Singles | Doubles, points: int, magnifier: float) -> Stored:
    """Describe a contiguous condensed or square array."""
    rows = np.arange(points)
    before = rows * points if matrix.ndim == 2 else rows * (2 * points - rows - 3) // 2 - 1
    start = np.array([[address_of(matrix)]])
    return Stored(before * matrix.itemsize, start, _ONE_BAND, matrix.itemsize, magnifier)


@inlined
def _converted(stored: Stored, value: float) -> float:
    value = value if value > 0 else 0.0  # rounding may have left it below
    return (value * stored.magnifier) ** 2 if stored.magnifier else value


@inlined
def read_at(stored: Stored, address: int) -> float:
    value = doubles_at(address, 1)[0] if stored.item == 8 else singles_at(address, 1)[0]
    return _converted(stored, value)


@inlined
def locate(stored: Stored, i: int, j: int) -> int:
    band = stored.band_starts[unsigned(i >> stored.shift), unsigned(j >> stored.shift)]
    return stored.row_starts[unsigned(i)] + band + j * stored.item


@helper
def read_run(stored: Stored, i: int, start: int, out: Doubles) -> None:
    """Read row i from column `start`, which is beyond i."""
    done = 0
    while done < len(out):
        j = start + done
        part = out[done : done + (((j >> stored.shift) + 1) << stored.shift) - j]
        if stored.item == 8:
            doubles = doubles_at(locate(stored, i, j), len(part))
            for k in range(len(part)):
                part[k] = _converted(stored, doubles[k])
        else:
            singles = singles_at(locate(stored, i, j), len(part))
            for k in range(len(part)):
                part[k] = _converted(stored, np.float64(singles[k]))
        done += len(part)


@kernel
def read_tile(stored: Stored, top: int, left: int, tile: Doubles) -> None:
    """Copy the part of a square that is above the diagonal."""
    count = len(stored.row_starts)
    for i in range(top, min(count, top + len(tile))):
        start = max(left, i + 1)
        read_run(stored, i, start, tile[i - top, start - left : count - left])


@kernel
def gather_rows(stored: Stored, points: Longs, upper: bool, offsets: Longs, out: Doubles) -> None:
    """Read the rows of `points`, which ascend unless only the `upper` halves are wanted."""
    count, first = len(stored.row_starts), 0
    for i in range(0 if upper else points[len(points) - 1]):
        while points[first] <= i:
            first += 1
        start, coming = stored.row_starts[i], stored.row_starts[min(i + _AHEAD, count - 1)]
        if i & ((1 << stored.shift) - 1) == 0:
            for k in range(first, len(points)):
                offsets[k] = locate(stored, i, points[k]) - start
        for k in range(unsigned(first), unsigned(len(points))):
            prefetch_address(coming + offsets[k])
            out[k, i] = read_at(stored, start + offsets[k])
    for k in range(len(points)):
        out[k, points[k]] = 0.0
        read_run(stored, points[k], points[k] + 1, out[k, points[k] + 1 : count])


def read_square(stored: Stored) -> Doubles:
    """Return the whole matrix, in the left of a wider array."""
    count = len(stored.row_starts)
    out = spread_rows(count, count)
    gather_rows(stored, np.arange(count), False, np.empty(count, np.int64), out)
    return out
