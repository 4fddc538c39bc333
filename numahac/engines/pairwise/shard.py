"""A shard answers scans with rows. It never writes a column.

A query's row is a weighted sum, or maximum, of older rows: the kept rows of its parts, and the rows
of its remaining points. Walking the log of merges backwards says, for any time, which cluster of
today each cluster of then belongs to, and with what share. The order of the sum is fixed.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, signed, spread_rows, unsigned
from numahac.engines.pairwise.cache import EPOCH, OFFSET, OWNER, SLOT
from numahac.engines.pairwise.clusters import GONE, KEPT, LIGHTNESS, LOG_COLUMNS, MOVE, SPREAD, STAY
from numahac.engines.pairwise.folding import Folder, enqueue, flush, fold_alone, new_folder
from numahac.engines.pairwise.nearest import Nearest, no_nearest, select
from numahac.jit import inlined, kernel
from numahac.linkages import COMPLETE
from numahac.simd import doubles_at

_GROUP = 32  # rows of points that are fetched together
_ALIVE = 2**31 - 1

# A scan is whole, or one of three steps that give every cluster its row from half the work.
WHOLE, UPPER_HALVES, MIRROR, SELECT = range(4)


class RowSource(Protocol):
    any_order: bool  # whether upper halves cost the same for points that are far apart
    pairs: int  # distances that it has computed

    def rows(self, points: Longs, out: Doubles, upper: bool) -> None:
        """Write the rows of ascending `points`; if `upper`, only the columns beyond each point."""


class Batch(NamedTuple):
    merges: Doubles  # the log since the last batch
    jobs: Longs  # each query, and the place for its row
    parts: Longs  # kept rows to build on, the latest first
    step: int


class ApartBatch(NamedTuple):
    """Points that need their nearest in other groups."""

    queries: Ints
    groups: Ints


class Answer(NamedTuple):
    queries: Ints
    nearest: Nearest


class _Mirror(NamedTuple):
    """The shard's copy of the merges, by slot."""

    rule: int
    log: Doubles
    died: Ints  # the number of merges after which a slot was gone
    spreads: Doubles
    lightness: Doubles


class _Work(NamedTuple):
    alive: Ints  # the slot of each of today's columns
    targets: Longs  # for each of today's columns, the address of its row, if it is being built here
    # By slot, at the time to which the log has been walked back:
    labels: Ints  # today's column
    shares: Doubles
    covered: Ints  # whether a kept row has accounted for it
    # `labels` and `shares` of the slots alive at that time, side by side:
    packed_labels: Ints
    packed_shares: Doubles
    fresh: Longs  # the points that no kept row covers
    bytes_by_owner: Longs  # of working rows read or written in each shard's block
    folder: Folder


def _new_work(rule: int, slots: int, shards: int) -> _Work:
    room = slots + 1  # packing writes one place past the last that it keeps
    alive, labels, covered, packed_labels = np.empty((4, room), np.int32)
    (targets, fresh), (shares, packed_shares) = np.empty((2, room), np.int64), np.empty((2, room))
    by_owner, folder = np.zeros(shards, np.int64), new_folder(rule, slots)
    return _Work(
        alive,
        targets,
        labels,
        shares,
        covered,
        packed_labels,
        packed_shares,
        fresh,
        by_owner,
        folder,
    )


@inlined
def _walk_back(mirror: _Mirror, work: _Work, later: int, earlier: int) -> None:
    for step in range(later - 1, earlier - 1, -1):
        merge = mirror.log[step]
        kept, gone = np.uint32(merge[KEPT]), np.uint32(merge[GONE])
        work.labels[gone], work.covered[gone] = work.labels[kept], work.covered[kept]
        work.shares[gone] = work.shares[kept] * merge[MOVE]
        work.shares[kept] *= merge[STAY]


