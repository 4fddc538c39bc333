"""Spread a pairwise job over a team. Tiles stay in the block of the member that computed them.

Every block is a sparse file with room for all tiles and working rows; its owner places only what
it writes. All processes map all blocks, and count what they read or write in other regions.
"""

import functools
import os
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from numahac.arrays import Bytes, Doubles, Longs, Singles
from numahac.engines.pairwise.engine import LocalScanner
from numahac.engines.pairwise.nearest import STEP, combine, no_nearest
from numahac.engines.pairwise.part import Layout, Part
from numahac.engines.pairwise.rows import OFFSET, OWNER
from numahac.engines.pairwise.shard import (
    MIRROR,
    UPPER_HALVES,
    WHOLE,
    Answer,
    ApartBatch,
    Batch,
    Shard,
)
from numahac.engines.pairwise.sources import MeasuredSource, Source, StoredSource, Tiler
from numahac.linkages import SINGLE
from numahac.metrics.measure import AnyPoints, Chunk
from numahac.metrics.points import prepare
from numahac.metrics.sparse import prepare_sparse
from numahac.metrics.stored import Grid, Stored, address_of, in_place, read_tile
from numahac.metrics.table import METRICS, Metric
from numahac.parallel import bidirectional, centres, unidirectional
from numahac.runtime import blocks, cargo
from numahac.runtime.mapped import FileSpan
from numahac.runtime.member import Member
from numahac.runtime.team import Team


class Setting(NamedTuple):
    both_ways: bool
    in_memfd: bool
    central: bool  # the first member holds all tiles, as in the naive parallel matrix


class _Brief(NamedTuple):
    layout: bytes
    import_path: list[str]  # for a metric that is pickled by reference
    setting: Setting
    chunks: int  # none if the distances are given
    file: FileSpan | None
    points: cargo.Manifest


def _owner(band: int, members: int) -> int:
    """Deal bands back and forth: as they get shorter, all get equal shares of the triangle."""
    turn = band % (2 * members)
    return min(turn, 2 * members - 1 - turn)


def _exercise(metric: Metric, points: AnyPoints) -> None:
    """Compile or load the kernels that a member runs."""
    jobs, waiting = np.array([[0, 0, 64, 0]]), np.empty((0, 2), np.int32)
    batch = Batch(np.empty((0, 8)), jobs, jobs[:0], 1, waiting, WHOLE)
    for tile_bytes, steps in (0, [WHOLE]), (Grid.over(2).nbytes, [WHOLE, UPPER_HALVES, MIRROR]):
        layout = Layout(SINGLE, metric, np.ones(2), 0.0, tile_bytes, 128)
        scanner = LocalScanner(layout, Chunk.of(points, np.arange(2)))
        for step in steps:
            scanner.scan(batch._replace(step=step, jobs=jobs[: step != MIRROR]))
        scanner.scan(ApartBatch(np.zeros(1, np.int32), np.arange(2, dtype=np.int32)))
    combine([scanner.nearest, no_nearest(2)])


@functools.cache
def load_kernels() -> None:
    metric = METRICS["euclidean"]
    _exercise(metric, prepare(np.eye(2), metric).points)


@functools.cache
def load_sparse_kernels() -> None:
    from scipy.sparse import eye_array  # slow to import

    metric = METRICS["euclidean"]
    _exercise(metric, prepare_sparse(eye_array(2, format="csr"), metric).points)


def load_screening_kernels() -> None:
    centres.load_kernels()
    load_kernels()


