"""Candidate lists, refilled from rows of distances: stored (`matrix`) or measured (`neighbors`)."""

import functools
from collections.abc import Callable
from typing import Protocol, Self

import numpy as np

from numahac import meter, threads
from numahac.arrays import Doubles, Ints, Longs
from numahac.background import checkpoint
from numahac.engines.candidates import MERGES, list_bytes, new_lists
from numahac.engines.pairwise import cache
from numahac.engines.pairwise.clusters import absorb, absorb_awaited, new_pairwise
from numahac.engines.pairwise.folding import LANES
from numahac.engines.pairwise.nearest import DEPTH, Nearest, combine
from numahac.engines.pairwise.part import Layout, Part
from numahac.engines.pairwise.rows import OFFSET, OWNER
from numahac.engines.pairwise.shard import (
    MIRROR,
    UPPER_HALVES,
    WHOLE,
    Answer,
    ApartBatch,
    Batch,
    Shard,
)
from numahac.engines.pairwise.sources import MeasuredSource, Source, StoredSource
from numahac.engines.space import Merges, Monitor, Pace, Request
from numahac.engines.whole import bridges, prim, square
from numahac.engines.whole.rows import rows_at, rows_from
from numahac.jit import kernel
from numahac.linkages import GEOMETRIC, INVERTING, SINGLE
from numahac.metrics.measure import Chunk
from numahac.metrics.probe import Probe
from numahac.metrics.stored import Stored, address_of
from numahac.simd import doubles_at

_MOST_APART = 4096
_FEWEST_FRESH = 48
_MOST_FRESH = 1024  # points without a row, in a batch: their pairs are measured from both sides
# But before the first scan, every merge that the lists allow shortens all rows.
_FEWEST_HELD, _MOST_HELD = 48, 512
_MOST_LEFT = 0.6  # of the clusters: with more, copying all distances is quicker than folding them
_MOST_RESCANNED = 0.02  # of the points: more would cost as much as a pass along all rows


class Scanner(Protocol):
    """Whatever holds the matrix, once every pair has been met."""

    layout: Layout
    stored: Stored | None
    nearest: Nearest
    shards: int
    row_blocks: Longs  # if `stored`, the address of each shard's rows in this process

    def scan(self, batch: Batch | ApartBatch) -> list[Answer]: ...


def estimate_bytes(slots: int, shards: int) -> int:
    """Bound the working memory, less the tiles and the working rows."""
    each_shard = 2 * 12 * DEPTH + 400
    return (
        slots * (200 + each_shard * shards)
        + min(2_000_000, 3000 * slots) * shards
        + list_bytes(slots, DEPTH)
    )


class LocalScanner:
    """Runs the first pass on `source`, points or distances, on the threads of this process.

    All rows lie in one block, so to the cache they are one shard.
    """

    shards = 1

    def __init__(self, layout: Layout, source: Chunk | Stored) -> None:
        self.layout, grid = layout, layout.grid
        self._block = np.empty(layout.nbytes, np.uint8)
        parts = [Part(layout, self._block, lambda *_: None) for _ in range(threads.count())]
        self.stored = None if isinstance(source, Chunk) else source
        if self.stored:
            hands = [functools.partial(part.read, self.stored) for part in parts]
            threads.share_among(hands, meter.along_triangle(range(grid.bands)[::-1], rising=True))
        elif isinstance(source, Chunk) and not layout.screened:
            chunks = source.split(grid.side)
            hands = [functools.partial(part.meet_column, chunks) for part in parts]
            threads.share_among(hands, meter.along_triangle(range(grid.bands)[::-1]))
        if layout.tile_bytes and not self.stored:
            self.stored = grid.stored(np.array(address_of(self._block)), layout.magnifier)
        self.nearest = combine([part.nearest for part in parts])
        self._first_pairs = sum(part.pairs for part in parts)
        self.row_blocks = np.array([address_of(self._block) + layout.tile_bytes])
        self._sources = [self._source(source) for _ in parts]
        self._shards = [
            Shard(layout.rule, layout.lightness, own, rank, self.row_blocks.repeat(len(parts)))
            for rank, own in enumerate(self._sources)
        ]

    def _source(self, given: Chunk | Stored) -> Source:
        if self.stored:
            return StoredSource(self.stored)
        assert isinstance(given, Chunk)
        return MeasuredSource(self.layout.metric, given)

    def scan(self, batch: Batch | ApartBatch) -> list[Answer]:
        if isinstance(batch, Batch):
            jobs = batch.jobs.copy()
            jobs[:, OWNER] = np.arange(len(jobs)) % len(self._shards)
            batch = batch._replace(jobs=jobs)
        return threads.share(lambda shard: shard.scan(batch), self._shards)

    @property
    def pairs(self) -> int:
        return self._first_pairs + sum(source.pairs for source in self._sources)


