"""The goal of finding a cluster's nearest few.

Ties fall by `slot ^ own slot`, and every tie for the last place is looked at. So an answer is the
same for any tree, and the answers of several trees combine to that of one.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, signed
from numahac.engines.covertree.grove import Grove
from numahac.engines.covertree.places import LIGHTNESS, OWN, REMOTENESS, SPREAD, START, STOP
from numahac.jit import helper, inlined, kernel
from numahac.spatial.covertree.nodes import NONE, ROOT, Tree
from numahac.spatial.covertree.search import Walk, meet, search, still_wants, wants
from numahac.spatial.sources import is_long

DISTANCE, SLOT = range(2)  # the columns of an answer

_WIDER = 1 + 1e-10  # more than the search takes for a tie
_SMALLEST = 1e-300


class Ranking(NamedTuple):
    grove: Grove
    best: Doubles  # this query's rows of the answer, nearest first
    own: int
    partners: Ints
    lightness: float  # 0 if the clusters are not centres
    spread: float
    remoteness: float


def no_answer(queries: Ints) -> Doubles:
    return np.full((queries[-1, STOP] if len(queries) else 0, 2), math.inf)


@inlined
def _precedes(best: Doubles, row: int, own: int, slot: int, distance: float) -> bool:
    if distance != best[row, DISTANCE]:
        return distance < best[row, DISTANCE]
    return slot ^ own < signed(best[row, SLOT]) ^ own


@inlined
def would_enter(goal: Ranking, slot: int, distance: float) -> bool:
    if slot == NONE or not _precedes(goal.best, len(goal.best) - 1, goal.own, slot, distance):
        return False
    for partner in goal.partners:
        if slot == partner:
            return False
    return goal.grove.groups[slot] != goal.grove.groups[goal.own]


@helper
def admit(best: Doubles, own: int, slot: int, distance: float) -> None:
    row = len(best)
    while row and _precedes(best, row - 1, own, slot, distance):
        if row < len(best):
            best[row, DISTANCE], best[row, SLOT] = best[row - 1, DISTANCE], best[row - 1, SLOT]
        row -= 1
    if row < len(best):
        best[row, DISTANCE], best[row, SLOT] = distance, slot


@kernel
def _admit_rivals(queries: Ints, answer: Doubles, rivals: Doubles) -> None:
    for query in queries:
        for row in range(query[START], query[STOP]):
            if rivals[row, DISTANCE] < math.inf:
                best, slot = answer[query[START] : query[STOP]], signed(rivals[row, SLOT])
                admit(best, signed(query[OWN]), slot, rivals[row, DISTANCE])


def combine(queries: Ints, answers: list[Doubles]) -> Doubles:
    for rivals in answers[1:]:
        _admit_rivals(queries, answers[0], rivals)
    return answers[0]


@inlined
def last_distance(goal: Ranking) -> float:
    return goal.best[len(goal.best) - 1, DISTANCE]


@inlined
def reach(goal: Ranking) -> float:
    """Return a distance in the tree that all which could still enter lie strictly within."""
    limit = last_distance(goal) * _WIDER
    if goal.lightness:
        lightest = goal.grove.marks[goal.grove.tree.nodes[ROOT].child].lightest
        limit = math.sqrt(max(limit * (goal.lightness + lightest) - goal.spread, 0.0))
    return limit + _SMALLEST


@meet.of(Ranking)
@inlined
def _rank(goal: Ranking, tree: Tree, node: int, distance: float) -> float:
    if goal.lightness:
        place = goal.grove.places[node]
        if place[REMOTENESS] < goal.remoteness:
            return reach(goal)
        spreads = goal.spread + place[SPREAD]
        distance = (distance * distance + spreads) / (goal.lightness + place[LIGHTNESS])
    slot = signed(goal.grove.marks[node].slot)
    if would_enter(goal, slot, distance):
        admit(goal.best, goal.own, slot, distance)
    return reach(goal)


@wants.of(Ranking)
@inlined
def _is_remote(goal: Ranking, tree: Tree, child: int, distance: float, bound: float) -> bool:
    return not goal.remoteness or goal.grove.marks[child].remotest >= goal.remoteness


@still_wants.of(Ranking)
@inlined
def may_enter(goal: Ranking, tree: Tree, node: int, bound: float) -> bool:
    """Say whether a cluster at this node or below it could be among the nearest."""
    mark = goal.grove.marks[node]
    if goal.lightness:
        bound = (bound * bound + goal.spread) / (goal.lightness + mark.lightest) / _WIDER
    if tree.nodes[node].child == NONE:
        return would_enter(goal, signed(mark.slot), bound)
    return bound <= last_distance(goal) and mark.group != goal.grove.groups[goal.own]


class Questions(NamedTuple):
    queries: Ints
    places: Doubles  # for each query, if the clusters are centres
    answer: Doubles


@inlined
def ranking_for(grove: Grove, questions: Questions, index: int) -> Ranking:
    query, header = questions.queries[index], (0.0, 0.0, 0.0)
    if len(questions.places):
        place = questions.places[index]
        header = place[LIGHTNESS], place[SPREAD], place[REMOTENESS]
    best = questions.answer[query[START] : query[STOP]]
    return Ranking(grove, best, signed(query[OWN]), query[OWN + 1 :], *header)


@kernel
def rank(grove: Grove, source: Any, walk: Walk, questions: Questions, chosen: Longs) -> int:
    """Answer the `chosen` queries, until the call has grown long. Return how many were tried."""
    root = signed(grove.tree.nodes[ROOT].child)
    for at in range(len(chosen)):
        goal = ranking_for(grove, questions, chosen[at])
        asker = chosen[at] if goal.lightness else goal.own
        if not search(grove.tree, source, asker, walk, goal, root) or is_long(walk.request):
            return at + 1
    return len(chosen)
