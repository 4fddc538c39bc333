import json
import subprocess
import sys
from pathlib import Path

import pytest

from numahac import Topology
from numahac.cli.main import main
from numahac.runtime import placement

pytestmark = pytest.mark.usefixtures("no_leaks")


def test_demo_shows_the_plan_and_the_time(capsys):
    assert main(["demo", "--points", "500", "--workers", "2"]) == 0
    output = capsys.readouterr().out
    for part in ("ward linkage, euclidean: 500 x 64", "2 pinned", "Done in", "500 points at"):
        assert part in output


def test_an_error_is_one_line(capsys):
    assert main(["demo", "--points", "9", "--method", "best"]) == 1
    assert capsys.readouterr().err.startswith("numahac: method must be one of")


def test_topology_tool(child_environment):
    tool = Path(__file__).parents[2] / "tools/topology.py"
    output = subprocess.check_output([sys.executable, tool], env=child_environment, text=True)
    for part in (
        "Node",
        "distances",
        "SMT siblings",
        "L3 groups",
        "CPU quota",
        "Chain",
        "region 0",
    ):
        assert part in output


def test_json_output_is_a_topology(capsys):
    assert main(["topology", "--json"]) == 0
    assert Topology.from_json(capsys.readouterr().out) == Topology.detect()


def test_check_finds_each_block_on_its_node(capsys, tmp_path, layout):
    (tmp_path / "t.json").write_text(layout(2, 1).to_json())
    assert main(["topology", "--check", "--json", "--topology", str(tmp_path / "t.json")]) == 0
    members = json.loads(capsys.readouterr().out)["placement"]
    assert [member["region"] for member in members] == [0, 0, 1]
    if Path("/proc/self/numa_maps").exists():
        assert all(member["pages"][str(member["node"])] > 100 for member in members)


def test_check_fails_on_a_remote_page(capsys, monkeypatch):
    remote = placement.Placement(
        pid=1, region=0, node=0, cpus=(0,), pages={0: 9}, matrix_pages={1: 1}
    )
    monkeypatch.setattr(placement, "survey", lambda topology: [remote])
    assert main(["topology", "--check"]) == 1
    assert "NOT all on node 0" in capsys.readouterr().out
