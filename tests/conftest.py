import os
from pathlib import Path

import psutil
import pytest

import numahac
from numahac.routes import choice, pairs
from numahac.runtime.machine import allowed_cpus
from tests.waiting import wait_until
from tools import soak


def pytest_addoption(parser):
    parser.addoption("--numa-guest", action="store_true", help="run the tests that boot QEMU")


@pytest.fixture
def no_leaks():
    """Demand that a test leaves no child process and nothing in /dev/shm."""
    numahac.shutdown()
    children, names = set(psutil.Process().children(recursive=True)), soak.names()
    yield
    team = set(psutil.Process().children(recursive=True)) - children
    numahac.shutdown()
    assert set(psutil.Process().children(recursive=True)) <= children
    wait_until(lambda: all(map(soak.has_ended, team)))
    soak.await_no_names(names)


@pytest.fixture
def never_small(monkeypatch):
    """Send even a small matrix through candidate lists, as a large one would go."""
    monkeypatch.setattr(choice, "MOST_SMALL", 0)
    for limit in "MOST_SMALL", "MOST_BY_PRIM", "MOST_SQUARE":
        monkeypatch.setattr(pairs, limit, 0)


@pytest.fixture(scope="session")
def layout():
    """Return a function from region sizes to a topology, on whichever CPUs there are."""

    def build(*sizes):
        cpus = iter(allowed_cpus() * sum(sizes))
        return numahac.Topology.from_cpus([[next(cpus) for _ in range(size)] for size in sizes])

    return build


@pytest.fixture(scope="session")
def child_environment():
    """An environment in which another Python imports this copy of numahac."""
    return os.environ | {"PYTHONPATH": str(Path(numahac.__file__).parents[1])}
