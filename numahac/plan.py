"""Decide how a job will run. The choice of processes never changes the result."""

from dataclasses import dataclass
from typing import NamedTuple

from numahac.engines import neighbors
from numahac.inputs import Job, choose
from numahac.runtime import pool
from numahac.runtime.machine import can_run_processes, this_machine, usable_memory
from numahac.runtime.topology import Topology, check_usable, whole_number
from numahac.sizes import format_size, parse_size

ENGINES = ("auto", "neighbors")
HANDSHAKES = ("unidirectional",)

_SAFE_SHARE = 0.75  # of the machine's or the cgroup's memory
_REGION_BYTES, _MEMBER_BYTES = 110_000_000, 8_000_000  # an interpreter with numba; a fork of it

# In seconds of work for one core.
_WORTH_A_WARM_TEAM = 0.02
_WORTH_STARTING_A_TEAM = 2.0


@dataclass(frozen=True)
class Plan:
    """How a job will run. It prints as a short report.

    Attributes
    ----------
    method, metric : str
    points, distinct, columns : int
        The rows, how many of them differ, and their length.
    engine, why : str
        The engine, and the reason for it.
    topology : Topology or None
        The team's regions, or None if the calling process works alone.
    why_processes : str
        The reason for that.
    handshake : str
    memory, memory_limit : int
        Bytes: what the input, the work and the team's processes need together, and what they may.
    """

    method: str
    metric: str
    points: int
    distinct: int
    columns: int
    engine: str
    why: str
    topology: Topology | None
    why_processes: str
    handshake: str
    memory: int
    memory_limit: int

    @property
    def processes(self) -> int:
        """The number of processes started for the job, beside the caller."""
        return self.topology.workers if self.topology else 0

    def __str__(self) -> str:
        distinct = f" ({self.distinct:,} distinct)" if self.distinct < self.points else ""
        team = f"{self.processes} pinned, {self.handshake} handshake" if self.topology else "none"
        regions = str(self.topology).splitlines() if self.topology else []
        lines = [
            f"{self.method} linkage, {self.metric}: {self.points:,} x {self.columns:,}{distinct}",
            f"  engine     {self.engine}: {self.why}",
            f"  processes  {team}: {self.why_processes}",
            *(f"             {region}" for region in regions),
            f"  memory     {format_size(self.memory)} of {format_size(self.memory_limit)} allowed",
        ]
        return "\n".join(lines)

    def _repr_pretty_(self, printer: object, cycle: bool) -> None:
        printer.text(str(self))  # type: ignore[attr-defined]


class Options(NamedTuple):
    engine: str
    topology: Topology | None
    workers: int | None
    handshake: str
    memory_limit: int


def check_options(
    engine: str,
    topology: Topology | None,
    workers: int | None,
    handshake: str,
    memory_limit: float | str | None,
) -> Options:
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
        choose(handshake, HANDSHAKES, "handshake"),
        limit,
    )


class _Ledger:
    """Work done without a team that one would have shared. Enough of it pays for starting one."""

    seconds = 0.0


def record_run(plan: Plan) -> None:
    seconds = neighbors.estimate_seconds(plan.distinct, plan.columns)
    if plan.topology:
        _Ledger.seconds = 0.0
    elif seconds >= _WORTH_A_WARM_TEAM and plan.why_processes == _TOO_SHORT:
        _Ledger.seconds += seconds


_TOO_SHORT = "starting processes would take longer than they save"


def _choose_team(options: Options, seconds: float) -> tuple[Topology | None, str]:
    if options.workers == 1:
        return None, "workers=1"
    if options.topology is None and options.workers is None and seconds < _WORTH_A_WARM_TEAM:
        return None, "the job is small"
    if not can_run_processes():
        return None, "this system lacks POSIX IPC or CPU affinity"
    if options.topology:
        return options.topology, "the topology was given"
    topology = Topology.detect(options.workers)
    if options.workers:
        return topology, f"workers={options.workers}"
    if topology.workers == 1:
        return None, "only one CPU is available"
    if seconds + _Ledger.seconds < _WORTH_STARTING_A_TEAM and not pool.is_warm(topology):
        return None, _TOO_SHORT
    return topology, "one for each available CPU"


def _memory(job: Job, topology: Topology | None) -> int:
    (points, columns), slots = job.rows.shape, len(job.sizes)
    members = topology.workers if topology else 1
    needed = job.rows.nbytes + 128 * points + neighbors.estimate_bytes(slots, columns, members)
    if topology:
        needed += _REGION_BYTES * len(topology.regions) + _MEMBER_BYTES * members
    return needed


def make_plan(job: Job, options: Options) -> Plan:
    (points, columns), slots = job.rows.shape, len(job.sizes)
    topology, why_processes = _choose_team(options, neighbors.estimate_seconds(slots, columns))
    memory = _memory(job, topology)
    if memory > options.memory_limit and topology and not (options.topology or options.workers):
        topology, why_processes = None, "processes would not fit in the memory limit"
        memory = _memory(job, None)
    if memory > options.memory_limit:
        raise ValueError(
            f"this job needs {format_size(memory)} ({memory} bytes), the input included, "
            f"but the memory limit is {format_size(options.memory_limit)}"
        )
    why = (
        "this linkage needs no distance matrix" if options.engine == "auto" else "it was asked for"
    )
    return Plan(
        method=job.method,
        metric=job.metric.name,
        points=points,
        distinct=slots,
        columns=columns,
        engine="neighbors",
        why=why,
        topology=topology,
        why_processes=why_processes,
        handshake=options.handshake,
        memory=memory,
        memory_limit=options.memory_limit,
    )
