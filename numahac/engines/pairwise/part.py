"""One process's part in the first pass."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from numahac.arrays import Bytes, Doubles
from numahac.engines.pairwise.nearest import STEP, no_nearest, survey
from numahac.engines.whole.rows import square_bytes
from numahac.linkages import WARD
from numahac.metrics.measure import Chunk, Yardstick
from numahac.metrics.stored import Grid, Stored, address_of
from numahac.metrics.table import Metric


class Layout(NamedTuple):
    """What every process must know of the job."""

    rule: int
    metric: Metric
    sizes: Doubles
    magnifier: float  # see `Stored`
    tile_bytes: int  # a block starts with room for all tiles, if they are kept
    row_bytes: int  # then come the working rows
    screened: bool = False  # whether sketches have done the first pass
    is_dealt: bool = True  # whether processes share the tiles, which must then be many

    @property
    def nbytes(self) -> int:
        """A block's size, with room to read the last row in whole vectors."""
        return (self.tile_bytes + self.row_bytes) // 64 * 64 + 64 + 8 * STEP

    @property
    def holds_square(self) -> bool:
        return self.row_bytes >= square_bytes(len(self.sizes))

    @property
    def grid(self) -> Grid:
        return Grid.over(len(self.sizes), 32 if self.is_dealt else 4)

    @property
    def lightness(self) -> Doubles:
        return 1 / self.sizes if self.rule == WARD else np.full(len(self.sizes), 0.5)


class Part:
    """Folds tiles into `nearest`. Each is written once into `block`, or else is thrown away.

    `place(offset, size)` makes sure that a piece of the block has memory behind it.
    """

    def __init__(self, layout: Layout, block: Bytes, place: Callable[[int, int], None]) -> None:
        self.layout, self.grid, self._block, self._place = layout, layout.grid, block, place
        lightness = layout.lightness
        self._lightness = lightness[:1] if lightness.min() == lightness.max() else lightness
        self._scratch = np.empty((self.grid.side, self.grid.side))
        self._yardstick: Yardstick | None = None
        self.nearest = no_nearest(self.grid.points)
        self.tiles: list[tuple[int, int]] = []
        self.pairs = 0

    def meet(self, left: Chunk, right: Chunk) -> None:
        """Compute the tile of two chunks, if it is not below the diagonal."""
        if left.start <= right.start:
            row, column = left.start >> self.grid.shift, right.start >> self.grid.shift
            if not self._yardstick or self._yardstick.right.start != right.start:
                self._yardstick = Yardstick(self.layout.metric, right)
            self.fill(row, column, functools.partial(self._yardstick.measure, left))

    def meet_column(self, chunks: list[Chunk], band: int) -> None:
        for left in reversed(chunks[: band + 1]):
            self.meet(left, chunks[band])

    def fill(self, row: int, column: int, write: Callable[[Doubles], None]) -> None:
        grid, tile = self.grid, self._scratch
        if self.layout.tile_bytes:
            offset = int(grid.offset(row, column))
            self._place(offset, grid.tile_bytes)
            tile = np.ndarray(tile.shape, np.float64, self._block, offset)
            self.tiles.append((row, column))
        write(tile)
        stored = grid.one_tile(address_of(tile), column, self.layout.magnifier)
        self.pairs += survey(
            stored, self._lightness, self.nearest, grid.band(row), grid.band(column)
        )

    def read(self, stored: Stored, band: int) -> None:
        """Fold a band of a matrix that is read where it lies."""
        rows = self.grid.band(band)
        columns = range(rows.start, self.grid.points)
        self.pairs += survey(stored, self._lightness, self.nearest, rows, columns)
