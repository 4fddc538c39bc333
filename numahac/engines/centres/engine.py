"""The `neighbors` engine for centres: candidate lists, refilled by flat scans of sketches."""

import functools
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from numahac import meter, threads
from numahac.arrays import Ints, Longs
from numahac.engines.candidates import MERGES, list_bytes, new_lists
from numahac.engines.centres import publishing
from numahac.engines.centres.clusters import CLUSTER, EVALUATIONS, MOST_YOUNG, Centres
from numahac.engines.centres.refinement import absorb
from numahac.engines.centres.shard import (
    Answer,
    Batch,
    Shard,
    combine,
    combine_nearest,
    keep_nearest,
    no_neighbors,
)
from numahac.engines.centres.sketches import GROUP, HEADER, sketch_words
from numahac.engines.space import Pace, Request
from numahac.linkages import INVERTING

_CHUNK_BYTES = 256 * 1024
_FEWEST_TO_OVERLAP = 128  # queries; with fewer, most merges are waiting for them
_PIECES = 4
_MOST_OPEN = 128  # queries in a batch that may each report every cluster
_NO_HITS = np.empty((0, 3), np.int32)


class Scanner(Protocol):
    """Whatever holds the shards."""

    def first_pass(self, sketches: Ints, depth: int) -> Longs:
        """Meet every pair once, and return each slot's `depth` smallest keys."""

    def begin(self, batch: Batch) -> Callable[[], Answer]:
        """Start a scan, and return a function that waits for it. Call that before the next."""


def scan_depth(columns: int) -> int:
    """Return the length of a list. Longer ones pay when a scan costs more."""
    return 16 if columns < 48 else 24


