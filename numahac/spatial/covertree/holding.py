"""A tree together with its points: growth, changes and rebuilding, for checked arguments.

A point's node is its row in the store. Nodes are renumbered now and then; labels never change.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from numahac.arrays import Longs, Records
from numahac.spatial.covertree.bulk import build
from numahac.spatial.covertree.changes import (
    abandon,
    add_orphans,
    adopt_orphans,
    new_parentage,
    remove,
)
from numahac.spatial.covertree.heap import ENTRY
from numahac.spatial.covertree.nodes import (
    ABSENT,
    NONE,
    ORPHAN,
    ROOT,
    Tree,
    list_by_family,
    new_tree,
    renumbered,
)
from numahac.spatial.covertree.search import find_nearest, new_walk
from numahac.spatial.ruler import PointSet, Ruler, verbatim_set
from numahac.spatial.sources import Request

# Changes loosen the bounds, and a build costs less for each point than one insertion. So the tree
# is built again once it has had this many changes, and more than a quarter of its size.
LEAST_CHANGES = 64


class Holding:
    def __init__(self, ruler: Ruler, points: PointSet, base: float, strict: bool) -> None:
        self.ruler, self.store = ruler, points  # borrowed, until the first move
        self.used = self.present = self.next_label = len(points.numbers)
        self.tree, self.by_label = new_tree(self.used, base, strict), points.numbers
        self.changes = 0
        self._enqueue(points.numbers)
        self._rebuild()

    def __getstate__(self) -> dict[str, Any]:
        """A copy of the whole store would part its values from the view that kernels read."""
        return vars(self) | {"store": (self.store.values, self.store.labels)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        values, labels = state["store"]
        vars(self).update(state, store=verbatim_set(values)._replace(labels=labels))

    def find(self, labels: Longs) -> Longs:
        """Return the nodes of some labels, with `NONE` for those that are not in the tree."""
        if not self.used:
            return np.full(len(labels), NONE)
        known, order = self.store.labels[: self.used], self.by_label[: self.used]
        nodes = order[np.minimum(known.searchsorted(labels, sorter=order), self.used - 1)]
        is_present = (known[nodes] == labels) & (self.tree.nodes["parent"][nodes] != ABSENT)
        return np.where(is_present, nodes, NONE)

    def insert(self, points: PointSet) -> Longs:
        count, labels = len(points.numbers), self.next_label + points.numbers
        if self.used + count > len(self.store.numbers):
            self._move(count)
        nodes = self.used + points.numbers
        self.ruler.copy(points, points.numbers, self.store.values, self.used)
        self.store.labels[nodes] = labels
        self.used, self.present = self.used + count, self.present + count
        self.next_label += count
        self._enqueue(nodes)
        try:
            if self._wears_out(count):
                self._rebuild()
            self._settle()
        except BaseException:
            self._abandon(self.find(labels))
            raise
        return labels

    def remove(self, nodes: Longs) -> None:
        if self._wears_out(len(nodes)):
            self._abandon(nodes)
            self._rebuild()
            return
        try:
            left = nodes
            while len(left):
                self._settle()
                left = left[self._change(remove, left) :]
        finally:
            self._abandon(nodes)
        self._settle()

    def nearest(self, askers: PointSet, count: int) -> Records:
        """Return for each asker, in no order, entries of minus a distance and a label."""
        self._settle()  # there is work only if the metric failed during a change
        walk, done = new_walk(self.tree, self.ruler.batch), 0
        best = np.empty((len(askers.numbers), count), ENTRY)
        while done < len(best):
            with self._source(askers, walk.request) as source:
                done += find_nearest(self.tree, source, walk, askers.numbers[done:], best[done:])
        best["node"] = self.store.labels[best["node"]]
        return best

    def _source(self, askers: PointSet, request: Request) -> AbstractContextManager[Any]:
        return self.ruler.source(askers, self.store, request)

    def _enqueue(self, nodes: Longs) -> None:
        # Points that arrive sorted would make a deep tree.
        shuffled = np.random.default_rng(0).permutation(nodes) if len(nodes) > 1 else nodes
        add_orphans(self.tree, shuffled)

    def _abandon(self, nodes: Longs) -> None:
        self.present -= len(nodes)
        abandon(self.tree, nodes)

    def _settle(self) -> None:
        while self.tree.nodes["child"][ORPHAN] != NONE:
            self._change(adopt_orphans, ROOT)

    def _change(self, change: Callable[..., int], argument: int | Longs) -> int:
        walk = new_walk(self.tree, self.ruler.batch)
        with self._source(self.store, walk.request) as source:
            return change(self.tree, source, walk, new_parentage(self.tree), argument)

    def _wears_out(self, changes: int) -> bool:
        self.changes += changes
        return self.changes > max(LEAST_CHANGES, self.present // 4)

    def _rebuild(self) -> None:
        """A strict tree has no cheap build, so it is only completed and moved."""
        if self.tree.strict:
            self._settle()
        elif self.present:
            if self.present < self.used:
                self._move(0)
            self.tree = self._built()
        self._move(0)
        self.changes = 0

    def _built(self) -> Tree:
        tree = new_tree(len(self.store.numbers), self.tree.base, False)
        build(tree, np.arange(self.present), lambda request: self._source(self.store, request))
        return tree

    def _move(self, room: int) -> None:
        """Move into new arrays, with siblings side by side and without the removed points."""
        kept, capacity = np.empty(self.present, np.int64), (self.present + room) * 5 // 4
        list_by_family(self.tree, kept)
        store = self.ruler.new_store(self.store, capacity)
        self.ruler.copy(self.store, kept, store.values, 0)
        labels, by_label = np.empty(capacity, np.int64), np.arange(capacity)
        labels[: len(kept)] = self.store.labels[kept]
        by_label[: len(kept)] = labels[: len(kept)].argsort()
        self.tree, self.store = renumbered(self.tree, kept, capacity), store._replace(labels=labels)
        self.by_label, self.used = by_label, len(kept)
