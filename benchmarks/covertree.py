"""Distance evaluations and time of the cover tree: python -m benchmarks.covertree --help."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import numahac
from benchmarks import datasets
from numahac.arrays import Doubles

QUERIES = 1000


def measure(X: Doubles, base: float, strict: bool) -> list[str]:
    """Hold out the queries; then take a twentieth of the points out, and put them back."""
    rng = np.random.default_rng(0)
    held_out = rng.choice(len(X), QUERIES, replace=False)
    Q, X = X[held_out], np.delete(X, held_out, axis=0)
    changed = rng.choice(len(X), len(X) // 20, replace=False)
    start = time.perf_counter()
    tree = numahac.CoverTree(X, base=base, strict=strict)
    build = [f"{tree.evaluations / len(X):,.0f}", f"{time.perf_counter() - start:.2f}"]

    def cost(act: Callable[[], object], count: int) -> list[str]:
        evaluations, start = tree.evaluations, time.perf_counter()
        act()
        seconds = time.perf_counter() - start
        return [f"{each / count:,.0f}" for each in (tree.evaluations - evaluations, 1e6 * seconds)]

    return [
        *build,
        *cost(lambda: tree.query(Q), QUERIES),
        cost(lambda: tree.remove(changed), len(changed))[0],
        cost(lambda: tree.insert(X[changed]), len(changed))[0],
        cost(lambda: tree.query(Q), QUERIES)[0],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["letter", "100000x2", "kdd04_bio"])
    parser.add_argument("--data", type=Path, help="folder of NAME.npz; without it, generate data")
    parser.add_argument("--bases", type=float, nargs="+", default=[1.3])
    parser.add_argument("--strict", action="store_true")
    options = parser.parse_args()
    measure(datasets.generate(2 * QUERIES, 2), 1.3, options.strict)  # loads the kernels
    print("| Data | Base | Build | Build, s | Query | Query, µs | Remove | Insert | Query after |")
    print(f"|---|{'--:|' * 8}")
    for name in options.names:
        X = datasets.load(name, options.data)
        for base in options.bases:
            print(
                f"| {name} | {base} | {' | '.join(measure(X, base, options.strict))} |", flush=True
            )


if __name__ == "__main__":
    main()
