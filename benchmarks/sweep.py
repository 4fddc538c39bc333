"""Time many kinds of job beside the fastest peer of each: python -m benchmarks.sweep --help."""

import argparse
import functools
import math
import multiprocessing
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numba.core import event
from scipy.spatial.distance import pdist

import numahac
from benchmarks import datasets, untuned
from benchmarks.peers import PEERS
from numahac.linkages import GEOMETRIC, RULES
from numahac.runtime.machine import allowed_cpus

_ANY_METRIC = [method for method, rule in RULES.items() if rule not in GEOMETRIC]
_RARE_METRICS = ("sqeuclidean", "chebyshev", "seuclidean", "mahalanobis", "canberra", "braycurtis")
_SCRIPT = """import sys, numpy, fastcluster
y, method, metric = numpy.load(sys.argv[1]), *sys.argv[2:]
numpy.save(sys.argv[1] + ".tree", fastcluster.linkage(y, method, metric, preserve_input=False))"""


class Cell(NamedTuple):
    rows: int
    form: str
    data: str
    metric: str
    method: str

    def __str__(self) -> str:
        return " ".join(map(str, self))


def cells(rows: int) -> Iterator[Cell]:
    for data in untuned.DENSE:
        metrics = ["cosine", "cityblock"]
        metrics += ["correlation", *_RARE_METRICS] if data in ("gaussian20", "patches") else []
        yield from (Cell(rows, "dense", data, "euclidean", method) for method in RULES)
        yield from (Cell(rows, "dense", data, by, m) for by in metrics for m in _ANY_METRIC)
        yield from (Cell(rows, "given", data, "precomputed", method) for method in RULES)
    for data in "gaussian200", "patches":
        for metric in "jaccard", "hamming", "dice":
            yield from (Cell(rows, "boolean", data, metric, method) for method in _ANY_METRIC)
    for data in "documents", "hub_documents":
        yield from (Cell(rows, "sparse", data, "euclidean", method) for method in RULES)
        yield from (Cell(rows, "sparse", data, "cosine", method) for method in _ANY_METRIC)


@functools.lru_cache(maxsize=1)
def load(rows: int, form: str, data: str, seed: int) -> Any:
    if form == "sparse":
        return datasets.load(f"{data}:{rows + seed}", None)[:rows]
    X = untuned.DENSE[data](np.random.default_rng([rows, seed]), rows)
    if form == "boolean":
        return X.mean(axis=1, keepdims=True) < X
    return pdist(X) if form == "given" else X


def peers_of(cell: Cell) -> list[str]:
    """Return the peers that could be the fastest, the likeliest first."""
    if cell.form == "sparse":
        return ["product"]
    names = []
    if cell.method == "single" and cell.metric == "euclidean":
        names.append("mst")
    # Products lose the digits of close points far from the origin, so they give another tree.
    is_inexact = cell.data in ("near_duplicates", "far_groups", "chain")
    if cell.metric in ("euclidean", "cosine", "correlation") and not is_inexact:
        names.append("blocked")
    if cell.form != "given" and RULES[cell.method] in (RULES["single"], *GEOMETRIC):
        names.append("vector")
    return [*names, "fc", *["scipy"] * (cell.rows < 1000)]


def best_time(call: Callable[[Any], object], y: Any, limit: float = 0, copy: bool = False) -> float:
    """Return the best of one to three runs, or of more if short. Past `limit`, the process dies."""
    times: list[float] = []
    while sum(times) < (0.1 if len(times) < 3 else 0.02):
        own = y.copy() if copy else y
        signal.setitimer(signal.ITIMER_REAL, limit)
        start = time.perf_counter()
        call(own)
        times.append(time.perf_counter() - start)
        signal.setitimer(signal.ITIMER_REAL, 0)
    return min(times)


