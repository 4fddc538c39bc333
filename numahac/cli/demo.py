"""Cluster a generated set, and show the plan and the time."""

import argparse

import numpy as np

import numahac
from numahac.arguments import whole_number
from numahac.sizes import format_size

_GROUPS = 8
_TRIAL = 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--points", type=int, default=60_000)
    parser.add_argument("--columns", type=int, default=64)
    parser.add_argument("--method", default="ward")
    parser.add_argument("--metric", default="euclidean")
    parser.add_argument("--workers", type=int)


def run(options: argparse.Namespace) -> int:
    count = whole_number(options.points, "--points", least=1)
    columns = whole_number(options.columns, "--columns", least=1)
    generator = np.random.default_rng(0)
    X = generator.standard_normal((count, columns), np.float32)
    X += 2 * generator.standard_normal((_GROUPS, columns))[generator.integers(_GROUPS, size=count)]
    call = (options.method, options.metric)
    print(f"Generated {_GROUPS} groups of Gaussian points.\n")
    plan = numahac.explain(X, *call, workers=options.workers)
    print(plan, flush=True)
    # A trial run, so that the time below includes neither compiling nor starting the team.
    numahac.linkage(X[:_TRIAL], *call, engine=plan.engine, workers=plan.processes or 1)
    result = numahac.run(X, *call, workers=options.workers)
    seconds = result.stats.seconds
    phases = ", ".join(f"{phase} {time:.2f}" for phase, time in seconds.items())
    print(f"\nDone in {sum(seconds.values()):.2f} s ({phases}).")
    for worker in result.stats.workers:
        print(f"  process {worker.pid} on CPUs {list(worker.cpus)}: {worker.pairs:,} pairs")
    print(f"A distance matrix would have taken {format_size(4 * count * (count - 1))}.")
    print("The last merges:")
    for _, _, height, size in result.Z[-_GROUPS - 1 :]:
        print(f"  {size:9,.0f} points at height {height:.4g}")
    return 0
