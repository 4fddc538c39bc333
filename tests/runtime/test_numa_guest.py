"""Real page placement, in emulated machines with several nodes. Minutes each: `--numa-guest`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("machine", "regions"),
    [
        ("--nodes 2 --cpus-each 2", {0: [0, 1], 1: [2, 3]}),
        ("--nodes 4", {0: [0], 1: [1], 2: [2], 3: [3]}),
        ("--nodes 2 --odd", {0: [0], 1: [1], 3: [2]}),  # node 2 has no memory, and node 3 no CPU
    ],
)
def test_every_process_runs_on_its_node_and_owns_pages_there(machine, regions, pytestconfig):
    if not pytestconfig.getoption("numa_guest"):
        pytest.skip("boots QEMU; pass --numa-guest")
    guest = [sys.executable, "tools/numa_guest.py", *machine.split(), "--"]
    check = [sys.executable, "-m", "numahac", "topology", "--check", "--json"]
    output = subprocess.run([*guest, *check], cwd=ROOT, capture_output=True, text=True, check=False)
    assert output.returncode == 0, output.stdout + output.stderr
    members = json.loads(output.stdout.splitlines()[-1])["placement"]
    print(*members, sep="\n")
    expected = [(node, [cpu]) for node, cpus in regions.items() for cpu in cpus]
    assert [(member["node"], member["cpus"]) for member in members] == expected
    for member in members:
        for pages in member["pages"], member["matrix_pages"]:
            assert list(pages) == [str(member["node"])]
