"""What a job costs under each engine: its time on one core, roughly, and its memory, at most."""

from typing import NamedTuple

import numpy as np
from numba.extending import is_jitted

from numahac.engines.centres import engine as centres
from numahac.engines.pairwise import engine as pairwise
from numahac.engines.pairwise import small
from numahac.engines.pairwise.folding import LANES
from numahac.engines.pairwise.rows import header_bytes
from numahac.inputs import Job
from numahac.linkages import SINGLE
from numahac.metrics.sparse import SparsePoints
from numahac.metrics.stored import Grid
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
    point_bytes: int = 0  # of the regions' copies


def _row_bytes(job: Job) -> int:
    """Return the mean size of a point, as the kernels read it."""
    points = job.points
    if isinstance(points, SparsePoints):
        return points.rows.itemsize + 12 * len(points.values) // len(points.rows) + 1
    return points.as_given.itemsize * points.width + 32


def pair_seconds(job: Job) -> float:
    """Guess the time of one exact distance."""
    if job.metric.function:
        return 1e-9 * (10 + job.columns) if is_jitted(job.metric.function) else 3e-6
    if isinstance(job.points, SparsePoints):
        return 1e-9 * (1 + _row_bytes(job) / 300)
    return 1e-9 * job.points.width * (0.04 if job.metric.fold else 1.5)


def seconds(job: Job, engine: str) -> float:
    slots = len(job.sizes)
    if engine == "neighbors" and job.has_centres:
        return centres.estimate_seconds(slots, job.columns)
    passes = 0.5 if engine == "matrix" else 0.7 if job.by_sketches else 1.0
    return slots * slots * (4e-9 + pair_seconds(job) * passes)


def _ruler_bytes(job: Job) -> int:
    """Bound what a shard needs to lay out a group of points, and to measure others against it."""
    points, lanes = job.points, min(LANES, len(job.sizes) + 16)
    if not isinstance(points, SparsePoints):
        return 8 * points.width * lanes * (2 if job.metric.fold else 20)
    lengths = np.sort(points.rows["stop"] - points.rows["start"])
    return 2 * (4 * points.used + min(160 * int(lengths[-lanes:].sum()), 16 * lanes * points.used))


def footprint(job: Job, engine: str, limit: int, spread: Spread) -> Footprint:
    """Return the bytes of the input, the work and the team's processes together."""
    slots, topology = len(job.sizes), spread.topology
    members, regions = (topology.workers, len(topology.regions)) if topology else (1, 0)
    total = job.input_bytes + 128 * len(job.distinct.slots)
    team = _REGION_BYTES * regions + _MEMBER_BYTES * members if topology else 0
    by_sketches = engine == "neighbors" and job.by_sketches
    screening = centres.estimate_bytes(slots, job.columns, members, spread.both_ways) * by_sketches
    if by_sketches and job.has_centres:
        return Footprint(total + team + screening)
    given, shard = job.matrix is not None, _ruler_bytes(job)
    tiles = Grid.over(slots).nbytes if engine == "matrix" else 0
    if engine == "matrix" and slots <= small.MOST_POINTS:
        total += 8 * (slots + 32) ** 2 * (1 if job.metric.fold or given else 3)
        total += shard * (slots // LANES)
    total += shard + pairwise.estimate_bytes(slots, 1)
    # The budget for rows decides roundings, so it must not depend on the team.
    spare, row = limit - total - (0 if given else tiles), header_bytes(slots) + 8 * slots
    rows = 0 if job.rule == SINGLE else min(row * slots // 4, spare // 2)
    rows = max(rows, row * _FEWEST_ROWS)
    if given and (spread.maps_file or not topology):
        tiles = 0
    copy = _row_bytes(job) * len(job.distinct.slots) if topology and not given else 0
    points = copy * regions if engine == "neighbors" else 0
    if topology:
        team += points + members * shard + pairwise.estimate_bytes(slots, members)
        team += 0 if by_sketches else copy * (1 + 3 * spread.both_ways)  # chunks of the first pass
    # Sketches are gone before the first row is made.
    return Footprint(total + team + tiles + max(rows, screening), tiles, rows, points)
