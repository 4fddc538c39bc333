"""Time a team alone, with four workers for each CPU, and beside a busy program on each CPU."""

import contextlib
import os
import statistics
import subprocess
import sys
import timeit
from collections.abc import Iterator

import numpy as np

import numahac

CPUS = sorted(os.sched_getaffinity(0))
JOBS = (
    ("voronoi", "ward", "euclidean", (300_000, 3)),
    ("matrix", "average", "cityblock", (6000, 64)),
    ("neighbors", "ward", "euclidean", (20_000, 64)),
    ("neighbors", "centroid", "euclidean", (6000, 64)),
)


@contextlib.contextmanager
def busy_programs() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for cpu in CPUS:
            program = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(program.kill)
            os.sched_setaffinity(program.pid, [cpu])
        yield


def seconds(workers: int, engine: str, method: str, metric: str, shape: tuple[int, int]) -> float:
    X = np.random.default_rng(0).normal(size=shape)

    def cluster(points: int = len(X)) -> None:
        numahac.linkage(X[:points], method, metric, engine=engine, workers=workers)

    cluster(2000)
    return statistics.median(timeit.repeat(cluster, number=1, repeat=3))


def main() -> None:
    alone, many = ([seconds(each * len(CPUS), *job) for job in JOBS] for each in (1, 4))
    with busy_programs():
        beside = [seconds(len(CPUS), *job) for job in JOBS]
    for job, first, second, third in zip(JOBS, alone, many, beside, strict=True):
        print(*job, f"{first:.2f} s, {second / first:.1f} times, {third / first:.1f} times")


if __name__ == "__main__":
    main()
