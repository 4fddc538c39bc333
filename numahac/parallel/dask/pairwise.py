"""Spread the working rows over a crew: a shard for each thread, which borrows from the others.

Each row is folded from older ones, which may be gone, so only the same scans can make it again to
the bit. After a loss the merging therefore begins again, from the lists of the first pass.
"""

import mmap
from typing import Any

import numpy as np

from numahac.arrays import Bytes, Doubles, Longs
from numahac.engines.pairwise.borrowing import BorrowingShard
from numahac.engines.pairwise.nearest import no_nearest
from numahac.engines.pairwise.part import Layout
from numahac.engines.pairwise.rows import OWNER
from numahac.engines.pairwise.shard import Answer, ApartBatch, Batch
from numahac.engines.pairwise.sources import MeasuredSource, Tiler
from numahac.errors import WorkerError
from numahac.metrics.measure import Chunk
from numahac.metrics.stored import Stored
from numahac.parallel.dask.cluster import RowsLostError
from numahac.parallel.dask.crew import Crew
from numahac.parallel.dask.host import Site
from numahac.parallel.dask.tiles import survey_all

_MAP_NORESERVE = 0x4000  # Linux; Python names it from 3.13


class CrewScanner:
    stored: Stored | None = None
    row_blocks: Longs = np.empty(0, np.int64)  # none lies in this process

    def __init__(self, crew: Crew, layout: Layout, points: Chunk) -> None:
        self._crew, self.layout = crew, layout
        crew.ship(tuple(points))
        self.nearest = no_nearest(0) if layout.screened else survey_all(crew, layout)
        self._begin()

    def _begin(self) -> None:
        ranks = self._crew.cluster.ranks()
        self.shards, self._holders = self._crew.cluster.threads, len(ranks)
        if len(self._crew.ask_all(_Server, self.layout, ranks)) < len(ranks):
            self._begin()

    def scan(self, batch: Batch | ApartBatch) -> list[Answer]:
        answers = self._crew.ask_all(_Server.scan, batch)
        if len(answers) < self._holders:
            self._begin()
            raise RowsLostError
        return [answer for own in answers.values() for answer in own]


class _Source(MeasuredSource):
    """Counts at the site, and gives up once the caller has: a scan may take minutes."""

    def __init__(self, site: Site, layout: Layout) -> None:
        super().__init__(layout.metric, Chunk(*site.shipped))
        self._site = site

    def against(self, lanes: Longs) -> Tiler:
        write = super().against(lanes)

        def measure(points: Longs, out: Doubles) -> None:
            self._site.check()
            write(points, out)
            self._site.count(len(points) * len(lanes))

        return measure


def _new_block(size: int) -> Bytes:
    """Return room for all shards' rows, which may exceed this machine. Only its own are touched."""
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE), np.uint8)


class _Server:
    """This worker's shards, and their `Lender`."""

    def __init__(self, site: Site, layout: Layout, ranks: dict[str, range]) -> None:
        self._site, self._ranks, own = site, ranks, ranks[site.address]
        every = range(sum(map(len, ranks.values())))
        blocks = [_new_block(layout.nbytes) if rank in own else None for rank in every]
        self._shards = [
            BorrowingShard(layout.rule, layout.lightness, _Source(site, layout), rank, blocks)
            for rank in own
        ]

    def scan(self, batch: Batch | ApartBatch) -> list[Answer]:
        return self._site.each(lambda shard: shard.scan_with(self, batch), self._shards)

    def lend(self, holders: int, method: Any, *arguments: Any) -> Any:
        if holders != len(self._ranks):  # kernels must not follow the offsets of older blocks
            raise WorkerError("a worker that was given up has asked for rows")
        return method(self._shards[0], *arguments)

    def borrow(self, method: Any, table: Longs, *rest: Any) -> list[tuple[Longs, Any]]:
        owners, holders, here = table[:, OWNER], len(self._ranks), self._site.address
        shares = {
            address: indices
            for address, ranks in self._ranks.items()
            if len(indices := np.flatnonzero((ranks.start <= owners) & (owners < ranks.stop)))
        }
        requests = {
            address: (_Server.lend, holders, method, table[indices], *rest)
            for address, indices in shares.items()
            if address != here
        }
        lent = self._site.ask(requests) if requests else {}
        if here in shares:
            lent[here] = self.lend(holders, method, table[shares[here]], *rest)
        return [(indices, lent[address]) for address, indices in shares.items()]
