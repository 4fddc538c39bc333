"""One best-first search, for any source of distances and any goal. It never writes to the tree.

A node is measured only when no other has a lower bound, and only if that bound can still matter.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs, Records, signed
from numahac.jit import ByClass, helper, inlined, kernel
from numahac.spatial.covertree.heap import ENTRY, drop_least, push
from numahac.spatial.covertree.nodes import NONE, ROOT, Tree
from numahac.spatial.sources import ROUNDING, Request, ask, is_long, new_request

# A bound this close to the limit counts as a tie. Else `ROUNDING` would have every tie measured.
_TIE = 1 - 1e-11

# (goal, tree, node, distance): take note of a node, and return the distance that others must beat.
meet = ByClass()
# (goal, tree, child, distance to its parent, lower bound): could it, or one below it, be of use?
wants = ByClass()
# (goal, tree, node, lower bound): the same, asked again just before it is measured. Bounds ascend.
still_wants = ByClass()


class Walk(NamedTuple):
    """What one searcher writes to."""

    request: Request  # its length is the number of nodes that are measured together
    bounds: Doubles  # of those nodes
    waiting: Records


def new_walk(tree: Tree, batch: int) -> Walk:
    request = new_request(np.empty(batch, np.int64))
    return Walk(request, np.empty(batch), np.empty(len(tree.nodes), ENTRY))


@helper
def search(tree: Tree, source: Any, asker: int, walk: Walk, goal: Any, top: int) -> bool:
    """Search from the node `top` down. Return false if the source failed."""
    nodes, request, waiting = tree.nodes, walk.request, walk.waiting
    size, limit, is_new = push(waiting, 0, 0.0, top), math.inf, True
    while size and waiting[0].key < limit:
        count = signed(0)
        while size and waiting[0].key < limit and count < len(request.wanted):
            request.wanted[count], walk.bounds[count] = waiting[0].node, waiting[0].key
            size = drop_least(waiting, size)
            count += still_wants(goal, tree, request.wanted[count], walk.bounds[count])
        if not ask(source, asker, is_new, request, count):
            return False
        is_new = False
        for at in range(count):
            distance = request.found[at]
            limit = meet(goal, tree, request.wanted[at], distance) * _TIE
            child = signed(nodes[request.wanted[at]].child)
            while child != NONE:
                near, far = nodes[child].near, nodes[child].far
                bound = max(near - distance, distance - far) - ROUNDING * (distance + far)
                bound = max(bound, walk.bounds[at])
                if bound < limit and wants(goal, tree, child, distance, bound):
                    size = push(waiting, size, bound, child)
                child = nodes[child].next_sibling
    return True


class Nearest(NamedTuple):
    """The goal of finding as many nearest points as `best` is long."""

    best: Records  # a full heap, keyed by minus the distance


@meet.of(Nearest)
@inlined
def _keep_nearest(goal: Nearest, tree: Tree, node: int, distance: float) -> float:
    best, twin = goal.best, node
    while distance < -best[0].key:
        push(best, drop_least(best, len(best)), -distance, twin)
        twin = tree.nodes[twin].next_twin
        if twin == node:
            break
    return -best[0].key


@wants.of(Nearest)
@inlined
def wants_any(goal: Any, tree: Tree, child: int, distance: float, bound: float) -> bool:
    return True


@still_wants.of(Nearest)
@inlined
def never_relents(goal: Any, tree: Tree, node: int, bound: float) -> bool:
    return True


@kernel
def find_nearest(tree: Tree, source: Any, walk: Walk, askers: Longs, out: Records) -> int:
    """Fill a row of `out` for each asker, in no order. Return how many were tried."""
    root = signed(tree.nodes[ROOT].child)
    for at in range(len(askers)):
        best = out[at]
        for place in range(len(best)):
            best[place].key = -math.inf
        if not search(tree, source, askers[at], walk, Nearest(best), root) or is_long(walk.request):
            return at + 1
    return len(askers)
