"""Clusters as sets of points, whose distances are stored or measured as they are needed."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numba.extending import is_jitted

from numahac import meter
from numahac.arrays import Doubles, Singles
from numahac.engines.pairwise import engine
from numahac.engines.pairwise.folding import MOST_LANES
from numahac.engines.pairwise.nearest import DEPTH, Nearest
from numahac.engines.pairwise.part import Layout
from numahac.engines.pairwise.rows import header_bytes
from numahac.engines.pairwise.screening import screen
from numahac.engines.space import Merges
from numahac.engines.whole import prim, square
from numahac.engines.whole.bridges import bridge_bytes
from numahac.engines.whole.rows import rows_at, rows_from, square_bytes
from numahac.inputs import Job
from numahac.linkages import GEOMETRIC, INVERTING, SINGLE
from numahac.metrics.columnwise import is_columnwise
from numahac.metrics.measure import Chunk, measure_upper
from numahac.metrics.points import Points
from numahac.metrics.probe import measuring_probe, stored_probe
from numahac.metrics.sparse import SparsePoints
from numahac.metrics.stored import Grid, Stored, in_place, row_addresses
from numahac.metrics.whole_numbers import pack_whole, packed_bytes
from numahac.parallel.dask.cluster import Load, RowsLostError
from numahac.routes.centres import sketch_bytes, sketch_load, sketch_scanner
from numahac.routes.route import Footprint, Run, Spread, process_bytes

_FEWEST_ROWS = 16
_WORTH_THREADS = 0.008  # seconds
_MOST_BORROWED = 4096  # copies of rows that all Dask workers hold for one batch
MOST_SMALL = 1200  # points whose square is made whatever the budget for rows
MOST_BY_PRIM = 3200  # beyond, reading across the rows costs more than candidate lists
MOST_SQUARE = 6000  # beyond, a first round of merges by candidate lists pays


def _point_bytes(job: Job) -> int:
    """Return the mean size of a point, as the kernels read it."""
    points = job.points
    if isinstance(points, SparsePoints):
        return points.rows.itemsize + 12 * len(points.values) // len(points.rows) + 1
    return points.as_given.itemsize * points.width + 32


def _copy_bytes(job: Job) -> int:
    return _point_bytes(job) * len(job.distinct.slots) if job.matrix is None else 0


def pair_seconds(job: Job) -> float:
    """Guess the time of one exact distance."""
    if job.metric.function:
        return 1e-9 * (10 + job.columns) if is_jitted(job.metric.function) else 3e-6
    if isinstance(job.points, SparsePoints):
        return 1e-9 * (1 + _point_bytes(job) / 300)
    each = 0.03 if job.metric.fold else 0.2 if is_columnwise(job.metric) else 1.5
    return 1e-9 * job.points.width * each


def _yardstick_bytes(job: Job) -> int:
    """Bound what a shard needs to lay out a group of points, and to measure others against it."""
    points, lanes = job.points, min(MOST_LANES, len(job.sizes) + 16)
    if not isinstance(points, SparsePoints):
        return 8 * points.width * lanes * (2 if job.metric.fold else 20)
    cells = int(np.sort(points.rows["stop"] - points.rows["rare"])[-lanes:].sum())
    return 2 * (4 * points.used + 8 * lanes * points.common + 24 * cells)


class ByPairs(NamedTuple):
    job: Job
    stores: bool  # whether all distances are kept

    @property
    def _is_screened(self) -> bool:
        return self.job.by_sketches and not self.stores

    @property
    def _is_small(self) -> bool:
        return self.stores and len(self.job.sizes) <= MOST_SMALL

    def is_square(self, row_bytes: int) -> bool:
        """Say whether the job goes straight to a square, given the budget for working rows."""
        slots, rule = len(self.job.sizes), self.job.rule
        fits = self._is_small or row_bytes >= square_bytes(slots)
        return rule != SINGLE and fits and (slots <= MOST_SQUARE or rule in INVERTING)

    def seconds_alone(self) -> float:
        """Guess the whole time of one core, with what no team would share."""
        slots = len(self.job.sizes)
        if self.stores:
            return slots**2 * (5e-9 + pair_seconds(self.job)) / 2
        return self.seconds()

    def seconds(self) -> float:
        slots, each = len(self.job.sizes), pair_seconds(self.job)
        if self.stores and slots <= MOST_SQUARE:  # a team only measures, and its tiles cost a copy
            return slots**2 * max(each - 4e-9, 0.0) / 2
        passes = 0.5 if self.stores else 0.6 if self._is_screened else 1.0
        handling = 2e-9 if self.stores else 1.8e-9
        return slots**2 * (handling + each * passes)

    def gains_from_threads(self) -> bool:
        slots = len(self.job.sizes)
        if self.job.matrix is not None and self.job.rule == SINGLE:
            return slots > MOST_BY_PRIM
        return slots**2 * (2e-9 + pair_seconds(self.job)) > _WORTH_THREADS

    def footprint(self, room: int, spread: Spread) -> Footprint:
        job, slots = self.job, len(self.job.sizes)
        given, yardstick = job.matrix is not None, _yardstick_bytes(job)
        tiles = Grid.over(slots).nbytes if self.stores else 0
        total = alone = yardstick + engine.estimate_bytes(slots, 1)
        if self._is_small:
            total += square_bytes(slots)
        rows = self._row_budget(room - total - (0 if given else tiles))
        if given and (spread.file or not spread.topology):
            tiles = 0
        if spread.topology:
            total += self._team_bytes(spread.regions, spread.members, spread.both_ways)
        else:
            total += (spread.threads - 1) * alone
        own_rows = 0 if spread.cluster and not self.stores else rows
        # Sketches are gone before the first row is made.
        total += tiles + max(own_rows, sketch_bytes(job, spread) if self._is_screened else 0)
        copies = 0 if self.stores else spread.regions * _copy_bytes(job)
        load = self._load(yardstick, rows) if spread.cluster and not given else None
        packed = packed_bytes(job.metric, job.points, job.distinct.rows)
        spare = room - total - (spread.cluster.message_bytes if spread.cluster else 0)
        packed *= packed <= spare  # the copy changes no bit, so the team may have a say
        return Footprint(total + packed, tiles + rows + copies, tiles, rows, load, packed > 0)

    def _load(self, yardstick: int, rows: int) -> Load:
        job = self.job
        if self.stores:
            return Load(_copy_bytes(job), yardstick)
        sketches = sketch_load(job).divided if self._is_screened else 0
        each_thread = yardstick + engine.estimate_bytes(len(job.sizes), 1)
        borrowed = min(rows, _MOST_BORROWED * 8 * len(job.sizes))
        return Load(_copy_bytes(job), each_thread, max(rows + borrowed, sketches))

    def _team_bytes(self, regions: int, members: int, both_ways: bool) -> int:
        total = process_bytes(regions, members) + members * _yardstick_bytes(self.job)
        total += engine.estimate_bytes(len(self.job.sizes), members)
        copies = 0 if self.stores else regions
        if not self._is_screened:  # chunks of the first pass
            copies += 1 + 3 * both_ways
        return total + copies * _copy_bytes(self.job)

    def _row_budget(self, spare: int) -> int:
        """Return the bytes for working rows. They decide roundings, so the team has no say."""
        slots = len(self.job.sizes)
        row = header_bytes(slots) + 8 * slots
        if self.job.rule == SINGLE:  # a component that needs a scan has outgrown a list
            most = min(bridge_bytes(slots, slots // DEPTH), spare // 64) if self.stores else 0
        else:
            most = max(row * slots, square_bytes(slots)) if self.stores else row * slots // 2
        if most > spare // 2:  # leave room for a team: of two, or more if memory is ample
            for_team = min(max(self._team_bytes(1, 2, False), spare // 4), spare // 2)
            most = min(most, spare - for_team)
        return max(most, row * _FEWEST_ROWS)

    def preload(self) -> Callable[[], None]:
        from numahac.parallel import pairwise

        if isinstance(self.job.points, SparsePoints):
            return pairwise.load_sparse_kernels
        return pairwise.load_screening_kernels if self._is_screened else pairwise.load_kernels

    def cluster(self, run: Run) -> Merges:
        job, slots = self.job, len(self.job.sizes)
        is_squared = job.matrix is not None and job.rule in GEOMETRIC
        magnifier = math.ldexp(1.0, job.exponent) if is_squared else 0.0
        metric, points = job.metric, job.points
        if run.footprint.packs and isinstance(points, Points):
            metric, points = pack_whole(metric, points, job.exponent) or (metric, points)
        source = Chunk.of(points, job.distinct.rows) if job.matrix is None else job.matrix
        sizes = run.footprint.tile_bytes, run.footprint.row_bytes
        layout = Layout(job.rule, metric, job.sizes, magnifier, *sizes, self._is_screened)
        meter.begin(0.15 if self._is_screened else 0.6 if self.stores else 0.35)
        if self.stores and run.crew:
            from numahac.parallel.dask.tiles import gather_condensed

            assert isinstance(source, Chunk)
            condensed = gather_condensed(run.crew, layout, source)
            return self._merge_stored(run, layout, in_place(condensed, slots, magnifier), None)
        if self.stores and not run.team:
            run.own_pairs = slots * (slots - 1) // 2
            if isinstance(source, Chunk):
                source = measure_upper(metric, source)
                if source.ndim == 2 and self.is_square(layout.row_bytes):
                    run.start_merging(0.0)
                    return square.merge_all(rows_at(job.rule, row_addresses(source), job.sizes))
            return self._merge_stored(run, layout, in_place(source, slots, magnifier), None)
        bounds = self._screen(run) if self._is_screened else None
        with _row_scanner(run, layout, source) as scanner:
            if scanner.stored:
                return self._merge_stored(run, layout, scanner.stored, scanner)
            probe = measuring_probe(job.metric, job.points, job.distinct.rows)
            while True:
                with contextlib.suppress(RowsLostError):  # merging again rebuilds them
                    return run.merge(engine.PairwiseEngine(scanner, probe, bounds))

    def _screen(self, run: Run) -> Nearest:
        job = self.job
        assert isinstance(job.points, Points)
        with sketch_scanner(run) as scanner:
            return screen(scanner, job.points, job.distinct.rows, job.metric.rooted)

    def _merge_stored(
        self, run: Run, layout: Layout, stored: Stored, scanner: engine.Scanner | None
    ) -> Merges:
        """A `scanner` has had its first pass."""
        if self.is_square(layout.row_bytes):
            run.start_merging(0.4)
            return square.merge_all(rows_from(self.job.rule, stored, layout.sizes))
        if self.job.rule == SINGLE and len(layout.sizes) <= MOST_BY_PRIM:
            run.start_merging()
            return prim.span(stored)
        scanner = scanner or engine.LocalScanner(
            layout._replace(tile_bytes=0, is_dealt=False), stored
        )
        lists = engine.PairwiseEngine(scanner, stored_probe(stored), None)
        ends_by_rows = self.job.rule == SINGLE or layout.holds_square
        merges = lists.merge_stored(run.start_merging(0.1 if ends_by_rows else 1.0), run.is_enough)
        run.evaluations += lists.evaluations
        return merges


@contextlib.contextmanager
def _row_scanner(
    run: Run, layout: Layout, source: Chunk | Singles | Doubles
) -> Iterator[engine.Scanner]:
    if run.team:
        from numahac.parallel.pairwise import Setting, TeamScanner

        setting = Setting(run.spread.both_ways, run.in_memfd, run.spread.central)
        yield (remote := TeamScanner(run.team, layout, source, setting, run.spread.file))
        remote.unmap()
        run.team.end_stage()
    elif run.crew:
        from numahac.parallel.dask.pairwise import CrewScanner

        assert isinstance(source, Chunk)
        yield CrewScanner(run.crew, layout, source)
    else:
        assert isinstance(source, Chunk)
        yield (scanner := engine.LocalScanner(layout._replace(is_dealt=False), source))
        run.own_pairs += scanner.pairs
