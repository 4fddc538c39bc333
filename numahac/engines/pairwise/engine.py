"""Candidate lists, refilled from rows of distances: stored (`matrix`) or measured (`neighbors`)."""

from typing import Protocol

import numpy as np

from numahac.arrays import Doubles, Ints, Singles
from numahac.engines.candidates import MERGES, list_bytes, new_lists
from numahac.engines.pairwise import cache
from numahac.engines.pairwise.clusters import absorb, absorb_awaited, new_pairwise
from numahac.engines.pairwise.nearest import DEPTH, Nearest
from numahac.engines.pairwise.part import Layout, Part
from numahac.engines.pairwise.rows import EPOCH
from numahac.engines.pairwise.shard import (
    MIRROR,
    SELECT,
    UPPER_HALVES,
    WHOLE,
    Answer,
    ApartBatch,
    Batch,
    Shard,
)
from numahac.engines.pairwise.sources import MeasuredSource, Source, StoredSource
from numahac.engines.space import Pace, Request
from numahac.linkages import INVERTING
from numahac.metrics.measure import Chunk
from numahac.metrics.probe import Probe
from numahac.metrics.stored import Stored, address_of, in_place

_MOST_APART = 4096
_MOST_FRESH = 1024  # points without a row, in a batch: their pairs are measured from both sides
_MOST_HELD = 512  # but before the first scan, every merge that the lists allow shortens all rows
# If the first lists leave only this share of the clusters, all get their rows at once: that reads
# a stored matrix along its rows, which is several times quicker than across them.
_FEW_ENOUGH = 0.4


class Scanner(Protocol):
    """Whatever holds the matrix, once every pair has been met."""

    layout: Layout
    stored: Stored | None
    nearest: Nearest
    shards: int

    def scan(self, batch: Batch | ApartBatch) -> list[Answer]: ...


def estimate_bytes(slots: int, shards: int) -> int:
    """Bound the working memory, less the tiles and the working rows."""
    each_shard = 2 * 12 * DEPTH + 400
    return slots * (200 + each_shard * shards) + list_bytes(slots, DEPTH)


class LocalScanner:
    """Runs the first pass on `source`, points or distances, in this process."""

    shards = 1

    def __init__(self, layout: Layout, source: Chunk | Singles | Doubles) -> None:
        self.layout, grid = layout, layout.grid
        self._block = np.empty(layout.tile_bytes + layout.row_bytes, np.uint8)
        self._part = part = Part(layout, self._block, lambda offset, size: None)
        self.nearest, self.stored = part.nearest, None
        self._source: Source
        if isinstance(source, Chunk):
            chunks = [] if layout.screened else source.split(grid.side)
            for band in reversed(range(len(chunks))):
                for left in reversed(chunks[: band + 1]):
                    part.meet(left, chunks[band])
            self._source = MeasuredSource(layout.metric, source)
            if layout.tile_bytes:
                self.stored = grid.stored(np.array(address_of(self._block)), layout.magnifier)
        else:
            self.stored = in_place(source, grid.points, layout.magnifier)
            for band in reversed(range(grid.bands)):
                part.read(self.stored, band)
        if self.stored:
            self._source = StoredSource(self.stored)
        rows = np.array([address_of(self._block) + layout.tile_bytes])
        self._shard = Shard(layout.rule, layout.lightness, self._source, 0, rows)

    def scan(self, batch: Batch | ApartBatch) -> list[Answer]:
        return [self._shard.scan(batch)]

    @property
    def pairs(self) -> int:
        return self._part.pairs + self._source.pairs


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
        self._table = np.empty((3 * slots, 4), np.int64)
        self._scanner = scanner

    @property
    def evaluations(self) -> int:
        return int(self.space.evaluations[0])

    def refill(self, request: Request) -> Ints:
        slots, now = len(self.lists.heads), int(self.lists.tally[MERGES])
        alive, merges = slots - now, self.space.log[now - len(request.merged) : now]
        self.pace = self.pace._replace(most_held=min(self.pace.most_held, _MOST_HELD))
        is_first = not self._cache.ends.any()
        if is_first and self._scanner.stored and alive <= min(_FEW_ENOUGH * slots, self._room):
            queries = np.flatnonzero(self.lists.parents == np.arange(slots)).astype(np.int32)
            batch = self._batch(queries, merges, request.waiting[:0])
            for step in UPPER_HALVES, MIRROR, SELECT:
                self._scan(batch._replace(step=step))
            return queries
        queries = np.empty(alive + 1, np.int32)
        outgrown, end = cache.outgrown_first(self._cache, self.lists, request.queries, queries)
        if outgrown > self._room:  # those beyond the first batch will lose their rows
            members = self.space.clusters["members"][queries[:outgrown]]
            queries[:outgrown] = queries[(-members).argsort(kind="stable")]
        done, most_fresh = 0, max(_MOST_FRESH, slots // 32)
        while done < end:
            left = queries[done:end]
            count = cache.count_within(
                self._cache, self.lists, self.space.clusters, left, most_fresh
            )
            count = min(max(count, outgrown - done), self._room)
            self._scan(self._batch(left[:count], merges, request.waiting))
            done, merges = done + count, merges[:0]
        return queries[:end]

    def refill_apart(self, queries: Ints, groups: Ints) -> None:
        for start in range(0, len(queries), _MOST_APART):
            self._scan(ApartBatch(queries[start : start + _MOST_APART], groups))

    @property
    def _room(self) -> int:
        return cache.room(self._cache, len(self.lists.heads) - int(self.lists.tally[MERGES]))

    def _batch(self, queries: Ints, merges: Doubles, waiting: Ints) -> Batch:
        table = self._table
        end, fresh = cache.assign(self._cache, self.lists, self.space.clusters, queries, table)
        jobs, kept = table[: len(queries)], table[len(queries) : end]
        kept = kept.take((-kept[:, EPOCH]).argsort(kind="stable"), axis=0)
        return Batch(merges, jobs, kept, fresh, waiting, WHOLE)

    def _scan(self, batch: Batch | ApartBatch) -> None:
        answers = self._scanner.scan(batch)
        for answer in answers:
            absorb(self.lists, answer.queries, answer.nearest, True)
        if isinstance(batch, Batch) and len(batch.waiting):
            awaited = np.max([answer.awaited for answer in answers], axis=0)
            absorb_awaited(self.lists, batch.waiting, awaited)
