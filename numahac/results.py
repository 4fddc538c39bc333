"""What a run returns."""

from dataclasses import dataclass

from numahac.arrays import Doubles
from numahac.plan import Plan


@dataclass(frozen=True)
class WorkerStats:
    """One process's part in a run: its id, region, CPU affinity, and the pairs that it evaluated."""

    pid: int
    region: int
    cpus: tuple[int, ...]
    pairs: int


@dataclass(frozen=True)
class Stats:
    """What a run did.

    Attributes
    ----------
    distance_evaluations : int
        Every bound and distance computed: the workers' pairs and the merge loop's own.
    seconds : dict
        Wall time of each phase, in order.
    workers : tuple of WorkerStats
        The team's processes in chain order, or the calling process if it worked alone.
    """

    distance_evaluations: int
    seconds: dict[str, float]
    workers: tuple[WorkerStats, ...]


@dataclass(frozen=True)
class Result:
    """The linkage matrix `Z`, the `plan` that was followed, and the `stats` of the run."""

    Z: Doubles
    plan: Plan
    stats: Stats
