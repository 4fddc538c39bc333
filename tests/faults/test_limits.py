"""Too little /dev/shm, memory or CPU."""

import itertools
import os
import time
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pytest

import numahac
from numahac import execute, plan
from numahac.runtime import cgroup, machine
from tests.waiting import wait_until

X = np.random.default_rng(0).normal(size=(20_000, 8))

SMALL_SHM = """
import numahac, numpy as np, os, shutil
from numahac import execute
X = np.random.default_rng(0).normal(size=(4500, 4))

def check(engine, workers=2):
    result = numahac.run(X, "complete", engine=engine, workers=workers)
    assert len(result.stats.workers) == workers
    assert (result.Z == numahac.linkage(X, "complete", engine=engine, workers=1)).all()
    return result.plan.storage

def fill(leave):
    with open("/dev/shm/filler", "ab") as file:
        file.write(bytes(shutil.disk_usage("/dev/shm").free - leave))

assert check("matrix") == "memfd"
for engine in "neighbors", "voronoi", "covertree":
    check(engine)
check("voronoi", workers=32)  # their rings alone are too large
numahac.shutdown()

X = X[:2000]
assert numahac.explain(X, "complete", engine="matrix", workers=2).storage == "/dev/shm"
rooms = [100_000, 10_000_000]  # the last is left once the plan is made, the first for the retry
execute.record_run = lambda plan: rooms and fill(rooms.pop())
assert check("matrix") == "memfd"
numahac.shutdown()

fill(0)
try:
    check("matrix")
except OSError as fault:
    assert "/dev/shm" in str(fault), fault
else:
    raise AssertionError("semaphores need some room")
assert os.listdir("/dev/shm") == ["filler"]
"""


def test_a_small_dev_shm_that_fills_up(own_mounts, start_python):
    through = own_mounts("mount -t tmpfs -o size=64m tmpfs /dev/shm")
    with start_python(SMALL_SHM, through=through) as child:
        errors = child.communicate(timeout=900)[1]
    assert child.returncode == 0, errors


def test_rings_move_to_memfd_too(monkeypatch, layout):
    monkeypatch.setattr(plan, "_shm_room", lambda: 1_000_000)
    result = numahac.run(X[:2000], "ward", topology=layout(2))
    np.testing.assert_array_equal(result.Z, numahac.linkage(X[:2000], "ward", workers=1))
    for worker in result.stats.workers:
        maps = Path(f"/proc/{worker.pid}/maps").read_text()
        assert "/memfd:numahac" in maps
        assert "/dev/shm/numahac" not in maps


@pytest.fixture
def confine(tmp_path, monkeypatch):
    """Return a function that writes a file of a mock cgroup."""

    def forget():
        machine.usable_memory.cache_clear()
        machine._machine_with.cache_clear()

    def write(name, text):
        (tmp_path / name).write_text(text)
        forget()

    monkeypatch.setattr(cgroup, "_folders", lambda root, controller: [tmp_path])
    yield write
    forget()


def test_a_memory_limit_shapes_the_plan_or_refuses_it(confine, monkeypatch):
    assert numahac.explain(X, "average", "canberra", workers=1).engine == "matrix"
    confine("memory.max", "800000000")
    for limit in (None, "100GB"):
        fitted = numahac.explain(X, "average", "canberra", memory_limit=limit)
        assert fitted.engine == "neighbors"
        assert fitted.memory <= fitted.memory_limit <= 800_000_000
    monkeypatch.setattr(execute, "_execute", lambda *_: pytest.fail("it started"))
    with pytest.raises(ValueError, match="the memory limit is 600 MB"):
        numahac.linkage(X, "average", engine="matrix")


def test_a_cpu_quota_limits_the_team(confine):
    confine("cpu.max", "100000 100000")
    assert numahac.explain(X, "average", "canberra").why_processes == "only one CPU is available"


def test_cpus_and_nodes_that_we_may_not_use_are_named():
    (home, *_), allowed = numahac.Topology.detect().regions, os.sched_getaffinity(0)

    def cluster_on(node, cpus):
        numahac.linkage(X[:2], topology=numahac.Topology([numahac.Region(node, cpus)]))

    with pytest.raises(ValueError, match=r"CPUs \[9999\]"):
        cluster_on(home.node, [9999])
    with pytest.raises(ValueError, match=r"nodes \[999\]"):
        cluster_on(999, home.cpus)
    if barred := sorted(allowed - {home.cpus[0]}):  # these exist, but are taken from us
        os.sched_setaffinity(0, home.cpus[:1])
        try:
            with pytest.raises(ValueError, match=rf"CPUs \[{barred[0]}\]"):
                cluster_on(home.node, barred[:1])
        finally:
            os.sched_setaffinity(0, allowed)


