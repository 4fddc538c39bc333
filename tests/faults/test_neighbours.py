"""Living beside the caller's threads, forks and settings, and beside other users."""

import multiprocessing
import os
import random
import re
import signal
import stat
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import threadpoolctl

import numahac
from numahac import execute
from numahac.runtime import blocks
from numahac.runtime.team import Team
from numahac.runtime.wiring import Wiring

X = np.random.default_rng(0).normal(size=(8000, 4))


def test_threads_take_turns(layout, monkeypatch):
    monkeypatch.setattr(execute, "_QUICK_POINTS", 4000)  # the larger half get a further thread

    def cluster(count):
        return numahac.linkage(X[:count], "ward", topology=layout(2))

    counts = range(100, 8000, 900)
    with ThreadPoolExecutor(4) as threads:
        for count, Z in zip(counts, threads.map(cluster, counts), strict=True):
            np.testing.assert_array_equal(Z, numahac.linkage(X[:count], "ward", workers=1))


def test_the_team_outlives_the_thread_that_started_it(layout):
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(numahac.run, X[:100], topology=layout(2)).result()
    second = numahac.run(X[:100], topology=layout(2))
    assert second.stats.workers == first.stats.workers
    np.testing.assert_array_equal(second.Z, first.Z)


def test_a_fork_while_another_thread_has_the_team(layout, monkeypatch):
    def cluster():
        return numahac.linkage(X, "ward", topology=layout(2))

    expected, end_stage = cluster(), Team.end_stage
    has_team, has_forked = threading.Event(), threading.Event()

    def pause(team):
        has_team.set()
        has_forked.wait()
        end_stage(team)

    def in_child():
        has_forked.set()
        np.testing.assert_array_equal(cluster(), expected)
        numahac.shutdown()

    monkeypatch.setattr(Team, "end_stage", pause)
    with ThreadPoolExecutor(1) as thread, warnings.catch_warnings(action="ignore"):
        parents = thread.submit(cluster)
        has_team.wait(60)
        (child := multiprocessing.get_context("fork").Process(target=in_child)).start()
        has_forked.set()
        child.join(120)
    child.kill()
    assert child.exitcode == 0
    np.testing.assert_array_equal(parents.result(), expected)


def test_the_callers_settings_are_as_they_were(layout):
    def settings():
        return (
            os.sched_getaffinity(0),
            os.sched_getscheduler(0),
            dict(os.environ),
            [library["num_threads"] for library in threadpoolctl.threadpool_info()],
            [signal.getsignal(number) for number in signal.valid_signals()],
            signal.pthread_sigmask(signal.SIG_BLOCK, []),
            random.getstate(),
            str(np.random.get_state()[1].tolist()) + str(np.random.get_state()[2:]),
            np.geterr(),
        )

    numahac.linkage(X[:10], "average", "canberra")  # loads SciPy, and so its own BLAS
    before = settings()
    for engine in "auto", "neighbors", "matrix", "voronoi", "covertree":
        for where in {"workers": 1}, {"topology": layout(1, 1), "partition": "voronoi"}:
            numahac.linkage(X[:2000], "ward", engine=engine, **where)
    assert settings() == before


def test_a_caller_that_ignores_signals_still_learns_of_a_death(start_python):
    program = """
import numahac, os, signal
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
caller = os.getpid()
def metric(a, b):
    if caller not in (os.getpid(), os.getppid()):
        os.kill(os.getpid(), signal.SIGTERM)
    return 1.0
numahac.linkage([[x] for x in range(600)], "average", metric, workers=2)
"""
    with start_python(program) as caller:
        assert re.search("a worker .* by SIGTERM", caller.communicate(timeout=300)[1])


def test_names_are_private_and_give_no_other_away(layout, monkeypatch):
    unlink, modes = Wiring.unlink, {}

    def look_and_unlink(wiring):
        for path in blocks.FOLDER.glob(f"*{wiring._prefix[1:]}*"):
            modes[path.name] = stat.S_IMODE(path.stat().st_mode)
        unlink(wiring)

    monkeypatch.setattr(Wiring, "unlink", look_and_unlink)
    umask = os.umask(0)
    try:
        master = numahac.run(X[:10], topology=layout(2)).stats.workers[0]
    finally:
        os.umask(umask)
    assert list(modes.values()) == [0o600] * 5  # two blocks and three bells
    assert len({re.search(r"-(\w{24})--?\d$", name)[1] for name in modes}) == 5
    assert not any((blocks.FOLDER / name).exists() for name in modes)
    for file in Path(f"/proc/{master.pid}/fd").iterdir():
        assert "numahac-" not in str(file.readlink()) or not file.stat().st_mode & 0o077
