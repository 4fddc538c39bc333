"""The naive parallel matrix against both handshakes: python -m benchmarks.handshakes --help."""

import argparse
from pathlib import Path

import numpy as np

import numahac
from benchmarks import datasets
from numahac.runtime.machine import allowed_cpus, this_machine
from numahac.sizes import format_size

SETTINGS = {
    "naive": {"placement": "central"},
    "unidirectional": {},
    "bidirectional": {"handshake": "bidirectional"},
}


def choose_topology(regions: int) -> numahac.Topology:
    detected = numahac.Topology.detect()
    if len(detected.regions) > 1:
        print(f"{len(detected.regions)} NUMA nodes, {detected.workers} workers.\n")
        return detected
    cpus = np.resize(allowed_cpus(), max(regions, len(allowed_cpus())))
    print(
        f"This process has one NUMA node and {len(this_machine().allowed_cpus)} CPUs, so the "
        f"{regions} regions are nominal: the counts hold, but the times show no NUMA effect.\n"
    )
    return numahac.Topology.from_cpus(np.array_split(cpus, regions))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["kdd04_bio:20000", "mnist:10000"])
    parser.add_argument("--data", type=Path, help="folder of NAME.npz; without it, generate data")
    parser.add_argument("--method", default="average")
    parser.add_argument("--regions", type=int, default=4, help="on a machine with one node")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    topology = choose_topology(options.regions)
    print(
        "| Data | Setting | Fill, s | Total, s | Pairs by region, % | Messages | Across regions |"
    )
    print("|---|---|--:|--:|---|--:|--:|")
    for name in options.names:
        X = datasets.load(name, options.data)
        for label, setting in SETTINGS.items():
            runs = (
                numahac.run(X, options.method, engine="matrix", topology=topology, **setting).stats
                for _ in range(options.repeats)
            )
            stats = min(runs, key=lambda stats: sum(stats.seconds.values()))
            pairs = np.bincount(*zip(*((w.region, w.pairs) for w in stats.workers), strict=True))
            shares = " ".join(f"{100 * share:.0f}" for share in pairs / pairs.sum())
            print(
                f"| {name} | {label} | {stats.seconds['first_pass']:.2f} "
                f"| {sum(stats.seconds.values()):.2f} | {shares} | {stats.messages:,} "
                f"| {format_size(stats.remote_bytes)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
