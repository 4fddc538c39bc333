"""The caller is killed, or interrupted."""

import contextlib
import itertools
import os
import random
import signal
import sys
import threading
import time

import numba
import numpy as np
import psutil
import pytest
from numba.extending import overload

import numahac
from numahac import background, compiling, execute, inputs
from numahac.engines.voronoi import building
from numahac.spatial.covertree import bulk
from numahac.tree import ordering
from tests.waiting import wait_until
from tools import soak

X = np.random.default_rng(0).normal(size=(60_000, 4))

STUCK = """
import numahac, os, time
def metric(a, b):
    os.write(1, b"stuck\\n")
    time.sleep(3600)
numahac.linkage([[x] for x in range(2000)], "average", metric, workers=2)
"""
STARTING = """
import numahac, time
from numahac.runtime import team
def stick(self):
    print("stuck", flush=True)
    time.sleep(3600)
team.Team.gather_each = stick
numahac.linkage([[0], [1]], workers=2)
"""


@pytest.mark.parametrize("program", [STUCK, STARTING], ids=["in a metric", "starting"])
def test_a_killed_caller_leaves_nothing(program, start_python):
    before = soak.names()
    with start_python(program) as caller:
        assert caller.stdout.readline() == "stuck\n"
        members = psutil.Process(caller.pid).children(recursive=True)
        assert len(members) == 2
        assert program is STUCK or soak.names() - before
        caller.kill()
        wait_until(lambda: all(map(soak.has_ended, members)))
    soak.await_no_names(before)


def test_ctrl_c_in_a_terminal_is_quiet_in_every_engine(child_environment, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", child_environment["PYTHONPATH"])
    with contextlib.closing(soak.Caller()) as caller:
        for engine, layout in itertools.product(soak.ENGINES, ([], [2])):
            job = {
                "engine": engine,
                "method": "ward",
                "layout": layout,
                "handshake": "bidirectional",
            }
            caller.start(job)
            assert caller.outcome()[0] == "done"
            caller.start(job, repeats=True)
            time.sleep(0.03)
            soak.strike(caller, "Ctrl-C", random.Random(0))
        caller.start(job | {"layout": []})
        assert caller.outcome()[0] == "done"
        members = caller.members()
        assert not caller.noise()
    soak.await_end(members)


def test_the_soak_passes(child_environment, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", child_environment["PYTHONPATH"])
    assert sum(map(len, soak.soak(0, range(2), slack=30).values())) == 2


class LongCall:
    """Stands in for a function. Ctrl-C is pressed in it, and it goes on until it is released."""

    def __init__(self, function):
        self.function, self.released, self.calls = function, threading.Event(), 0

    def __call__(self, *arguments):
        self.calls += 1
        if self.calls == 1:
            os.kill(os.getpid(), signal.SIGINT)
            self.released.wait(30)
        return self.function(*arguments)

    def interrupt(self, work):
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with pytest.raises(KeyboardInterrupt):
                work()
            assert background.abandoned()
        finally:
            signal.signal(signal.SIGINT, before)
            self.released.set()
        wait_until(lambda: not background.abandoned(), 120)


@pytest.mark.parametrize(
    ("module", "name", "engine", "points", "reorders"),
    [
        (inputs, "find_distinct", "voronoi", len(X), False),
        (building, "plant", "voronoi", len(X), False),
        (bulk, "_build", "covertree", 8000, False),
        (ordering, "_find_more_costs", "voronoi", 3000, True),
    ],
)
def test_ctrl_c_does_not_wait_for_a_kernel(module, name, engine, points, reorders, monkeypatch):
    def cluster():
        return numahac.linkage(X[:points], "ward", None, reorders, engine=engine, workers=1)

    monkeypatch.setattr(execute, "_QUICK_POINTS", 0)
    expected, results = cluster(), []
    monkeypatch.setattr(module, name, call := LongCall(getattr(module, name)))
    with monkeypatch.context() as patch:
        patch.setattr(execute, "Result", results.append)
        call.interrupt(cluster)
    assert (call.calls, results) == (1, [])
    np.testing.assert_array_equal(cluster(), expected)


def test_ctrl_c_does_not_wait_for_the_compiler():
    def seven():
        pass

    call = LongCall(lambda: lambda: 7)
    overload(seven)(lambda: call())  # noqa: PLW0108
    kernel = numba.njit(lambda: seven())  # noqa: PLW0108
    compiling.compile_in_background(kernel)
    call.interrupt(kernel)
    assert kernel() == 7


def test_a_program_exits_without_waiting_for_abandoned_work(start_python):
    program = """
import numahac, numpy, os, signal, sys, time
from numahac import execute
from numahac.runtime import team
signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
def long_kernel(self):
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(3600)
team.Team.end_stage, execute._QUICK_POINTS = long_kernel, 0
numahac.linkage(numpy.arange(600.0)[:, None], engine="neighbors", workers=2)
"""
    with start_python(program) as caller:
        errors = caller.communicate(timeout=300)[1]  # also waits for the members, who share pipes
    assert caller.returncode == 3
    assert all("compiling" in line for line in errors.splitlines())


def stay_silent(member):
    pass


def test_what_a_signal_handler_raises_ends_a_wait(start_team, layout):
    team = start_team(layout(1))
    team.order(stay_silent)
    before = signal.signal(signal.SIGALRM, lambda *_: sys.exit("alarm"))
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(SystemExit, match="alarm"):
        team.gather()
    signal.signal(signal.SIGALRM, before)


def test_a_users_functions_run_in_the_calling_thread():
    threads = set()

    def note(*_):
        threads.add(threading.current_thread())
        return 1.0

    numahac.linkage(X, "ward", workers=1, progress=note)
    numahac.linkage(X[:400], "average", note, workers=1)
    assert threads == {threading.current_thread()}
