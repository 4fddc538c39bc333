"""Check the arguments that say how a job is to run."""

from typing import Any, NamedTuple

from numahac import threads
from numahac.arguments import choose, flag, whole_number
from numahac.parallel.dask.cluster import Cluster, check_client
from numahac.runtime.machine import can_run_processes, this_machine, usable_memory
from numahac.runtime.topology import Topology, check_usable
from numahac.sizes import parse_size

ENGINES = ("auto", "neighbors", "voronoi", "covertree", "matrix")
PARTITIONS = ("auto", "voronoi", "kd", "grid", "block")
HANDSHAKES = ("unidirectional", "bidirectional")
PLACEMENTS = ("local", "central")

_SAFE_SHARE = 0.75  # of the machine's or the cgroup's memory


class Options(NamedTuple):
    engine: str
    topology: Topology | None
    workers: int | None
    cluster: Cluster | None
    handshake: str
    placement: str
    partition: str
    memory_limit: int
    optimal_ordering: bool

    @property
    def threads(self) -> int:
        """How many the calling process may use."""
        if self.cluster:
            return 1
        workers = self.topology.workers if self.topology else self.workers
        return min(workers or threads.MOST, threads.MOST, this_machine().usable_cpus)


def check_options(
    optimal_ordering: bool,
    *,
    engine: str,
    topology: Topology | None,
    workers: int | None,
    client: Any,
    handshake: str,
    placement: str,
    partition: str,
    memory_limit: float | str | None,
) -> Options:
    if client is not None and (topology is not None or workers is not None):
        other = "workers" if topology is None else "topology"
        raise ValueError(
            f"give client or {other}, not both: a client's cluster has its own workers"
        )
    if topology is not None:
        if not isinstance(topology, Topology):
            raise TypeError(f"topology must be a numahac.Topology, not {topology!r}")
        if workers is not None:
            raise ValueError("give topology or workers, not both: a topology fixes the workers")
        if can_run_processes():
            check_usable(topology, this_machine())
    if memory_limit is None:
        limit = int(_SAFE_SHARE * usable_memory())
    else:
        limit = min(parse_size(memory_limit, "memory_limit"), usable_memory())
    return Options(
        choose(engine, ENGINES, "engine"),
        topology,
        None if workers is None else whole_number(workers, "workers", least=1),
        None if client is None else check_client(client),
        choose(handshake, HANDSHAKES, "handshake"),
        choose(placement, PLACEMENTS, "placement"),
        choose(partition, PARTITIONS, "partition"),
        limit,
        flag(optimal_ordering, "optimal_ordering"),
    )
