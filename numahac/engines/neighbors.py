"""The `neighbors` engine: candidate lists, refilled by flat scans of sketches. No matrix."""

from typing import NamedTuple, Protocol

import numpy as np

from numahac.arrays import Doubles, Ints, Longs
from numahac.engines import merge_loop, spanning
from numahac.engines.candidates import ENTRY, HEAD, LONG, MERGES, Lists, long_lists, new_lists
from numahac.engines.centres import CLUSTER, Centres
from numahac.engines.merge_loop import MOST_EXACT, MOVED, NOTED, QUERIES
from numahac.engines.refinement import absorb
from numahac.engines.shard import Answer, Batch, Shard, keep_nearest
from numahac.engines.sketches import HEADER, sketch_words
from numahac.linkages import SINGLE

_CHUNK_BYTES = 256 * 1024
_NO_HITS = np.empty((0, 3), np.int32)
import os


class Scanner(Protocol):
    """Whatever holds the shards."""

    def first_pass(self, sketches: Ints, depth: int) -> Longs:
        """Meet every pair once, and return each slot's `depth` smallest keys."""

    def scan(self, batch: Batch) -> Answer: ...

    def finish(self) -> list[int]:
        """Release the shards, and return the pairs that each evaluated."""


class Merges(NamedTuple):
    pairs: Longs
    distances: Doubles


def scan_depth(slots: int, columns: int) -> int:
    """Return the keys that a scan reports. Longer lists pay when a scan costs more."""
    if "K" in os.environ:
        return int(os.environ["K"])
    return 16 if columns < 48 else 24


def chunk_rows(words: int, depth: int) -> int:
    """Return how many sketches travel together: a message that caches and rings hold with ease."""
    return max(64, _CHUNK_BYTES // (4 * words + 8 * depth) // 16 * 16)


def estimate_seconds(slots: int, columns: int) -> float:
    """Guess one core's time, to within a small factor."""
    return slots * slots * (0.3 + 0.009 * columns) * 1e-9 + slots * 4e-6


def estimate_bytes(slots: int, columns: int, shards: int) -> int:
    """Bound the working memory of the merge loop and all shards together."""
    depth, sketch = scan_depth(slots, columns), 4 * sketch_words(columns)
    lists = HEAD.itemsize + ENTRY.itemsize * depth
    first_pass = 3 * 8 * depth
    offsets = 8 * columns // 2
    queue = 112
    each = CLUSTER.itemsize + lists + first_pass + offsets + queue + 2 * sketch + 4 * shards
    return slots * each + long_lists(slots) * LONG * ENTRY.itemsize + 4 * _CHUNK_BYTES * shards


class LocalScanner:
    """One shard, in this process."""

    shard: Shard

    def first_pass(self, sketches: Ints, depth: int) -> Longs:
        slots, words = sketches.shape
        self.shard = Shard(slots, slots, words, depth)
        self.shard.adopt(sketches)
        step = chunk_rows(words, depth)
        met = [self.shard.meet(sketches[at : at + step]).nearest for at in range(0, slots, step)]
        nearest = np.concatenate(met)
        keep_nearest(nearest, *self.shard.end_first_pass())
        return nearest

    def scan(self, batch: Batch) -> Answer:
        return self.shard.scan(batch)

    def finish(self) -> list[int]:
        return [self.shard.pairs]


def find_candidates(centres: Centres, scanner: Scanner) -> Lists:
    slots, columns = len(centres.clusters), centres.offsets.shape[1]
    depth = scan_depth(slots, columns)
    nearest = scanner.first_pass(centres.sketches, depth)
    lists = new_lists(slots, depth)
    absorb(centres, lists, np.arange(slots, dtype=np.int32), nearest, _NO_HITS)
    return lists


def merge_all(centres: Centres, lists: Lists, scanner: Scanner) -> Merges:
    if centres.rule == SINGLE:
        return _span(centres, lists, scanner)
    sketches = centres.sketches
    loop = merge_loop.new_loop(len(sketches), centres.clusters["size"].min())
    while True:
        opened = merge_loop.advance(centres, lists, loop)
        if lists.tally[MERGES] == len(loop.heights):
            return Merges(loop.pairs, loop.heights)
        rosters, counts = loop.rosters, loop.counts.tolist()
        queries = rosters[QUERIES, : counts[QUERIES]]
        moved = sketches.take(rosters[MOVED, : counts[MOVED]], axis=0)
        notes = sketches[rosters[NOTED, : counts[NOTED]], :HEADER]
        answer = scanner.scan(Batch(moved, notes, sketches.take(queries, axis=0), opened))
        absorb(centres, lists, queries, *answer)


def _span(centres: Centres, lists: Lists, scanner: Scanner) -> Merges:
    sketches = centres.sketches
    forest = spanning.new_forest(len(sketches))
    step = chunk_rows(sketches.shape[1], lists.capacity)
    edges = 0
    while edges < len(forest.heights):
        edges, count = spanning.grow(centres, lists, forest, edges)
        start = 0
        while start < count:
            exact = forest.exact[start : min(count, start + step)].cumsum()
            stop = start + int(exact.searchsorted(MOST_EXACT, side="right"))
            queries = forest.queries[start:stop]
            notes = sketches[: 0 if start else None, :HEADER].copy()
            opened = int(exact[stop - start - 1])
            answer = scanner.scan(Batch(sketches[:0], notes, sketches.take(queries, 0), opened))
            absorb(centres, lists, queries, *answer)
            start = stop
    order = forest.heights.argsort(kind="stable")
    return Merges(forest.pairs.take(order, axis=0), forest.heights[order])
