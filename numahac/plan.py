"""Decide how a job will run. The engine follows from the input and the memory limit alone."""

import shutil
from dataclasses import dataclass, field
from typing import NamedTuple

import cloudpickle

from numahac.inputs import Job
from numahac.metrics.table import PRECOMPUTED
from numahac.options import Options
from numahac.parallel.dask.cluster import Cluster
from numahac.reordering import check_size
from numahac.routes.choice import PARTITIONED, choose_engine
from numahac.routes.route import Footprint, Route, Spread, process_bytes
from numahac.runtime import pool
from numahac.runtime.machine import can_run_processes
from numahac.runtime.mapped import FileSpan, file_behind
from numahac.runtime.topology import Topology
from numahac.sizes import format_size

_SLOT_BYTES, _RESULT_BYTES = 32, 96  # for each row; the result is made once the engine has gone
_BEST_PARTITION = "kd"
_RING_SPACE = 4_000_000  # in /dev/shm, for each member

# In seconds of work for one core.
_WORTH_A_WARM_TEAM = 0.05
_WORTH_STARTING_A_TEAM = 2.0
_WORTH_REPLACING_THREADS = 10.0  # where they can use every CPU, all on one node

_TOO_SHORT = "starting processes would take longer than they save"


@dataclass(frozen=True)
class Plan:
    """How a job will run. It prints as a short report.

    Attributes
    ----------
    method, metric : str
    points, distinct, columns : int
        The rows, how many of them differ, and their length (0 for given distances).
    engine, why : str
        The engine, and the reason for it.
    topology : Topology or None
        The team's regions, or None if no process is started.
    dask_workers : tuple of str
        The addresses of the Dask workers that take the place of a team, if any.
    why_processes : str
        The reason for those two.
    threads : int
        How many the calling process may use. Without a team, they do its work.
    handshake, placement : str
    partition : str or None
        How points are dealt to the team's trees; None if there are no such trees.
    storage : str
        Where the matrix lies: "none", "in place", "private memory", "/dev/shm" or "memfd".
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
    dask_workers: tuple[str, ...]
    why_processes: str
    threads: int
    handshake: str
    placement: str
    partition: str | None
    storage: str
    memory: int
    memory_limit: int
    _details: "Details" = field(repr=False)

    @property
    def processes(self) -> int:
        """The number of processes started for the job, beside the caller."""
        return self.topology.workers if self.topology else 0

    def __str__(self) -> str:
        shape = f"{self.points:,} x {self.columns:,}" if self.columns else f"{self.points:,} points"
        distinct = f" ({self.distinct:,} distinct)" if self.distinct < self.points else ""
        sharing = f"{self.partition} partition" if self.partition else f"{self.handshake} handshake"
        team = f"{self.processes} pinned, {sharing}" if self.topology else "none"
        regions = str(self.topology).splitlines() if self.topology else []
        tiles, load = self._details.footprint.tile_bytes, self._details.footprint.load
        if (cluster := self._details.spread.cluster) and load:
            team = str(cluster)
            regions = [f"up to {format_size(max(cluster.needs(load).values()))} on each"]
        storage = f"{format_size(tiles)} in {self.storage}" if tiles else self.storage
        storage += ", as /dev/shm is too small" if self.storage == "memfd" else ""
        lines = [
            f"{self.method} linkage, {self.metric}: {shape}{distinct}",
            f"  engine     {self.engine}: {self.why}",
            f"  processes  {team}: {self.why_processes}",
            *(f"             {region}" for region in regions),
            *([f"  threads    {self.threads}"] if self.threads > 1 else []),
            f"  matrix     {storage}",
            f"  memory     {format_size(self.memory)} of {format_size(self.memory_limit)} allowed",
        ]
        return "\n".join(lines)

    def _repr_pretty_(self, printer: object, cycle: bool) -> None:
        printer.text(str(self))  # type: ignore[attr-defined]


class Details(NamedTuple):
    """What only the run needs to know of a plan."""

    spread: Spread
    footprint: Footprint
    seconds: float
    in_memfd: bool
    reorders: bool
    may_move: bool  # whether a member may leave a CPU that it has to share


class _Ledger:
    """Work done without a team that one would have shared. Enough of it pays for starting one."""

    seconds = 0.0


def record_run(plan: Plan) -> None:
    if plan.topology:
        _Ledger.seconds = 0.0
    elif plan.why_processes == _TOO_SHORT:
        _Ledger.seconds += plan._details.seconds


def _travels(job: Job, required: bool, remedy: str = "pass workers=1") -> bool:
    """Say whether the metric can be sent to other processes."""
    try:
        cloudpickle.dumps(job.metric)
    except Exception as fault:
        if required:
            advice = f"the metric cannot be sent to workers ({fault}); {remedy}"
            raise TypeError(advice) from fault
        return False
    return True


def _choose_cluster(
    job: Job, route: Route, room: int, cluster: Cluster
) -> tuple[Cluster | None, str]:
    needs = route.footprint(room, Spread(cluster=cluster))
    if not needs.load:
        return None, "the Dask cluster cannot help, as the distances lie here"
    if job.metric.function:  # it holds the interpreter's lock, and may not expect threads
        _travels(job, required=True, remedy="leave out client")
        cluster = cluster.with_one_thread_each()
    if shortage := cluster.shortage(needs.load):
        keeps_rows = needs.row_bytes and not needs.tile_bytes
        raise ValueError(
            shortage + ("; a lower memory_limit keeps fewer rows" if keeps_rows else "")
        )
    return cluster, "the client was given"


def _choose_team(
    job: Job, options: Options, work: float, file: FileSpan | None, threads: int
) -> tuple[Topology | None, str]:
    chosen = bool(options.topology or options.workers)
    if options.workers == 1:
        return None, "workers=1"
    if not chosen and work < _WORTH_A_WARM_TEAM:
        return None, "the job is small"
    if not can_run_processes():
        return None, "this system lacks POSIX IPC or CPU affinity"
    if job.metric.function and not _travels(job, required=chosen):
        return None, "the metric cannot be sent to other processes"
    if options.topology:
        return options.topology, "the topology was given"
    topology = Topology.detect(options.workers)
    if options.workers:
        return topology, f"workers={options.workers}"
    if topology.workers == 1:
        return None, "only one CPU is available"
    if job.matrix is not None and not file:
        return None, "sharing the matrix would take longer than clustering it"
    is_covered = len(topology.regions) == 1 and topology.workers == threads
    if is_covered and work < _WORTH_REPLACING_THREADS:
        return None, "threads can use every CPU, and start sooner"
    earned = 0.0 if job.metric.function else _Ledger.seconds
    if work + earned < _WORTH_STARTING_A_TEAM and not pool.is_warm(topology):
        return None, _TOO_SHORT
    return topology, "one for each available CPU"


def _refusal(job: Job, memory: int, needs: Footprint, limit: int) -> ValueError:
    message = f"this job needs {format_size(memory)} ({memory} bytes), the input included"
    if needs.tile_bytes:
        other = "workers=1" if job.metric is PRECOMPUTED else 'engine="neighbors"'
        message = (
            f"the distance matrix takes {format_size(needs.tile_bytes)}; with {other} none is "
            f"stored. As it is, {message}"
        )
    return ValueError(f"{message}, but the memory limit is {format_size(limit)}")


def make_plan(job: Job, options: Options) -> Plan:
    limit, points = options.memory_limit, len(job.distinct.slots)
    held = job.input_bytes + _SLOT_BYTES * points
    reordering = check_size(points, limit) if options.optimal_ordering else 0
    engine, why, route = choose_engine(job, options.engine, limit - held)
    work = route.seconds()
    may_have_team = options.topology or options.workers or work >= _WORTH_A_WARM_TEAM
    file = file_behind(job.matrix) if job.matrix is not None and may_have_team else None
    threads = options.threads if route.gains_from_threads() and not job.metric.function else 1
    topology = cluster = None
    if options.cluster:
        cluster, why_processes = _choose_cluster(job, route, limit - held, options.cluster)
    else:
        topology, why_processes = _choose_team(job, options, work, file, threads)
    partition = _BEST_PARTITION if options.partition == "auto" else options.partition
    both_ways, central = options.handshake == "bidirectional", options.placement == "central"
    while True:
        shared_file = file if topology else None
        spread = Spread(topology, both_ways, central, partition, shared_file, cluster, threads)
        needs = route.footprint(limit - held, spread)
        idle_team = process_bytes(spread.regions, spread.members)
        memory = held + max(needs.total, _RESULT_BYTES * points + reordering + idle_team)
        memory += cluster.message_bytes if cluster else 0
        if memory <= limit:
            break
        if threads > 1 and not topology:
            threads -= 1
            continue
        if not topology or options.topology or options.workers:
            raise _refusal(job, memory, needs, limit)
        topology = Topology.detect(topology.workers - 1) if topology.workers > 2 else None
        why_processes = "more would not fit in the memory limit"
    in_memfd = bool(topology and needs.shared + _RING_SPACE * topology.workers > _shm_room())
    if not needs.tile_bytes:
        storage = "in place" if engine == "matrix" else "none"
    else:
        storage = "private memory" if not topology else "memfd" if in_memfd else "/dev/shm"
    is_partitioned = (topology and engine in PARTITIONED) or (cluster and engine == "voronoi")
    return Plan(
        method=job.method,
        metric=job.metric.name,
        points=points,
        distinct=len(job.sizes),
        columns=job.columns,
        engine=engine,
        why=why,
        topology=topology,
        dask_workers=tuple(cluster.workers) if cluster else (),
        why_processes=why_processes,
        threads=threads,
        handshake=options.handshake,
        placement=options.placement,
        partition=partition if is_partitioned else None,
        storage=storage,
        memory=memory,
        memory_limit=limit,
        _details=Details(
            spread, needs, work, in_memfd, options.optimal_ordering, not options.topology
        ),
    )


def _shm_room() -> int:
    return shutil.disk_usage("/dev/shm").free
