"""Carry out a plan."""

import logging
import os
from time import perf_counter

from numahac.engines.space import Merges
from numahac.inputs import Job
from numahac.plan import Plan, record_run
from numahac.reordering import reorder
from numahac.results import Result, Stats, WorkerStats
from numahac.routes.choice import route_for
from numahac.routes.route import Goal, Route, Run
from numahac.runtime import pool
from numahac.runtime.machine import allowed_cpus
from numahac.tree.dendrogram import linkage_matrix

_log = logging.getLogger("numahac")


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._last = perf_counter()

    def lap(self, phase: str) -> None:
        now = perf_counter()
        self.seconds[phase], self._last = now - self._last, now


def _alone(route: Route, run: Run, watch: Stopwatch) -> tuple[Merges, Stats]:
    watch.lap("start")
    merges = route.cluster(run)
    worker = WorkerStats(os.getpid(), 0, allowed_cpus(), run.own_pairs, 0, 0)
    return merges, Stats(run.own_pairs + run.evaluations, watch.seconds, (worker,), 0, 0)


def _on_team(route: Route, run: Run, watch: Stopwatch) -> tuple[Merges, Stats]:
    assert run.spread.topology
    # Members that imported a user's module would go on running it after it was edited.
    with pool.borrow(run.spread.topology, route.preload(), not run.job.metric.function) as team:
        watch.lap("start")
        run.team = team
        merges = route.cluster(run)
        efforts, (messages, remote_bytes) = team.take_efforts()
        workers = tuple(
            WorkerStats(pid, team.wiring.region_of(rank), team.affinities[rank], *efforts[rank])
            for rank, pid in enumerate(team.pids)
        )
    return merges, Stats(
        run.own_pairs + run.evaluations + sum(worker.pairs for worker in workers),
        watch.seconds,
        workers,
        messages + sum(worker.messages for worker in workers),
        remote_bytes + sum(worker.remote_bytes for worker in workers),
    )


def execute(job: Job, plan: Plan, watch: Stopwatch, goal: Goal) -> Result:
    """Return the tree. Above the `goal`, its merges may be arbitrary."""
    record_run(plan)
    _log.info("%s", plan)
    details = plan._details
    run = Run(job, details.spread, details.footprint, details.in_memfd, watch.lap, goal)
    watch.lap("prepare")
    merges, stats = (_on_team if plan.topology else _alone)(route_for(job, plan.engine), run, watch)
    watch.lap("merge")
    matrix = linkage_matrix(merges.pairs, run.heights(merges.distances), *job.distinct)
    watch.lap("label")
    if details.reorders:
        matrix = reorder(matrix, job)
        watch.lap("order")
    _log.info("done; seconds: %s", watch.seconds)
    return Result(matrix, plan, stats)
