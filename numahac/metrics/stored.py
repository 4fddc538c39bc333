"""Stored distances, wherever they lie: a user's condensed or square array, or tiles in blocks.

The distance of i < j is at the address `row_starts[i] + band_starts[i >> shift, j >> shift] +
j * item`. Whoever makes a `Stored` keeps that memory alive. A user's is never written.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from numahac import meter, threads
from numahac.arrays import Doubles, Ints, Longs, Singles, signed, spread_rows, unsigned
from numahac.jit import helper, inlined, kernel
from numahac.simd import doubles_at, prefetch_address, singles_at

_ONE_BAND = 40
_ROWS, _COLUMNS, _ROWS_AHEAD = 32, 128, 3  # of a tile that is transposed
_AHEAD = 1  # points whose distances are on their way
_COLUMN_AHEAD = unsigned(48)  # values that are


class Stored(NamedTuple):
    row_starts: Longs
    band_starts: Longs
    shift: int
    item: int  # bytes in a value
    magnifier: float  # if not zero, a value is read as (magnifier * value)²


NOTHING_STORED = Stored(np.empty(0, np.int64), np.empty((0, 0), np.int64), _ONE_BAND, 8, 0.0)


class Grid(NamedTuple):
    """Square tiles over the upper triangle."""

    points: int
    shift: int

    @classmethod
    def over(cls, points: int, bands: int = 32) -> "Grid":
        """Aim for so many `bands` or more. With 32, equal shares of tiles can be dealt."""
        return cls(points, min(8, max(4, (points // bands).bit_length() - 1)))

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
    """Describe a contiguous array: condensed, or with a row for each point."""
    rows = np.arange(points)
    before = rows * matrix.shape[1] if matrix.ndim == 2 else rows * (2 * points - rows - 3) // 2 - 1
    start = np.array([[address_of(matrix)]])
    return Stored(before * matrix.itemsize, start, _ONE_BAND, matrix.itemsize, magnifier)


def row_addresses(square: Doubles) -> Longs:
    return address_of(square) + square.strides[0] * np.arange(len(square))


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
def read_upper_halves(stored: Stored, points: Longs, out: Doubles) -> None:
    count = len(stored.row_starts)
    for k in range(len(points)):
        read_run(stored, points[k], points[k] + 1, out[k, points[k] + 1 : count])


@kernel
def read_cross(stored: Stored, points: Longs, lanes: Longs, out: Doubles) -> None:
    """Read the distances of each of `points` to `lanes`. That of a point to itself is arbitrary."""
    addresses, last = out.view(np.int64), len(stored.row_starts) - 1
    for row in range(len(points) + _AHEAD):
        for lane in range(len(lanes) if row < len(points) else 0):
            i = min(points[row], lanes[lane], last - 1)
            addresses[row, lane] = locate(stored, i, max(points[row], lanes[lane], i + 1))
            prefetch_address(addresses[row, lane])
        for lane in range(len(lanes) if row >= _AHEAD else 0):
            out[row - _AHEAD, lane] = read_at(stored, addresses[row - _AHEAD, lane])


@helper
def read_column(stored: Stored, rows: Ints, j: int, out: Doubles) -> None:
    """Read column j of some earlier `rows`."""
    last = unsigned(len(rows) - 1)
    for k in range(unsigned(len(rows))):
        prefetch_address(locate(stored, signed(rows[min(k + _COLUMN_AHEAD, last)]), j))
        out[k] = read_at(stored, locate(stored, signed(rows[k]), j))


@kernel
def write_tile(stored: Stored, top: int, left: int, tile: Doubles, columns: int) -> None:
    """Copy the part of a tile that is above the diagonal into float64 that are ours."""
    for i in range(top, top + len(tile)):
        start = max(left, i + 1)
        out, values = doubles_at(locate(stored, i, start), left + columns - start), tile[i - top]
        for k in range(len(out)):
            out[k] = values[unsigned(start - left + k)]


@inlined
def lower_start(row: int) -> int:
    return row * (row - 1) // 2


@kernel
def _transpose(stored: Stored, left: int, tile: Doubles, lower: Doubles) -> None:
    """Copy a band of columns from `left`, through `tile`."""
    right = min(left + _COLUMNS, len(stored.row_starts))
    for top in range(0, right - 1, len(tile)):
        for i in range(top, min(top + len(tile), right - 1)):
            start, coming = max(left, i + 1), min(i + _ROWS_AHEAD, right - 2)
            address = locate(stored, coming, max(left, coming + 1))
            for offset in range(0, _COLUMNS * stored.item, 64):
                prefetch_address(address + offset)
            read_run(stored, i, start, tile[i - top, start - left : right - left])
        for j in range(max(left, top + 1), right):
            out = lower[lower_start(j) + top :][: min(len(tile), j - top)]
            column = tile[:, j - left]
            for k in range(len(out)):
                out[k] = column[k]


def transpose(stored: Stored, lower: Doubles) -> None:
    """Write the lower triangle, row by row."""
    bands = range(0, len(stored.row_starts), _COLUMNS)

    def copy(left: int) -> None:
        _transpose(stored, left, spread_rows(_ROWS, _COLUMNS), lower)

    threads.share_among([copy] * threads.count(), meter.along_triangle(bands, rising=True))