def chunk_rows(words: int, depth: int) -> int:
    """Return how many sketches travel together: a message that caches and rings hold with ease."""
    return max(64, _CHUNK_BYTES // (4 * words + 8 * depth) // 16 * 16)


def estimate_seconds(slots: int, columns: int) -> float:
    """Guess one core's time, to within a small factor."""
    return slots * slots * (0.13 + 0.0025 * columns) * 1e-9 + slots * 2.2e-6


def estimate_bytes(slots: int, columns: int, shards: int, both_ways: bool) -> int:
    """Bound the working memory of the merge loop and all shards together."""
    depth, sketch = scan_depth(columns), 4 * sketch_words(columns)
    first_pass, offsets = 3 * 8 * depth, 8 * columns // 2
    each = CLUSTER.itemsize + first_pass + offsets + 2 * sketch + 4 * shards
    each += both_ways * (5 * sketch + 1024 + 3 * 8 * depth * shards)
    return 8 * 64 * columns + slots * each + list_bytes(slots, depth) + 4 * _CHUNK_BYTES * shards


class LocalScanner:
    """A shard for each thread of this process, dealt slot by slot."""

    def __init__(self) -> None:
        self._shards: list[Shard] = []

    def first_pass(self, sketches: Ints, depth: int) -> Longs:
        (slots, words), count = sketches.shape, threads.count()
        shards = [
            Shard(slots, words, no_neighbors(-(-slots // count), depth)) for _ in range(count)
        ]
        step, nearest = chunk_rows(words, depth), no_neighbors(slots, depth)

        def adopt(rank: int) -> None:
            for at in range(rank, slots, step * count):
                shards[rank].adopt(np.ascontiguousarray(sketches[at : at + step * count : count]))

        def meet(turn: int, shift: int, rank: int) -> None:
            """Shards take different chunks, so that each can improve the lists in place."""
            if (at := turn + (rank + shift) % count * step) < slots:
                shards[rank].meet(sketches[at : at + step], nearest[at : at + step])

        threads.share(adopt, range(count))
        for turn in meter.along_triangle(range(0, slots, step * count)):
            for shift in range(count):
                threads.share(functools.partial(meet, turn, shift), range(count))
        for shard in shards:
            keep_nearest(nearest, *shard.end_first_pass())
        self._shards = shards
        return nearest

    def begin(self, batch: Batch) -> Callable[[], Answer]:
        shards, queries = self._shards, batch.queries
        if len(shards) == 1 or batch.open_queries or len(queries) < _FEWEST_TO_OVERLAP:
            scans = threads.begin([lambda shard: shard.scan(batch)] * len(shards), shards)
            return lambda: combine(scans())
        # In pieces, so that the merge loop's thread finds some left when it comes back.
        threads.share(lambda shard: shard.update(batch), shards)
        pieces = [(shard, piece) for shard in shards for piece in np.array_split(queries, _PIECES)]
        parts = threads.begin([lambda both: Shard.meet(*both)] * len(shards), pieces)

        def finish() -> Answer:
            found = np.concatenate([answer.nearest for answer in parts()])
            return Answer(combine_nearest(np.split(found, len(shards))), _NO_HITS)

        return finish

    @property
    def pairs(self) -> int:
        return sum(shard.pairs for shard in self._shards)


class _Scan(NamedTuple):
    queries: Ints
    epoch: int  # the merges that it knows of
    wait: Callable[[], Answer]


class CentreEngine:
    def __init__(self, centres: Centres, scanner: Scanner) -> None:
        """Run the first pass."""
        slots, depth = len(centres.clusters), scan_depth(centres.offsets.shape[1])
        self.space, self._scanner = centres, scanner
        # Centroid and median stop often, and look ahead again each time.
        self.pace = Pace(most_queries=256, most_held=64 if centres.rule in INVERTING else 512)
        nearest = scanner.first_pass(centres.sketches, depth)
        self.lists = new_lists(slots, depth)
        self._scanned = np.arange(slots, dtype=np.int32)
        absorb(centres, self.lists, self._scanned, 0, nearest, _NO_HITS)
        self._running: _Scan | None = None
        self._untold = np.empty((0, 2), np.int64)  # merges that the shards have not heard of

    @property
    def evaluations(self) -> int:
        return int(self.space.tally[EVALUATIONS])

    def refill(self, request: Request) -> Ints:
        """Where no merge brings a cluster closer, a large scan runs on beside the merge loop."""
        queries, merged = request.queries, np.concatenate((self._untold, request.merged))
        answered = self._end_scan()
        if not len(queries) and self.space.rule not in INVERTING:
            self._untold = merged
            return answered
        self._untold = merged[:0]
        sketches, noted = self.space.sketches, merged[:, 1]
        moved = np.empty(len(merged), np.int32)
        moved = moved[: publishing.list_moved(self.lists, merged, moved)]
        if self.space.rule in INVERTING:  # the shards must know which floors the last scan raised
            noted = np.concatenate((noted, self._scanned))
            room = np.concatenate((queries, self.space.young))
            count = publishing.publish(self.space, self.lists, len(merged), room, len(queries))
            self._scanned = queries = room[:count]
        self._scan(queries, sketches.take(moved, axis=0), sketches[noted, :HEADER])
        if len(queries) >= _FEWEST_TO_OVERLAP and self.space.rule not in INVERTING:
            assert self._running
            queries = queries[: -len(self._running.queries)]
        else:
            self._end_scan()
        return np.concatenate((answered, queries))

    def refill_apart(self, queries: Ints, groups: Ints) -> None:
        sketches = self.space.sketches
        sketches[:, GROUP] = groups
        self._scan(queries, sketches[:0], sketches[:, :HEADER].copy())
        self._end_scan()

    def _scan(self, queries: Ints, moved: Ints, notes: Ints) -> None:
        """Scan in as few batches as bounded time and memory allow. Leave the last running."""
        centres, lists = self.space, self.lists
        step = max(self.pace.most_queries + MOST_YOUNG, 1024)
        while len(queries):
            self._end_scan()
            count, opened = publishing.ask(centres, lists, queries[:step], _MOST_OPEN)
            now, queries = queries[:count], queries[count:]
            batch = Batch(moved, notes, centres.sketches.take(now, axis=0), opened)
            self._running = _Scan(now, int(lists.tally[MERGES]), self._scanner.begin(batch))
            moved, notes = moved[:0], notes[:0]

    def _end_scan(self) -> Ints:
        """Take in the answer to the scan that is running, if any. Return its queries."""
        scan, self._running = self._running, None
        if not scan:
            return np.empty(0, np.int32)
        absorb(self.space, self.lists, scan.queries, scan.epoch, *scan.wait())
        return scan.queries
