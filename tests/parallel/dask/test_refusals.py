import socket
import threading

import dask.array as da
import numpy as np
import pytest
from distributed import Client

import numahac
from benchmarks.dask import loopback_cluster
from numahac.cli import clustering
from numahac.cli.main import main
from numahac.parallel.dask import cluster, crew

X = np.random.default_rng(0).normal(size=(60, 3))


def test_a_client_must_be_open_and_the_only_team(client):
    with pytest.raises(TypeError, match=r"must be a dask\.distributed\.Client"):
        numahac.linkage(X, client=client.scheduler.address)
    with pytest.raises(ValueError, match="client or workers, not both"):
        numahac.linkage(X, client=client, workers=2)
    with pytest.raises(ValueError, match="client or topology, not both"):
        numahac.linkage(X, client=client, topology=numahac.Topology.detect(1))
    closed = Client(client.scheduler.address, set_as_default=False)
    closed.close()
    with pytest.raises(ValueError, match="client is closed"):
        numahac.linkage(X, client=closed)


def test_a_cluster_needs_workers():
    with (
        loopback_cluster(0) as empty,
        Client(empty, set_as_default=False) as client,
        pytest.raises(ValueError, match="no running worker"),
    ):
        numahac.linkage(X, client=client)


def test_a_share_must_fit_its_worker(client, monkeypatch):
    monkeypatch.setattr(cluster, "_IDLE_BYTES", 10**15)
    with pytest.raises(ValueError, match=r"this job needs .* on the Dask worker tcp://"):
        numahac.explain(X, client=client)


def test_workers_need_the_same_version(client, monkeypatch):
    monkeypatch.setattr(crew, "__version__", "0.0.0")
    with pytest.raises(numahac.WorkerError, match=r"every worker needs numahac 0\.0\.0"):
        numahac.linkage(X, client=client)


def test_a_metric_must_travel(client):
    lock = threading.Lock()
    with pytest.raises(TypeError, match=r"cannot be sent to workers.*leave out client"):
        numahac.linkage(X, "average", lambda u, v: lock.locked(), client=client)


def test_bad_dask_arrays():
    lazy = da.from_array(X, 20)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        numahac.linkage(lazy[lazy[:, 0] > 0])
    with pytest.raises(ValueError, match=r"y is a Dask array of 8.* TB"):
        numahac.linkage(da.zeros((10**9, 1000), chunks=(10**8, 1000)))
    with pytest.raises(ValueError, match="but y declares"):
        numahac.linkage(lazy.map_blocks(lambda block: block[:1], dtype=float))
    with pytest.raises(TypeError, match="no masked value"):
        numahac.linkage(da.ma.masked_greater(lazy, 0))


def test_the_command_names_a_bad_address(capsys, monkeypatch):
    with pytest.raises(SystemExit):
        main(["cluster", "in.npy", "--scheduler", "somewhere"])
    assert "'somewhere' is no address" in capsys.readouterr().err
    monkeypatch.setattr(clustering, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert main(["cluster", "in.npy", "--scheduler", address]) == 1
    assert address in capsys.readouterr().err
