"""Insertion and removal.

Both leave orphans: nodes that wait for a parent, each with its subtree. Only adoption measures, and
it changes nothing until its search is over, so a source that fails leaves the orphans waiting.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs, Records, signed
from numahac.jit import helper, inlined, kernel
from numahac.spatial.covertree.heap import ENTRY, drop_least, push
from numahac.spatial.covertree.nodes import (
    ABSENT,
    NONE,
    ORPHAN,
    ROOT,
    TOP_LEVEL,
    TWIN,
    Tree,
    add_twin,
    attach,
    level_below,
    link,
    radius,
    swap_next_twins,
    unlink,
    widen,
)
from numahac.spatial.covertree.search import Walk, meet, never_relents, search, still_wants, wants
from numahac.spatial.sources import ROUNDING, is_long

_UNPLACED_LEVEL = -(2**20)  # below that of any distance


class Parentage(NamedTuple):
    """The goal of finding the nearest node that covers a point: has it within base**level.

    The point then takes the highest level that separates it from that node. Any node that it is
    not separated from would have covered it, and been nearer.
    """

    nearest: Records  # one entry
    distances: Doubles  # to the nodes that were met, among which are the parent's ancestors
    orphans: Records  # a heap, highest first


def new_parentage(tree: Tree) -> Parentage:
    count = len(tree.nodes)
    return Parentage(np.empty(1, ENTRY), np.empty(count), np.empty(count, ENTRY))


still_wants.of(Parentage)(never_relents)


@meet.of(Parentage)
@inlined
def _keep_covering(goal: Parentage, tree: Tree, node: int, distance: float) -> float:
    nearest = goal.nearest[0]
    goal.distances[node] = distance
    if distance < nearest.key and distance <= tree.nodes[node].cover:
        nearest.key, nearest.node = distance, node
    return nearest.key


@wants.of(Parentage)
@inlined
def _may_cover(goal: Parentage, tree: Tree, child: int, distance: float, bound: float) -> bool:
    own = tree.nodes[child]
    by_itself = max(bound, abs(distance - own.gap) - ROUNDING * (distance + own.gap)) <= own.cover
    if tree.strict:
        return by_itself or (own.child != NONE and bound <= own.cover / tree.base * (1 + ROUNDING))
    return by_itself and distance <= tree.nodes[own.parent].cover


@helper
def _orphan_children(tree: Tree, node: int, least_level: int) -> None:
    child = signed(tree.nodes[node].child)
    while child != NONE:
        following = tree.nodes[child].next_sibling
        if tree.nodes[child].level >= least_level:
            unlink(tree, child)
            link(tree, child, ORPHAN)
        child = following


@helper
def _adopt(tree: Tree, node: int, parent: int, distances: Doubles, top: int) -> None:
    gap = distances[parent]
    level = level_below(tree, gap) if gap else signed(_UNPLACED_LEVEL)
    unlink(tree, node)
    _orphan_children(tree, node, level)
    if not gap:
        add_twin(tree, node, parent)
        return
    attach(tree, node, parent, level, gap)
    reach = radius(tree, node)
    while node != top:
        widen(tree, node, distances[parent] - reach, distances[parent] + reach)
        node, parent = parent, signed(tree.nodes[parent].parent)


@helper
def _find_parent(tree: Tree, source: Any, node: int, walk: Walk, goal: Parentage, top: int) -> int:
    """Search below `top` or its lowest ancestor that covers the node. Return that, or `NONE`."""
    goal.nearest[0].key = math.inf
    while search(tree, source, node, walk, goal, top):
        if goal.nearest[0].key < math.inf:
            return top
        top = signed(tree.nodes[top].parent)
    return NONE


@kernel
def adopt_orphans(tree: Tree, source: Any, walk: Walk, goal: Parentage, home: int) -> bool:
    """Place all orphans. Return false if the source fails, or the call grows long, before that.

    `home` is `ROOT`, or a node whose bounds, like its ancestors', already hold every orphan.

    The highest go first. So when one rises, no node that a search cannot yet see is above its old
    level, up to which it was separated from all.
    """
    nodes, orphans = tree.nodes, goal.orphans
    while nodes[ORPHAN].child != NONE:
        size, node = signed(0), signed(nodes[ORPHAN].child)
        while node != NONE:
            size = push(orphans, size, -float(nodes[node].level), node)
            node = nodes[node].next_sibling
        while size:
            node, size = orphans[0].node, drop_least(orphans, size)
            if nodes[ROOT].child == NONE:
                unlink(tree, node)
                attach(tree, node, ROOT, TOP_LEVEL, 0.0)
                continue
            top = signed(nodes[ROOT].child) if tree.strict or home == ROOT else home
            top = _find_parent(tree, source, node, walk, goal, top)
            if top == NONE:
                return False
            _adopt(tree, node, goal.nearest[0].node, goal.distances, top)
            if is_long(walk.request):
                return False
    return True


@kernel
def add_orphans(tree: Tree, added: Longs) -> None:
    """Have absent nodes wait for adoption, in this order and after all others."""
    for at in range(len(added)):
        link(tree, added[at], ORPHAN)
        tree.nodes[added[at]].level = _UNPLACED_LEVEL - at


@helper
def _hand_over(tree: Tree, node: int, heir: int) -> None:
    """Put a twin where an unlinked node was."""
    own = tree.nodes[node]
    attach(tree, heir, own.parent, own.level, own.gap)
    widen(tree, heir, own.near, own.far)
    while own.child != NONE:
        child = signed(own.child)
        unlink(tree, child)
        link(tree, child, heir)


@helper
def _tighten(tree: Tree, node: int) -> None:
    """Narrow the bounds from a node upwards, as far as it can be done without measuring."""
    while node >= 0:
        own, reach = tree.nodes[node], radius(tree, node)
        own.near = max(own.near, own.gap - reach)
        if own.far <= own.gap + reach:
            break
        own.far, node = own.gap + reach, signed(own.parent)


@helper
def _take_out(tree: Tree, node: int) -> int:
    """Make a present node absent, and return the home of the orphans that it leaves."""
    own, home = tree.nodes[node], signed(ROOT)
    heir = signed(own.next_twin)
    swap_next_twins(tree, signed(own.previous_twin), node)
    if own.parent != TWIN:
        unlink(tree, node)
        if heir != node:
            _hand_over(tree, node, heir)
        else:
            _orphan_children(tree, node, signed(_UNPLACED_LEVEL))
            home = signed(own.parent)
    own.parent = ABSENT
    return home


@kernel
def remove(tree: Tree, source: Any, walk: Walk, goal: Parentage, removed: Longs) -> int:
    """Remove nodes from a tree without orphans, until some are left. Return how many went."""
    for at in range(len(removed)):
        home = _take_out(tree, removed[at])
        if not adopt_orphans(tree, source, walk, goal, home):
            return at + 1
        _tighten(tree, home)
    return len(removed)


@kernel
def abandon(tree: Tree, nodes: Longs) -> None:
    """Remove whichever of the nodes are present, without measuring. Their children stay orphans."""
    for node in nodes:
        if tree.nodes[node].parent != ABSENT:
            _take_out(tree, node)
