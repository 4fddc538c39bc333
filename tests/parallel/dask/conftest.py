import pytest
from distributed import Client

from benchmarks.dask import loopback_cluster
from numahac.parallel.dask.line import Line


@pytest.fixture(scope="package")
def client():
    """Three workers on loopback, one of them with two threads. A killed one is replaced."""
    with loopback_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        spec = cluster.new_spec
        cluster.worker_spec["wide"] = spec | {"options": spec["options"] | {"nthreads": 2}}
        cluster.scale(3)
        client.wait_for_workers(3)
        yield client


@pytest.fixture
def at_round_trip(monkeypatch):
    """Return a function that has `action(line, addresses)` called before some round trips."""
    ask = Line.ask

    def arrange(numbers, action):
        def ask_after_action(line, requests):
            if line.round_trips in numbers:
                action(line, list(requests))
            return ask(line, requests)

        monkeypatch.setattr(Line, "ask", ask_after_action)

    return arrange
