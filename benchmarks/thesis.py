"""The thesis's Tables 6.4 to 6.7 and Figures 7.1 to 7.3: python -m benchmarks.thesis --help."""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import numahac
from benchmarks import datasets
from numahac.arrays import Doubles
from numahac.runtime.machine import allowed_cpus

ENGINES = ("covertree", "neighbors", "matrix")
WARM_UP_ROWS = 1300  # enough to take the same kernels as a large job


class Published(NamedTuple):
    """The thesis's figures for a whole set. A gain is the plain scan's time over the tree's."""

    tree_evaluations: int | None  # Table 6.5
    scan_evaluations: int | None
    centroid_gain: float | None  # Table 6.4
    complete_gain: float  # Table 6.6
    stored_complete_gain: float | None  # Table 6.7


# Its complete linkage ran on bio_test, the other half of kdd04_bio; its corel has 37,748 rows.
PUBLISHED = {
    "letter": Published(45_093_957, 928_734_931, 3.0, 3.39, 3.33),
    "covtype": Published(576_817_606, 638_077_109_310, 44.59, 12.62, None),
    "kdd04_bio": Published(3_289_354_766, 59_972_679_705, 4.38, 4.35, 4.2),
    "corel_10k": Published(190_824_750, 2_759_940_387, 3.25, 3.52, 3.45),
    "mnist": Published(3_937_459_084, 9_563_199_588, 1.77, 1.95, 1.9),
    "optdigits": Published(None, None, None, 1.14, None),
}


class Cost(NamedTuple):
    evaluations: int
    seconds: float


def measure(X: Doubles, method: str, engine: str, **team: Any) -> Cost:
    numahac.run(X[:WARM_UP_ROWS, :16], method, engine=engine, **team)
    stats = numahac.run(X, method, engine=engine, **team).stats
    return Cost(stats.distance_evaluations, sum(stats.seconds.values()))


def published(name: str) -> Published:
    return PUBLISHED[name.partition(":")[0]]


def ratio(first: float | None, second: float | None = 1) -> str:
    return f"{first / second:,.2f}" if first and second else ""


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def counts(sets: dict[str, Doubles], options: argparse.Namespace) -> None:
    """Table 6.5, for whole sets. The workers share one tree, so they change only the time."""
    rows = []
    for name, X in sets.items():
        cost, theirs = measure(X, "centroid", "covertree", workers=options.workers), published(name)
        figures = cost.evaluations, theirs.tree_evaluations, theirs.scan_evaluations
        rows.append([name, f"{len(X):,}", *(f"{each:,}" if each else "" for each in figures)])
    print_table(["Data", "Rows", "numahac", "Thesis, tree", "Thesis, plain scan"], rows)


def engines(sets: dict[str, Doubles], options: argparse.Namespace) -> None:
    """Tables 6.4 and 6.5 under centroid linkage; 6.6 and 6.7 under complete."""
    is_centroid, rows = options.method == "centroid", []
    for name, X in sets.items():
        costs = [measure(X, options.method, engine, workers=options.workers) for engine in ENGINES]
        theirs = published(name)
        if is_centroid:
            gains = (
                ratio(theirs.scan_evaluations, theirs.tree_evaluations),
                ratio(theirs.centroid_gain),
            )
        else:
            gains = ratio(theirs.complete_gain), ratio(theirs.stored_complete_gain)
        millions = [f"{cost.evaluations / 1e6:,.1f}" for cost in costs]
        rows.append([name, *millions, *(f"{cost.seconds:.2f}" for cost in costs), *gains])
    header = [f"{engine}, {unit}" for unit in ("M", "s") for engine in ENGINES]
    titles = ("evaluations", "time") if is_centroid else ("stored data", "stored matrix")
    print_table(["Data", *header, *(f"Thesis's gain, {title}" for title in titles)], rows)


def figures(sets: dict[str, Doubles], options: argparse.Namespace) -> None:
    """Figures 7.1 to 7.3. Beyond the machine's CPUs, only the counts are drawn."""
    from matplotlib.figure import Figure

    cpus, figure = allowed_cpus(), Figure((11, 3.6), layout="constrained")
    teams = [2**power for power in range(max(len(cpus), 4).bit_length())]
    timed = [workers for workers in teams if workers <= len(cpus)]
    results: dict[tuple[str, str, int], Cost] = {}
    for workers in teams:  # outermost, so that a team stays warm
        apart = numahac.Topology.from_cpus(np.resize(cpus, (workers, 1)).tolist())
        for name, X in sets.items():
            team = {"topology": apart} if workers > 1 else {"workers": 1}
            results[name, "own", workers] = measure(X, "centroid", "covertree", **team)
        for name, X in sets.items() if workers in timed else ():
            for engine in ENGINES:
                is_known = workers == 1 and engine == "covertree"
                results[name, engine, workers] = (
                    results[name, "own", 1]
                    if is_known
                    else measure(X, "centroid", engine, workers=workers)
                )
    time, count, gain = figure.subplots(1, 3)
    styles = {"covertree": "o-", "own": "s--", "neighbors": "^:"}
    labels = {"covertree": "shared tree", "own": "a tree each", "neighbors": "flat scan"}
    for index, name in enumerate(sets):
        for kind, style in styles.items():
            shown, colour = teams if kind == "own" else timed, f"C{index}"
            time.plot(timed, [results[name, kind, w].seconds for w in timed], style, c=colour)
            count.plot(shown, [results[name, kind, w].evaluations for w in shown], style, c=colour)
        best = {e: min(results[name, e, w].seconds for w in timed) for e in ("covertree", "matrix")}
        gain.barh(name, best["matrix"] / best["covertree"], color=f"C{index}")
    for kind, style in styles.items():
        count.plot([], [], style, c="black", label=labels[kind])
    time.set(title="7.1: seconds", xlabel="Workers", xticks=timed, yscale="log")
    count.set(title="7.2: evaluations", xlabel="Workers", xticks=teams, yscale="log")
    gain.set(title="7.3: speed-up over matrix")
    gain.axvline(1, c="black", linewidth=0.8)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(options.picture, dpi=80)
    rows = [
        [name, labels.get(kind, kind), str(workers), f"{cost.evaluations:,}", f"{cost.seconds:.2f}"]
        for (name, kind, workers), cost in sorted(results.items())
    ]
    print_table(["Data", "Search", "Workers", "Evaluations", "Seconds"], rows)


def main() -> None:
    reports = {report.__name__: report for report in (counts, engines, figures)}
    parser = argparse.ArgumentParser(description=__doc__)
    summary = " ".join(f"{name}: {report.__doc__}" for name, report in reports.items())
    parser.add_argument("report", choices=reports, help=summary)
    parser.add_argument("names", nargs="+", help=f"NAME or NAME:ROWS, of {', '.join(PUBLISHED)}")
    parser.add_argument("--data", type=Path, required=True, help="folder of NAME.npz")
    parser.add_argument("--method", choices=["centroid", "complete"], default="centroid")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--picture", type=Path, default=Path("covertree_workers.png"))
    options = parser.parse_args()
    sets = {name: datasets.load(name, options.data) for name in options.names}
    reports[options.report](sets, options)


if __name__ == "__main__":
    main()