class TeamScanner:
    """Runs the first pass on `source`: points, or distances in memory or in `file`."""

    def __init__(
        self,
        team: Team,
        layout: Layout,
        source: Chunk | Singles | Doubles,
        setting: Setting,
        file: FileSpan | None,
    ) -> None:
        self._team, self.layout, self.shards = team, layout, len(team.pids)
        grid = layout.grid
        is_measured = isinstance(source, Chunk)
        chunks = (
            source.split(grid.side) if isinstance(source, Chunk) and not layout.screened else []
        )
        # Where no tiles are kept, each region needs all the points.
        needed = tuple(source) if is_measured and not layout.tile_bytes else None
        manifest, pieces = cargo.pack(needed)
        path = [os.path.abspath(entry) for entry in sys.path if layout.metric.function]
        brief = _Brief(cloudpickle.dumps(layout), path, setting, len(chunks), file, manifest)
        team.order(_serve, brief)
        team.broadcast(paths := team.gather_each())
        self._blocks = [blocks.map_path(path) for path in paths]
        self.row_blocks = _addresses(self._blocks) + layout.tile_bytes
        self.stored = (
            None if isinstance(source, Chunk) else in_place(source, grid.points, layout.magnifier)
        )
        if needed:
            self._feed((dict.fromkeys(team.wiring.masters, piece) for piece in pieces), [])
        if chunks and setting.both_ways:
            team.port.run(bidirectional.feed(team.ends, chunks))
        elif not file:
            self._feed(self._deal_tiles() if self.stored else self._deal_chunks(chunks), chunks)
        self.nearest = combine(team.gather())
        if layout.tile_bytes:
            owners = np.zeros((grid.bands, grid.bands), np.int64)
            for rank, tiles in enumerate(team.gather_each()):
                owners[tuple(tiles.T)] = 0 if setting.central else rank
            team.broadcast(owners)
            self.stored = self.stored or grid.stored(
                _addresses(self._blocks)[owners], layout.magnifier
            )

    def _feed(self, deals: Iterator[unidirectional.Deal], chunks: list[Chunk]) -> None:
        team = self._team
        team.port.run(
            unidirectional.feed(team.wiring, team.ends, deals, chunks, lambda *_: None, rising=True)
        )

    def _deal_chunks(self, chunks: list[Chunk]) -> Iterator[unidirectional.Deal]:
        return ({_owner(band, self.shards): chunk} for band, chunk in enumerate(chunks))

    def _deal_tiles(self) -> Iterator[unidirectional.Deal]:
        assert self.stored is not None
        grid, plain = self.layout.grid, self.stored._replace(magnifier=0.0)
        for column in reversed(range(grid.bands)):
            for row in reversed(range(column + 1)):
                tile = np.zeros((grid.side, grid.side))
                read_tile(plain, row * grid.side, column * grid.side, tile)
                yield {_owner(row, self.shards): _Tile(row, column, tile)}

    def unmap(self) -> None:
        """Whoever unmaps a block last has to free its pages. Leave that to the members."""
        self.stored, self._blocks = None, []

    def scan(self, batch: Batch | ApartBatch) -> list[Answer]:
        self._team.broadcast(batch)
        return self._team.gather_each()


def _addresses(mapped: list[Any]) -> Longs:
    return np.array([address_of(block) for block in mapped])


class _Tile(NamedTuple):
    row: int
    column: int
    values: Doubles


class _Window:
    def __init__(self, part: Part) -> None:
        self._part = part
        self._held: list[Chunk] = []

    def adopt(self, piece: Chunk | _Tile) -> "_Window":
        if isinstance(piece, _Tile):
            self._part.fill(piece.row, piece.column, lambda tile: np.copyto(tile, piece.values))
        else:
            self._held.append(piece)
        return self

    def meet(self, chunk: Chunk) -> None:
        for held in reversed(self._held):
            self._part.meet(held, chunk)


class _Hold:
    """Where a region master keeps its region's copy of the points."""

    def __init__(self, space: Bytes) -> None:
        self._space = space

    def adopt(self, piece: cargo.Piece) -> None:
        self._space[piece.offset :][: len(piece.content)] = piece.content

    def meet(self, chunk: object) -> None:
        raise AssertionError("no chunks follow the points")


class _Metered(StoredSource):
    """Counts the bytes that it reads in other regions."""

    def __init__(self, stored: Stored, remote: Any) -> None:
        super().__init__(stored)
        self._shift, upper = stored.shift, np.triu(remote)
        self._remote, self._beyond = upper | upper.T, upper.sum(axis=1) << stored.shift
        self.remote_bytes = 0

    def against(self, lanes: Longs) -> Tiler:
        read, costs = super().against(lanes), self._remote[:, lanes >> self._shift].sum(axis=1)

        def metered(points: Longs, out: Doubles) -> None:
            read(points, out)
            self.remote_bytes += 8 * int(costs[points >> self._shift].sum())

        return metered

    def upper_halves(self, points: Longs, out: Doubles) -> None:
        super().upper_halves(points, out)
        self.remote_bytes += 8 * int(self._beyond[points >> self._shift].sum())


