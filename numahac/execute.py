"""Carry out a plan."""

import math
import os
from time import perf_counter

import numpy as np

from numahac.arrays import Doubles
from numahac.engines import neighbors
from numahac.engines.centres import Centres, new_centres
from numahac.inputs import Job
from numahac.linkages import INVERTING, RULES, WARD
from numahac.plan import Plan, record_run
from numahac.results import Result, Stats, WorkerStats
from numahac.runtime import pool
from numahac.runtime.machine import allowed_cpus
from numahac.tree.dendrogram import linkage_matrix


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._last = perf_counter()

    def lap(self, phase: str) -> None:
        now = perf_counter()
        self.seconds[phase], self._last = now - self._last, now


def execute(job: Job, plan: Plan, watch: Stopwatch) -> Result:
    record_run(plan)
    centres = new_centres(job.points, RULES[job.method], job.distinct.rows, job.sizes, plan.columns)
    watch.lap("prepare")
    if plan.topology:
        from numahac.parallel import shards  # needs POSIX IPC, which not every system has

        with pool.borrow(plan.topology, shards.load_kernels) as team:
            watch.lap("start")
            merges, pairs = _cluster(centres, shards.TeamScanner(team), watch)
            workers = tuple(
                WorkerStats(pid, team.wiring.region_of(rank), team.affinities[rank], pairs[rank])
                for rank, pid in enumerate(team.pids)
            )
    else:
        watch.lap("start")
        merges, pairs = _cluster(centres, neighbors.LocalScanner(), watch)
        workers = (WorkerStats(os.getpid(), 0, allowed_cpus(), pairs[0]),)
    matrix = linkage_matrix(merges.pairs, _heights(job, merges.distances), *job.distinct)
    watch.lap("label")
    return Result(matrix, plan, Stats(sum(pairs) + int(centres.tally[0]), watch.seconds, workers))


def _cluster(
    centres: Centres, scanner: neighbors.Scanner, watch: Stopwatch
) -> tuple[neighbors.Merges, list[int]]:
    lists = neighbors.find_candidates(centres, scanner)
    watch.lap("first_pass")
    merges = neighbors.merge_all(centres, lists, scanner)
    pairs = scanner.finish()
    watch.lap("merge")
    return merges, pairs


def _heights(job: Job, distances: Doubles) -> Doubles:
    rule = RULES[job.method]
    if rule not in INVERTING:  # among ties, rounding may have put a lower one later
        distances = np.maximum.accumulate(distances)
    if not job.metric.rooted:
        return np.ldexp(distances * job.metric.factor, -2 * job.exponent)
    if rule != WARD:
        return np.ldexp(np.sqrt(distances), -job.exponent)
    weight_exponent = math.frexp(job.weight_unit)[1]  # of twice the unit
    roots = np.sqrt(distances * 2 ** (weight_exponent % 2))
    return np.ldexp(roots, weight_exponent // 2 - job.exponent)
