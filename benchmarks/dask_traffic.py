"""Counted traffic against the formulas of docs/dask.md: python -m benchmarks.dask_traffic -h."""

import argparse
import math
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from distributed import Client

import numahac
from benchmarks import datasets
from benchmarks.dask import loopback_cluster
from numahac.engines.centres.coarse import suits_bytes
from numahac.engines.centres.engine import scan_depth
from numahac.engines.centres.sketches import sketch_words
from numahac.inputs import check_job
from numahac.parallel.dask.centres import CrewScanner
from numahac.parallel.dask.cluster import MESSAGE_BYTES
from numahac.sizes import format_size

_QUERIES_IN_A_BATCH, _THIN_BATCHES = 256, 20


class Traffic(NamedTuple):
    bytes: float
    round_trips: float


def predict(
    points: int, columns: int, workers: int, scans: float, is_coarse: bool = False
) -> Traffic:
    """Return the traffic of a job on centres, whose merging takes `scans` for each point."""
    sketch, keys = 4 * sketch_words(columns, is_coarse), 8 * scan_depth(columns)
    chunks = math.ceil(points * (sketch + keys) / MESSAGE_BYTES)
    first_pass = Traffic(
        points * (workers + 1) * (sketch + keys), 4 + chunks + math.ceil(chunks / workers)
    )
    return Traffic(
        first_pass.bytes + points * (scans * workers * (sketch + keys) + sketch),
        first_pass.round_trips + scans * points / _QUERIES_IN_A_BATCH + _THIN_BATCHES,
    )


def count(client: Client, *job: Any, **keywords: Any) -> tuple[numahac.Result, float]:
    """Run a job, and return its result and the scans of sketches for each point."""
    with mock.patch.object(
        CrewScanner, "begin", autospec=True, side_effect=CrewScanner.begin
    ) as spy:
        result = numahac.run(*job, client=client, progress=False, **keywords)
    queries = sum(len(call.args[1].queries) for call in spy.call_args_list)
    return result, queries / result.plan.distinct


def _row(client: Client, case: str, folder: Path | None) -> str:
    name, method, metric = (*case.split(","), "euclidean")[:3]
    X = datasets.load(name, folder)
    result, scans = count(client, X, method, metric, engine="neighbors")
    plan, stats = result.plan, result.stats
    points, workers = plan.distinct, len(plan.dask_workers)
    if borrowed := sum(worker.remote_bytes for worker in stats.workers):
        constant, predicted = f"r = {borrowed / (points**2 * (1 - 1 / workers)):.1f}", ("", "")
    else:
        job = check_job(X, method, metric, None, None)
        is_coarse = suits_bytes(job.points, job.distinct.rows)
        size, trips = predict(points, plan.columns, workers, scans, is_coarse)
        constant, predicted = f"q = {scans:.2f}", (format_size(size), f"{trips:,.0f}")
    linkage = ", ".join(case.split(",")[1:])
    return (
        f"| {name} | {linkage} | {plan.columns} | {workers} | {constant} "
        f"| {format_size(stats.remote_bytes)} | {predicted[0]} "
        f"| {stats.round_trips:,} | {predicted[1]} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", metavar="NAME,METHOD[,METRIC]")
    parser.add_argument("--data", type=Path, help="folder of NAME.npz; without it, generate data")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    print("| Data | Linkage | d | W | Counted | Bytes | By formula | Round trips | By formula |")
    print("|---|---|--:|--:|---|--:|--:|--:|--:|")
    with loopback_cluster(options.workers) as cluster, Client(cluster) as client:
        for case in options.cases:
            print(_row(client, case, options.data), flush=True)


if __name__ == "__main__":
    main()
