"""Clusters as centres in trees, one for each process."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from numahac import meter
from numahac.engines.candidates import list_bytes
from numahac.engines.space import Merges
from numahac.engines.voronoi import forest
from numahac.engines.voronoi.engine import VoronoiEngine
from numahac.inputs import Job
from numahac.linkages import AVERAGE, COMPLETE, SINGLE, WEIGHTED
from numahac.metrics.points import Points
from numahac.metrics.table import SUM_OF_SQUARES
from numahac.routes.dealing import deal
from numahac.routes.route import Footprint, Run, Spread, process_bytes


def suits_trees(job: Job) -> bool:
    return job.metric.fold == SUM_OF_SQUARES and isinstance(job.points, Points)


class ByVoronoi(NamedTuple):
    job: Job

    @property
    def _kind(self) -> int:
        rule = self.job.rule
        if rule in (AVERAGE, WEIGHTED) and self.job.metric.rooted:
            return forest.MEAN_OF_PAIRS
        return {SINGLE: forest.POINTS, COMPLETE: forest.FARTHEST_PAIR}.get(rule, forest.CENTRES)

    def _shape(self, counts: list[int]) -> forest.Shape:
        return forest.Shape(self.job.rule, self._kind, self.job.columns, tuple(counts))

    def seconds(self) -> float:
        slots = len(self.job.sizes)
        return slots * 2e-6 + (slots * slots * 2e-10 if self._kind == forest.MEAN_OF_PAIRS else 0)

    def footprint(self, room: int, spread: Spread) -> Footprint:
        slots = len(self.job.sizes)
        shared = self._shape([slots] + [0] * 2 * (spread.members - 1)).extents()[-1]
        desks = spread.members * (5000 * (self.job.columns + 10))
        finish = 64 * min(slots, forest.MOST_IN_MATRIX) ** 2 * (self._kind == forest.MEAN_OF_PAIRS)
        own = 32 * slots + max(list_bytes(slots, 1) - 40 * slots, finish)
        return Footprint(
            process_bytes(spread.regions, spread.members) + shared + desks + own, shared
        )

    def preload(self) -> Callable[[], None]:
        from numahac.parallel.voronoi import load_kernels

        return load_kernels

    def cluster(self, run: Run) -> Merges:
        job, owners = self.job, None
        assert isinstance(job.points, Points)
        labels = deal(job, run.spread.members, run.spread.partition)
        shape = self._shape(np.bincount(labels, minlength=run.spread.members).tolist())
        if run.team:
            from numahac.parallel.voronoi import Owners

            owners = Owners(run.team, shape, run.in_memfd)
        engine = VoronoiEngine(shape, owners)
        engine.plant(job.points, job.distinct.rows, job.sizes, labels)
        run.lap("first_pass")
        run.squared, run.is_linear = job.metric.rooted, True
        meter.begin(0.1 if self._kind == forest.MEAN_OF_PAIRS else 1.0)
        merges = engine.merge_all(run.is_enough)
        if run.team:
            run.team.end_stage()
            run.evaluations = engine.owner.pairs
        else:
            run.own_pairs = engine.owner.pairs
        return merges
