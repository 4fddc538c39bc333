"""The merge loop's side: turn its requests into batches, and the answers into candidate lists."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from numahac import meter
from numahac.arrays import Doubles, Ints, Longs, signed
from numahac.engines.candidates import Lists, clear, new_lists, offer, stamp
from numahac.engines.centres.clusters import EVALUATIONS, Centres
from numahac.engines.centres.publishing import list_moved
from numahac.engines.covertree import forecasts, planning
from numahac.engines.covertree.farthest import new_balls
from numahac.engines.covertree.grove import allowed_changes, new_grove
from numahac.engines.covertree.places import OWN, START, STOP, locate, place_width
from numahac.engines.covertree.ranking import DISTANCE, SLOT
from numahac.engines.covertree.shards import NO_PAIRS, NO_PLACES, Batch, Holdings, new_shard
from numahac.engines.merge_loop import has_exact_front
from numahac.engines.pairwise.clusters import new_pairwise
from numahac.engines.space import Pace, Request
from numahac.jit import kernel
from numahac.linkages import COMPLETE, SINGLE
from numahac.metrics.points import Points
from numahac.metrics.probe import measuring_probe
from numahac.metrics.table import SUM_OF_SQUARES, Metric

CAPACITY = 12  # of a list, which has room to inherit more than a scan finds
BATCH_BYTES = 1 << 22

_DEPTHS = {SINGLE: 3, COMPLETE: 4}
_MOST_QUERIES = 8192
_PACE = Pace(most_queries=256, most_held=256)


class Scanner(Protocol):
    """Whatever holds the trees."""

    def plant(self, metric: Metric, holdings_of: Callable[[Longs], Holdings]) -> None:
        """Give each region the holdings for its slots."""

    def scan(self, batch: Batch) -> Doubles: ...


class LocalScanner:
    """One tree, in this process."""

    def __init__(self, slots: int) -> None:
        self._slots = slots

    def plant(self, metric: Metric, holdings_of: Callable[[Longs], Holdings]) -> None:
        self.holdings = holdings_of(np.arange(self._slots))
        self.shard = new_shard(self.holdings, metric)

    def scan(self, batch: Batch) -> Doubles:
        self.shard.update(batch)
        return self.shard.answer(batch)


def queries_for(slots: Ints | Longs, depth: int) -> Ints:
    queries, starts = np.empty((len(slots), OWN + 1), np.int32), depth * np.arange(len(slots))
    queries[:, START], queries[:, STOP], queries[:, OWN] = starts, starts + depth, slots
    return queries


@kernel
def _absorb(lists: Lists, queries: Ints, answer: Doubles) -> None:
    for query in queries:
        x, rows = signed(query[OWN]), answer[query[START] : query[STOP]]
        clear(lists, x, rows[len(rows) - 1, DISTANCE], len(rows) > lists.capacity)
        for at in range(len(rows) - 1, -1, -1):
            if rows[at, DISTANCE] < math.inf:
                y, distance = signed(rows[at, SLOT]), rows[at, DISTANCE]
                offer(lists.heads, lists.entries, x, y, distance, stamp(lists, True))


@kernel
def _pick_needy(lists: Lists, asked: Ints, needy: Ints) -> int:
    """List those that do not know their nearest. The loop also asks for any with a short list."""
    count = 0
    for x in asked:
        needy[count] = x
        count += not has_exact_front(lists, signed(x), lists.heads[x].floor)
    return count


class _Engine(ABC):
    space: Any
    pace = _PACE

    def __init__(self, scanner: Scanner, slots: int, depth: int, step: int) -> None:
        """Run the first pass. A batch has up to `step` queries."""
        self._scanner, self._depth, self._step = scanner, depth, step
        self.lists = new_lists(slots, CAPACITY)
        for start in range(0, slots, step):
            meter.report(start / slots)
            self._scan(np.arange(start, min(start + step, slots), dtype=np.int32), NO_PAIRS)

    def _needy(self, asked: Ints) -> Ints:
        needy = np.empty_like(asked)
        return needy[: _pick_needy(self.lists, asked, needy)]

    def _scan(self, slots: Ints, merged: Longs) -> None:
        queries = queries_for(slots, self._depth)
        _absorb(self.lists, queries, self._ask(Batch(queries, merged=merged)))

    @abstractmethod
    def _ask(self, batch: Batch) -> Doubles:
        """Complete a batch, and return its answer in the units of the lists."""

    def refill(self, request: Request) -> Ints:
        asked = request.queries
        if len(request.waiting):  # a scan of the other cluster need not reach these
            asked = np.union1d(asked, request.waiting[:, 0])
        needy, merged = self._needy(asked), request.merged
        for start in range(0, len(needy) or 1, self._step):
            self._scan(needy[start : start + self._step], merged)
            merged = NO_PAIRS
        return asked

    def refill_apart(self, queries: Ints, groups: Ints) -> None:
        for start in range(0, len(queries), self._step):
            asked = queries_for(queries[start : start + self._step], self._depth)
            batch = Batch(asked) if start else Batch(asked, groups=groups)
            _absorb(self.lists, asked, self._ask(batch))


class PointEngine(_Engine):
    """Single and complete linkage, under any true metric."""

    def __init__(
        self,
        scanner: Scanner,
        rule: int,
        metric: Metric,
        points: Points,
        rows: Longs,
        sizes: Doubles,
    ) -> None:
        slots, own_points = len(rows), points.take(rows)
        probe = measuring_probe(metric, points, rows)
        self.space = new_pairwise(probe, rule, sizes, np.full(slots, 0.5))
        # Cosine and correlation are squares; their roots obey the triangle inequality.
        self._squares = metric.fold == SUM_OF_SQUARES and not metric.rooted

        def holdings_of(own: Longs) -> Holdings:
            balls = new_balls(slots) if rule == COMPLETE else None
            return Holdings(new_grove(slots, own, own, NO_PLACES), own_points, rows, balls)

        scanner.plant(metric._replace(rooted=metric.fold == SUM_OF_SQUARES), holdings_of)
        super().__init__(scanner, slots, _DEPTHS[rule], _MOST_QUERIES)

    @property
    def evaluations(self) -> int:
        return int(self.space.evaluations[0])

    def _ask(self, batch: Batch) -> Doubles:
        answer = self._scanner.scan(batch)
        if self._squares:
            answer[:, DISTANCE] **= 2
        return answer


class CentreEngine(_Engine):
    """The linkages of centres under which no merge brings a cluster closer."""

    _depth = 6

    def __init__(self, scanner: Scanner, centres: Centres, metric: Metric) -> None:
        self.space = self._centres = centres
        self._remoteness = self._first_remoteness()
        self._spare = np.empty(place_width(centres.offsets.shape[1]))
        scanner.plant(metric, self._holdings_of)
        step = min(_MOST_QUERIES, BATCH_BYTES // self._spare.nbytes + 1)
        super().__init__(scanner, len(centres.clusters), self._depth, step)

    @property
    def evaluations(self) -> int:
        return int(self._centres.tally[EVALUATIONS])

    def _first_remoteness(self) -> Doubles:
        """Here each list must hold for all other clusters."""
        return np.zeros(len(self._centres.clusters))

    def _holdings_of(self, own: Longs) -> Holdings:
        places = np.zeros((len(own) + allowed_changes(len(own)), len(self._spare)))
        locate(self._centres, self._remoteness, queries_for(own, 0), places, self._spare)
        return Holdings(new_grove(len(self._centres.clusters), own, np.arange(len(own)), places))

    def _places(self, queries: Ints) -> Doubles:
        places = np.empty((len(queries), len(self._spare)))
        locate(self._centres, self._remoteness, queries, places, self._spare)
        return places

    def _ask(self, batch: Batch) -> Doubles:
        queries, merged, step = batch.queries, batch.merged, self._step
        moved = np.empty(len(merged), np.int32)
        moved = moved[: list_moved(self.lists, merged, moved)]
        while True:  # the queries go with the last of the changes
            now, moved = moved[:step], moved[step:]
            asked = queries[:0] if len(moved) else queries
            places = self._places(queries_for(now, 0))
            answer = self._scanner.scan(Batch(asked, self._places(asked), merged, now, places))
            if not len(moved):
                return answer
            merged = NO_PAIRS


class ForecastingEngine(CentreEngine):
    """Centroid and median."""

    pace = Pace(most_queries=forecasts.WINDOW, most_held=forecasts.WINDOW)
    _depth = forecasts.DEPTH

    def __init__(self, scanner: Scanner, centres: Centres, metric: Metric) -> None:
        super().__init__(scanner, centres, metric)
        self.space = forecasts.new_forecasting(centres)

    def _first_remoteness(self) -> Doubles:
        remoteness = np.empty(len(self._centres.clusters))
        forecasts.measure_remoteness(self._centres, remoteness)
        return remoteness

    def refill(self, request: Request) -> Ints:
        self._remoteness[request.merged[:, 0]] = 0
        needy = self._needy(request.queries)
        queries = np.empty((len(needy) + len(self.space.ahead), planning.QUERY_WIDTH), np.int32)
        queries = queries[: planning.plan_batch(self.space, self.lists, needy, queries)]
        answer = self._ask(Batch(queries, merged=request.merged))
        _absorb(self.lists, queries[: len(needy)], answer)
        planning.keep_forecasts(self.space, queries[len(needy) :], answer)
        return request.queries
