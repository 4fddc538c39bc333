"""What a run returns."""

from dataclasses import dataclass

from numahac.arrays import Doubles
from numahac.plan import Plan


@dataclass(frozen=True)
class WorkerStats:
    """One process's part in a run.

    Attributes
    ----------
    pid, region : int
        Each Dask worker is a region.
    cpus : tuple of int
        Its affinity.
    pairs : int
        The pairs that it evaluated.
    messages, remote_bytes : int
        The messages that it sent, and the bytes that it sent, read or wrote across regions.
    """

    pid: int
    region: int
    cpus: tuple[int, ...]
    pairs: int
    messages: int
    remote_bytes: int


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
        On Dask, the workers that the job began with, even if they were lost.
    messages, remote_bytes : int
        The workers' sums, plus what the caller sent; it counts as in the first region.
    round_trips : int
        How often the caller sent requests to Dask workers and waited for the answers.
    """

    distance_evaluations: int
    seconds: dict[str, float]
    workers: tuple[WorkerStats, ...]
    messages: int
    remote_bytes: int
    round_trips: int = 0


@dataclass(frozen=True)
class Result:
    """The linkage matrix `Z`, the `plan` that was followed, and the `stats` of the run."""

    Z: Doubles
    plan: Plan
    stats: Stats
