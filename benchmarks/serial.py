"""Measure the share of each engine's work that no team shares, and the speed-up that it allows."""

import argparse
import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numahac
from benchmarks import datasets
from numahac.engines.centres import engine as centres
from numahac.engines.covertree import engine as covertree
from numahac.engines.pairwise import engine as pairwise
from numahac.engines.voronoi.engine import Owner
from numahac.routes import pairs

_SHARED = {  # what a team's members would do in place of the caller
    centres.LocalScanner: ("first_pass", "scan"),
    pairwise.LocalScanner: ("__init__", "scan"),
    covertree.LocalScanner: ("scan",),
    Owner: ("plant", "rebuild", "tidy", "regroup", "search", "measure"),
    pairs: ("measure_upper",),
}
_CASES = [
    *(("neighbors", "ward", "euclidean", data) for data in ("kdd04_bio", "mnist:20000", "mnist")),
    ("neighbors", "single", "euclidean", "mnist:20000"),
    ("neighbors", "centroid", "euclidean", "mnist:20000"),
    ("neighbors", "average", "euclidean", "mnist:20000"),
    ("matrix", "average", "cityblock", "genes_bladder"),
    *(("voronoi", m, "euclidean", "geonames_cities") for m in ("ward", "centroid", "average")),
    ("voronoi", "ward", "euclidean", "covtype"),
    ("covertree", "single", "euclidean", "shuttle"),
]


@contextlib.contextmanager
def _timing_shared_work() -> Iterator[list[float]]:
    seconds: list[float] = []

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments)
            seconds.append(time.perf_counter() - start)
            return result

        return call

    with contextlib.ExitStack() as stack:
        for home, names in _SHARED.items():
            for name in names:
                stack.enter_context(mock.patch.object(home, name, timed(getattr(home, name))))
        yield seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder of NAME.npz; without it, generate data")
    folder = parser.parse_args().data
    print(
        "| Engine | Case | One core, s | Serial | At 16 cores | At 64 |\n|---|---|--:|--:|--:|--:|"
    )
    for engine, method, metric, data in _CASES:
        X, options = datasets.load(data, folder), {"engine": engine, "workers": 1}
        numahac.linkage(X[:7000], method, metric, **options)  # loads the kernels
        with _timing_shared_work() as shared:
            total = sum(numahac.run(X, method, metric, **options).stats.seconds.values())
        serial = 1 - sum(shared) / total
        limits = " | ".join(f"{1 / (serial + (1 - serial) / cores):.1f}" for cores in (16, 64))
        name = " ".join([method, *[metric] * (metric != "euclidean"), data])
        print(f"| {engine} | {name} | {total:.3g} | {serial:.1%} | {limits} |", flush=True)


if __name__ == "__main__":
    main()
