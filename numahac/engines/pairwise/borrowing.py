"""A shard that cannot read the other shards' rows, and so borrows what a batch needs of them.

It needs the whole rows of its queries' parts, and of every donor, the cells of its fresh points.
The values and the order of folding are those of a shard that reads the rows where they lie.
"""

from typing import Any, Protocol

import numpy as np

from numahac.arrays import Bytes, Doubles, Longs, Records
from numahac.engines.pairwise.folding import Lanes
from numahac.engines.pairwise.rows import (
    EPOCH,
    OFFSET,
    OWNER,
    SLOT,
    History,
    column_of,
    header_bytes,
    header_of,
)
from numahac.engines.pairwise.shard import Answer, ApartBatch, Batch, Shard
from numahac.engines.pairwise.sources import Source
from numahac.jit import kernel
from numahac.metrics.stored import address_of
from numahac.simd import doubles_at, longs_at


class Lender(Protocol):
    def borrow(self, method: Any, table: Longs, *rest: Any) -> list[tuple[Longs, Any]]:
        """Call a `lend_` method in each process that holds rows of `table`, for those rows.

        Return their indices in `table`, and what the method gave.
        """


@kernel
def _read_cells(
    history: History, rows: Longs, table: Longs, order: Longs, points: Longs, out: Doubles
) -> None:
    """Fill `out` from the rows at the addresses `rows`. `points[1]` is room for their columns."""
    epoch, places = -1, points[1]
    for index in order:
        if table[index, EPOCH] != epoch:
            epoch, header = table[index, EPOCH], longs_at(*header_of(history, rows[index]))
            for lane in range(len(places)):
                places[lane] = column_of(history, header, epoch, points[0, lane])
        row = doubles_at(rows[index], len(history.died))
        for lane in range(len(places)):
            out[index, lane] = row[places[lane]]


class BorrowingShard(Shard):
    """`blocks` has each shard's rows, or None for those in other processes."""

    def __init__(
        self, rule: int, lightness: Doubles, source: Source, rank: int, blocks: list[Bytes | None]
    ) -> None:
        addresses = np.array([0 if block is None else address_of(block) for block in blocks])
        super().__init__(rule, lightness, source, rank, addresses)
        self._held, self._header = blocks, header_bytes(len(lightness))
        self._borrowed: list[tuple[Longs, Any]] = []  # kernels know these only by address

    def scan_with(self, lender: Lender, batch: Batch | ApartBatch) -> Answer:
        self._lender = lender
        try:
            return self.scan(batch)
        finally:
            self._borrowed = []
            del self._lender

    def lend_rows(self, table: Longs) -> list[Bytes]:
        """Return rows that lie in this process. Like `lend_cells`, it may run during a scan."""
        stops = table[:, OFFSET] + 8 * (len(self._history.died) - table[:, EPOCH])
        return [
            self._held[row[OWNER]][row[OFFSET] - self._header : stop]
            for row, stop in zip(table, stops, strict=True)
        ]

    def lend_cells(self, table: Longs, points: Longs) -> Doubles:
        """Return what each of those rows holds for each of `points`."""
        order, cells = table[:, EPOCH].argsort(), np.empty((len(table), len(points)))
        rows = self._blocks[table[:, OWNER]] + table[:, OFFSET]
        _read_cells(self._history, rows, table, order, np.stack((points, points)), cells)
        return cells

    def _with_parts_at_hand(self, kept: Longs, jobs: Longs) -> Longs:
        history, heirs = self._history, kept[:, SLOT].copy()
        while (gone := history.died[heirs] <= self._merges).any():
            heirs[gone] = history.heirs[heirs[gone]]
        is_part, is_remote = np.isin(heirs, jobs[:, SLOT]), self._blocks[kept[:, OWNER]] == 0
        kept, wanted = kept.copy(), np.flatnonzero(is_part & is_remote)
        self._borrowed = self._lender.borrow(BorrowingShard.lend_rows, kept[wanted])
        for indices, rows in self._borrowed:
            kept[wanted[indices], OFFSET] = [address_of(row) + self._header for row in rows]
        return kept

    def _lanes(self, points: Longs, donors: Records, kept: Longs) -> Lanes:
        self._borrowed = self._lender.borrow(BorrowingShard.lend_cells, kept, points)
        for indices, cells in self._borrowed:
            donors["row"][indices] = address_of(cells) + 8 * len(points) * np.arange(len(cells))
        lanes = super()._lanes(points, donors, kept)
        lanes.places[:] = np.arange(len(points))
        return lanes
