import os
import subprocess
import sys

import numpy as np
import pytest

import numahac
from numahac import plan
from numahac.metrics.stored import Grid
from numahac.options import Options
from numahac.runtime import blocks, pool
from numahac.sizes import format_size, parse_size

SMALL = np.random.default_rng(0).normal(size=(50, 3))
MEDIUM = np.random.default_rng(0).normal(size=(24_000, 12))
LARGE = np.random.default_rng(0).normal(size=(200_000, 12))

pytestmark = pytest.mark.usefixtures("no_leaks")


@pytest.fixture
def two_cpus(monkeypatch, layout):
    monkeypatch.setattr(numahac.Topology, "detect", lambda workers=None: layout(workers or 2))
    monkeypatch.setattr(plan._Ledger, "seconds", 0.0)
    monkeypatch.setattr(Options, "threads", 1)


@pytest.mark.usefixtures("two_cpus")
def test_processes_follow_the_size_of_the_job_unless_chosen(layout):
    assert numahac.explain(SMALL).processes == 0
    assert numahac.explain(LARGE).processes == 2
    assert numahac.explain(LARGE, workers=1).processes == 0
    assert numahac.explain(SMALL, workers=3).processes == 3
    assert numahac.explain(SMALL, topology=layout(1)).processes == 1
    assert not pool.is_warm(layout(2))


@pytest.mark.usefixtures("two_cpus")
def test_repeated_medium_jobs_earn_a_team(monkeypatch):
    monkeypatch.setattr(plan, "_WORTH_STARTING_A_TEAM", 0.2)
    used = [numahac.run(MEDIUM).plan.processes for _ in range(6)]
    assert used[0] == 0
    assert used[-2:] == [2, 2]
    assert used == sorted(used)


@pytest.mark.parametrize(("regions", "processes"), [((2,), 0), ((1, 1), 2), ((3,), 3)])
def test_threads_replace_a_team_only_if_they_cover_one_node(
    regions, processes, layout, monkeypatch
):
    monkeypatch.setattr(numahac.Topology, "detect", lambda workers=None: layout(*regions))
    monkeypatch.setattr(Options, "threads", 2)
    assert numahac.explain(LARGE, "ward").processes == processes
    assert numahac.explain(LARGE, "average").processes == sum(regions)


def test_topology_and_workers_exclude_each_other(layout):
    with pytest.raises(ValueError, match="not both"):
        numahac.linkage(SMALL, topology=layout(1), workers=1)


@pytest.mark.usefixtures("two_cpus")
def test_a_tight_limit_drops_the_team_before_it_refuses():
    alone = numahac.explain(LARGE, workers=1).memory
    assert numahac.explain(LARGE, memory_limit=alone).processes == 0
    with pytest.raises(ValueError, match=f"{alone} bytes"):
        numahac.explain(LARGE, memory_limit=alone - 1)


def test_a_plan_prints_its_choices(layout):
    text = str(numahac.explain(np.tile(SMALL, (2, 1)), "ward", topology=layout(1, 2)))
    for part in ("ward", "100 x 3 (50 distinct)", "matrix", "3 pinned", "region 1", "allowed"):
        assert part in text


def test_stats_of_a_run_alone():
    stats = numahac.run(SMALL, "ward").stats
    (worker,) = stats.workers
    assert worker.pid == os.getpid()
    assert stats.distance_evaluations >= worker.pairs == 50 * 49 // 2
    assert list(stats.seconds) == ["prepare", "start", "first_pass", "merge", "label"]


@pytest.mark.parametrize(
    ("size", "count"),
    [("2GB", 2 * 10**9), ("1.5 GiB", 3 * 2**29), ("512m", 512 * 10**6), ("9", 9), (4e9, 4 * 10**9)],
)
def test_sizes(size, count):
    assert parse_size(size, "size") == count


@pytest.mark.parametrize("removal", ["sys.modules['posix_ipc'] = None", "del os.sched_setaffinity"])
def test_a_system_without_ipc_or_affinity_still_answers(removal, child_environment):
    program = f"""
import os, sys
{removal}
import numahac
result = numahac.run([[0], [1], [5]], topology=numahac.Topology.from_cpus([[0], [1]]))
print(result.Z[:, 2], result.plan.processes, result.plan.why_processes)
"""
    output = subprocess.check_output([sys.executable, "-c", program], env=child_environment)
    assert output.startswith(b"[1. 4.] 0 this system lacks")


@pytest.mark.parametrize(
    ("shape", "method", "metric", "engine"),
    [
        ((100, 9), "ward", None, "matrix"),
        ((5000, 9), "ward", None, "neighbors"),
        ((5000, 9), "average", None, "matrix"),
        ((7000, 9), "average", None, "neighbors"),
        ((7000, 400), "average", None, "neighbors"),
        ((7000, 400), "average", "cityblock", "matrix"),
        ((5000, 9), "average", "canberra", "matrix"),
    ],
)
def test_auto_ignores_the_team(shape, method, metric, engine, layout):
    X = np.random.default_rng(0).normal(size=shape)
    for options in {}, {"workers": 1}, {"topology": layout(2, 2)}:
        assert numahac.explain(X, method, metric, **options).engine == engine


def test_a_matrix_past_the_limit_is_refused_with_its_size_or_avoided():
    size = format_size(Grid.over(len(LARGE)).nbytes)
    with pytest.raises(ValueError, match=f'matrix takes {size}; with engine="neighbors"'):
        numahac.linkage(LARGE, "average", engine="matrix", memory_limit="2GB")
    assert numahac.explain(LARGE, "average", "canberra", memory_limit="2GB").engine == "neighbors"


@pytest.mark.parametrize(("room", "storage"), [(64 * 10**6, "memfd"), (10**12, "/dev/shm")])
def test_blocks_move_to_memfd_when_dev_shm_is_small(room, storage, monkeypatch, layout):
    X, seen = MEDIUM[:4000], []
    monkeypatch.setattr(plan, "_shm_room", lambda: room)
    map_path = blocks.map_path
    monkeypatch.setattr(blocks, "map_path", lambda at: seen.append(os.readlink(at)) or map_path(at))
    result = numahac.run(X, "average", engine="matrix", topology=layout(1, 1))
    assert storage in str(result.plan)
    assert len(seen) == 2
    assert all(storage in path for path in seen)
    np.testing.assert_array_equal(
        result.Z, numahac.linkage(X, "average", engine="matrix", workers=1)
    )


@pytest.mark.parametrize("method", ["ward", "single", "complete", "centroid"])
def test_auto_follows_the_intrinsic_dimension_not_the_columns(method):
    rng = np.random.default_rng(0)
    sheet = rng.normal(size=(40_000, 2)) @ rng.normal(size=(2, 24))
    assert numahac.explain(sheet, method).engine == "voronoi"
    assert numahac.explain(rng.normal(size=(40_000, 12)), method).engine == "neighbors"


def test_complete_linkage_keeps_wide_tight_groups_out_of_trees():
    rng = np.random.default_rng(0)
    X = rng.choice(rng.normal(size=(200, 32)), 10_000) + rng.normal(0, 1e-7, (10_000, 32))
    assert numahac.explain(X, "complete").engine == "neighbors"
    assert numahac.explain(rng.normal(size=(10_000, 2)), "complete").engine == "voronoi"
