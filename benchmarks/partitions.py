"""Time, bias and affected points of each way to partition: python -m benchmarks.partitions -h."""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

import numahac
from benchmarks import datasets
from numahac.arrays import Doubles
from numahac.spatial.partitioning.seeding import SEEDINGS

PAPER = ["700x9", "1500x1024", "4000x1024", "40000x1024"]
WAYS = {
    "kd": {"method": "kd"},
    "grid": {"method": "grid"},
    **{f"voronoi, {seeds}".replace("|", r"\|"): {"seeds": seeds} for seeds in SEEDINGS},
}
FIGURES = {"Time, ms": ",.1f", "Bias": ".2f", "Bias without balance": ".2f", "Affected, %": ".0f"}


def measure(X: Doubles, states: int, **options: object) -> Doubles:
    """Return the median of each figure over the random states."""
    figures = []
    for state in range(states):
        free = numahac.partition(X, balance=False, random_state=state, **options)
        start = time.perf_counter()
        result = numahac.partition(X, random_state=state, **options)
        seconds = time.perf_counter() - start
        figures.append((1000 * seconds, result.bias, free.bias, 100 * result.affected.mean()))
    return np.median(figures, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=PAPER)
    parser.add_argument("--data", type=Path, help="folder of NAME.npz; without it, generate data")
    parser.add_argument("--parts", type=int, default=8)
    parser.add_argument("--fanout", type=int)
    parser.add_argument("--eps", type=float, default=0.01, help="as a share of the median distance")
    parser.add_argument("--states", type=int, default=5)
    options = parser.parse_args()
    columns = []
    for name in options.names:
        X = datasets.load(name, options.data)
        eps = options.eps * np.median(pdist(X[:: 1 + len(X) // 500]))
        shared = {"parts": options.parts, "fanout": options.fanout, "eps": eps}
        columns.append([measure(X, options.states, **shared, **way) for way in WAYS.values()])
    for (title, style), table in zip(FIGURES.items(), np.transpose(columns), strict=True):
        print(f"\n| {title} | {' | '.join(options.names)} |\n|---|{'--:|' * len(columns)}")
        for way, row in zip(WAYS, table, strict=True):
            print(f"| {way} | {' | '.join(format(value, style) for value in row)} |")


if __name__ == "__main__":
    main()
