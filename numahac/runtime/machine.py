"""What this machine has, and how much of it this process may use."""

import functools
import importlib.util
import os
import re
from dataclasses import dataclass
from pathlib import Path

import psutil

from numahac.runtime import cgroup
from numahac.runtime.cgroup import read_text

ROOT = Path("/")


@dataclass(frozen=True)
class Node:
    id: int
    cpus: tuple[int, ...]
    memory: int
    distances: dict[int, int]


@dataclass(frozen=True)
class Machine:
    nodes: tuple[Node, ...]
    cores: tuple[tuple[int, ...], ...]  # groups of SMT siblings
    l3_groups: tuple[tuple[int, ...], ...]
    allowed_cpus: tuple[int, ...]
    allowed_nodes: tuple[int, ...]  # those that have memory which we may use
    cpu_quota: float | None
    memory: int
    memory_limit: int | None

    @property
    def usable_cpus(self) -> int:
        most = len(self.allowed_cpus)
        return max(1, min(most, round(self.cpu_quota or most)))

    def home_of(self, cpu: int) -> int:
        """Return the node whose memory `cpu` gets on first touch: the nearest that we may use."""
        own = next((node for node in self.nodes if cpu in node.cpus), self.nodes[0])

        def remoteness(node: Node) -> int:
            """As Linux ranks them: a tie goes to a later node, or to one without CPUs."""
            return (
                0 if node is own else own.distances[node.id] + (node.id < own.id) + bool(node.cpus)
            )

        return min(
            (node for node in self.nodes if node.id in self.allowed_nodes), key=remoteness
        ).id

    def chain(self, nodes: set[int]) -> list[int]:
        """Order `nodes` so that neighbours are near: the best greedy walk from any start."""
        distances = {node.id: node.distances for node in self.nodes}

        def walk(start: int) -> tuple[int, list[int]]:
            length, path = 0, [start]
            while left := sorted(nodes.difference(path)):
                step = min(left, key=distances[path[-1]].__getitem__)
                length += distances[path[-1]][step]
                path.append(step)
            return length, path

        return min(map(walk, nodes))[1]


@functools.cache
def can_run_processes() -> bool:
    """Say whether this system has what a team needs. Linux has; Windows and macOS have not."""
    return hasattr(os, "sched_setaffinity") and importlib.util.find_spec("posix_ipc") is not None


def allowed_cpus() -> tuple[int, ...]:
    """Return the CPUs that affinity and cpusets leave to us."""
    if hasattr(os, "sched_getaffinity"):
        return tuple(sorted(os.sched_getaffinity(0)))
    return tuple(range(os.cpu_count() or 1))


@functools.cache
def usable_memory() -> int:
    return min(filter(None, (psutil.virtual_memory().total, cgroup.memory_limit(ROOT))))


def _parse_list(text: str) -> tuple[int, ...]:
    """Read the kernel's form, such as "0-3,8"."""
    ranges = (part.split("-") for part in text.split(",") if part)
    return tuple(number for ends in ranges for number in range(int(ends[0]), int(ends[-1]) + 1))


def _read_nodes(root: Path) -> tuple[Node, ...]:
    folder = root / "sys/devices/system/node"
    online = _parse_list(read_text(folder / "online"))
    nodes = []
    for number in online:
        own = folder / f"node{number}"
        total = re.search(r"MemTotal:\s*(\d+)", read_text(own / "meminfo"))
        distances = dict(zip(online, map(int, read_text(own / "distance").split()), strict=False))
        if not total or len(distances) < len(online):
            return ()
        cpus = _parse_list(read_text(own / "cpulist"))
        nodes.append(Node(number, cpus, int(total[1]) * 1024, distances))
    return tuple(nodes)


def _groups(files: list[Path]) -> tuple[tuple[int, ...], ...]:
    return tuple(sorted({_parse_list(read_text(file)) for file in files} - {()}))


def read_machine(root: Path = ROOT) -> Machine:
    """Describe the machine whose /proc and /sys are under `root`. Without NUMA, it is one node."""
    cpus, memory = allowed_cpus(), psutil.virtual_memory().total
    nodes = _read_nodes(root) or (Node(0, cpus, memory, {0: 10}),)
    permitted = re.search(r"Mems_allowed_list:\s*(\S+)", read_text(root / "proc/self/status"))
    usable = [node.id for node in nodes if node.memory]
    allowed = [node for node in usable if permitted and node in _parse_list(permitted[1])]
    folders = [root / f"sys/devices/system/cpu/cpu{cpu}" for cpu in cpus]
    caches = [cache for folder in folders for cache in folder.glob("cache/index*")]
    return Machine(
        nodes=nodes,
        cores=_groups([folder / "topology/thread_siblings_list" for folder in folders]),
        l3_groups=_groups([c / "shared_cpu_list" for c in caches if read_text(c / "level") == "3"]),
        allowed_cpus=cpus,
        allowed_nodes=tuple(allowed or usable),
        cpu_quota=cgroup.cpu_quota(root),
        memory=memory,
        memory_limit=cgroup.memory_limit(root),
    )


def this_machine() -> Machine:
    """Describe this machine. It is read again only when the allowed CPUs change."""
    return _machine_with(allowed_cpus())


@functools.lru_cache(maxsize=1)
def _machine_with(cpus: tuple[int, ...]) -> Machine:
    return read_machine()
