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
from numahac import threads
from numahac.engines.centres import engine as centres
from numahac.engines.centres.shard import Shard
from numahac.engines.covertree import engine as covertree
from numahac.engines.pairwise import engine as pairwise
from numahac.engines.voronoi.engine import Owner
from numahac.routes import pairs

_SHARED = {  # what a team's members would do in place of the caller
    centres.LocalScanner: ("first_pass",),
    Shard: ("scan",),
    pairwise.LocalScanner: ("__init__", "scan"),
    covertree.LocalScanner: ("scan",),
    Owner: ("plant", "rebuild", "tidy", "regroup", "search", "measure"),
    pairs: ("measure_upper",),
}
_THREADED = {threads: ("share", "share_among")}  # what the caller shares among its own threads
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
    """Yield the seconds of both kinds. What a team or threads could do counts as the team's."""
    seconds: list[float] = [0.0, 0.0, 0.0]  # the last only takes up the rest
    running: list[int] = []

    def timed(kind: int, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*arguments: Any) -> Any:
            start, outer = time.perf_counter(), min(running, default=2)
            running.append(kind)
            result = function(*arguments)
            running.pop()
            if kind < outer:
                spent = time.perf_counter() - start
                seconds[kind] += spent
                seconds[outer] -= spent
            return result

        return call

    with contextlib.ExitStack() as stack:
        for kind, homes in enumerate((_SHARED, _THREADED)):
            for home, names in homes.items():
                for name in names:
                    wrapped = timed(kind, getattr(home, name))
                    stack.enter_context(mock.patch.object(home, name, wrapped))
        yield seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder of NAME.npz; without it, generate data")
    folder = parser.parse_args().data
    print("| Engine | Case | One core, s | Threads only | Serial | At 16 cores | At 64 |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for engine, method, metric, data in _CASES:
        X, options = datasets.load(data, folder), {"engine": engine, "workers": 1}
        numahac.linkage(X, method, metric, **options)  # loads the kernels, and touches the memory
        with _timing_shared_work() as seconds:
            total = sum(numahac.run(X, method, metric, **options).stats.seconds.values())
        shared, threaded = (each / total for each in seconds[:2])
        serial = 1 - shared - threaded
        limits = (1 / (serial + threaded / threads.MOST + shared / cores) for cores in (16, 64))
        name = " ".join([method, *[metric] * (metric != "euclidean"), data])
        shares = f"{total:.3g} | {threaded:.1%} | {serial:.1%}"
        print(f"| {engine} | {name} | {shares} | {' | '.join(f'{x:.1f}' for x in limits)} |")


if __name__ == "__main__":
    main()
