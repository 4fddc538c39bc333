"""Clusters in cover trees, one for each region, which need only the triangle inequality."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from numahac import meter
from numahac.engines.candidates import list_bytes
from numahac.engines.centres.clusters import CLUSTER, new_centres
from numahac.engines.centres.sketches import sketch_words
from numahac.engines.centres.suitability import has_centres
from numahac.engines.covertree import engine, farthest, forecasts
from numahac.engines.covertree.grove import NODE_BYTES, allowed_changes
from numahac.engines.covertree.places import place_width
from numahac.engines.space import Merges
from numahac.inputs import Job
from numahac.linkages import COMPLETE, INVERTING, SINGLE
from numahac.metrics.points import Points
from numahac.metrics.table import SUM_OF_SQUARES
from numahac.parallel.dask.cluster import Load
from numahac.routes.dealing import deal
from numahac.routes.pairs import ByPairs, pair_seconds
from numahac.routes.route import Footprint, Route, Run, Spread, process_bytes
from numahac.spatial import admission

# Bytes for each slot.
_BUILD_BYTES = 512  # a build's state, and the copies of nodes that renumbering makes
_SPACE_BYTES = 208  # the merge loop's clusters and log, or Borůvka's forest
_SEARCH_BYTES = 64 + farthest.DESCENT_BYTES  # one worker's heaps, and a batch of merges
_PARTITION_BYTES = 400
_COPIES_OF_A_BATCH = 8  # of queries and of moves: as arrays, pickled twice over, and in the ring


def by_cover_tree(job: Job) -> Route:
    """Return the route of `engine="covertree"`, or refuse a job that it cannot do."""
    metric = job.metric
    if not isinstance(job.points, Points):
        raise ValueError('engine="covertree" needs dense rows, but y is sparse; use "neighbors"')
    if not metric.function:
        try:
            admission.demand_triangle(metric.name, metric.parameters)
            if not metric.fold and admission.needs_bits(metric.name, job.points.as_given):
                admission.as_bits(job.points.as_given, "y", metric.name)
        except ValueError as fault:
            raise ValueError(f'engine="covertree" cannot be used: {fault}') from None
    if job.rule in (SINGLE, COMPLETE):
        return ByCoverTree(job, job.points, by_centres=False)
    if metric.fold == SUM_OF_SQUARES and has_centres(job.rule, metric):
        return ByCoverTree(job, job.points, by_centres=True)
    return ByPairs(job, stores=False)  # the heights need every pair, so a tree saves nothing


class ByCoverTree(NamedTuple):
    job: Job
    points: Points
    by_centres: bool

    def seconds(self) -> float:
        slots = len(self.job.sizes)
        evaluations = slots * min(slots, 4 * math.sqrt(slots))
        return evaluations * (6e-8 + pair_seconds(self.job))

    def gains_from_threads(self) -> bool:
        return False

    def footprint(self, room: int, spread: Spread) -> Footprint:
        slots, width, trees = len(self.job.sizes), self.points.width, max(spread.regions, 1)
        own = _SPACE_BYTES + _SEARCH_BYTES * spread.members
        if self.by_centres:
            place = 8 * place_width(width)
            nodes = slots + allowed_changes(slots) + trees * allowed_changes(0)
            held = nodes * (place + NODE_BYTES) + 8 * slots * trees
            own += CLUSTER.itemsize + forecasts.SLOT_BYTES + 4 * (width + sketch_words(width))
            building = slots * (_BUILD_BYTES + place)
            batch = min(engine.BATCH_BYTES, slots * place) + 3 * forecasts.WINDOW * place
        else:
            point = self.points.as_given.itemsize * width + 40
            held = trees * slots * (point + NODE_BYTES + 2 * farthest.BALL.itemsize + 12)
            own += point
            building, batch = (
                slots * _BUILD_BYTES,
                min(engine.BATCH_BYTES, slots * 128 + 24 * width),
            )
        total = held + slots * own + list_bytes(slots, engine.CAPACITY) + building + 512 * width
        total += _COPIES_OF_A_BATCH * batch * spread.members
        if not spread.topology:
            return Footprint(total, load=Load(held + building, _SEARCH_BYTES * slots + 2 * batch))
        dealing = slots * (_PARTITION_BYTES + 32 * width) if trees > 1 else 0
        total += max(held, dealing)  # the caller makes a region's holdings before it sends them
        return Footprint(total + process_bytes(spread.regions, spread.members), held)

    def preload(self) -> Callable[[], None]:
        from numahac.parallel import covertree

        if self.by_centres:
            return covertree.load_centre_kernels
        if self.job.metric.fold:
            return covertree.load_tuned_kernels
        return covertree.load_calling_kernels

    def cluster(self, run: Run) -> Merges:
        job, rows = self.job, self.job.distinct.rows
        run.is_linear = True
        meter.begin(0.5)
        with self._scanner(run) as scanner:
            if not self.by_centres:
                clusters = job.metric, self.points, rows, job.sizes
                return run.merge(engine.PointEngine(scanner, job.rule, *clusters))
            kind = engine.ForecastingEngine if job.rule in INVERTING else engine.CentreEngine
            centres = new_centres(self.points, job.rule, rows, job.sizes)
            return run.merge(kind(scanner, centres, job.metric))

    @contextlib.contextmanager
    def _scanner(self, run: Run) -> Iterator[engine.Scanner]:
        if run.team:
            from numahac.parallel.covertree import TeamScanner

            yield TeamScanner(run.team, deal(run, run.spread.regions), run.in_memfd)
            run.team.end_stage()
        elif run.crew:
            from numahac.parallel.dask.covertree import CrewScanner

            yield CrewScanner(run.crew, len(self.job.sizes))
        else:
            yield (scanner := engine.LocalScanner(len(self.job.sizes)))
            run.own_pairs += scanner.shard.pairs
