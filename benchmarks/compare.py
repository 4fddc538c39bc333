"""Time numahac beside the fastest peer on each case: python -m benchmarks.compare --help."""

import argparse
import contextlib
import functools
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import psutil
from scipy.spatial.distance import pdist

import numahac
from benchmarks import datasets
from benchmarks.cases import CASES, Case
from numahac.arrays import Doubles
from numahac.runtime.machine import allowed_cpus
from numahac.sizes import format_size

_START_UP = "import numahac; numahac.linkage([[0, 1], [2, 5], [3, 3]], 'ward')"
_peer_runs: dict[tuple[str, ...], tuple[float, Doubles]] = {}


def best_of(
    call: Callable[[Any], Any], y: Doubles | None, repeats: int, patience: float = np.inf
) -> tuple[float, Any]:
    """Return the best time, and the result. Short calls get more repeats."""
    times: list[float] = []
    while (len(times) < repeats and sum(times) < patience) or sum(times) < 0.2:
        own = None if y is None else y.copy()  # a peer may use up its input
        start = time.perf_counter()
        result = call(own)
        times.append(time.perf_counter() - start)
        del own
    return min(times), result


def load(case: Case, folder: Path | None) -> Doubles:
    X = datasets.load(case.data, folder)
    return pdist(X) if case.metric == "precomputed" else X


def two_regions() -> numahac.Topology:
    cpus = allowed_cpus() * 2
    return numahac.Topology.from_cpus(np.array_split(cpus[: max(2, len(cpus) // 2)], 2))


def heights(y: Doubles, case: Case, **options: object) -> Doubles:
    if case.two_regions:
        options = {"engine": "matrix", "topology": two_regions(), "handshake": case.two_regions}
    options = {"workers": case.workers, "memory_limit": case.memory_limit} | options
    return numahac.linkage(y, case.method, case.metric, **options)[:, 2]


def peak_memory(case: Case, folder: Path | None) -> int:
    """Run a case in a new process, and sample the proportional set size of all its processes."""
    data = ["--data", str(folder)] if folder else []
    command = [sys.executable, "-m", "benchmarks.compare", "--once", case.name, *data]
    peak = 0
    with psutil.Popen(command) as caller:
        while caller.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [caller, *caller.children(recursive=True)]
                peak = max(peak, sum(process.memory_full_info().pss for process in family))
            time.sleep(0.02)
    if caller.returncode:
        raise subprocess.CalledProcessError(caller.returncode, command)
    return peak


def measure(case: Case, options: argparse.Namespace) -> float:
    """Print a row of the table, and return the ratio as a multiple of its target."""
    from benchmarks.peers import PEERS  # not in the process whose memory is measured

    y, repeats = load(case, options.data), options.repeats
    numahac.linkage(datasets.generate(2000, 2), "ward", workers=len(allowed_cpus()))
    ours, found = best_of(
        lambda y: heights(y, case), y, repeats, options.patience
    )  # with the team warm
    memory = format_size(peak_memory(case, options.data)) if options.memory else "-"
    if not case.peer:
        print(f"| {case.name} | {ours:.3g} | | | | | {memory} | |", flush=True)
        return np.inf
    method = "ward" if case.peer.endswith("_ward") else case.method
    if case.peer in ("alone", "our_ward"):
        team = {"workers": 1} if case.peer == "alone" else {}
        theirs, expected = best_of(
            lambda y: heights(y, case._replace(method=method), **team), y, repeats
        )
    else:
        key = case.peer.removesuffix("_ward"), case.data, method, case.metric
        if key not in _peer_runs:
            peer = functools.partial(PEERS[key[0]], method=method, metric=case.metric)
            _peer_runs[key] = best_of(peer, y, repeats, options.patience)
        theirs, expected = _peer_runs[key]
    gap = abs(np.sort(found) - np.sort(expected)).max() / expected.max()
    reached = theirs / ours >= case.target
    print(
        f"| {case.name} | {ours:.3g} | {case.peer} | {theirs:.3g} | {theirs / ours:.3g} "
        f"| {case.target:.3g}{'' if reached else ', missed'} | {memory} "
        f"| {f'{gap:.0e}' if method == case.method else ''} |",
        flush=True,
    )
    return theirs / ours / case.target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run the cases whose name holds any of these")
    parser.add_argument("--data", type=Path, help="folder of NAME.npz; without it, generate data")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--patience", type=float, default=np.inf, help="seconds to repeat a call")
    parser.add_argument("--memory", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--once", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.once:
        case = next(case for case in CASES if case.name == options.once)
        heights(load(case, options.data), case)
        return 0
    print(f"Data: {'real' if options.data else 'generated, in the shapes of the real sets'}.\n")
    print("| Case | Seconds | Peer | Its seconds | Ratio | Target | Peak memory | Height gap |")
    print("|---|--:|---|--:|--:|--:|--:|--:|")
    chosen = [case for case in CASES if any(part in case.name for part in options.names or [""])]
    margins = {case: measure(case, options) for case in chosen}
    start_up, _ = best_of(
        lambda _: subprocess.check_call([sys.executable, "-c", _START_UP]), None, 3
    )
    print(f"\nNew process, import and a small call: {start_up:.2f} s.")
    if peered := [margin for case, margin in margins.items() if case.group in "ABCD"]:
        print(f"Groups A to D beat their targets by {geometric_mean(peered):.2f}, on the mean.")
    return any(margin < 1 for margin in margins.values())


if __name__ == "__main__":
    sys.exit(main())
