import os
import signal
import time

import numpy as np
import pytest
from distributed import Client

import numahac
from tests.parallel.dask import jobs

# For each job, the round trips that set it up and that no earlier job here has.
SETTING_UP = {
    "centres": range(1, 7),
    "published centres": (),
    "screened rows": range(6, 10),
    "rows": range(2, 6),
    "points": (),
    "matrix": range(4, 6),
    "forest of means": range(2, 5),
    "forest of points": (),
    "cover tree": range(4, 6),
}


def cut_off(line, addresses):
    """From now on, a worker fails every call, from the caller and from the other workers."""

    def forget(dask_worker):
        for host in dask_worker.state.actors.values():
            host.answer = None

    line._end.run(forget, workers=addresses[-1:])


def await_no_hosts(client):
    deadline = time.monotonic() + 60
    while any(client.run(lambda dask_worker: len(dask_worker.state.actors)).values()):
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("name", SETTING_UP)
def test_losses_at_any_stage_leave_the_bytes_alone(client, at_round_trip, caplog, name):
    trips = jobs.run(name, client=client).stats.round_trips
    early = [{trip} for trip in SETTING_UP[name]]
    for numbers in *early, {trips - 1}, {trips // 2, trips // 2 + 1}:
        caplog.clear()
        at_round_trip(numbers, cut_off)
        assert jobs.run(name, client=client).Z.tobytes() == jobs.local_bytes(name), numbers
        assert caplog.text.count("the others take over") == len(numbers)
    await_no_hosts(client)


def test_losing_every_worker_is_an_error(client, at_round_trip):
    at_round_trip({4, 5, 6}, cut_off)
    with pytest.raises(numahac.WorkerError, match="no Dask worker is left: tcp://"):
        jobs.run("centres", client=client)


def test_closing_the_client_ends_the_job(client, at_round_trip):
    at_round_trip({5}, lambda line, addresses: other.close())
    with (
        Client(client.scheduler.address, set_as_default=False) as other,
        pytest.raises(numahac.WorkerError, match="client was closed"),
    ):
        jobs.run("centres", client=other)
    await_no_hosts(client)


def test_an_interrupt_frees_the_workers(client, at_round_trip):
    def interrupt(line, addresses):
        raise KeyboardInterrupt

    at_round_trip({5}, interrupt)
    with pytest.raises(KeyboardInterrupt):
        jobs.run("rows", client=client)
    await_no_hosts(client)


def test_a_metric_that_fails_brings_its_traceback(client):
    X = np.random.default_rng(0).normal(size=(50, 2))
    with pytest.raises(ZeroDivisionError) as caught:
        numahac.linkage(X, "average", lambda u, v: 1 // 0, client=client)
    assert "Raised on the Dask worker" in caught.value.__notes__[-1]
    assert "<lambda>" in caught.value.__notes__[-1]
    with pytest.raises(ValueError, match="rows"):
        numahac.linkage(X, "average", lambda u, v: np.nan, client=client)
    await_no_hosts(client)


@pytest.mark.parametrize(("name", "direct"), [("centres", False), ("rows", True)])
def test_a_worker_is_killed_while_clusters_merge(client, at_round_trip, caplog, name, direct):
    victim, pid = min(client.run(os.getpid).items())
    with Client(client.scheduler.address, direct_to_workers=direct, set_as_default=False) as own:
        trips = jobs.run(name, client=own).stats.round_trips
        at_round_trip({trips - 3}, lambda line, addresses: os.kill(pid, signal.SIGKILL))
        assert jobs.run(name, client=own).Z.tobytes() == jobs.local_bytes(name)
    assert f"{victim} was lost" in caplog.text
    client.wait_for_workers(3)