def time_peer(name: str, cell: Cell, y: Any, limit: float) -> float:
    """Time a peer in a process of its own. Return infinity if it was stopped at the limit."""
    context = multiprocessing.get_context("fork")
    seconds = context.RawValue("d", math.inf)
    call = functools.partial(PEERS[name], method=cell.method, metric=cell.metric)

    def measure() -> None:
        seconds.value = best_time(call, y, limit, copy=cell.form == "given")

    child = context.Process(target=measure)
    child.start()
    child.join()
    if child.exitcode not in (0, -signal.SIGALRM):
        raise RuntimeError(f"{name} ended with {child.exitcode} on {cell}")
    return seconds.value


def through_linkage(cell: Cell, y: Any) -> None:
    numahac.linkage(y, cell.method, cell.metric, progress=False)


def through_estimator(cell: Cell, y: Any) -> None:
    numahac.AgglomerativeClustering(10, linkage=cell.method, metric=cell.metric).fit(y)


def time_commands(cell: Cell, y: Any) -> tuple[float, str, float]:
    """Time whole processes: our command, and the shortest script around fastcluster."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(source := str(Path(folder, "y.npy")), y)
        ours = ["-m", "numahac", "cluster", source, "--linkage", source + ".Z.npy"]
        ours += ["--method", cell.method, "--metric", cell.metric]
        run = functools.partial(subprocess.run, check=True, capture_output=True)
        theirs = [sys.executable, "-c", _SCRIPT, source, cell.method, cell.metric]
        return best_time(run, [sys.executable, *ours]), "fc", best_time(run, theirs)


def time_calls(cell: Cell, y: Any, options: argparse.Namespace) -> tuple[float, str, float]:
    through = through_estimator if options.through == "estimator" else through_linkage
    call = functools.partial(through, cell)
    with event.install_recorder("numba:compile") as compiled:
        ours = best_time(call, y)
    ours = min(ours, best_time(call, y)) if ours < options.patience or compiled.buffer else ours
    fastest, theirs = "", max(options.enough * ours, 0.5)
    for name in peers_of(cell):
        if (seconds := time_peer(name, cell, y, theirs + 0.05)) < theirs:
            fastest, theirs = name, seconds
    return ours, fastest, theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for cells")
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 3000, 30_000])
    parser.add_argument("--through", choices=("linkage", "estimator", "command"), default="linkage")
    parser.add_argument("--enough", type=float, default=10, help="stop a peer at this ratio")
    parser.add_argument("--patience", type=float, default=2, help="seconds; time shorter twice")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chosen = (c for rows in options.rows for c in cells(rows) if re.search(options.pattern, str(c)))
    print("| Cell | Seconds | Fastest peer | Its seconds | Ratio |\n|---|--:|---|--:|--:|")
    ratios = {}
    for cell in chosen:
        y = load(cell.rows, cell.form, cell.data, options.seed)
        if options.through == "command":
            ours, peer, theirs = time_commands(cell, y)
        else:
            numahac.linkage(datasets.generate(50, 2), "ward", workers=len(allowed_cpus()))
            ours, peer, theirs = time_calls(cell, y, options)  # with the team warm
        ratios[cell], over = theirs / ours, "" if peer else "over "
        print(
            f"| {cell} | {ours:.3g} | {peer} | {over}{theirs:.3g} | {over}{ratios[cell]:.3g} |",
            flush=True,
        )
    for rows in sorted({cell.rows for cell in ratios}):
        own = sorted((ratio, cell) for cell, ratio in ratios.items() if cell.rows == rows)
        mean = math.exp(np.log([ratio for ratio, _ in own]).mean())
        print(f"\n{len(own)} cells of {rows:,} rows, geometric mean {mean:.3g}. The weakest:")
        print("\n".join(f"  {ratio:.3g}  {cell}" for ratio, cell in own[:10]))
    return any(ratio < 1 for cell, ratio in ratios.items() if cell.rows >= 3000)


if __name__ == "__main__":
    sys.exit(main())