@inlined
def _number_columns(mirror: _Mirror, work: _Work, before: int, now: int) -> None:
    for step in range(before, now):
        merge = mirror.log[step]
        kept = np.uint32(merge[KEPT])
        mirror.died[np.uint32(merge[GONE])] = step + 1
        mirror.spreads[kept], mirror.lightness[kept] = merge[SPREAD], merge[LIGHTNESS]
    count = unsigned(0)
    for slot in range(len(mirror.died)):
        work.labels[slot], work.shares[slot], work.covered[slot] = count, 1.0, 0
        work.alive[count], work.targets[count] = slot, 0
        count += unsigned(mirror.died[slot] == _ALIVE)


@kernel
def _fold_parts(
    mirror: _Mirror, work: _Work, before: int, now: int, jobs: Longs, parts: Longs, blocks: Longs
) -> int:
    """Start each job's row from its kept parts. Return the number of fresh points."""
    _number_columns(mirror, work, before, now)
    slots = len(mirror.died)
    for job in range(len(jobs)):
        address = blocks[jobs[job, OWNER]] + jobs[job, OFFSET]
        work.targets[work.labels[jobs[job, SLOT]]] = address
        out = doubles_at(address, slots - now)
        for k in range(len(out)):
            out[k] = 0.0
    time, folder = now, work.folder
    for part in range(len(parts)):
        slot, epoch = parts[part, SLOT], parts[part, EPOCH]
        if epoch < time or part == 0:
            flush(folder, work.packed_labels[: slots - time], work.packed_shares, slots - now)
            _walk_back(mirror, work, time, epoch)
            time, count = epoch, unsigned(0)
            for each in range(slots):
                work.packed_labels[count] = work.labels[each]
                work.packed_shares[count] = work.shares[each]
                count += unsigned(mirror.died[each] > epoch)
        work.covered[slot], target = 1, work.targets[work.labels[slot]]
        if target:
            work.bytes_by_owner[parts[part, OWNER]] += 8 * (slots - epoch)
            row = blocks[parts[part, OWNER]] + parts[part, OFFSET]
            if enqueue(folder, row, work.shares[slot], target):
                flush(folder, work.packed_labels[: slots - time], work.packed_shares, slots - now)
    flush(folder, work.packed_labels[: slots - time], work.packed_shares, slots - now)
    _walk_back(mirror, work, time, signed(0))
    fresh = 0
    for point in range(slots):
        work.fresh[fresh] = point
        fresh += (work.targets[np.uint32(work.labels[point])] != 0) & (work.covered[point] == 0)
    return fresh


@kernel
def _fold_points(work: _Work, points: Longs, rows: Doubles, columns: int, upper: bool) -> None:
    labels = work.labels[:-1]
    for k in range(len(points)):
        point = points[k]
        share, target, start = work.shares[point], work.targets[labels[point]], point + 1
        if upper:
            out, row = doubles_at(target, columns), rows[k, start:]
            fold_alone(work.folder.rule, out, share, row, labels[start:], work.shares[start:])
        elif enqueue(work.folder, signed(rows[k].ctypes.data), share, target) or k + 1 == len(
            points
        ):
            flush(work.folder, labels, work.shares, columns)


@kernel
def _add_mirror_image(rule: int, rows: Longs, rank: int, shards: int) -> None:
    """Complete rows that each hold one side of every pair of points. Shards take bands in turn."""
    for top in range(rank * _GROUP, len(rows), shards * _GROUP):
        for y in range(top + 1, len(rows)):
            across = doubles_at(rows[y], len(rows))
            for x in range(top, min(top + _GROUP, y)):
                down = doubles_at(rows[x], len(rows))
                both = max(down[y], across[x]) if rule == COMPLETE else down[y] + across[x]
                down[y] = across[x] = both


@kernel
def _select_rows(
    mirror: _Mirror, work: _Work, now: int, queries: Ints, scratch: Doubles, nearest: Nearest
) -> None:
    alive = work.alive[: len(mirror.died) - now]
    distances, spreads, lightness = scratch[0], scratch[1], scratch[2]
    for k in range(len(alive)):
        spreads[k], lightness[k] = mirror.spreads[alive[k]], mirror.lightness[alive[k]]
    for row in range(len(queries)):
        own = signed(queries[row])
        column = np.searchsorted(alive, own)
        means = doubles_at(work.targets[column], len(alive))
        own_spread, own_lightness = spreads[column], lightness[column]
        for k in range(len(alive)):
            gap = max(means[k] - own_spread - spreads[k], 0.0)
            distances[k] = gap / (own_lightness + lightness[k])
        distances[column] = math.nan
        select(nearest, row, own, distances, alive)


