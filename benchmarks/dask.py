"""A Dask cluster on loopback against the local team: python -m benchmarks.dask --help."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
from distributed import Client, LocalCluster

import numahac
from benchmarks import datasets
from numahac.sizes import format_size


def loopback_cluster(workers: int) -> LocalCluster:
    """Start workers of one thread each, which no other machine can reach."""
    ports = {"dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=ports,
    )


def _best(repeats: int, *job: Any, **keywords: Any) -> tuple[float, numahac.Result]:
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = numahac.run(*job, progress=False, **keywords)
        seconds.append(time.perf_counter() - started)
    return min(seconds), result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["mnist"])
    parser.add_argument("--data", type=Path, help="folder of NAME.npz; without it, generate data")
    parser.add_argument("--methods", nargs="+", default=["ward"])
    parser.add_argument("--metric", default="euclidean")
    parser.add_argument("--engine", default="auto")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--direct", action="store_true", help="bypass the scheduler")
    options = parser.parse_args()
    print("| Data | Method | Engine | Team, s | Dask, s | Ratio | Round trips | Bytes |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    with (
        loopback_cluster(options.workers) as cluster,
        Client(cluster, direct_to_workers=options.direct) as client,
    ):
        for name in options.names:
            X = datasets.load(name, options.data)
            for method in options.methods:
                job, engine = (options.repeats, X, method, options.metric), options.engine
                near, local = _best(*job, engine=engine, workers=options.workers)
                far, spread = _best(*job, engine=engine, client=client)
                if not np.array_equal(local.Z, spread.Z):
                    raise SystemExit(f"{name}, {method}: the two trees differ")
                print(
                    f"| {name} | {method} | {spread.plan.engine} | {near:.2f} | {far:.2f} "
                    f"| {far / near:.2f} | {spread.stats.round_trips:,} "
                    f"| {format_size(spread.stats.remote_bytes)} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
