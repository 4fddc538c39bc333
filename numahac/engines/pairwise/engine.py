"""Candidate lists, refilled from rows of distances: stored (`matrix`) or measured (`neighbors`)."""

from typing import Protocol

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, Singles
from numahac.engines.candidates import MERGES, list_bytes, new_lists
from numahac.engines.pairwise import cache
from numahac.engines.pairwise.clusters import absorb, new_pairwise
from numahac.engines.pairwise.nearest import DEPTH, Nearest
from numahac.engines.pairwise.part import ComputedRows, Layout, Part, StoredRows
from numahac.engines.pairwise.shard import (
    MIRROR,
    SELECT,
    UPPER_HALVES,
    WHOLE,
    Answer,
    ApartBatch,
    Batch,
    RowSource,
    Shard,
)
from numahac.engines.space import Pace
from numahac.linkages import INVERTING
from numahac.metrics.measure import Chunk
from numahac.metrics.probe import Probe
from numahac.metrics.stored import Stored, address_of, in_place

_MOST_APART = 4096
_MOST_HELD = 512  # but before the first scan, every merge that the lists allow shortens all rows
# If the first lists leave only this share of the clusters, all get their rows at once: that reads
# each pair once, along the rows, and the points are seldom needed again.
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
        self._source: RowSource
        if isinstance(source, Chunk):
            chunks = source.split(grid.side)
            for band in reversed(range(grid.bands)):
                for right in chunks[band:]:
                    part.meet(chunks[band], right)
            self._source = ComputedRows(layout.metric, source, grid.side)
            if layout.tile_bytes:
                self.stored = grid.stored(np.array(address_of(self._block)), layout.magnifier)
        else:
            self.stored = in_place(source, grid.points, layout.magnifier)
            for band in reversed(range(grid.bands)):
                part.read(self.stored, band)
        if self.stored:
            self._source = StoredRows(self.stored)
        rows = np.array([address_of(self._block) + layout.tile_bytes])
        self._shard = Shard(layout.rule, layout.lightness, self._source, 0, rows)

    def scan(self, batch: Batch | ApartBatch) -> list[Answer]:
        return [self._shard.scan(batch)]

    @property
    def pairs(self) -> int:
        return self._part.pairs + self._source.pairs


class PairwiseEngine:
    def __init__(self, scanner: Scanner, probe: Probe) -> None:
        layout, slots = scanner.layout, len(scanner.layout.sizes)
        self.space = new_pairwise(probe, layout.rule, layout.sizes, layout.lightness)
        self.lists = new_lists(slots, DEPTH)
        absorb(self.lists, np.arange(slots, dtype=np.int32), scanner.nearest)
        # Each merge of centroid or median needs a scan, so looking ahead would not save one.
        self.pace = Pace(slots, 1 if layout.rule in INVERTING else max(_MOST_HELD, slots // 4))
        self._cache = cache.new_cache(slots, layout.row_bytes, scanner.shards)
        self._table = np.empty((3 * slots, 4), np.int64)
        self._scanner = scanner

    @property
    def evaluations(self) -> int:
        return int(self.space.evaluations[0])

    def refill(self, queries: Ints, merged: Longs) -> Ints:
        slots, now = len(self.lists.heads), int(self.lists.tally[MERGES])
        alive, steps = slots - now, [WHOLE]
        self.pace = self.pace._replace(most_held=min(self.pace.most_held, _MOST_HELD))
        is_first = not self._cache.ends.any()
        if is_first and alive <= min(_FEW_ENOUGH * slots, cache.room(self._cache, alive)):
            steps = [UPPER_HALVES, MIRROR, SELECT]
            queries = np.flatnonzero(self.lists.parents == np.arange(slots)).astype(np.int32)
        merges, left = self.space.log[now - len(merged) : now], queries
        while len(left):
            count = min(len(left), cache.room(self._cache, alive))
            end = cache.assign(
                self._cache, self.lists, self.space.clusters, left[:count], self._table
            )
            jobs, parts = self._table[:count], self._table[count : count + end]
            latest_first = (-parts[:, cache.EPOCH]).argsort(kind="stable")
            for step in steps:
                self._scan(Batch(merges, jobs, parts.take(latest_first, axis=0), step))
            merges, left = merges[:0], left[count:]
        return queries

    def refill_apart(self, queries: Ints, groups: Ints) -> None:
        for start in range(0, len(queries), _MOST_APART):
            self._scan(ApartBatch(queries[start : start + _MOST_APART], groups))

    def _scan(self, batch: Batch | ApartBatch) -> None:
        for answer in self._scanner.scan(batch):
            absorb(self.lists, *answer)