@kernel
def _select_apart(
    points: Longs, groups: Ints, rows: Doubles, every: Ints, nearest: Nearest
) -> None:
    for k in range(len(points)):
        own, distances = groups[points[k]], rows[k]
        for slot in range(len(groups)):
            distances[slot] += math.nan if groups[slot] == own else 0.0
        select(nearest, k, points[k], distances, every)


class Shard:
    """Answers the queries that fall to `rank`. `blocks` has the address of each shard's rows."""

    def __init__(
        self, rule: int, lightness: Doubles, source: RowSource, rank: int, blocks: Longs
    ) -> None:
        slots = len(lightness)
        log, died = np.empty((slots - 1, LOG_COLUMNS)), np.full(slots, _ALIVE, np.int32)
        self._mirror = _Mirror(rule, log, died, np.zeros(slots), lightness.copy())
        self._work = _new_work(rule, slots, len(blocks))
        self._rows = spread_rows(_GROUP, slots)
        self._source, self._rank, self._blocks = source, rank, blocks
        self._merges = 0

    def scan(self, batch: Batch | ApartBatch) -> Answer:
        if isinstance(batch, ApartBatch):
            return self._scan_apart(batch)
        jobs = batch.jobs[batch.jobs[:, OWNER] == self._rank]
        if batch.step in (WHOLE, UPPER_HALVES):
            self._build_rows(batch, jobs)
        if batch.step == MIRROR:
            rows = self._blocks[batch.jobs[:, OWNER]] + batch.jobs[:, OFFSET]
            _add_mirror_image(self._mirror.rule, rows, self._rank, len(self._blocks))
            own = np.arange(len(rows)) // _GROUP % len(self._blocks) == self._rank
            cells = own.cumsum() - own + own * np.arange(len(rows))[::-1]  # in each row
            np.add.at(self._work.bytes_by_owner, batch.jobs[:, OWNER], 16 * cells)
        queries = jobs[: None if batch.step in (WHOLE, SELECT) else 0, SLOT].astype(np.int32)
        nearest = no_nearest(len(queries))
        _select_rows(self._mirror, self._work, self._merges, queries, self._rows, nearest)
        return Answer(queries, nearest)

    @property
    def columns(self) -> int:
        """The clusters alive at the last batch."""
        return len(self._mirror.died) - self._merges

    def take_bytes_by_owner(self) -> Longs:
        counts = self._work.bytes_by_owner.copy()
        self._work.bytes_by_owner[:] = 0
        return counts

    def _build_rows(self, batch: Batch, jobs: Longs) -> None:
        mirror, work, upper = self._mirror, self._work, batch.step == UPPER_HALVES
        before, self._merges = self._merges, self._merges + len(batch.merges)
        mirror.log[before : self._merges] = batch.merges
        count = _fold_parts(mirror, work, before, self._merges, jobs, batch.parts, self._blocks)
        fresh = work.fresh[:count]
        if upper and self._source.any_order:  # cluster by cluster, so that its row stays cached
            fresh = fresh[work.labels[fresh].argsort(kind="stable")]
        for start in range(0, count, _GROUP):
            points = fresh[start : start + _GROUP]
            self._source.rows(points, self._rows, upper)
            _fold_points(work, points, self._rows, self.columns, upper)

    def _scan_apart(self, batch: ApartBatch) -> Answer:
        queries = np.array_split(batch.queries, len(self._blocks))[self._rank]
        nearest, every = no_nearest(len(queries)), np.arange(len(batch.groups), dtype=np.int32)
        for start in range(0, len(queries), _GROUP):
            points = queries[start : start + _GROUP].astype(np.int64)
            rest = Nearest(nearest.distances[start:], nearest.slots[start:], nearest.limits[start:])
            self._source.rows(points, self._rows, False)
            _select_apart(points, batch.groups, self._rows, every, rest)
        return Answer(queries, nearest)
