"""Clusters as centres in trees, one for each process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from numahac import meter
from numahac.engines.space import Merges
from numahac.engines.voronoi import forest
from numahac.engines.voronoi.engine import Team, VoronoiEngine
from numahac.engines.voronoi.forecast import pairs_per_point
from numahac.inputs import Job
from numahac.linkages import AVERAGE, COMPLETE, INVERTING, SINGLE, WEIGHTED
from numahac.metrics.points import Points
from numahac.metrics.table import SUM_OF_SQUARES
from numahac.parallel.dask.cluster import Load
from numahac.routes.dealing import deal
from numahac.routes.route import Footprint, Run, Spread, process_bytes

_LOG_BYTES = 36  # for each slot
_WALK_BYTES = 170  # if the merge loop takes over; building and sorting take less
_WORTH_THREADS = 0.015  # seconds


def suits_trees(job: Job) -> bool:
    return job.metric.fold == SUM_OF_SQUARES and isinstance(job.points, Points)


def _parts(spread: Spread) -> int:
    return spread.cluster.threads if spread.cluster else spread.shards


@dataclass
class ByVoronoi:
    job: Job

    @property
    def _kind(self) -> int:
        rule = self.job.rule
        if rule in (AVERAGE, WEIGHTED) and self.job.metric.rooted:
            return forest.MEAN_OF_PAIRS
        return {SINGLE: forest.POINTS, COMPLETE: forest.FARTHEST_PAIR}.get(rule, forest.CENTRES)

    def _shape(self, counts: list[int]) -> forest.Shape:
        return forest.Shape(self.job.rule, self._kind, self.job.columns, tuple(counts))

    @cached_property
    def forecast(self) -> tuple[float, float]:
        """Guess one core's seconds: those that a team would share, and the others."""
        job, slots, columns = self.job, len(self.job.sizes), self.job.columns
        assert isinstance(job.points, Points)
        pairs = pairs_per_point(job.metric, job.points, job.distinct.rows, job.rule == COMPLETE)
        search = slots * pairs * (0.85 + 0.08 * columns) * 1e-9
        upkeep = slots * (0.45 + 0.03 * columns) * 1e-6
        if job.rule in INVERTING:
            return 0.2 * search, 0.8 * search + 3 * upkeep
        if self._kind == forest.MEAN_OF_PAIRS:
            return search + slots * slots * (0.15 + 0.025 * columns) * 1e-9, upkeep
        effort = {forest.POINTS: 0.4, forest.FARTHEST_PAIR: 3.5}.get(self._kind, 1.0)
        return effort * (search + upkeep / 2), upkeep / 2

    def seconds(self) -> float:
        """Return only what a team could save: its memory is slower to get, and to reach."""
        shared, _ = self.forecast
        return max(shared - len(self.job.sizes) * (0.35 + 0.01 * self.job.columns) * 1e-6, 0.0)

    def gains_from_threads(self) -> bool:
        return sum(self.forecast) > _WORTH_THREADS

    def footprint(self, room: int, spread: Spread) -> Footprint:
        slots = len(self.job.sizes)
        shared = self._shape([slots] + [0] * 2 * (_parts(spread) - 1)).extents()[-1]
        desks = spread.shards * (5000 * (self.job.columns + 10))
        finish = 64 * min(slots, forest.MOST_IN_MATRIX) ** 2 * (self._kind == forest.MEAN_OF_PAIRS)
        own = _LOG_BYTES * slots + max(_WALK_BYTES * slots, finish)
        if spread.cluster:  # beside each copy lie its last state and the changes since
            return Footprint(3 * shared + desks + own, load=Load(3 * shared, desks + 8 * slots))
        return Footprint(process_bytes(spread.regions, spread.members) + shared + desks + own)

    def preload(self) -> Callable[[], None]:
        from numahac.parallel.voronoi import load_kernels

        return load_kernels

    def cluster(self, run: Run) -> Merges:
        job, parts = self.job, _parts(run.spread)
        owners: Team | None = None
        assert isinstance(job.points, Points)
        labels = deal(run, parts)
        shape = self._shape(np.bincount(labels, minlength=parts).tolist())
        if run.team:
            from numahac.parallel.voronoi import Owners

            owners = Owners(run.team, shape)
        elif run.crew:
            from numahac.parallel.dask.voronoi import CrewOwners

            owners = CrewOwners(run.crew, shape)
        engine = VoronoiEngine(shape, owners)
        engine.plant(job.points, job.distinct.rows, job.sizes, labels)
        run.lap("first_pass")
        run.squared, run.is_linear = job.metric.rooted, True
        meter.begin(0.1 if self._kind == forest.MEAN_OF_PAIRS else 1.0)
        merges = engine.merge_all(run.is_enough)
        if run.team:
            run.team.end_stage()
        if owners:
            run.evaluations += engine.pairs
        else:
            run.own_pairs = engine.pairs
        return merges
