"""Topology as a value: which regions there are, in chain order, and which CPUs each has."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from numahac.arguments import whole_number
from numahac.runtime.machine import Machine, this_machine

FORMAT_VERSION = 1


def _listed(values: object, name: str) -> tuple[object, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list, not {values!r}")
    if not (listed := tuple(values)):
        raise ValueError(f"{name} must not be empty")
    return listed


def _cpu_list(cpus: object) -> tuple[int, ...]:
    return tuple(whole_number(cpu, "a CPU") for cpu in _listed(cpus, "a region's CPUs"))


@dataclass(frozen=True, init=False)
class Region:
    """A NUMA node's share of the team: one pinned process for each CPU listed.

    Parameters
    ----------
    node : int
        The node on which the region's memory should lie. Memory follows the CPUs.
    cpus : iterable of int
        The first hosts the region's master. A CPU may repeat.

    Examples
    --------
    >>> Region(node=0, cpus=[0, 1])
    Region(node=0, cpus=(0, 1))
    """

    node: int
    cpus: tuple[int, ...]

    def __init__(self, node: int, cpus: Iterable[int]) -> None:
        object.__setattr__(self, "node", whole_number(node, "a region's node"))
        object.__setattr__(self, "cpus", _cpu_list(cpus))


@dataclass(frozen=True, init=False)
class Topology:
    """The regions of a team, in the order in which their masters are chained.

    Parameters
    ----------
    regions : iterable of Region

    Examples
    --------
    >>> topology = Topology([Region(0, [0, 1]), Region(1, [2, 3])])
    >>> topology.workers
    4
    >>> Topology.from_json(topology.to_json()) == topology
    True
    """

    regions: tuple[Region, ...]

    def __init__(self, regions: Iterable[Region]) -> None:
        listed = _listed(regions, "a topology's regions")
        for region in listed:
            if not isinstance(region, Region):
                raise TypeError(f"expected a Region, not {region!r}; see Topology.from_cpus")
        object.__setattr__(self, "regions", listed)

    @property
    def workers(self) -> int:
        """The number of processes, region masters included."""
        return sum(len(region.cpus) for region in self.regions)

    @classmethod
    def detect(cls, workers: int | None = None) -> "Topology":
        """Return one region for each NUMA node, within our affinity, cpuset and CPU quota.

        `workers` asks for exactly that many: spread over the nodes, on whole cores first.
        """
        return lay_out(this_machine(), workers)

    @classmethod
    def from_cpus(cls, groups: Iterable[Iterable[int]]) -> "Topology":
        """Return one region for each list of CPUs, on the node of its first CPU."""
        lists = [_cpu_list(cpus) for cpus in _listed(groups, "the groups of CPUs")]
        return cls(Region(this_machine().home_of(cpus[0]), cpus) for cpus in lists)

    def to_json(self) -> str:
        """Return the text that `from_json` reads."""
        regions = [{"node": region.node, "cpus": region.cpus} for region in self.regions]
        return json.dumps({"version": FORMAT_VERSION, "regions": regions})

    @classmethod
    def from_json(cls, text: str | bytes) -> "Topology":
        """Read what `to_json` or `numahac topology --json` wrote."""
        try:
            stored = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
            if stored["version"] != FORMAT_VERSION:
                found = stored["version"]
                raise ValueError(f"it has version {found!r}, and we read {FORMAT_VERSION}")
            return cls(Region(region["node"], region["cpus"]) for region in stored["regions"])
        except KeyError as missing:
            raise ValueError(f"not a topology in JSON: {missing} is missing") from None
        except (TypeError, ValueError) as fault:
            raise ValueError(f"not a topology in JSON: {fault}") from None

    def __str__(self) -> str:
        return "\n".join(
            f"region {index}: node {region.node}, CPUs {' '.join(map(str, region.cpus))}"
            for index, region in enumerate(self.regions)
        )


def lay_out(machine: Machine, workers: int | None) -> Topology:
    workers = machine.usable_cpus if workers is None else workers
    sibling_rank = {cpu: rank for core in machine.cores for rank, cpu in enumerate(core)}
    homes = {cpu: machine.home_of(cpu) for cpu in machine.allowed_cpus}
    taken: Counter[tuple[int, int]] = Counter()
    turns = []
    for cpu, home in homes.items():
        rank = sibling_rank.get(cpu, 0)
        turns.append((rank, taken[home, rank], cpu))
        taken[home, rank] += 1
    best_first = itertools.cycle(cpu for *_, cpu in sorted(turns))
    chosen = sorted(itertools.islice(best_first, whole_number(workers, "workers", least=1)))
    chain = machine.chain({homes[cpu] for cpu in chosen})
    return Topology(Region(node, [cpu for cpu in chosen if homes[cpu] == node]) for node in chain)


def check_usable(topology: Topology, machine: Machine) -> None:
    """Refuse a topology that names CPUs or nodes which this process may not use."""
    cpus = {cpu for region in topology.regions for cpu in region.cpus}
    nodes = {region.node for region in topology.regions}
    for kind, named, allowed in (
        ("CPUs", cpus, machine.allowed_cpus),
        ("nodes", nodes, machine.allowed_nodes),
    ):
        if barred := sorted(named.difference(allowed)):
            raise ValueError(
                f"the topology names {kind} {barred}, but this process may use only {list(allowed)}"
            )