class _Server:
    """A member's side of a job."""

    def __init__(self, member: Member, brief: _Brief) -> None:
        sys.path += [entry for entry in brief.import_path if entry not in sys.path]
        self._member, self._brief = member, brief
        self._layout = layout = cloudpickle.loads(brief.layout)
        wiring = member.wiring
        self._is_remote = np.array(
            [wiring.region_of(r) != member.region for r in range(len(wiring.cpus))]
        )
        self._remote_bytes = self._placed_rows = 0
        self._hold_start = layout.nbytes
        size = self._hold_start + brief.points.size
        self.block = blocks.SparseBlock.create(
            wiring.name(member.rank) + "-job", size, brief.setting.in_memfd
        )

    def run(self) -> None:
        member, layout, central = self._member, self._layout, self._brief.setting.central
        if central and member.rank == 0:
            self.block.place(0, layout.tile_bytes)
        member.report_own(self.block.path)
        mapped = [blocks.map_path(path) for path in member.next_order()]
        mapped[member.rank] = self.block.bytes
        if central:
            part = Part(layout, mapped[0], lambda offset, size: None)
        else:
            part = Part(layout, mapped[member.rank], self.block.place)
        points = self._receive_points(mapped[member.master]) if self._brief.points.size else None
        source = self._first_pass(part, _addresses(mapped), points)
        if central and self._is_remote[0]:
            self._remote_bytes += len(part.tiles) * layout.grid.tile_bytes
        rows = _addresses(mapped) + layout.tile_bytes
        shard = Shard(layout.rule, layout.lightness, source, member.rank, rows)
        while (batch := member.next_order()) is not None:
            member.report_own(self._scan(shard, batch))
        self._remote_bytes += source.remote_bytes if isinstance(source, _Metered) else 0
        member.finish(part.pairs + source.pairs, self._remote_bytes)

    def _receive_points(self, block: Bytes) -> Chunk:
        """Return the points. They are whole once the region's master has ended the first pass."""
        member, manifest, hold = self._member, self._brief.points, block[self._hold_start :]
        if member.is_master:
            self.block.place(self._hold_start, manifest.size)
        member.port.run(unidirectional.take_part(member, _Hold(hold), lambda _: None))
        return Chunk(*manifest.unpack(hold))

    def _first_pass(self, part: Part, addresses: Longs, points: Chunk | None) -> Source:
        member, brief, layout = self._member, self._brief, self._layout
        if brief.file:
            self._matrix = brief.file.map()
            stored = in_place(self._matrix, part.grid.points, layout.magnifier)
            for band in reversed(range(part.grid.bands)):
                if _owner(band, len(addresses)) == member.rank:
                    part.read(stored, band)
        elif brief.chunks and brief.setting.both_ways:
            link = bidirectional.Link(
                member, brief.chunks, lambda chunk: _Window(part).adopt(chunk)
            )
            member.port.run(link.take_part())
        else:
            member.port.run(unidirectional.take_part(member, _Window(part), lambda _: None))
        member.report(part.nearest, combine)
        if brief.file:
            return StoredSource(stored)
        if points:
            return MeasuredSource(layout.metric, points)
        member.report_own(np.array(part.tiles, np.int64).reshape(-1, 2))
        owners = member.next_order()
        return _Metered(
            part.grid.stored(addresses[owners], layout.magnifier), self._is_remote[owners]
        )

    def _scan(self, shard: Shard, batch: Batch | ApartBatch) -> Answer:
        if isinstance(batch, ApartBatch):
            return shard.scan(batch)
        row_bytes = 8 * (shard.columns - len(batch.merges) * (batch.step < MIRROR))
        own = batch.jobs[batch.jobs[:, OWNER] == self._member.rank, OFFSET]
        if len(own) and (end := int(own.max()) + row_bytes + 8 * STEP) > self._placed_rows:
            self.block.place(self._layout.tile_bytes + self._placed_rows, end - self._placed_rows)
            self._placed_rows = end
        answer = shard.scan(batch)
        self._remote_bytes += int(shard.take_bytes_by_owner()[self._is_remote].sum())
        return answer


def _serve(member: Member, brief: _Brief) -> None:
    server = _Server(member, brief)
    server.run()
    server.block.close()
