"""Clusters as centres, with flat scans of their sketches."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from numahac import meter
from numahac.engines.centres import engine
from numahac.engines.centres.clusters import new_centres
from numahac.engines.centres.coarse import suits_bytes
from numahac.engines.centres.sketches import sketch_words
from numahac.engines.space import Merges
from numahac.inputs import Job
from numahac.linkages import INVERTING, SINGLE
from numahac.metrics.points import Points
from numahac.parallel.dask.cluster import Load
from numahac.routes.route import Footprint, Run, Spread, process_bytes

_WORTH_THREADS = 0.012  # seconds


@contextlib.contextmanager
def sketch_scanner(run: Run) -> Iterator[engine.Scanner]:
    if run.team:
        from numahac.parallel.centres import TeamScanner

        yield TeamScanner(run.team, run.spread.both_ways)
        run.team.end_stage()
    elif run.crew:
        from numahac.parallel.dask.centres import CrewScanner

        yield CrewScanner(run.crew)
    else:
        yield (scanner := engine.LocalScanner())
        run.own_pairs += scanner.pairs


def sketch_bytes(job: Job, spread: Spread) -> int:
    return engine.estimate_bytes(len(job.sizes), job.columns, spread.shards, spread.both_ways)


def sketch_load(job: Job) -> Load:
    """Each shard has an index of all slots; a sketch has its keys, and a copy of those to send."""
    each = 4 * sketch_words(job.columns) + 24 * engine.scan_depth(job.columns)
    return Load(each_thread=4 * len(job.sizes), divided=each * len(job.sizes))


class ByCentres(NamedTuple):
    job: Job

    def seconds(self) -> float:
        effort = 0.7 if self.job.rule == SINGLE else 1.9 if self.job.rule in INVERTING else 1.0
        return effort * engine.estimate_seconds(len(self.job.sizes), self.job.columns)

    def gains_from_threads(self) -> bool:
        return self.seconds() > _WORTH_THREADS

    def footprint(self, room: int, spread: Spread) -> Footprint:
        processes = process_bytes(spread.regions, spread.members)
        return Footprint(processes + sketch_bytes(self.job, spread), load=sketch_load(self.job))

    def preload(self) -> Callable[[], None]:
        from numahac.parallel.centres import load_kernels

        return load_kernels

    def cluster(self, run: Run) -> Merges:
        job = self.job
        assert isinstance(job.points, Points)
        is_coarse = suits_bytes(job.points, job.distinct.rows)
        space = new_centres(job.points, job.rule, job.distinct.rows, job.sizes, is_coarse)
        run.squared = job.metric.rooted
        meter.begin(0.55)
        with sketch_scanner(run) as scanner:
            return run.merge(engine.CentreEngine(space, scanner))
