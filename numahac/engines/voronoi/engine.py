"""Take turns between searching, which the parts' owners do, and merging."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from numahac import meter, threads
from numahac.arrays import Bytes, Doubles, Ints, Longs, aligned_zeros
from numahac.engines import merge_loop
from numahac.engines.space import Merges, Monitor
from numahac.engines.voronoi import building, members, merging
from numahac.engines.voronoi import forest as forests
from numahac.engines.voronoi.forest import MEAN_OF_PAIRS, MERGES, POINTS, Forest, Shape
from numahac.engines.voronoi.search import new_scout, search
from numahac.engines.voronoi.tiles import regroup, tidy
from numahac.engines.voronoi.walker import WalkingEngine
from numahac.engines.whole import square
from numahac.engines.whole.rows import rows_at
from numahac.jit import kernel
from numahac.lanes import WIDTH
from numahac.linkages import INVERTING
from numahac.metrics.points import Points, expect_row, read_row
from numahac.metrics.stored import row_addresses

_MOST_IN_MATRIX = forests.MOST_IN_MATRIX
_REBUILD_AT = 0.4  # of the clusters that the trees were built for
_FEWEST_SHARED = 4000  # coordinates in all; below this, messages cost more than a round
_THINNEST_ROUND = 1 / 50  # of the clusters; if fewer merge, the merge loop is quicker
_FEWEST_TO_WALK = 200
_SLICE = 4096  # merges between two returns to Python
_PAIRS_IN_A_TURN = 1e9


class Owner:
    """What is done to a part. A process may stand in for any owner that is waiting."""

    def __init__(self, forest: Forest, nearby: Sequence[int] = ()) -> None:
        self.forest, self.scout, self._nearby = forest, new_scout(forest), nearby

    @property
    def pairs(self) -> int:
        return int(WIDTH * self.scout.visits.sum() + self.scout.desk.evaluations[0])

    def plant(self, part: int) -> None:
        building.plant(self.forest, part)

    def rebuild(self, part: int) -> None:
        building.rebuild(self.forest, part)

    def tidy(self, part: int) -> None:
        tidy(self.forest, part)

    def regroup(self, part: int) -> None:
        regroup(self.forest, part)

    def search(self, part: int) -> None:
        """Search a part, then help with the others of its region: their work is seldom equal."""
        for each in (part, *self._nearby):
            while search(self.forest, self.scout, each):
                pass

    def measure(self, part: int, branches: Longs, cells: Longs) -> None:
        forest = self.forest
        members.fill_matrix(forest.members, self.scout.desk, branches, cells[part:], forest.matrix)


def _take(step: Callable[..., None], arguments: tuple[Any, ...], part: int) -> None:
    step(part, *arguments)


class Team(Protocol):
    buffer: Bytes

    def each(self, step: str, *arguments: Any) -> None:
        """Have every part's owner take a step, and wait for all."""


@kernel
def _deal(
    points: Points, rows: Longs, sizes: Doubles, labels: Ints, ends: Longs, forest: Forest
) -> None:
    for name in range(len(rows)):
        expect_row(points, rows[min(name + 16, len(rows) - 1)], 0, min(forest.centres.shape[1], 32))
        slot = ends[labels[name]]
        forest.names[slot], forest.sizes[slot], ends[labels[name]] = name, sizes[name], slot + 1
        read_row(points, rows[name], forest.centres[slot])


