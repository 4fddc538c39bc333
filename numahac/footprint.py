"""What a job costs under each engine: its time on one core, roughly, and its memory, at most."""

from typing import NamedTuple

import numpy as np
from numba.extending import is_jitted

from numahac.engines.centres import engine as centres
from numahac.engines.pairwise import engine as pairwise
from numahac.engines.pairwise import small
from numahac.inputs import Job
from numahac.linkages import SINGLE
from numahac.metrics.stored import Grid
from numahac.metrics.table import PRECOMPUTED
from numahac.runtime.topology import Topology

_REGION_BYTES, _MEMBER_BYTES = 110_000_000, 10_000_000  # an interpreter with numba; a fork of it
_FEWEST_ROWS = 16


class Spread(NamedTuple):
    """The team that a job runs on, if any."""

    topology: Topology | None = None
    both_ways: bool = False
    maps_file: bool = False  # whether its members can read the given distances where they lie


class Footprint(NamedTuple):
    total: int
    tile_bytes: int = 0
    row_bytes: int = 0


def pair_seconds(job: Job) -> float:
    """Guess the time of one exact distance."""
    if job.metric.function:
        return 1e-9 * (10 + job.columns) if is_jitted(job.metric.function) else 3e-6
    return 1e-9 * job.columns * (0.06 if job.metric.fold else 1.5)


def seconds(job: Job, engine: str) -> float:
    slots = len(job.sizes)
    if engine == "neighbors" and job.has_centres:
        return centres.estimate_seconds(slots, job.columns)
    return slots * slots * (4e-9 + pair_seconds(job) * (0.5 if engine == "matrix" else 1.2))


def footprint(job: Job, engine: str, limit: int, spread: Spread) -> Footprint:
    """Return the bytes of the input, the work and the team's processes together."""
    slots, topology = len(job.sizes), spread.topology
    members = topology.workers if topology else 1
    total = job.values.nbytes + 128 * len(job.distinct.slots)
    total += 0 if np.may_share_memory(job.given, job.values) else job.given.nbytes
    team = _REGION_BYTES * len(topology.regions) + _MEMBER_BYTES * members if topology else 0
    if engine == "neighbors" and job.has_centres:
        work = centres.estimate_bytes(slots, job.columns, members, spread.both_ways)
        return Footprint(total + team + work)
    given, packed = job.metric is PRECOMPUTED, 8 * (slots + 64) * job.columns
    tiles = Grid.over(slots).nbytes if engine == "matrix" else 0
    if engine == "matrix" and slots <= small.MOST_POINTS:
        total += 8 * (slots + 32) ** 2 * (1 if job.metric.fold or given else 3)
    total += packed * (1 if job.metric.fold else 2) + pairwise.estimate_bytes(slots, 1)
    # The budget for rows decides roundings, so it must not depend on the team.
    spare = limit - total - (0 if given else tiles)
    rows = 0 if job.rule == SINGLE else min(2 * slots * slots, spare // 2)
    rows = max(rows, 8 * slots * _FEWEST_ROWS)
    if given and (spread.maps_file or not topology):
        tiles = 0
    if topology:
        copies = members + 2 if engine == "neighbors" else 2
        team += packed * (copies + 3 * spread.both_ways) + pairwise.estimate_bytes(slots, members)
    return Footprint(total + team + tiles + rows, tiles, rows)
