"""A member is killed, or raises."""

import contextlib
import itertools
import os
import re
import signal
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import numahac
from numahac import background
from numahac.runtime import pool, ring
from numahac.runtime import team as teams
from numahac.runtime.port import Port
from tests.waiting import is_gone, wait_until

X = np.random.default_rng(0).normal(size=(1500, 4))


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: is_gone(pid))


def mapped_blocks():
    return set(re.findall(r"numahac-\w{24}\S*", Path("/proc/self/maps").read_text()))


@contextlib.contextmanager
def killing(pid, at):
    """Kill a process just before the caller's message of this number. Yield their counter."""
    send, sent = Port.send, itertools.count()

    def send_or_kill(port, *arguments):
        if next(sent) == at:
            kill(pid)
        send(port, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Port, "send", send_or_kill)
        yield sent


@pytest.mark.parametrize(
    ("engine", "method", "handshake", "sizes", "victims"),
    [
        ("matrix", "average", "unidirectional", [2], [1, 0, 1]),
        ("matrix", "complete", "bidirectional", [1, 2], [1, 2, 0]),
        ("neighbors", "ward", "unidirectional", [2], [0, 1, 0]),
        ("neighbors", "single", "bidirectional", [2], [1, 0, 1]),
        ("voronoi", "ward", "unidirectional", [2], [0, 1]),
        ("covertree", "single", "unidirectional", [2], [1, 0]),
    ],
)
def test_a_death_in_any_phase_is_named(engine, method, handshake, sizes, victims, layout):
    def run():
        return numahac.run(X, method, engine=engine, handshake=handshake, topology=layout(*sizes))

    expected, others = numahac.linkage(X, method, engine=engine, workers=1), mapped_blocks()
    with killing(None, None) as sent:
        result = run()
    # While blocks are handed out or the first pass begins; in the merge loop; before the last word.
    messages = next(sent)
    for rank, at in zip(victims, (1, messages * 2 // 3, messages - 1), strict=False):
        victim = result.stats.workers[rank]
        role = "the master" if psutil.Process(victim.pid).ppid() == os.getpid() else "a worker"
        named = rf"{role} of region {victim.region} \(pid {victim.pid}, .* by SIGKILL$"
        with killing(victim.pid, at), pytest.raises(numahac.WorkerError, match=named) as kept:
            run()
        wait_until(lambda: mapped_blocks() <= others)
        del kept
        np.testing.assert_array_equal((result := run()).Z, expected)


@pytest.mark.parametrize("born", [1, 2], ids=["master", "worker"])
def test_a_death_while_the_team_starts_is_named(born, layout, monkeypatch):
    attach, others = teams.Attachment, set(psutil.Process().children(recursive=True))

    def members():
        return [p for p in psutil.Process().children(recursive=True) if p not in others]

    def kill_and_attach(*arguments):
        wait_until(lambda: len(members()) >= born)
        kill(members()[born - 1].pid)
        return attach(*arguments)

    monkeypatch.setattr(teams, "Attachment", kill_and_attach)
    with pytest.raises(numahac.WorkerError, match=["master", "worker"][born - 1] + ".* SIGKILL"):
        numahac.linkage(X, topology=layout(2))


def stay_busy(member):
    time.sleep(3600)


@pytest.mark.parametrize(("rank", "number"), [(0, signal.SIGTERM), (1, signal.SIGINT)])
def test_a_death_is_noticed_while_all_others_are_busy(rank, number, layout):
    kernel_returns = threading.Event()

    def job():
        with pool.borrow(layout(3), ring.load_kernels, True, False) as team:
            team.order(stay_busy)
            os.kill(team.pids[rank], number)
            kernel_returns.wait(30)
            team.gather()

    with pytest.raises(numahac.WorkerError, match=number.name):
        background.run(job)
    assert background.abandoned()
    kernel_returns.set()
    wait_until(lambda: not background.abandoned())


@pytest.mark.parametrize("rank", [0, 1])
def test_a_team_that_died_while_idle_is_replaced(rank, layout):
    first = numahac.run(X, topology=layout(2))
    os.kill(first.stats.workers[rank].pid, signal.SIGKILL)
    wait_until(lambda: all(is_gone(worker.pid) for worker in first.stats.workers))
    np.testing.assert_array_equal(numahac.linkage(X, topology=layout(2)), first.Z)
    wait_until(lambda: not psutil.pid_exists(first.stats.workers[1].pid))


class FussyError(Exception):
    """Can be pickled, but not unpickled."""

    def __init__(self, first, second):
        super().__init__(first + second)


def raise_fussily(member):
    if member.rank == 1:
        raise FussyError("too ", "fussy")


def test_an_exception_that_cannot_travel_arrives_as_text(start_team, layout):
    team = start_team(layout(2))
    team.order(raise_fussily)
    with pytest.raises(numahac.WorkerError, match=r"(?s)in raise_fussily.*FussyError: too fussy"):
        team.gather()


def test_what_a_metric_raises_arrives_whole(layout):
    class LocalError(Exception):
        pass

    def broken_metric(a, b):
        raise LocalError("x" * 200_000) from ZeroDivisionError("the cause")

    with pytest.raises(LocalError) as caught:
        numahac.linkage(X[:300], "average", broken_metric, topology=layout(1, 2))
    assert caught.value.args == ("x" * 200_000,)
    (note,) = caught.value.__notes__
    assert "in broken_metric" in note
    assert "ZeroDivisionError: the cause" in note


@pytest.mark.parametrize("engine", ["matrix", "covertree"])
def test_nan_from_a_metric_is_an_error(engine, layout):
    caller = os.getpid()

    def metric(a, b):
        return abs(a - b).sum() if os.getpid() == caller else np.nan

    with pytest.raises(ValueError, match=r"(?i)nan") as caught:
        numahac.linkage(X[:300], "single", metric, engine=engine, topology=layout(2))
    assert "Raised in process" in caught.value.__notes__[0]