class VoronoiEngine:
    def __init__(self, shape: Shape, team: Team | None) -> None:
        buffer = team.buffer if team else aligned_zeros(shape.extents()[-1])
        self._forest, self._team = shape.forest(buffer), team
        shape.divide(self._forest.parts)
        self.owner, parts = Owner(self._forest), range(len(shape.counts))
        # Without a team, threads own the parts.
        self._owners = [Owner(self._forest, parts) for _ in parts if len(parts) > 1 and not team]
        self._slots = self._built = sum(shape.counts)
        self._log = merging.new_log(self._slots)

    def plant(self, points: Points, rows: Longs, sizes: Doubles, labels: Ints) -> None:
        """Give each point to the part that `labels` names, and find its nearest."""
        _deal(points, rows, sizes, labels, self._forest.parts["start"].copy(), self._forest)
        self._each("plant")
        self._each("search")

    def merge_all(self, is_enough: Monitor) -> Merges:
        forest, log = self._forest, self._log
        if forest.kind == POINTS:
            self._span(is_enough)
        elif forest.rule in INVERTING:
            self._walk(is_enough)
            return Merges(log.pairs[: self._merges], log.distances[: self._merges])
        elif self._merge_rounds(is_enough) and self._walk(is_enough) and self._alive > 1:
            self._finish_by_matrix()
        return log.in_order(self._merges)

    @property
    def pairs(self) -> int:
        """Those that this process has bounded or measured."""
        return sum(owner.pairs for owner in (self.owner, *self._owners))

    @property
    def _merges(self) -> int:
        return int(self._forest.tally[MERGES])

    @property
    def _alive(self) -> int:
        return self._slots - self._merges

    @property
    def _is_past_trees(self) -> bool:
        return self._alive <= (_MOST_IN_MATRIX if self._forest.kind == MEAN_OF_PAIRS else 1)

    def _each(self, step: str, *arguments: Any) -> None:
        forest = self._forest
        forest.cursors.fill(0)
        is_large = (
            forest.kind != forests.CENTRES or self._alive * forest.centres.shape[1] > _FEWEST_SHARED
        )
        if self._team and (is_large or step == "plant"):
            self._team.each(step, *arguments)
        else:
            owners = self._owners if is_large and self._owners else [self.owner]
            hands = [functools.partial(_take, getattr(owner, step), arguments) for owner in owners]
            threads.share_among(hands, range(len(forest.parts)))

    def _rebuild_if_due(self) -> bool:
        if is_due := self._alive <= _REBUILD_AT * self._built:
            self._built = self._alive
            self._each("rebuild")
        return is_due

    def _alive_by_name(self) -> Ints:
        forest = self._forest
        slots = np.concatenate(
            [building.alive_in(forest, part) for part in range(len(forest.parts))]
        )
        return slots[forest.names[slots].argsort()]

    def _span(self, is_enough: Monitor) -> None:
        parents, exits = np.arange(self._slots, dtype=np.int32), np.full(self._slots, -1, np.int32)
        while self._alive > 1:
            least = merging.join_components(self._forest, self._log, parents, exits)
            if self._alive == 1 or is_enough(self._log.distances[: self._merges], least.__float__):
                return
            self._each("regroup")
            self._each("search")

    def _merge_rounds(self, is_enough: Monitor) -> bool:
        """Merge while rounds pay. Return whether to go on."""

        def least_gap() -> float:
            return float(self._forest.clusters["gap"][self._alive_by_name()].min())

        while not self._is_past_trees:
            if is_enough(self._log.distances[: self._merges], least_gap):
                return False
            before = self._alive
            merging.merge_mutual(self._forest, self._log)
            if self._is_past_trees:
                break
            if not self._rebuild_if_due():
                self._each("tidy")
            self._each("search")
            if (
                before - self._alive <= _THINNEST_ROUND * (before - _FEWEST_TO_WALK)
                or before == self._alive
            ):
                break
        return True

    def _walk(self, is_enough: Monitor) -> bool:
        """Merge one pair at a time. Return whether to go on."""
        if self._is_past_trees:
            return True

        def rest() -> int:
            self._rebuild_if_due()
            return self._merges + min(_SLICE, self._alive // 4 + 1)

        def stops(_: Doubles, frontier: Any) -> bool:
            return self._is_past_trees or is_enough(self._log.distances[: self._merges], frontier)

        slots = self._alive_by_name()
        merge_loop.merge_all(
            WalkingEngine(self._forest, self.owner.scout, self._log, slots, rest), stops
        )
        return self._is_past_trees

    def _finish_by_matrix(self) -> None:
        """Measure every pair of points that is left, once. Nearly all of the time goes here."""
        forest, slots = self._forest, self._alive_by_name()
        branches = forest.clusters["branch"][slots].astype(np.int64)
        forks = np.maximum(branches - self._slots, 0)
        counts = np.where(branches < self._slots, 1, forest.members.forks["points"][forks])
        order = counts.argsort(kind="stable")
        slots, branches, counts = slots[order], branches[order], counts[order]
        lower = np.tril_indices(len(slots), -1)
        costs = ((counts[lower[0]] + WIDTH) * counts[lower[1]]).cumsum()
        turns, parts = int(costs[-1] // _PAIRS_IN_A_TURN) + 1, len(forest.parts)
        ends = np.append(
            costs.searchsorted(np.linspace(0, costs[-1], turns * parts, False)), len(costs)
        )
        meter.begin(1.0)
        for turn in range(turns):
            self._each("measure", branches, ends[turn * parts :][: parts + 1])
            meter.report((turn + 1) / turns)
        means = forest.matrix[: len(slots), : len(slots)]
        matrix = np.ascontiguousarray(means + means.T)
        merges = square.merge_all(
            rows_at(forest.rule, row_addresses(matrix), forest.clusters["size"][slots])
        )
        merging.record_all(forest, self._log, slots, merges)
