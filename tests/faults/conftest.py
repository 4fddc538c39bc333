import subprocess
import sys

import pytest

from numahac.runtime import ring
from numahac.runtime.team import Team


@pytest.fixture(autouse=True)
def _nothing_is_left(no_leaks):
    pass


@pytest.fixture
def start_team(no_leaks):
    """Return a function that starts a team outside the pool, for orders of a test's own."""
    teams = []

    def start(topology):
        teams.append(Team(topology, ring.load_kernels))
        return teams[-1]

    yield start
    for team in teams:
        team.close()


@pytest.fixture
def start_python(child_environment):
    """Return a function that starts a program, with pipes for what it prints."""

    def start(program, *arguments, through=(), cwd=None, **environment):
        return subprocess.Popen(
            [*through, sys.executable, "-c", program, *map(str, arguments)],
            env=child_environment | {name: str(value) for name, value in environment.items()},
            cwd=cwd,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start


@pytest.fixture(scope="session")
def own_mounts():
    """Return a function that gives the command to run a program after a private `mount`."""

    def through(mount):
        return ["unshare", "-rm", "sh", "-c", f'{mount} && exec "$@"', "sh"]

    trial = "unshare -rm mount -t tmpfs tmpfs /dev/shm"
    if subprocess.run(trial, shell=True, capture_output=True, check=False).returncode:
        pytest.skip("this system refuses private mounts")
    return through
