"""Time numahac beside the fastest peer on each case: python -m benchmarks.compare --help."""

import argparse
import contextlib
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil

import numahac
from benchmarks import datasets
from benchmarks.cases import CASES, Case
from numahac.arrays import Doubles
from numahac.sizes import format_size

_START_UP = "import numahac; numahac.linkage([[0, 1], [2, 5], [3, 3]], 'ward')"


def best_of(call: Callable[[], Doubles], repeats: int, patience: float) -> tuple[float, Doubles]:
    """Return the best time, and the result. Short calls get more repeats, and long ones one."""
    times: list[float] = []
    while (len(times) < repeats and sum(times) < patience) or sum(times) < 0.2:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def heights(y: Doubles, case: Case, **options: object) -> Doubles:
    return numahac.linkage(y, case.method, case.metric, **case.options, **options)[:, 2]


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


def measure(case: Case, options: argparse.Namespace) -> bool:
    """Print a row of the table, and return whether the target was reached."""
    from benchmarks.peers import PEERS  # not in the process whose memory is measured

    y = datasets.load(case.data, options.data)
    numahac.linkage([[0], [1], [3]], workers=numahac.Topology.detect().workers)  # a warm team
    ours, found = best_of(lambda: heights(y, case), options.repeats, np.inf)
    if case.peer == "alone":
        theirs, expected = best_of(lambda: heights(y, case, workers=1), options.repeats, np.inf)
    else:
        peer = PEERS[case.peer]
        call = lambda: peer(y, case.method, case.metric)  # noqa: E731
        theirs, expected = best_of(call, options.repeats, options.patience)
    gap = abs(np.sort(found) - np.sort(expected)).max() / expected.max()
    memory = format_size(peak_memory(case, options.data)) if options.memory else "-"
    reached = theirs / ours >= case.target
    print(
        f"| {case.name} | {ours:.3g} | {case.peer} | {theirs:.3g} | {theirs / ours:.3g} "
        f"| {case.target:g}{'' if reached else ', missed'} | {memory} | {gap:.0e} |",
        flush=True,
    )
    return reached


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run the cases whose name holds any of these")
    parser.add_argument("--data", type=Path, help="folder of NAME.npz; without it, generate data")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--patience", type=float, default=np.inf, help="seconds to repeat a peer")
    parser.add_argument("--memory", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--once", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.once:
        case = next(case for case in CASES if case.name == options.once)
        heights(datasets.load(case.data, options.data), case)
        return 0
    print(f"Data: {'real' if options.data else 'generated, in the shapes of the real sets'}.\n")
    print("| Case | Seconds | Peer | Its seconds | Ratio | Target | Peak memory | Height gap |")
    print("|---|--:|---|--:|--:|--:|--:|--:|")
    chosen = [case for case in CASES if any(part in case.name for part in options.names or [""])]
    reached = [measure(case, options) for case in chosen]
    start_up, _ = best_of(
        lambda: subprocess.check_call([sys.executable, "-c", _START_UP]), 3, np.inf
    )
    print(f"\nNew process, import and a small call: {start_up:.2f} s.")
    return 0 if all(reached) else 1


if __name__ == "__main__":
    sys.exit(main())
