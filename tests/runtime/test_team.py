import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

import numahac
from numahac.runtime import pool, ring
from numahac.runtime.team import Team

pytestmark = pytest.mark.usefixtures("no_leaks")

X = np.random.default_rng(0).normal(size=(1500, 4))


def wait_until(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_members_are_pinned_processes_with_a_block_each(layout):
    affinity, topology = os.sched_getaffinity(0), layout(2, 1)
    workers = numahac.run(X, "ward", engine="neighbors", topology=topology).stats.workers
    assert [worker.region for worker in workers] == [0, 0, 1]
    parents = [psutil.Process(worker.pid).ppid() for worker in workers]
    assert parents == [os.getpid(), workers[0].pid, os.getpid()]
    cpus = [cpu for region in topology.regions for cpu in region.cpus]
    for rank, (worker, cpu) in enumerate(zip(workers, cpus, strict=True)):
        assert worker.cpus == (cpu,)
        assert os.sched_getaffinity(worker.pid) == {cpu}
        assert worker.pairs > 0
        maps = Path(f"/proc/{worker.pid}/maps").read_text()
        assert re.search(rf"/dev/shm/numahac-\w+-{rank} \(deleted\)", maps)
    assert os.sched_getaffinity(0) == affinity


def test_the_team_stays_warm_then_leaves(layout, monkeypatch):
    first = numahac.run(X, engine="neighbors", topology=layout(2)).stats.workers
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.1)
    assert numahac.run(X, engine="neighbors", topology=layout(2)).stats.workers == first
    wait_until(lambda: not any(psutil.pid_exists(worker.pid) for worker in first))


def kill_self(member, rank):
    if member.rank == rank:
        os.kill(os.getpid(), signal.SIGKILL)
    member.report_own(None)


def divide_by_zero(member, rank):
    member.report_own(1 / (member.rank - rank))


@pytest.mark.parametrize(
    ("order", "rank", "fault", "message"),
    [
        (kill_self, 0, numahac.WorkerError, "the master of region 0 .* SIGKILL"),
        (kill_self, 2, numahac.WorkerError, "a worker of region 1 .* SIGKILL"),
        (divide_by_zero, 2, ZeroDivisionError, "in divide_by_zero"),
    ],
)
def test_a_fault_in_a_member_reaches_the_caller(order, rank, fault, message, layout):
    team = Team(layout(1, 2), ring.load_kernels)
    team.order(order, rank)
    with pytest.raises(fault, match=message):
        team.gather()
    team.close()


@pytest.mark.parametrize("rank", [0, 1])
def test_a_team_that_died_while_idle_is_replaced(rank, layout):
    first = numahac.run(X, topology=layout(2))
    os.kill(first.stats.workers[rank].pid, signal.SIGKILL)
    wait_until(lambda: all(has_ended(worker.pid) for worker in first.stats.workers))
    np.testing.assert_array_equal(numahac.linkage(X, topology=layout(2)), first.Z)
    wait_until(lambda: not psutil.pid_exists(first.stats.workers[1].pid))


def stay_silent(member):
    pass


def test_what_a_signal_handler_raises_ends_a_wait(layout):
    team = Team(layout(1), ring.load_kernels)
    team.order(stay_silent)
    before = signal.signal(signal.SIGALRM, lambda *_: sys.exit("alarm"))
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(SystemExit, match="alarm"):
        team.gather()
    signal.signal(signal.SIGALRM, before)
    team.close()


def test_threads_take_turns(layout):
    def cluster(count):
        return numahac.linkage(X[:count], "ward", topology=layout(2))

    counts = range(100, 500, 50)
    with ThreadPoolExecutor(4) as threads:
        for count, Z in zip(counts, threads.map(cluster, counts), strict=True):
            np.testing.assert_array_equal(Z, numahac.linkage(X[:count], "ward"))


JOB = """
import numahac
def job(_=None):
    result = numahac.run([[0], [1], [5]], workers=2)
    assert result.Z[:, 2].tolist() == [1, 4]
    return [worker.pid for worker in result.stats.workers]
"""

HOSTS = {
    "unguarded script": "print(job())",
    "stdin": "print(job())",
    "killed caller": "import os; print(job(), flush=True); os.kill(os.getpid(), 9)",
    "joblib": "import joblib; print(joblib.Parallel(2)(joblib.delayed(job)() for _ in 'ab'))",
    "pool forked after a call": """
import multiprocessing, warnings
warnings.simplefilter("ignore", DeprecationWarning)
before = job()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(job, range(2)))
assert job() == before
""",
    "jupyter": f"""
from ipykernel.inprocess.manager import InProcessKernelManager
import sys
manager = InProcessKernelManager()
manager.start_kernel()
manager.client().execute({JOB!r} + "pids = job()")
print(manager.kernel.shell.user_ns["pids"], file=sys.__stdout__)
""",
}


@pytest.mark.parametrize("host", HOSTS)
def test_a_team_starts_from_any_host_and_ends_with_it(host, tmp_path, child_environment):
    numahac.linkage(X, workers=2)  # the compile notice would be noise below
    (tmp_path / "scripts").mkdir()
    script = tmp_path / "scripts/host.py"
    script.write_text(JOB + HOSTS[host])
    if host == "unguarded script":
        (tmp_path / "numpy.py").write_text("raise SystemExit('imported from the cwd')")
    done = subprocess.run(
        [sys.executable, "-" if host == "stdin" else script],
        input=script.read_text(),
        cwd=tmp_path,
        env=child_environment
        | {"IPYTHONDIR": str(tmp_path), "PYDEVD_DISABLE_FILE_VALIDATION": "1"},
        capture_output=True,
        text=True,
        check=False,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (-9 if host == "killed caller" else 0, "")
    pids = [int(pid) for pid in re.findall(r"\d+", done.stdout)]
    assert len(pids) >= 2
    wait_until(lambda: all(map(has_ended, pids)))
