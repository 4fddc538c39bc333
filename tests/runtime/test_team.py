import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import numahac
from numahac.runtime import pool
from tests.waiting import is_gone, wait_until

pytestmark = pytest.mark.usefixtures("no_leaks")

X = np.random.default_rng(0).normal(size=(1500, 4))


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
        assert re.search(rf"/dev/shm/numahac-\w+-\w+-{rank} \(deleted\)", maps)
    assert os.sched_getaffinity(0) == affinity


def test_the_team_stays_warm_then_leaves(layout, monkeypatch):
    first = numahac.run(X, engine="neighbors", topology=layout(2)).stats.workers
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.1)
    assert numahac.run(X, engine="neighbors", topology=layout(2)).stats.workers == first
    wait_until(lambda: not any(psutil.pid_exists(worker.pid) for worker in first))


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
    numahac.linkage([[0], [1], [5]], workers=2)  # the compile notice would be noise below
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
    wait_until(lambda: all(map(is_gone, pids)))