def wait_for_orders(member):
    start = time.process_time()
    while member.next_order():
        member.report_own(None)
    member.report_own(time.process_time() - start)


def test_members_that_share_cores_do_not_spin(start_team):
    cpus = machine.allowed_cpus()[:2]
    team = start_team(numahac.Topology.from_cpus([cpus * 4]))
    team.order(wait_for_orders)
    for _ in range(200):
        team.broadcast(True)
        team.gather()
        time.sleep(0.003)
    team.broadcast(False)
    assert sum(team.gather_each()) < 0.3 * len(cpus)  # spinning would take 0.6 s of each


def compute_until_told(member):
    while not member.ends.broadcast_of[-1].ready():
        pass


def test_two_jobs_do_not_stay_on_one_core_while_others_idle(start_team):
    (home, *_) = numahac.Topology.detect().regions
    if len(home.cpus) < 2 or not Path("/proc/self/schedstat").exists():
        pytest.skip("this needs two CPUs, and the scheduler's statistics")
    fixed, free = (start_team(numahac.Topology.from_cpus([home.cpus[:1]])) for _ in range(2))
    free.seating.allow_moves(True)
    for team in fixed, free:
        team.order(compute_until_told)
    assert free.port.wait(lambda: len(free.seating.affinities[0]) > 1, 30)
    fixed.port.wait(lambda: False, 0.2)
    assert os.sched_getaffinity(free.pids[0]) == set(free.seating.affinities[0]) >= set(home.cpus)
    free.seating.allow_moves(False)
    for team in fixed, free:
        assert (
            os.sched_getaffinity(team.pids[0]) == set(team.seating.affinities[0]) == {home.cpus[0]}
        )


def count_yields(member):
    with mock.patch.object(os, "sched_yield") as spin:
        member.next_order()
    member.report_own(spin.call_count)


def test_a_member_stops_spinning_beside_a_busy_program(start_team, layout):
    if not Path("/proc/self/schedstat").exists():
        pytest.skip("this needs the scheduler's statistics")
    busy, team = start_team(layout(1)), start_team(layout(1))
    for each in team, busy:
        each.order(compute_until_told)
    assert team.port.wait(lambda: os.sched_getscheduler(team.pids[0]) == os.SCHED_OTHER, 30)
    team.order(count_yields)
    team.port.wait(lambda: False, 0.02)
    team.broadcast(None)
    assert team.gather_each() == [0]


def test_only_a_given_topology_is_never_left(layout):
    assert numahac.explain(X, workers=2)._details.may_move
    assert not numahac.explain(X, topology=layout(2))._details.may_move


def footprint(pids):
    """Return the bytes, descriptors and threads of some processes."""
    processes = [psutil.Process(pid) for pid in pids]
    each = [(p.memory_info().rss, p.num_fds(), p.num_threads()) for p in processes]
    return np.sum(each, axis=0)


def test_500_calls_leave_nothing_behind(layout, monkeypatch):
    monkeypatch.setattr(execute, "_QUICK_POINTS", 50)  # so that half have a thread
    rng, teams = np.random.default_rng(0), set()
    engines = ("matrix", "neighbors", "voronoi", "covertree")
    places = ({"workers": 1}, {"topology": layout(2)})

    def call(sizes):
        for points, engine, where in itertools.product(sizes, engines, places):
            result = numahac.run(X[:points], "ward", engine=engine, **where)
            teams.add(tuple(worker.pid for worker in result.stats.workers))

    call([2, 30, 600, 600])  # loads the kernels
    pids = [pid for team in teams for pid in team]
    before = footprint(pids)
    call((2 ** rng.uniform(1, 9, 63)).astype(int))
    wait_until(lambda: np.all(footprint(pids) - before <= (10_000_000, 0, 0)))
    assert len(teams) == 2  # this process alone, and one team


def import_this_module(member):
    member.report_own(None)


def fragment_the_heap(member):
    pieces = [bytes([1]) * 50_000 for _ in range(4000)]
    member.survivors = pieces[::100]
    member.report_own(None)


def test_an_idle_team_sleeps_and_gives_its_memory_back(start_team, layout):
    team = start_team(layout(2))
    team.order(import_this_module)
    team.gather()
    before = footprint(team.pids)[0]
    team.order(fragment_the_heap)
    team.gather()
    wait_until(lambda: footprint(team.pids)[0] < before + 20_000_000)  # it took 20 times that

    def cpu_seconds():
        return sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in team.pids)

    start = cpu_seconds()
    time.sleep(1)
    assert cpu_seconds() - start < 0.1
