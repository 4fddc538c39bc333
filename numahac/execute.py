"""Carry out a plan."""

import contextlib
import math
import os
from collections.abc import Iterator
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from numahac.arrays import Doubles
from numahac.engines import merge_loop, spanning
from numahac.engines.centres import engine as centres
from numahac.engines.centres.clusters import new_centres
from numahac.engines.pairwise import engine as pairwise
from numahac.engines.pairwise import small
from numahac.engines.pairwise.nearest import Nearest
from numahac.engines.pairwise.part import Layout
from numahac.engines.pairwise.screening import screen
from numahac.engines.space import Engine, Merges
from numahac.inputs import Job
from numahac.linkages import GEOMETRIC, SINGLE, WARD
from numahac.metrics.measure import Chunk, measure_square
from numahac.metrics.points import Points
from numahac.metrics.probe import measuring_probe, stored_probe
from numahac.metrics.sparse import SparsePoints
from numahac.metrics.stored import in_place, read_square
from numahac.plan import Plan, record_run
from numahac.results import Result, Stats, WorkerStats
from numahac.runtime import pool
from numahac.runtime.machine import allowed_cpus
from numahac.tree.dendrogram import linkage_matrix

if TYPE_CHECKING:
    from numahac.runtime.team import Team


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._last = perf_counter()

    def lap(self, phase: str) -> None:
        now = perf_counter()
        self.seconds[phase], self._last = now - self._last, now


class _Run:
    """Imports `numahac.parallel` only for a team: it needs POSIX IPC, which some systems lack."""

    def __init__(self, job: Job, plan: Plan, watch: Stopwatch) -> None:
        self.job, self.plan, self.watch = job, plan, watch
        self.by_sketches = plan.engine == "neighbors" and job.by_sketches
        self.by_centres = self.by_sketches and job.has_centres
        self.both_ways = plan.handshake == "bidirectional"
        self.own_pairs = self.evaluations = 0

    def alone(self) -> tuple[Merges, Stats]:
        merges = self._cluster(None)
        worker = WorkerStats(os.getpid(), 0, allowed_cpus(), self.own_pairs, 0, 0)
        return merges, Stats(self.own_pairs + self.evaluations, self.watch.seconds, (worker,), 0, 0)

    def on_team(self) -> tuple[Merges, Stats]:
        from numahac.parallel import centres, pairwise

        assert self.plan.topology
        if self.by_sketches:
            preload = centres.load_kernels if self.by_centres else pairwise.load_screening_kernels
        elif isinstance(self.job.points, SparsePoints):
            preload = pairwise.load_sparse_kernels
        else:
            preload = pairwise.load_kernels
        # Members that imported a user's module would go on running it after it was edited.
        with pool.borrow(self.plan.topology, preload, keep=not self.job.metric.function) as team:
            merges = self._cluster(team)
            team.end_stage()
            efforts, (messages, remote_bytes) = team.take_efforts()
            workers = tuple(
                WorkerStats(pid, team.wiring.region_of(rank), team.affinities[rank], *efforts[rank])
                for rank, pid in enumerate(team.pids)
            )
        return merges, Stats(
            self.evaluations + sum(worker.pairs for worker in workers),
            self.watch.seconds,
            workers,
            messages + sum(worker.messages for worker in workers),
            remote_bytes + sum(worker.remote_bytes for worker in workers),
        )

    def _cluster(self, team: "Team | None") -> Merges:
        self.watch.lap("start")
        merges = self._by_centres(team) if self.by_centres else self._by_pairs(team)
        self.watch.lap("merge")
        return merges

    @contextlib.contextmanager
    def _sketch_scanner(self, team: "Team | None") -> Iterator[centres.Scanner]:
        if team:
            from numahac.parallel.centres import TeamScanner

            yield TeamScanner(team, self.both_ways)
        else:
            yield (scanner := centres.LocalScanner())
            self.own_pairs += scanner.pairs

    def _by_centres(self, team: "Team | None") -> Merges:
        job = self.job
        assert isinstance(job.points, Points)
        space = new_centres(job.points, job.rule, job.distinct.rows, job.sizes)
        with self._sketch_scanner(team) as scanner:
            return self._merge(centres.CentreEngine(space, scanner))

    def _screen(self, team: "Team | None") -> Nearest:
        job = self.job
        assert isinstance(job.points, Points)
        with self._sketch_scanner(team) as scanner:
            bounds = screen(scanner, job.points, job.distinct.rows, job.metric.rooted)
        if team:
            team.end_stage()
        return bounds

    def _by_pairs(self, team: "Team | None") -> Merges:
        job, details, slots = self.job, self.plan._details, len(self.job.sizes)
        given = job.matrix is not None
        magnifier = math.ldexp(1.0, job.exponent) if given and job.rule in GEOMETRIC else 0.0
        source = Chunk.of(job.points, job.distinct.rows) if job.matrix is None else job.matrix
        is_small = self.plan.engine == "matrix" and slots <= small.MOST_POINTS
        if is_small and not team:
            self.own_pairs = slots * (slots - 1) // 2
            if isinstance(source, Chunk):
                return self._merge_small(measure_square(job.metric, source))
            return self._merge_small(read_square(in_place(source, slots, magnifier)))
        bounds = self._screen(team) if self.by_sketches else None
        _, tile_bytes, row_bytes, _ = details.footprint
        layout = Layout(
            job.rule, job.metric, job.sizes, magnifier, tile_bytes, row_bytes, bool(bounds)
        )
        scanner: pairwise.Scanner
        if team:
            from numahac.parallel.pairwise import Setting, TeamScanner

            setting = Setting(self.both_ways, details.in_memfd, self.plan.placement == "central")
            scanner = TeamScanner(team, layout, source, setting, details.file)
        else:
            scanner = local = pairwise.LocalScanner(layout, source)
        if not scanner.stored:
            probe = measuring_probe(job.metric, job.points, job.distinct.rows)
        elif is_small:
            return self._merge_small(read_square(scanner.stored))
        else:
            probe = stored_probe(scanner.stored)
        merges = self._merge(pairwise.PairwiseEngine(scanner, probe, bounds))
        self.own_pairs += 0 if team else local.pairs
        return merges

    def _merge_small(self, matrix: Doubles) -> Merges:
        self.watch.lap("first_pass")
        return small.merge_all(self.job.rule, matrix, self.job.sizes)

    def _merge(self, engine: Engine) -> Merges:
        self.watch.lap("first_pass")
        merges = spanning.span(engine) if self.job.rule == SINGLE else merge_loop.merge_all(engine)
        self.evaluations = engine.evaluations
        return merges

    def heights(self, distances: Doubles) -> Doubles:
        job = self.job
        if job.rule == WARD:
            weight_exponent = math.frexp(job.weight_unit)[1]  # of twice the unit
            roots = np.sqrt(distances * 2 ** (weight_exponent % 2))
            return np.ldexp(roots, weight_exponent // 2 - job.exponent)
        if job.rule in GEOMETRIC or (self.by_centres and job.metric.rooted):
            return np.ldexp(np.sqrt(distances), -job.exponent)
        return np.ldexp(distances * job.metric.factor, -job.exponent * job.metric.degree)


def execute(job: Job, plan: Plan, watch: Stopwatch) -> Result:
    record_run(plan)
    watch.lap("prepare")
    run = _Run(job, plan, watch)
    merges, stats = run.on_team() if plan.topology else run.alone()
    matrix = linkage_matrix(merges.pairs, run.heights(merges.distances), *job.distinct)
    watch.lap("label")
    return Result(matrix, plan, stats)
