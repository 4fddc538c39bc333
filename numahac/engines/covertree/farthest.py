"""Complete linkage under any true metric.

The tree holds one point of each cluster, whose distance bounds the cluster's below. The farthest
pair of two clusters comes from descending both their dendrograms, whose nodes are balls.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from numahac.arrays import Ints, Longs, Records, record, signed
from numahac.engines.covertree.grove import Grove
from numahac.engines.covertree.ranking import (
    Questions,
    Ranking,
    admit,
    last_distance,
    may_enter,
    ranking_for,
    reach,
    would_enter,
)
from numahac.jit import helper, inlined, kernel
from numahac.spatial.covertree.heap import ENTRY, drop_least, push
from numahac.spatial.covertree.nodes import NONE, ROOT, Tree
from numahac.spatial.covertree.search import Walk, meet, search, still_wants, wants, wants_any
from numahac.spatial.sources import ROUNDING, Request, ask, is_long, new_request

# A ball's centre is also that of its `kept` part. A single point has no parts.
BALL = record(radius=np.float64, centre=np.int32, kept=np.int32, gone=np.int32)
_PAIR = record(distance=np.float64, first=np.int32, second=np.int32)  # of balls, and their centres
DESCENT_BYTES = _PAIR.itemsize + ENTRY.itemsize  # for each slot


class Balls(NamedTuple):
    """Every cluster so far. Only the region's master writes to it."""

    balls: Records  # the points, then one for each merge, at the slot that it ended
    tops: Ints  # for each live slot, its ball


class Descent(NamedTuple):
    """What one searcher writes to."""

    request: Request
    pairs: Records  # a stack
    met: Records  # a heap of the clusters that the search has met, and that are not yet ranked
    waiting: Longs  # its size


def new_balls(slots: int) -> Balls:
    balls = np.zeros(2 * slots, BALL)
    balls["centre"][:slots], balls["kept"] = np.arange(slots), NONE
    return Balls(balls, np.arange(slots, dtype=np.int32))


def new_descent(slots: int) -> Descent:
    request, pairs = new_request(np.empty(1, np.int64)), np.empty(slots + 1, _PAIR)
    return Descent(request, pairs, np.empty(slots, ENTRY), np.zeros(1, np.int64))


@inlined
def _between(source: Any, request: Request, first: int, second: int) -> float:
    """Return the distance of two points, or infinity once the source has failed."""
    if request.tally[0].refused >= 0:
        return math.inf
    request.wanted[0] = second
    return request.found[0] if ask(source, first, True, request, signed(1)) else math.inf


@inlined
def _put(pairs: Records, at: int, first: int, second: int, distance: float) -> None:
    pairs[at].first, pairs[at].second, pairs[at].distance = first, second, distance


@helper
def _farthest(balls: Records, source: Any, descent: Descent, least: float, enough: float) -> float:
    """Return the largest distance across the pair on the stack, if from `least` to `enough`.

    Otherwise return `least`, or anything above `enough`.
    """
    pairs, size, largest = descent.pairs, 1, max(least, descent.pairs[0].distance)
    while size and largest <= enough and largest < math.inf:
        size -= 1
        a, b, distance = signed(pairs[size].first), signed(pairs[size].second), pairs[size].distance
        first, second = balls[a], balls[b]
        if (distance + first.radius + second.radius) * (1 + 4 * ROUNDING) <= largest:
            continue
        if first.radius == 0 and second.radius == 0:
            continue
        if first.radius >= second.radius:
            near, far = (signed(first.kept), b), (signed(first.gone), b)
        else:
            near, far = (a, signed(second.kept)), (a, signed(second.gone))
        centres = signed(balls[far[0]].centre), signed(balls[far[1]].centre)
        measured = _between(source, descent.request, centres[0], centres[1])
        largest = max(largest, measured)
        is_farther = measured > distance  # the farther pair goes on top
        _put(pairs, size + (not is_farther), near[0], near[1], distance)
        _put(pairs, size + is_farther, far[0], far[1], measured)
        size += 2
    return largest


@kernel
def join(state: Balls, source: Any, descent: Descent, merged: Longs) -> None:
    """Make a ball of each merge."""
    balls, tops = state
    for at in range(len(merged)):
        kept, gone = merged[at, 0], merged[at, 1]
        gap = _between(source, descent.request, kept, gone)
        _put(descent.pairs, 0, kept, signed(tops[gone]), gap)
        ball = balls[len(tops) + gone]
        ball.radius = _farthest(balls, source, descent, balls[tops[kept]].radius, math.inf)
        ball.centre, ball.kept, ball.gone = kept, tops[kept], tops[gone]
        tops[kept] = len(tops) + gone


class _Complete(NamedTuple):
    ranking: Ranking
    state: Balls
    source: Any
    descent: Descent


@helper
def _rank_up_to(goal: _Complete, bound: float) -> None:
    """Rank the clusters met within `bound`. Nearest first, most descents end early."""
    ranking, descent, tops = goal.ranking, goal.descent, goal.state.tops
    while descent.waiting[0] and descent.met[0].key <= bound:
        slot, distance = descent.met[0].node, descent.met[0].key
        descent.waiting[0] = drop_least(descent.met, descent.waiting[0])
        if would_enter(ranking, slot, distance):
            _put(descent.pairs, 0, signed(tops[ranking.own]), signed(tops[slot]), distance)
            enough = last_distance(ranking)
            distance = _farthest(goal.state.balls, goal.source, descent, 0.0, enough)
            if distance < math.inf:
                admit(ranking.best, ranking.own, slot, distance)


@meet.of(_Complete)
@inlined
def _note(goal: _Complete, tree: Tree, node: int, distance: float) -> float:
    descent, slot = goal.descent, signed(goal.ranking.grove.marks[node].slot)
    if would_enter(goal.ranking, slot, distance):
        descent.waiting[0] = push(descent.met, descent.waiting[0], distance, slot)
    return reach(goal.ranking) if descent.request.tally[0].refused < 0 else 0.0


wants.of(_Complete)(wants_any)


@still_wants.of(_Complete)
@inlined
def _may_enter(goal: _Complete, tree: Tree, node: int, bound: float) -> bool:
    _rank_up_to(goal, bound)
    return may_enter(goal.ranking, tree, node, bound)


@kernel
def rank_complete(
    grove: Grove,
    source: Any,
    walk: Walk,
    questions: Questions,
    chosen: Longs,
    inner: tuple[Balls, Any, Descent],
) -> int:
    """As `ranking.rank`. The descents have a source of their own, as they interrupt the search."""
    root, (state, inner_source, descent) = signed(grove.tree.nodes[ROOT].child), inner
    for at in range(len(chosen)):
        goal = _Complete(ranking_for(grove, questions, chosen[at]), state, inner_source, descent)
        if not search(grove.tree, source, goal.ranking.own, walk, goal, root):
            return at + 1
        _rank_up_to(goal, math.inf)
        if descent.request.tally[0].refused >= 0 or is_long(descent.request):
            return at + 1
    return len(chosen)
