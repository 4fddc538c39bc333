#!/usr/bin/env python3
"""Kill members and callers and press Ctrl-C at random moments; check what docs/faults.md promises.

A round's job, team, victim and moment follow from the seed and the round's number.
"""

import argparse
import functools
import json
import os
import random
import re
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import psutil

ENGINES = {"neighbors": 12_000, "matrix": 4000, "voronoi": 40_000, "covertree": 5000}  # points
METHODS = ("single", "complete", "average", "ward", "centroid")
LAYOUTS = ([2], [3], [1, 2], [2, 2])
DEADLINES = {"member": 2.0, "caller": 2.0, "Ctrl-C": 0.5}  # seconds
HANG_SECONDS = 300  # a first call compiles


def serve() -> None:
    """Be the caller. Run each job once, or until a fault; say when it starts and how it ends."""
    import numpy as np

    import numahac

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    X, team = np.random.default_rng(0).normal(size=(max(ENGINES.values()), 4)), None

    @functools.cache
    def expected(engine: str, method: str) -> Any:
        return numahac.linkage(X[: ENGINES[engine]], method, engine=engine, workers=1)

    def cluster(engine: str, method: str, layout: list[int], handshake: str) -> list[int]:
        cpus = iter(sorted(os.sched_getaffinity(0)) * sum(layout))
        groups = [[next(cpus) for _ in range(size)] for size in layout]
        where = {"topology": numahac.Topology.from_cpus(groups)} if layout else {"workers": 1}
        result = numahac.run(
            X[: ENGINES[engine]], method, engine=engine, handshake=handshake, **where
        )
        assert np.array_equal(result.Z, expected(engine, method)), "the tree is wrong"
        return [worker.pid for worker in result.stats.workers]

    for line in sys.stdin:
        job, repeats, is_cold = json.loads(line)
        expected(job["engine"], job["method"])
        if is_cold:
            numahac.shutdown()
            team = None
        try:
            print("started", flush=True)
            while (pids := cluster(**job)) == (team := team or pids) and repeats:
                pass
            outcome, team = "done", pids
        except (Exception, KeyboardInterrupt) as fault:
            outcome = repr(fault)
        print(json.dumps([outcome, time.monotonic()]), flush=True)


def has_ended(process: psutil.Process) -> bool:
    try:
        if not process.is_running():
            return True
        # A process shows as a zombie while its other threads are still ending.
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True


def await_end(processes: list[psutil.Process]) -> None:
    deadline = time.monotonic() + HANG_SECONDS
    while not all(map(has_ended, processes)):
        assert time.monotonic() < deadline, f"still running: {processes}"
        time.sleep(0.005)


class Caller:
    """A process that clusters on request, in a process group of its own as in a terminal."""

    def __init__(self) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, __file__, "--serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            bufsize=0,
            start_new_session=True,
        )
        self.pid = self._process.pid

    def _line(self) -> bytes:
        assert select.select([self._process.stdout], [], [], HANG_SECONDS)[0], "the caller hangs"
        line = self._process.stdout.readline()
        assert line, f"the caller has ended: {self.noise()}"
        return line

    def start(self, job: dict[str, Any], repeats: bool = False, is_cold: bool = False) -> None:
        self._process.stdin.write(json.dumps([job, repeats, is_cold]).encode() + b"\n")
        self._line()

    def outcome(self) -> tuple[str, float]:
        return json.loads(self._line())

    def members(self) -> list[psutil.Process]:
        return psutil.Process(self.pid).children(recursive=True)

    def noise(self) -> list[bytes]:
        self._errors.seek(0)
        return [line for line in self._errors if not line.startswith(b"numahac: compiling")]

    def close(self) -> None:
        with self._errors, self._process:
            self._process.kill()


def names() -> set[Path]:
    return set(Path("/dev/shm").glob("*numahac*"))


def await_no_names(before: set[Path]) -> None:
    """Other programs' teams have names while they start, so only those that stay are leaks."""
    new, deadline = names() - before, time.monotonic() + 60
    while left := new & names():
        assert time.monotonic() < deadline, f"left in /dev/shm: {left}"
        time.sleep(0.01)


def strike(caller: Caller, fault: str, rng: random.Random) -> tuple[str, float]:
    """Cause a fault in a running job. Return what happened, and how many seconds that took."""
    while fault == "member" and not caller.members():
        time.sleep(0.001)
    members, start = caller.members(), time.monotonic()
    if fault == "caller":
        os.kill(caller.pid, signal.SIGKILL)
        await_end(members)
        return fault, time.monotonic() - start
    if fault == "Ctrl-C":
        os.killpg(caller.pid, signal.SIGINT)
        outcome, end = caller.outcome()
        assert outcome == "KeyboardInterrupt()", outcome
        return fault, end - start
    number = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV])
    (victim := members[int(rng.random() * len(members))]).send_signal(number)
    outcome, end = caller.outcome()
    if outcome == "done":  # it died between two calls, and the second started a new team
        return "idle member", 0.0
    assert outcome.startswith("WorkerError"), outcome
    assert re.search(f"pid {victim.pid},.* by {number.name}", outcome), outcome
    await_end(members)
    return fault, end - start


def soak(seed: int, rounds: range, slack: float) -> dict[str, list[float]]:
    seconds, caller, before = defaultdict(list), Caller(), names()
    try:
        for number in rounds:
            rng = random.Random(f"{seed} {number}")
            job = {
                "engine": rng.choice(list(ENGINES)),
                "method": rng.choice(METHODS),
                "layout": rng.choice(LAYOUTS),
                "handshake": rng.choice(["unidirectional", "bidirectional"]),
            }
            fault = rng.choices(list(DEADLINES), [3, 1, 1])[0]
            is_cold = rng.random() < 0.3  # then the fault mostly strikes a team that is starting
            print(number, fault, "cold" if is_cold else "warm", *job.values(), end=": ", flush=True)
            caller.start(job)  # also the call after the last round's fault
            assert (outcome := caller.outcome()[0]) == "done", outcome
            caller.start(job, True, is_cold)
            time.sleep(rng.uniform(0, 1.5 if is_cold else 0.4))
            kind, taken = strike(caller, fault, rng)
            print(f"{kind}, {taken:.3f} s")
            assert taken <= DEADLINES[fault] * slack, "too late"
            assert not caller.noise(), caller.noise()
            await_no_names(before)
            seconds[kind].append(taken)
            if fault == "caller":
                caller.close()
                caller = Caller()
    finally:
        caller.close()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="the number of the first round")
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--slack", type=float, default=1, help="a factor for the deadlines")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve()
    rounds = range(options.first, options.first + options.rounds)
    for kind, taken in soak(options.seed, rounds, options.slack).items():
        middle, most = statistics.median(taken), max(taken)
        print(f"{kind}: {len(taken)} rounds, median {middle:.3f} s, longest {most:.3f} s")


if __name__ == "__main__":
    main()
