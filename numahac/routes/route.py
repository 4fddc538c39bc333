"""What every route provides, and what it is given."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from numahac import meter
from numahac.arrays import Doubles
from numahac.engines import merge_loop, spanning
from numahac.engines.space import Merges, Monitor, SpanningEngine
from numahac.inputs import Job
from numahac.linkages import GEOMETRIC, INVERTING, SINGLE, WARD
from numahac.parallel.dask.cluster import Cluster, Load
from numahac.runtime.mapped import FileSpan
from numahac.runtime.topology import Topology

if TYPE_CHECKING:
    from numahac.parallel.dask.crew import Crew
    from numahac.runtime.team import Team

_SURELY = 1 - 1e-8  # a later merge may lie below a bound by its rounding
_REGION_BYTES, _MEMBER_BYTES = 110_000_000, 10_000_000  # an interpreter with numba; a fork of it


class Spread(NamedTuple):
    """The team or the Dask cluster that a job runs on, if any, and how it shares the work."""

    topology: Topology | None = None
    both_ways: bool = False
    central: bool = False  # the first member holds all tiles, as in the naive parallel matrix
    partition: str = "block"
    file: FileSpan | None = None  # where the members can read the given distances
    cluster: Cluster | None = None
    threads: int = 1  # of the calling process

    @property
    def shards(self) -> int:
        """How many share the engine's work on this machine."""
        return self.topology.workers if self.topology else self.threads

    @property
    def members(self) -> int:
        return self.topology.workers if self.topology else 1

    @property
    def regions(self) -> int:
        return len(self.topology.regions) if self.topology else 0


def process_bytes(regions: int, members: int) -> int:
    return _REGION_BYTES * regions + _MEMBER_BYTES * members if regions else 0


class Footprint(NamedTuple):
    """Bytes, at most. The total leaves out the input."""

    total: int
    shared: int = 0  # in the team's blocks
    tile_bytes: int = 0
    row_bytes: int = 0
    load: Load | None = None  # on a cluster, outside the total; none if the route cannot use one
    packs: bool = False  # whether there is room for a copy of the points as whole numbers


class Goal(NamedTuple):
    """How much of the tree is wanted: down to so many clusters, or up to a height."""

    clusters: int = 1
    height: float = math.inf


@dataclass
class Run:
    """One job on its way through a route."""

    job: Job
    spread: Spread
    footprint: Footprint
    in_memfd: bool
    lap: Callable[[str], None]
    goal: Goal
    team: "Team | None" = None
    crew: "Crew | None" = None
    squared: bool = False  # whether the engine's distances are squares of the metric's
    is_linear: bool = False  # whether a merge costs the same however many clusters are left
    own_pairs: int = 0  # that this process evaluated in place of a team
    evaluations: int = 0  # that the merge loop made by itself
    _is_merging: bool = False

    def start_merging(self, share: float = 1.0) -> Callable[[SpanningEngine, Monitor], Merges]:
        """End the first pass, and begin a stage with this `share` of the time that is left.

        Return what runs on lists: the merge loop, or Borůvka's rounds.
        """
        if not self._is_merging:  # else it begins again, after a loss
            self._is_merging = True
            self.lap("first_pass")
            meter.begin(share)
        return spanning.span if self.job.rule == SINGLE else merge_loop.merge_all

    def merge(self, engine: SpanningEngine) -> Merges:
        merges = self.start_merging()(engine, self.is_enough)
        self.evaluations += engine.evaluations
        return merges

    def is_enough(self, distances: Doubles, frontier: Callable[[], float]) -> bool:
        """See `space.Monitor`."""
        slots, goal = len(self.job.sizes), self.goal
        left = 1 - len(distances) / slots
        meter.report(1 - (left if self.is_linear else left * left))
        if goal.height < math.inf:
            return bool(self.heights(np.array([frontier() * _SURELY]))[0] > goal.height)
        needed = slots - goal.clusters
        if goal.clusters == 1 or len(distances) < needed:
            return False
        return self.job.rule in INVERTING or (distances < frontier() * _SURELY).sum() >= needed

    def heights(self, distances: Doubles) -> Doubles:
        return as_heights(self.job, distances, self.squared)


def as_heights(job: Job, distances: Doubles, squared: bool = False) -> Doubles:
    if job.rule == WARD:
        weight_exponent = math.frexp(job.weight_unit)[1]  # of twice the unit
        roots = np.sqrt(distances * 2 ** (weight_exponent % 2))
        return np.ldexp(roots, weight_exponent // 2 - job.exponent)
    if job.rule in GEOMETRIC or squared:
        return np.ldexp(np.sqrt(distances), -job.exponent)
    return np.ldexp(distances * job.metric.factor, -job.exponent * job.metric.degree)


class Route(Protocol):
    def seconds(self) -> float:
        """Guess one core's time for what a team would share, to within a small factor."""

    def gains_from_threads(self) -> bool: ...

    def footprint(self, room: int, spread: Spread) -> Footprint:
        """Return the memory of the work and the team, given the `room` that the input leaves."""

    def preload(self) -> Callable[[], None]:
        """Return a module's function that loads every kernel which a member runs."""

    def cluster(self, run: Run) -> Merges: ...
