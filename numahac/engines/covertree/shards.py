"""A shard: one process's hold on its region's tree, and the batches that it answers.

The workers of a region have a shard each, on the same `Holdings`. One calls `update`; then all call
`answer`, which writes to nothing that they share.
"""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs
from numahac.background import checkpoint
from numahac.engines.covertree import farthest
from numahac.engines.covertree.grove import (
    BASE,
    CHANGES_LEFT,
    MIXED,
    USED,
    Grove,
    allowed_changes,
    by_family,
    is_worn,
    live_nodes,
    pass_marks_up,
    retire,
)
from numahac.engines.covertree.places import LIGHTNESS, OWN, REMOTENESS, Places, move
from numahac.engines.covertree.ranking import Questions, no_answer, rank
from numahac.metrics.points import NO_POINTS, Points
from numahac.metrics.table import Metric
from numahac.spatial.covertree.bulk import build
from numahac.spatial.covertree.nodes import NONE, ORPHAN, ROOT, new_tree, renumbered
from numahac.spatial.covertree.search import new_walk
from numahac.spatial.ruler import Gauge, PointSet
from numahac.spatial.sources import Request, take_evaluations

_PLACES_AT_ONCE = 4  # their cache misses overlap, for a few distances too many

NO_SLOTS, NO_PAIRS, NO_PLACES = np.empty(0, np.int32), np.empty((0, 2), np.int64), np.empty((0, 0))


class Holdings(NamedTuple):
    """All that a region keeps."""

    grove: Grove
    points: Points = NO_POINTS  # of all slots, unless the clusters are centres
    rows: Longs = np.empty(0, np.int64)  # of those in the input, for messages
    balls: farthest.Balls | None = None  # under complete linkage


class Batch(NamedTuple):
    """What changed since the last batch, and the clusters that need neighbours."""

    queries: Ints
    places: Doubles = NO_PLACES
    merged: Longs = NO_PAIRS
    moved: Ints = NO_SLOTS
    moved_places: Doubles = NO_PLACES
    groups: Ints = NO_SLOTS  # of all slots, if they are new


class Shard(ABC):
    def __init__(self, grove: Grove, at_once: int) -> None:
        self._grove, self._walk = grove, new_walk(grove.tree, at_once)

    @property
    @abstractmethod
    def pairs(self) -> int:
        """The distances that this process has measured."""

    def update(self, batch: Batch) -> None:
        retire(self._grove, batch.merged)
        self._take_changes(batch)
        if len(batch.queries) and is_worn(self._grove):
            nodes = live_nodes(self._grove)
            self._grove.tree.nodes["child"][ROOT] = NONE
            if len(nodes):
                self._rebuild(nodes)
            self._grove.tally[CHANGES_LEFT] = allowed_changes(len(nodes))

    def answer(self, batch: Batch, shares: Iterable[slice] = (slice(None),)) -> Doubles:
        """Answer some `shares` of the queries, whose order is the same for all of a region."""
        questions = Questions(batch.queries, batch.places, no_answer(batch.queries))
        # In the order of their nodes, one search finds in the cache what the last one read.
        order = self._grove.nodes_of[batch.queries[:, OWN]].argsort(kind="stable")
        if self._grove.tree.nodes["child"][ROOT] == NONE:
            return questions.answer
        for share in shares:
            chosen = order[share]
            while len(chosen):
                chosen = chosen[self._rank(questions, chosen) :]
        return questions.answer

    @abstractmethod
    def _take_changes(self, batch: Batch) -> None: ...

    @abstractmethod
    def _rebuild(self, nodes: Longs) -> None: ...

    @abstractmethod
    def _rank(self, questions: Questions, chosen: Longs) -> int:
        """Answer the first few of `chosen`, and return how many."""


class CentreShard(Shard):
    def __init__(self, holdings: Holdings) -> None:
        super().__init__(holdings.grove, _PLACES_AT_ONCE)
        self._pairs = 0

    @property
    def pairs(self) -> int:
        return self._pairs

    @contextlib.contextmanager
    def _source(self, askers: Doubles, request: Request) -> Iterator[Places]:
        checkpoint()
        yield Places(askers, self._grove.places)
        self._pairs += take_evaluations(request)

    def _take_changes(self, batch: Batch) -> None:
        if len(batch.moved):
            with self._source(batch.moved_places, self._walk.request):
                move(self._grove, batch.moved, batch.moved_places, self._walk.request)

    def _rebuild(self, nodes: Longs) -> None:
        """Build, and then lay siblings side by side, as a search reads them."""
        grove, count = self._grove, len(nodes)
        tree = new_tree(int(nodes[-1]) + 1, BASE, False)
        build(tree, nodes, lambda request: self._source(grove.places, request))
        order, marks = by_family(tree, nodes), grove.marks[:count]
        laid = renumbered(tree, order, count).nodes
        grove.tree.nodes[:count], grove.tree.nodes[ORPHAN:] = laid[:count], laid[ORPHAN:]
        grove.places[:count], marks["slot"] = grove.places[order], grove.marks["slot"][order]
        marks["lightest"], marks["group"] = grove.places[:count, LIGHTNESS], MIXED
        marks["remotest"] = grove.places[:count, REMOTENESS]
        grove.nodes_of[marks["slot"]] = numbers = np.arange(count)
        pass_marks_up(grove, numbers)
        grove.tally[USED] = count

    def _rank(self, questions: Questions, chosen: Longs) -> int:
        with self._source(questions.places, self._walk.request) as source:
            return rank(self._grove, source, self._walk, questions, chosen)


class PointShard(Shard):
    """Single linkage, in which the tree never changes; or complete, in which nodes only go."""

    def __init__(self, holdings: Holdings, metric: Metric) -> None:
        points, rows, self._balls = holdings.points, holdings.rows, holdings.balls
        self._gauge = Gauge(metric, points.width)
        super().__init__(holdings.grove, self._gauge.batch)
        self._points = PointSet(points.as_given, points, np.arange(len(rows)), rows)
        self._descent = farthest.new_descent(len(rows) if self._balls else 0)
        self._order = np.empty(0, np.int64)

    @property
    def pairs(self) -> int:
        return self._gauge.evaluations

    def _source(self, request: Request) -> contextlib.AbstractContextManager[Any]:
        checkpoint()
        return self._gauge.source(self._points, self._points, request)

    def _take_changes(self, batch: Batch) -> None:
        grove = self._grove
        if self._balls and len(batch.merged):
            with self._source(self._descent.request) as source:
                farthest.join(self._balls, source, self._descent, batch.merged)
        if len(batch.groups):
            grove.groups[:] = grove.marks["group"] = batch.groups
            pass_marks_up(grove, self._order)

    def _rebuild(self, nodes: Longs) -> None:
        tree = self._grove.tree
        tree.nodes["child"][nodes] = NONE
        build(tree, nodes, self._source)
        self._order = by_family(tree, nodes)

    def _rank(self, questions: Questions, chosen: Longs) -> int:
        grove, walk = self._grove, self._walk
        with self._source(walk.request) as source:
            if not self._balls:
                return rank(grove, source, walk, questions, chosen)
            with self._source(self._descent.request) as inner_source:
                inner = self._balls, inner_source, self._descent
                return farthest.rank_complete(grove, source, walk, questions, chosen, inner)


def new_shard(holdings: Holdings, metric: Metric) -> Shard:
    return PointShard(holdings, metric) if len(holdings.rows) else CentreShard(holdings)
