"""Time `auto` beside each engine, and show what the partition does to a team's trees."""

import argparse
from pathlib import Path

import numahac
from benchmarks import datasets
from benchmarks.compare import best_of, two_regions
from numahac.arrays import Doubles
from numahac.options import PARTITIONS
from numahac.runtime.machine import allowed_cpus
from numahac.sizes import format_size

_CHOICES = [
    *(("ward", data) for data in ("letter", "shuttle", "covtype:20000", "covtype:80000", "skin")),
    *(("ward", data) for data in ("kdd04_bio:20000", "30000x4", "30000x6", "100000x6")),
    *((method, data) for method in ("single", "centroid") for data in ("letter", "shuttle")),
    *((m, data) for m in ("complete", "average") for data in ("letter", "covtype:20000")),
]


def _run(X: Doubles, method: str, **options: object) -> tuple[float, numahac.Result]:
    return best_of(lambda _: numahac.run(X, method, **options), None, 3, patience=2)


def choices(folder: Path | None) -> None:
    print("| Case | `auto` takes | voronoi, s | neighbors, s | `auto` ÷ best |")
    print("|---|---|--:|--:|--:|")
    for method, data in _CHOICES:
        X = datasets.load(data, folder)
        numahac.linkage(X[:99], workers=len(allowed_cpus()))  # starts the team
        tree, flat = (_run(X, method, engine=engine)[0] for engine in ("voronoi", "neighbors"))
        auto, result = _run(X, method)
        times = f"{tree:.3g} | {flat:.3g} | {auto / min(tree, flat):.2f}"
        print(f"| {method} {data} | {result.plan.engine} | {times} |", flush=True)


def partitions(folder: Path | None) -> None:
    print("| Ward on | Partition | Seconds | Pairs for each point | Read across regions |")
    print("|---|---|--:|--:|--:|")
    for data in "geonames_cities", "shuttle", "covtype:150000":
        X = datasets.load(data, folder)
        for partition in PARTITIONS[1:]:
            team = {"topology": two_regions(), "partition": partition}
            seconds, result = _run(X, "ward", engine="voronoi", **team)
            pairs, traffic = result.stats.distance_evaluations // len(X), result.stats.remote_bytes
            cells = f"{seconds:.3g} | {pairs:,} | {format_size(traffic)}"
            print(f"| {data} | {partition} | {cells} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["choices", "partitions"])
    parser.add_argument("--data", type=Path, help="folder of NAME.npz; without it, generate data")
    options = parser.parse_args()
    (choices if options.table == "choices" else partitions)(options.data)
