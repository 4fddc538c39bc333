import dask.array as da
import numpy as np
import pytest
from distributed import Client
from scipy.spatial.distance import pdist

import numahac
from numahac.cli.main import main
from tests.parallel.dask import jobs
from tests.shapes import least_memory

X = np.random.default_rng(0).normal(size=(400, 9))


@pytest.mark.parametrize("name", jobs.JOBS)
def test_the_workers_give_the_local_bytes(client, name):
    result = jobs.run(name, client=client)
    assert result.Z.tobytes() == jobs.local_bytes(name)
    assert len(result.plan.dask_workers) == len(result.stats.workers) == 3
    assert sum(worker.pairs > 0 for worker in result.stats.workers) >= 2


@pytest.mark.parametrize("engine", ["neighbors", "voronoi", "covertree", "matrix"])
@pytest.mark.parametrize("count", [1, 2])
def test_workers_may_outnumber_points(client, engine, count):
    for method in "single", "average", "ward":
        Z = numahac.linkage(X[:count], method, engine=engine, client=client)
        assert np.array_equal(Z, numahac.linkage(X[:count], method, engine=engine))


def test_rows_that_are_dropped_for_room_give_the_local_bytes(client):
    points = np.random.default_rng(0).normal(size=(1500, 9))
    job = {"y": points, "method": "average", "metric": "cityblock", "engine": "neighbors"}
    job["memory_limit"] = least_memory(**job, client=client)
    assert np.array_equal(numahac.linkage(**job, client=client), numahac.linkage(**job, workers=1))


def test_weights_a_function_and_an_early_stop(client):
    job = {"y": X[:80], "method": "average", "metric": lambda u, v: abs(u - v).max()}
    job |= {"weights": np.arange(1, 81), "engine": "neighbors", "n_clusters": 9}
    assert np.array_equal(numahac.cluster(**job, client=client), numahac.cluster(**job, workers=1))


def test_a_client_may_bypass_the_scheduler(client):
    with Client(client.scheduler.address, direct_to_workers=True, set_as_default=False) as direct:
        assert jobs.run("rows", client=direct).Z.tobytes() == jobs.local_bytes("rows")


def test_given_distances_stay_here(client):
    result = numahac.run(pdist(X), "average", client=client)
    assert np.array_equal(result.Z, numahac.linkage(pdist(X), "average"))
    assert (result.plan.dask_workers, result.stats.round_trips) == ((), 0)
    assert "the Dask cluster cannot help" in str(result.plan)


@pytest.mark.parametrize("chunks", [(150, 9), (400, 4), (399, 8)])
def test_a_dask_array_is_clustered_like_its_values(client, chunks):
    lazy, Z = 2 * da.from_array(X.astype("f4"), chunks), numahac.linkage(2 * X.astype("f4"), "ward")
    assert np.array_equal(numahac.linkage(lazy, "ward", client=client), Z)
    assert np.array_equal(numahac.linkage(lazy, "ward"), Z)


def test_a_dask_array_may_hold_distances():
    lazy = da.from_array(pdist(X), 10_000)
    assert np.array_equal(numahac.linkage(lazy, "average"), numahac.linkage(pdist(X), "average"))


def test_the_command_runs_on_a_scheduler(client, tmp_path, capsys):
    np.save(tmp_path / "in.npy", X)
    files = [str(tmp_path / "in.npy"), "--linkage", str(tmp_path / "out.npy")]
    assert main(["cluster", *files, "--scheduler", client.scheduler.address]) == 0
    assert "on 3 Dask workers" in capsys.readouterr().err
    assert np.array_equal(np.load(tmp_path / "out.npy"), numahac.linkage(X, "ward"))
