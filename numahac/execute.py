"""Carry out a plan."""

import dataclasses
import functools
import logging
import os
import traceback
from time import perf_counter

from numahac import threads
from numahac.engines.space import Merges
from numahac.errors import NoRoomError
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

# A job beyond any of these takes long enough to be worth a thread, which costs a millisecond.
_QUICK_SECONDS, _QUICK_POINTS = 0.1, 30_000
_QUICK_TO_REORDER = 500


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


def _on_team(route: Route, run: Run, watch: Stopwatch, may_move: bool) -> tuple[Merges, Stats]:
    assert run.spread.topology
    # Members that imported a user's module would go on running it after it was edited.
    keep = not run.job.metric.function
    with pool.borrow(run.spread.topology, route.preload(), keep, run.in_memfd) as team:
        team.seating.allow_moves(may_move)
        watch.lap("start")
        run.team = team
        try:
            merges = route.cluster(run)
        except BaseException as fault:
            traceback.clear_frames(fault.__traceback__)  # else it would keep the blocks mapped
            raise
        efforts, (messages, remote_bytes) = team.take_efforts()
        cpus = team.seating.affinities
        workers = tuple(
            WorkerStats(pid, team.wiring.region_of(rank), cpus[rank], *efforts[rank])
            for rank, pid in enumerate(team.pids)
        )
    return merges, _totals(run, watch, workers, messages, remote_bytes)


def _on_dask(route: Route, run: Run, watch: Stopwatch) -> tuple[Merges, Stats]:
    from numahac.parallel.dask.crew import hire  # needs Dask

    assert run.spread.cluster
    with hire(run.spread.cluster, run.footprint.load, route.preload()) as crew:
        watch.lap("start")
        run.crew = crew
        merges = route.cluster(run)
    efforts = enumerate(crew.efforts[a] for a in run.spread.cluster.workers if a in crew.efforts)
    workers = tuple(WorkerStats(effort.pid, region, *effort[1:]) for region, effort in efforts)
    stats = _totals(run, watch, workers, crew.line.messages, crew.line.bytes)
    return merges, dataclasses.replace(stats, round_trips=crew.line.round_trips)


def _totals(
    run: Run, watch: Stopwatch, workers: tuple[WorkerStats, ...], messages: int, remote_bytes: int
) -> Stats:
    return Stats(
        run.own_pairs + run.evaluations + sum(worker.pairs for worker in workers),
        watch.seconds,
        workers,
        messages + sum(worker.messages for worker in workers),
        remote_bytes + sum(worker.remote_bytes for worker in workers),
    )


def execute(job: Job, plan: Plan, watch: Stopwatch, goal: Goal) -> Result:
    """Return the tree. Above the `goal`, its merges may be arbitrary."""
    record_run(plan)
    details = plan._details
    most_points = _QUICK_TO_REORDER if details.reorders else _QUICK_POINTS
    is_long = details.seconds > _QUICK_SECONDS or plan.points > most_points or plan.threads > 1
    # A user's function may be tied to its thread, and returns to Python often enough by itself.
    is_long = is_long and not job.metric.function
    work = functools.partial(_execute, job, plan, watch, goal)
    try:
        return threads.run(work, plan.threads) if is_long else work()
    except NoRoomError:  # something else has filled /dev/shm since the plan was made
        if details.in_memfd:
            raise
    storage = "memfd" if plan.storage == "/dev/shm" else plan.storage
    roomy = dataclasses.replace(plan, storage=storage, _details=details._replace(in_memfd=True))
    return execute(job, roomy, watch, goal)


def _execute(job: Job, plan: Plan, watch: Stopwatch, goal: Goal) -> Result:
    _log.info("%s", plan)
    details = plan._details
    run = Run(job, details.spread, details.footprint, details.in_memfd, watch.lap, goal)
    watch.lap("prepare")
    route = route_for(job, plan.engine)
    if plan.topology:
        merges, stats = _on_team(route, run, watch, details.may_move)
    else:
        merges, stats = (_on_dask if plan.dask_workers else _alone)(route, run, watch)
    watch.lap("merge")
    matrix = linkage_matrix(merges.pairs, run.heights(merges.distances), *job.distinct)
    watch.lap("label")
    if details.reorders:
        matrix = reorder(matrix, job)
        watch.lap("order")
    _log.info("done; seconds: %s", watch.seconds)
    return Result(matrix, plan, stats)
