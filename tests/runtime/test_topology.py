import codecs
import os

import pytest

from numahac import Region, Topology
from numahac.runtime import machine
from numahac.runtime.topology import lay_out

NODES = "sys/devices/system/node"


@pytest.fixture
def fake(tmp_path, monkeypatch):
    """Return a function that reads a machine made of the given files."""

    def read(files, cpus=range(16)):
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(cpus))
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        return machine.read_machine(tmp_path)

    return read


def four_nodes():
    """Two cores a node, with siblings n and n + 8. The nodes lie in the line 0, 2, 1, 3."""
    position = [0, 2, 1, 3]
    files = {f"{NODES}/online": "0-3"}
    for node in range(4):
        first = 2 * node
        distances = (10 + 10 * abs(position[node] - other) for other in position)
        files |= {
            f"{NODES}/node{node}/cpulist": f"{first}-{first + 1},{first + 8}-{first + 9}",
            f"{NODES}/node{node}/meminfo": f"Node {node} MemTotal:   1048576 kB",
            f"{NODES}/node{node}/distance": " ".join(map(str, distances)),
        }
    for cpu in range(16):
        folder = f"sys/devices/system/cpu/cpu{cpu}"
        files |= {
            f"{folder}/topology/thread_siblings_list": f"{cpu % 8},{cpu % 8 + 8}",
            f"{folder}/cache/index3/level": "3",
            f"{folder}/cache/index3/shared_cpu_list": "0-3,8-11" if cpu % 8 < 4 else "4-7,12-15",
        }
    return files


def regions(topology):
    return [(region.node, list(region.cpus)) for region in topology.regions]


def test_regions_are_chained_by_distance(fake):
    found = fake(four_nodes())
    assert regions(lay_out(found, None)) == [
        (0, [0, 1, 8, 9]),
        (2, [4, 5, 12, 13]),
        (1, [2, 3, 10, 11]),
        (3, [6, 7, 14, 15]),
    ]
    assert found.cores[0] == (0, 8)
    assert found.l3_groups[1] == (4, 5, 6, 7, 12, 13, 14, 15)


def test_few_workers_spread_over_nodes_and_whole_cores(fake):
    assert regions(lay_out(fake(four_nodes()), 5)) == [(0, [0, 1]), (2, [4]), (1, [2]), (3, [6])]


def test_affinity_is_honoured(fake):
    assert regions(lay_out(fake(four_nodes(), cpus=[1, 6, 7]), None)) == [(0, [1]), (3, [6, 7])]


@pytest.mark.parametrize(
    "change",
    [
        {f"{NODES}/node3/meminfo": "Node 3 MemTotal: 0 kB"},
        {"proc/self/status": "Mems_allowed_list:\t0-2"},
    ],
)
def test_cpus_without_usable_memory_join_the_nearest_node(fake, change):
    assert regions(lay_out(fake(four_nodes() | change, cpus=[2, 6]), None)) == [(1, [2, 6])]


def test_a_tie_between_nodes_falls_as_in_linux(fake):
    files = four_nodes() | {f"{NODES}/node2/meminfo": "Node 2 MemTotal: 0 kB"}
    assert fake(files | {f"{NODES}/node2/distance": "20 20 10 20"}).home_of(4) == 3
    assert fake(files | {f"{NODES}/node1/cpulist": ""}).home_of(4) == 1


def test_without_numa_information_there_is_one_region(fake):
    assert regions(lay_out(fake({}, cpus=[3, 5]), None)) == [(0, [3, 5])]


def test_more_workers_than_cpus_repeat_them(fake):
    assert regions(lay_out(fake({}, cpus=[0, 1]), 3)) == [(0, [0, 0, 1])]


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/outer/inner",
            "sys/fs/cgroup/outer/inner/cpu.max": "max 100000",
            "sys/fs/cgroup/outer/inner/memory.max": "max",
            "sys/fs/cgroup/outer/cpu.max": "300000 100000",
            "sys/fs/cgroup/outer/memory.max": "5000",
            "sys/fs/cgroup/memory.max": "9000",
        },
        {
            "proc/self/cgroup": "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n2:cpuset:/",
            "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "150000",
            "sys/fs/cgroup/cpu/cpu.cfs_period_us": "50000",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "5000",
        },
    ],
    ids=["version 2", "version 1 in a container"],
)
def test_cgroup_limits(fake, files):
    found = fake(files)
    assert (found.cpu_quota, found.memory_limit) == (3, 5000)
    assert lay_out(found, None).workers == 3


def test_cgroup_without_limits(fake):
    found = fake(
        {
            "proc/self/cgroup": "4:memory:/\n3:cpu:/",
            "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1",
            "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712",
        }
    )
    assert (found.cpu_quota, found.memory_limit) == (None, None)


VERSION_1 = '{"version": 1, "regions": [{"node": 1, "cpus": [2, 2]}, {"node": 0, "cpus": [0]}]}'


@pytest.mark.parametrize(
    "saved",
    [
        VERSION_1,
        "\ufeff" + VERSION_1,
        codecs.BOM_UTF8 + VERSION_1.encode(),
        VERSION_1.encode("utf-16"),
    ],
)
def test_json_version_1_stays_readable(saved):
    topology = Topology.from_json(saved)
    assert topology == Topology([Region(1, [2, 2]), Region(0, range(1))])
    assert topology.to_json() == VERSION_1


@pytest.mark.parametrize(
    ("build", "fault", "message"),
    [
        (lambda: Topology([]), ValueError, "must not be empty"),
        (lambda: Topology([[0, 1]]), TypeError, "from_cpus"),
        (lambda: Topology.from_cpus([0, 1]), TypeError, "CPUs must be a list"),
        (lambda: Region(0, []), ValueError, "must not be empty"),
        (lambda: Region(0, [-1]), ValueError, "at least 0"),
        (lambda: Region("0", [0]), TypeError, "whole number"),
        (lambda: Topology.from_json("{"), ValueError, "not a topology"),
        (lambda: Topology.from_json("[]"), ValueError, "not a topology"),
        (lambda: Topology.from_json('{"version": 1}'), ValueError, "'regions' is missing"),
        (lambda: Topology.from_json('{"version": 2}'), ValueError, "version 2"),
    ],
)
def test_bad_topologies(build, fault, message):
    with pytest.raises(fault, match=message):
        build()
