"""One region's tree of clusters. Only the region's master writes to it, and only between searches.

Merges never search for a parent. A node whose cluster has gone or moved stays as a *pivot* while
others lie below it, and the tree is built again once enough have changed.
"""

from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, Records, record, signed
from numahac.jit import helper, kernel
from numahac.spatial.covertree.nodes import (
    NODE,
    NONE,
    TWIN,
    Tree,
    attach,
    list_by_family,
    new_tree,
    swap_next_twins,
    unlink,
)

BASE = 1.5  # builds cost more than at 1.3, but searches less, and there are many
MIXED = -1

MARK = record(
    lightest=np.float64,  # the largest lightness at this node or below it
    remotest=np.float64,  # and the largest remoteness
    slot=np.int32,  # `NONE` at a pivot
    group=np.int32,  # of this node and all below it, or `MIXED`
)
NODE_BYTES = NODE.itemsize + MARK.itemsize

# What `Grove.tally` counts.
USED, CHANGES_LEFT = range(2)


class Grove(NamedTuple):
    tree: Tree
    marks: Records
    places: Doubles  # of centres, for each node; without them, a node is its slot's point
    nodes_of: Ints  # for each slot, its node; `NONE` if it is gone, or in another region
    groups: Ints  # for each slot; a search passes over the asker's own
    tally: Longs


def allowed_changes(clusters: int) -> int:
    """Return how many changes a new tree takes before it is built again."""
    return clusters // 3 + 8


def new_grove(slots: int, own: Longs, nodes: Longs, places: Doubles) -> Grove:
    """Return a grove of the slots in `own`, at `nodes`, that is still to be built."""
    capacity = len(places) or slots
    marks, nodes_of = np.zeros(capacity, MARK), np.full(slots, NONE, np.int32)
    marks["slot"], marks["group"] = NONE, MIXED
    marks["slot"][nodes], nodes_of[own] = own, nodes
    tally, groups = np.array([capacity, -1]), np.arange(slots, dtype=np.int32)
    return Grove(new_tree(capacity, BASE, False), marks, places, nodes_of, groups, tally)


def is_worn(grove: Grove) -> bool:
    return bool(grove.tally[CHANGES_LEFT] < 0)


def live_nodes(grove: Grove) -> Longs:
    return np.flatnonzero(grove.marks["slot"][: grove.tally[USED]] != NONE)


def by_family(tree: Tree, nodes: Longs) -> Longs:
    """Order the nodes of a new tree so that parents come first, and siblings side by side."""
    _part_twins(tree, nodes)
    list_by_family(tree, order := np.empty_like(nodes))
    return order


@kernel
def _part_twins(tree: Tree, nodes: Longs) -> None:
    """Make each twin a leaf, as it has a size and a fate of its own."""
    for node in nodes:
        while tree.nodes[node].parent != TWIN and tree.nodes[node].next_twin != node:
            twin = signed(tree.nodes[node].next_twin)
            swap_next_twins(tree, node, twin)
            attach(tree, twin, node, 0, 0.0)


@kernel
def pass_marks_up(grove: Grove, order: Longs) -> None:
    """Make each node's mark hold for all below it. In `order`, parents come first."""
    for at in range(len(order) - 1, 0, -1):
        own, above = grove.marks[order[at]], grove.marks[grove.tree.nodes[order[at]].parent]
        above.lightest = max(above.lightest, own.lightest)
        above.remotest = max(above.remotest, own.remotest)
        above.group = above.group if above.group == own.group else MIXED


@helper
def _prune(grove: Grove, node: int) -> None:
    nodes = grove.tree.nodes
    while node >= 0 and grove.marks[node].slot == NONE and nodes[node].child == NONE:
        unlink(grove.tree, node)
        node = signed(nodes[node].parent)


@kernel
def retire(grove: Grove, merged: Longs) -> None:
    """Take out the second cluster of each pair."""
    for at in range(len(merged)):
        node = signed(grove.nodes_of[merged[at, 1]])
        if node != NONE:
            grove.marks[node].slot = grove.nodes_of[merged[at, 1]] = NONE
            grove.tally[CHANGES_LEFT] -= 1
            if grove.tally[CHANGES_LEFT] >= 0:
                _prune(grove, node)
