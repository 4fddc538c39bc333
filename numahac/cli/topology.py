"""Show this machine's NUMA layout, its limits, and the team that would run on it."""

import argparse
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from numahac.runtime.machine import Machine, can_run_processes, this_machine
from numahac.runtime.topology import Topology, check_usable
from numahac.sizes import format_size

if TYPE_CHECKING:
    from numahac.runtime.placement import Placement


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print what Topology.from_json reads")
    parser.add_argument("--check", action="store_true", help="start a team, and find its pages")
    layout = parser.add_mutually_exclusive_group()
    layout.add_argument("--workers", type=int, help="lay out this many workers")
    layout.add_argument("--topology", type=Path, metavar="FILE", help="use this JSON layout")


def run(options: argparse.Namespace) -> int:
    machine = this_machine()
    if options.topology:
        topology = Topology.from_json(options.topology.read_bytes())
        check_usable(topology, machine)
    else:
        topology = Topology.detect(options.workers)
    placements = _survey(topology) if options.check else []
    if options.json:
        found = {"placement": [asdict(member) for member in placements]} if placements else {}
        print(json.dumps(json.loads(topology.to_json()) | {"machine": asdict(machine)} | found))
    else:
        print(*_describe(machine, topology), *map(_describe_placement, placements), sep="\n")
    return 0 if all(member.is_local for member in placements) else 1


def _survey(topology: Topology) -> list["Placement"]:
    if not can_run_processes():
        raise OSError("this system lacks POSIX IPC or CPU affinity, so it cannot start a team")
    from numahac.runtime.placement import survey  # needs both

    return survey(topology)


def _ranges(numbers: Iterable[int]) -> str:
    """Write numbers as the kernel does, such as "0-3,8"."""
    listed = sorted(numbers)
    starts = (number for number in listed if number - 1 not in listed)
    stops = (number for number in listed if number + 1 not in listed)
    runs = (f"{a}-{b}" if b > a else str(a) for a, b in zip(starts, stops, strict=True))
    return ",".join(runs) or "none"


def _describe(machine: Machine, topology: Topology) -> Iterable[str]:
    for node in machine.nodes:
        distances = " ".join(map(str, node.distances.values()))
        memory = format_size(node.memory)
        yield f"Node {node.id:<9}CPUs {_ranges(node.cpus)}; memory {memory}; distances {distances}"
    shared_cores = [core for core in machine.cores if len(core) > 1]
    limit = machine.memory_limit
    rows = {
        "SMT siblings": " ".join(map(_ranges, shared_cores)) or "none",
        "L3 groups": " ".join(map(_ranges, machine.l3_groups)) or "unknown",
        "Allowed": f"CPUs {_ranges(machine.allowed_cpus)}; nodes {_ranges(machine.allowed_nodes)}",
        "CPU quota": f"{machine.cpu_quota:g} CPUs" if machine.cpu_quota else "none",
        "Memory": f"{format_size(machine.memory)}; limit {format_size(limit) if limit else 'none'}",
        "Chain": " - ".join(f"node {region.node}" for region in topology.regions),
        "Layout": str(topology).replace("\n", "\n" + " " * 14),
    }
    yield from (f"{name:<14}{value}" for name, value in rows.items())


def _describe_placement(member: "Placement") -> str:
    counts = Counter(member.pages) + Counter(member.matrix_pages)
    pages = ", ".join(f"{count} pages on node {node}" for node, count in counts.items())
    verdict = "local" if member.is_local else f"NOT all on node {member.node}"
    found = f"{pages}: {verdict}" if pages else "this kernel does not report page placement"
    return f"Process {member.pid:<6} region {member.region}, CPU {_ranges(member.cpus)}: {found}"
