"""A shard answers scans: it builds each query's row, and picks the nearest from it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, Records, signed, spread_rows, unsigned
from numahac.engines.pairwise import folding
from numahac.engines.pairwise.folding import LANES, MOST_LANES, Work
from numahac.engines.pairwise.nearest import STEP, Nearest, admit, no_nearest, select
from numahac.engines.pairwise.rows import EPOCH, OFFSET, OWNER, SLOT, History, folded, new_history
from numahac.jit import inlined, kernel
from numahac.linkages import GEOMETRIC
from numahac.simd import doubles_at, lowest_bit, marks_within

_BAND = 32  # whole rows that are handled together

# A scan is whole, or one of two steps that give every cluster its row by reading stored distances
# along their rows only.
WHOLE, UPPER_HALVES, MIRROR = range(3)


class Batch(NamedTuple):
    merges: Doubles  # the log since the last batch
    jobs: Longs  # each query, and the place for its row
    kept: Longs  # rows to build on, the latest first
    fresh: int  # how many of the queries' points those do not stand in for
    waiting: Ints  # rows of (slot, query): distances that are wanted besides the nearest
    step: int


class ApartBatch(NamedTuple):
    """Points that need their nearest in other groups."""

    queries: Ints
    groups: Ints


class Answer(NamedTuple):
    queries: Ints
    nearest: Nearest
    awaited: Doubles  # the distance of each waiting pair; -1 if its query is not answered here


@kernel
def _fold_upper_halves(history: History, work: Work, points: Longs, rows: Doubles) -> None:
    labels, shares = history.labels, history.shares
    for k in range(len(points)):
        point = points[k]
        out = doubles_at(work.targets[labels[point]], len(labels))
        row, share = rows[k], shares[point]
        for other in range(unsigned(point + 1), unsigned(len(labels))):
            label = np.uint32(labels[other])
            out[label] = folded(history.rule, out[label], share * shares[other], row[other])


@kernel
def _add_mirror_image(rule: int, rows: Longs, rank: int, shards: int) -> None:
    """Complete rows that each hold one side of every pair of points. Shards take bands in turn."""
    for top in range(rank * _BAND, len(rows), shards * _BAND):
        for y in range(top + 1, len(rows)):
            across = doubles_at(rows[y], len(rows))
            for x in range(top, min(top + _BAND, y)):
                down = doubles_at(rows[x], len(rows))
                down[y] = across[x] = folded(rule, down[y], 1.0, across[x])


@inlined
def _distance(mean: float, spreads: float, lightness: float) -> float:
    return max(mean - spreads, 0.0) / lightness


@kernel
def _fill_answer(
    history: History, work: Work, now: int, scratch: Doubles, waiting: Ints, answer: Answer
) -> None:
    alive = history.alive[: len(history.died) - now]
    distances, spreads, lightness = scratch[0], scratch[1], scratch[2]
    is_squared = history.rule in GEOMETRIC  # else a mean is the distance
    for k in range(len(alive) if is_squared else 0):
        spreads[k], lightness[k] = history.spreads[alive[k]], history.lightness[alive[k]]
    for row in range(len(answer.queries)):
        own = signed(answer.queries[row])
        column = history.labels[own]
        means = doubles_at(work.targets[column], len(alive))
        own_spread, own_lightness = spreads[column], lightness[column]
        for k in range(len(alive) if is_squared else 0):
            distances[k] = _distance(
                means[k], own_spread + spreads[k], own_lightness + lightness[k]
            )
        select(answer.nearest, row, own, distances if is_squared else means, alive)
    for index in range(len(waiting)):
        x, y = history.labels[waiting[index, 0]], history.labels[waiting[index, 1]]
        if work.targets[y]:
            mean = doubles_at(work.targets[y], len(alive))[x]
            if is_squared:
                mean = _distance(mean, spreads[x] + spreads[y], lightness[x] + lightness[y])
            answer.awaited[index] = mean


class _Apart(NamedTuple):
    """Some queries on their way through all points, which come group by group."""

    lanes: Longs
    points: Longs
    groups: Ints
    gaps: Doubles  # each lane's least distance to the current group, and to whom
    ends: Longs
    nearest: Nearest


@kernel
def _select_apart(apart: _Apart, start: int, tile: Doubles) -> None:
    """List only the nearest point of each other group, so that a list lasts for many rounds."""
    lanes, points, groups, gaps, ends, nearest = apart
    for row in range(len(tile)):
        point, distances = points[start + row], tile[row]
        for lane in range(len(lanes)):
            gap, distance, end = gaps[lane], distances[lane], ends[lane]
            gaps[lane], ends[lane] = min(gap, distance), point if distance < gap else end
        if start + row + 1 < len(points) and groups[points[start + row + 1]] == groups[point]:
            continue
        for at in range(0, len(lanes), 16):
            marks = marks_within(gaps, at, -1.0, nearest.limits, at)
            marks &= (1 << min(16, len(lanes) - at)) - 1
            while marks:
                lane = at + lowest_bit(marks)
                marks &= marks - 1
                if groups[lanes[lane]] != groups[point]:
                    admit(nearest, lane, lanes[lane], ends[lane], gaps[lane])
        for lane in range(len(lanes)):
            gaps[lane] = math.inf


def _groups_of_lanes(points: Longs) -> list[Longs]:
    """Split evenly, but into whole vectors."""
    size = -(-len(points) // (16 * max(1, (len(points) + LANES * 3 // 4) // LANES))) * 16
    return [points[start : start + size] for start in range(0, len(points), size or 1)]


class Shard:
    """Answers the queries that fall to `rank`. `blocks` has the address of each shard's rows."""

    def __init__(
        self, rule: int, lightness: Doubles, source: Any, rank: int, blocks: Longs
    ) -> None:
        self._history = new_history(rule, lightness)
        self._work = folding.new_work(len(lightness), blocks)
        self._rows = spread_rows(_BAND, len(lightness))
        self._source, self._rank, self._blocks = source, rank, blocks
        self._merges = 0

    def scan(self, batch: Batch | ApartBatch) -> Answer:
        if isinstance(batch, ApartBatch):
            return self._scan_apart(batch)
        jobs = batch.jobs[batch.jobs[:, OWNER] == self._rank]
        if batch.step in (WHOLE, UPPER_HALVES):
            self._build_rows(batch, jobs)
        if batch.step == MIRROR:
            self._mirror(batch.jobs)
        queries = jobs[: None if batch.step == WHOLE else 0, SLOT].astype(np.int32)
        answer = Answer(queries, no_nearest(len(queries)), np.full(len(batch.waiting), -1.0))
        _fill_answer(self._history, self._work, self._merges, self._rows, batch.waiting, answer)
        return answer

    @property
    def columns(self) -> int:
        """The clusters alive at the last batch."""
        return len(self._history.died) - self._merges

    def take_bytes_by_owner(self) -> Longs:
        counts = self._work.bytes_by_owner.copy()
        self._work.bytes_by_owner[:] = 0
        return counts

    def _build_rows(self, batch: Batch, jobs: Longs) -> None:
        history, work, kept = self._history, self._work, batch.kept
        before, now = self._merges, self._merges + len(batch.merges)
        history.log[before:now], self._merges = batch.merges, now
        folding.start_rows(history, work, before, now, jobs)
        donors = folding.new_donors(len(kept))
        folding.fold_parts(history, work, now, self._with_parts_at_hand(kept, jobs), donors)
        if not (len(jobs) and batch.fresh):
            return
        direct, fresh = folding.list_points(
            history, work, now, kept[-1, EPOCH] if len(kept) else now
        )
        if batch.step == UPPER_HALVES:
            for start in range(0, fresh, _BAND):
                points = work.fresh[start : min(fresh, start + _BAND)]
                self._source.upper_halves(points, self._rows)
                _fold_upper_halves(history, work, points, self._rows)
        elif fresh:
            work.bytes_by_owner[:] += (
                8 * fresh * np.bincount(kept[:, OWNER], None, len(self._blocks))
            )
            order = donors["label"].argsort(kind="stable")
            donors, kept = donors[order], kept.take(order, axis=0)
            for points in _groups_of_lanes(work.fresh[:fresh]):
                lanes = self._lanes(points, donors, kept)
                for start, tile in self._tiles(work.direct[:direct], points):
                    folding.fold_tile(history, work, lanes, start, tile)

    def _with_parts_at_hand(self, kept: Longs, jobs: Longs) -> Longs:
        """Here all rows can be read where they lie; see `borrowing` for a shard that cannot."""
        return kept

    def _lanes(self, points: Longs, donors: Records, kept: Longs) -> folding.Lanes:
        return folding.new_lanes(self._history, self._work, points, self.columns, donors)

    def _tiles(self, points: Longs, lanes: Longs) -> Iterator[tuple[int, Doubles]]:
        """Yield the distances of all `points` to `lanes`, for a few points at a time."""
        write, step = (
            self._source.against(lanes),
            self._source.tile_rows * (MOST_LANES // max(len(lanes), 16)),
        )
        tile = spread_rows(step, len(lanes))
        for start in range(0, len(points), step):
            some = points[start : start + step]
            write(some, tile)
            yield start, tile[: len(some)]

    def _mirror(self, jobs: Longs) -> None:
        rows = self._blocks[jobs[:, OWNER]] + jobs[:, OFFSET]
        _add_mirror_image(self._history.rule, rows, self._rank, len(self._blocks))
        own = np.arange(len(rows)) // _BAND % len(self._blocks) == self._rank
        cells = own.cumsum() - own + own * np.arange(len(rows))[::-1]  # in each row
        np.add.at(self._work.bytes_by_owner, jobs[:, OWNER], 16 * cells)

    def _scan_apart(self, batch: ApartBatch) -> Answer:
        queries = np.array_split(batch.queries, len(self._blocks))[self._rank]
        nearest, every, done = no_nearest(len(queries)), batch.groups.argsort(kind="stable"), 0
        for lanes in _groups_of_lanes(queries.astype(np.int64)):
            rest = Nearest(nearest.distances[done:], nearest.slots[done:], nearest.limits[done:])
            gaps = np.full(len(lanes) + STEP, math.inf)
            apart = _Apart(lanes, every, batch.groups, gaps, np.zeros_like(lanes), rest)
            for start, tile in self._tiles(every, lanes):
                _select_apart(apart, start, tile)
            done += len(lanes)
        return Answer(queries, nearest, np.empty(0))