@kernel
def _take_out_spreads(rows: Longs, spreads: Doubles) -> None:
    """Turn the mean squared distances into those of the centres."""
    for x in range(len(rows)):
        means, own = doubles_at(rows[x], len(rows)), spreads[x]
        for k in range(len(means)):
            means[k] = max(means[k] - (own + spreads[k]), 0.0)


class PairwiseEngine:
    def __init__(self, scanner: Scanner, probe: Probe, bounds: Nearest | None) -> None:
        """Start from the scanner's first pass, or from the `bounds` that took its place."""
        layout, slots = scanner.layout, len(scanner.layout.sizes)
        self.space = new_pairwise(probe, layout.rule, layout.sizes, layout.lightness)
        self.lists = new_lists(slots, DEPTH)
        absorb(self.lists, np.arange(slots, dtype=np.int32), bounds or scanner.nearest, not bounds)
        # Each merge of centroid or median needs a scan, so looking ahead would not save one.
        self.pace = Pace(slots, 1 if layout.rule in INVERTING else max(_MOST_HELD, slots // 4))
        self._cache = cache.new_cache(slots, layout.row_bytes, scanner.shards)
        self._scanner, self._rescanned = scanner, 0
        self._roots = self.lists.parents  # of the components, once scans are outdone

    @property
    def evaluations(self) -> int:
        return int(self.space.evaluations[0])

    def _is_outdone(self) -> bool:
        """Say whether stored distances are now better merged by whole rows."""
        slots = len(self.lists.heads)
        if self.space.rule == SINGLE:
            return self._rescanned > _MOST_RESCANNED * slots
        return not self._cache.ends.any() and slots - self.lists.tally[MERGES] <= self._room

    def merge_stored(self, loop: Callable[[Self, Monitor], Merges], is_enough: Monitor) -> Merges:
        """Merge by lists for as long as they pay, and the rest by whole rows."""
        stored, layout, rule = self._scanner.stored, self._scanner.layout, self.space.rule
        assert stored
        early = loop(self, lambda *state: self._is_outdone() or is_enough(*state))
        if len(early.distances) == len(self.lists.heads) - 1 or not self._is_outdone():
            return early
        meter.begin(1.0 if rule == SINGLE else 0.4)
        if rule == SINGLE:
            points = len(self._roots)
            if bridges.bridge_bytes(points, points - len(early.distances)) > layout.row_bytes:
                return prim.span(stored)
            return early.followed_by(bridges.connect(stored, self._roots)).by_height()
        slots = np.flatnonzero(self.lists.parents == np.arange(len(self.lists.heads)))
        if len(slots) > _MOST_LEFT * len(layout.sizes) and layout.holds_square:
            return square.merge_all(rows_from(rule, stored, layout.sizes))
        sizes = self.space.clusters["size"][slots]
        late = square.merge_all(rows_at(rule, self._contract(slots), sizes))
        merges = early.followed_by(late._replace(pairs=slots[late.pairs]))
        return merges if rule in INVERTING else merges.in_order()

    def _contract(self, slots: Longs) -> Longs:
        """Give every live cluster its row, and return their addresses."""
        merges = self.space.log[: self.lists.tally[MERGES]]
        batch = self._batch(slots.astype(np.int32), merges, np.empty((0, 2), np.int32))
        for step in UPPER_HALVES, MIRROR:
            self._scan(batch._replace(step=step))
        rows = self._scanner.row_blocks[batch.jobs[:, OWNER]] + batch.jobs[:, OFFSET]
        if self.space.rule in GEOMETRIC:
            _take_out_spreads(rows, self.space.clusters["spread"][slots])
        return rows

    def refill(self, request: Request) -> Ints:
        slots, now = len(self.lists.heads), int(self.lists.tally[MERGES])
        merges = self.space.log[now - len(request.merged) : now]
        # Around a hub, looking far ahead finds no more queries.
        if self.space.rule not in INVERTING:
            self.pace = Pace(slots, min(_MOST_HELD, max(_FEWEST_HELD, 8 * len(request.queries))))
        queries, outgrown, fresh = self._gather(request.queries)
        done, most_fresh = 0, max(_MOST_FRESH, slots // 32)
        while done < len(queries):
            stop = int(fresh.searchsorted(most_fresh + (fresh[done - 1] if done else 0))) + 1
            stop = min(max(stop, outgrown), done + self._room)
            self._scan(self._batch(queries[done:stop], merges, request.waiting))
            done, merges = stop, merges[:0]
        return queries

    def _gather(self, asked: Ints) -> tuple[Ints, int, Longs]:
        """Return all clusters to scan, how many have outgrown a row, and the running sum of their
        fresh points."""
        lists, clusters = self.lists, self.space.clusters
        queries = np.empty(len(clusters) + 1, np.int32)
        outgrown, end = cache.outgrown_first(self._cache, lists, asked, queries)
        queries, fresh = queries[:end], np.empty(end, np.int64)
        if outgrown > self._room:  # those beyond the first batch will lose their rows
            members = clusters["members"][queries[:outgrown]]
            queries[:outgrown] = queries[(-members).argsort(kind="stable")]
        cache.count_fresh(self._cache, lists, clusters, queries, fresh)
        # A pass over all points costs much the same for one fresh point as for dozens. But if the
        # cache is full, a row that is made early pushes out another.
        total, wanted = fresh.sum(), _FEWEST_FRESH if cache.is_full(self._cache) else LANES
        if 0 < total < wanted // 2 and (spare := self._room // 4 - end) > 0:
            soon = cache.needed_soon(self._cache, lists, queries, min(spare, wanted - total))
            members = clusters["members"][soon]
            soon = soon[: members.cumsum().searchsorted(wanted - total, "right")]
            queries, fresh = np.append(queries, soon), np.append(fresh, members[: len(soon)])
        return queries, outgrown, fresh.cumsum()

    def refill_apart(self, queries: Ints, groups: Ints) -> None:
        self._rescanned += len(queries) if self._scanner.stored else 0
        if self._is_outdone():
            self._roots = groups
            return
        for start in range(0, len(queries), _MOST_APART):
            self._scan(ApartBatch(queries[start : start + _MOST_APART], groups))

    @property
    def _room(self) -> int:
        return cache.room(self._cache, len(self.lists.heads) - int(self.lists.tally[MERGES]))

    def _batch(self, queries: Ints, merges: Doubles, waiting: Ints) -> Batch:
        jobs, kept, fresh = cache.assign(self._cache, self.lists, self.space.clusters, queries)
        return Batch(merges, jobs, kept, fresh, waiting, WHOLE)

    def _scan(self, batch: Batch | ApartBatch) -> None:
        checkpoint()
        answers = self._scanner.scan(batch)
        for answer in answers:
            absorb(self.lists, answer.queries, answer.nearest, True)
        if isinstance(batch, Batch) and len(batch.waiting):
            awaited = np.max([answer.awaited for answer in answers], axis=0)
            absorb_awaited(self.lists, batch.waiting, awaited)
