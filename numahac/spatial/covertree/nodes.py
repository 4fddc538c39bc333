"""The tree's arrays, and the links between its nodes. Nothing here measures a distance.

Each point has one node, and belongs to every level up to the node's own (nesting). A node at level
l is within base**(l + 1) of its parent, whose level is higher (covering). It is more than base**l
from its parent, and from its siblings of that level or higher (separation); in a strict tree, from
all nodes of that level or higher. A point at distance 0 from a node is its twin, and has no links
but a ring of twins.

Searches rely on none of that, only on each node's `near` and `far`.
"""

import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Longs, Records, record, signed
from numahac.jit import helper, inlined, kernel

NONE = -1  # in a link

# In `parent`. The first two are also indices, of two last nodes that hold these as children.
ROOT, ORPHAN, TWIN, ABSENT = -1, -2, -3, -4
_HOLDERS = 2

TOP_LEVEL = 2**30

NODE = record(
    near=np.float64,  # bounds on the distances from the parent to this node and all below it
    far=np.float64,
    gap=np.float64,  # the distance to the parent
    cover=np.float64,  # base**level
    level=np.int32,
    parent=np.int32,
    child=np.int32,
    next_sibling=np.int32,
    previous_sibling=np.int32,
    next_twin=np.int32,
    previous_twin=np.int32,
)
_LINKS = ("parent", "child", "next_sibling", "previous_sibling", "next_twin", "previous_twin")


class Tree(NamedTuple):
    nodes: Records
    base: float
    strict: bool


def new_tree(capacity: int, base: float, strict: bool) -> Tree:
    nodes = np.zeros(capacity + _HOLDERS, NODE)
    nodes["parent"], nodes["child"] = ABSENT, NONE
    nodes["next_twin"] = nodes["previous_twin"] = np.arange(len(nodes))
    return Tree(nodes, base, strict)


def renumbered(tree: Tree, kept: Longs, capacity: int) -> Tree:
    """Return a tree in which `kept`, which are all that are present, come first."""
    numbers = np.zeros(len(tree.nodes), np.int32)
    numbers[kept] = np.arange(len(kept))
    copy = new_tree(capacity, tree.base, tree.strict)
    moved = tree.nodes[np.r_[kept, ORPHAN, ROOT]]
    for name in _LINKS:
        links = moved[name]
        links[links >= 0] = numbers[links[links >= 0]]
    copy.nodes[np.r_[: len(kept), ORPHAN, ROOT]] = moved
    return copy


@helper
def level_below(tree: Tree, distance: float) -> int:
    """Return the l for which base**l < distance <= base**(l + 1)."""
    level = math.floor(math.log(distance) / math.log(tree.base)) + 1
    while cover_at(tree, level) >= distance:
        level -= 1
    return level


@inlined
def cover_at(tree: Tree, level: int) -> float:
    return tree.base ** float(level)


@inlined
def link(tree: Tree, node: int, parent: int) -> None:
    nodes, first = tree.nodes, tree.nodes[parent].child
    nodes[node].parent, nodes[node].next_sibling, nodes[node].previous_sibling = parent, first, NONE
    nodes[parent].child = node
    if first != NONE:
        nodes[first].previous_sibling = node


@inlined
def unlink(tree: Tree, node: int) -> None:
    nodes, own = tree.nodes, tree.nodes[node]
    if own.previous_sibling == NONE:
        nodes[own.parent].child = own.next_sibling
    else:
        nodes[own.previous_sibling].next_sibling = own.next_sibling
    if own.next_sibling != NONE:
        nodes[own.next_sibling].previous_sibling = own.previous_sibling


@inlined
def attach(tree: Tree, node: int, parent: int, level: int, gap: float) -> None:
    """Link a node, with bounds that as yet hold only itself."""
    link(tree, node, parent)
    own = tree.nodes[node]
    own.level, own.cover = level, cover_at(tree, level)
    own.gap = own.near = own.far = gap


@inlined
def widen(tree: Tree, node: int, near: float, far: float) -> None:
    own = tree.nodes[node]
    own.near, own.far = min(own.near, near), max(own.far, far)


@inlined
def swap_next_twins(tree: Tree, first: int, second: int) -> None:
    """Join two rings of twins, or split one."""
    nodes = tree.nodes
    after_first, after_second = nodes[first].next_twin, nodes[second].next_twin
    nodes[first].next_twin, nodes[after_second].previous_twin = after_second, first
    nodes[second].next_twin, nodes[after_first].previous_twin = after_first, second


@inlined
def add_twin(tree: Tree, twin: int, node: int) -> None:
    tree.nodes[twin].parent = TWIN
    swap_next_twins(tree, node, twin)


@helper
def radius(tree: Tree, node: int) -> float:
    """Bound the distance from a node to any below it."""
    largest, child = 0.0, signed(tree.nodes[node].child)
    while child != NONE:
        largest = max(largest, tree.nodes[child].far)
        child = tree.nodes[child].next_sibling
    return largest


@kernel
def list_by_family(tree: Tree, order: Longs) -> None:
    """List all present nodes so that siblings are adjacent, as a search reads them."""
    nodes, count, at = tree.nodes, 0, -_HOLDERS
    while at < count:
        child = signed(nodes[at if at < 0 else order[at]].child)
        while child != NONE:
            order[count], count, child = child, count + 1, nodes[child].next_sibling
        at += 1
    for node in order[:count]:
        twin = signed(nodes[node].next_twin)
        while twin != node:
            order[count], count, twin = twin, count + 1, nodes[twin].next_twin
