"""The state of the engine: clusters, and one tree for each part of them, all in one buffer.

A tile is [row, lane]. A leaf's lanes are clusters. A node's lanes are its children, each described
by its box, its greatest lightness, its least spread, and its group if it has only one.

A part's slots, leaves and nodes are written by its owner, and by the merging process while the
owners wait; the partners in a leaf, by whoever claims it.
 Slots are in tree order, so they depend on the partition. Names do not: ties fall by
name.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from numahac.arrays import Bytes, Doubles, Ints, Longs, Records, record
from numahac.lanes import WIDTH

# What the distance of two clusters comes from. It is squared in all four.
POINTS, CENTRES, FARTHEST_PAIR, MEAN_OF_PAIRS = range(4)

LIGHTNESS, SPREAD, GROUP, COORDINATES = range(4)  # rows of a tile; a node's upper corners follow
MIXED = -1.0  # in place of a group

SMALLEST_CELL = 128
MOST_IN_MATRIX = 1024  # under MEAN_OF_PAIRS, so many clusters are finished from their matrix

MERGES, ROUND, LOWS_USED, FREE_LOW = range(4)  # what `Forest.tally` counts

CLUSTER = record(
    size=np.float64,
    spread=np.float64,
    lightness=np.float64,
    gap=np.float64,  # to the partner; if there is none, a lower bound
    summit=np.float64,  # the distance of its last merge
    partner=np.int32,  # its nearest when it last searched, or -1
    stamp=np.int32,  # the round in which it last merged
    place=np.int32,  # leaf * WIDTH + lane
    low=np.int32,  # row of `lows`; row 0 is all zeros
    branch=np.int32,  # see `Members`
)
_TILE = record(
    parent=np.int32,  # node * WIDTH + lane, or -1
    lives=np.int32,  # a bit for each lane in use
    changed=np.int32,  # those that are out of date
)
_PART = record(
    start=np.int64,
    stop=np.int64,
    first_leaf=np.int64,
    end_leaf=np.int64,
    root=np.int64,
    end_node=np.int64,
)
_FORK = record(
    first=np.int32,
    second=np.int32,
    points=np.int64,
    first_share=np.float64,
    second_share=np.float64,
    extent=np.float64,
)


class Members(NamedTuple):
    """The points of each cluster, as the tree of its merges.

    A branch is a slot, or the number of slots plus a merge's number.
    """

    slots: int
    forks: Records  # for each merge, its branches, the larger first
    corners: Doubles  # the points; under FARTHEST_PAIR, then the two corners of each merge's box


class Forest(NamedTuple):
    rule: int
    kind: int
    tally: Longs
    parts: Records
    cursors: Longs  # for each part, a cache line that counts the leaves claimed in this search
    # By slot:
    names: Ints
    sizes: Doubles  # as given, for planting
    clusters: Records
    centres: Doubles
    lows: Doubles  # what rounding took from a centre. A free row holds the number of the next
    groups: Ints  # under POINTS, the root of its component
    shortest: Doubles  # at those roots, the length of an edge that leads out
    leaves: Doubles
    leaf_links: Records
    leaf_slots: Ints
    nodes: Doubles
    node_links: Records
    children: Ints  # a node, or the complement of a leaf
    members: Members
    matrix: Doubles


class Shape(NamedTuple):
    """All that it takes to find the arrays in a buffer."""

    rule: int
    kind: int
    columns: int
    counts: tuple[int, ...]  # slots in each part

    def starts(self, per_item: int) -> list[int]:
        """Return where each part starts, in an array with one item for so many slots or more."""
        spare = 2 * (per_item > 1)
        return [0, *itertools.accumulate(count // per_item + spare for count in self.counts)]

    def arrays(self) -> Iterator[tuple[str, Any, tuple[int, ...], list[int] | None]]:
        """Yield each array's name, type and shape, and the starts of its parts if it has them."""
        d, kind = self.columns, self.kind
        # A cell of SMALLEST_CELL or more fills its leaves to 14 of 16, and has under two nodes.
        slots, leaves, nodes = self.starts(1), self.starts(14), self.starts(SMALLEST_CELL // 2)
        n, has_members = slots[-1], kind in (FARTHEST_PAIR, MEAN_OF_PAIRS)
        side = min(n, MOST_IN_MATRIX) if kind == MEAN_OF_PAIRS else 0
        yield "tally", np.int64, (4,), None
        yield "parts", _PART, (len(self.counts),), None
        yield "cursors", np.int64, (len(self.counts), 8), None
        yield "names", np.int32, (n,), slots
        yield "sizes", np.float64, (n,), slots
        yield "clusters", CLUSTER, (n,), slots
        yield "centres", np.float64, (n, d), slots
        yield "lows", np.float64, (1 if kind == POINTS else n // 2 + 1, d), None
        yield "groups", np.int32, (n * (kind == POINTS),), slots
        yield "shortest", np.float64, (n * (kind == POINTS),), slots
        yield "leaves", np.float64, (leaves[-1], COORDINATES + d, WIDTH), leaves
        yield "leaf_links", _TILE, (leaves[-1],), leaves
        yield "leaf_slots", np.int32, (leaves[-1], WIDTH), leaves
        yield "nodes", np.float64, (nodes[-1], COORDINATES + 2 * d, WIDTH), None
        yield "node_links", _TILE, (nodes[-1],), nodes
        yield "children", np.int32, (nodes[-1], WIDTH), nodes
        yield "forks", _FORK, (n * has_members,), None
        yield "corners", np.float64, (n * (3 if kind == FARTHEST_PAIR else has_members), d), None
        yield "matrix", np.float64, (side, side), None

    def extents(self) -> list[int]:
        """Return where each array starts, and where the last ends."""
        sizes = (np.dtype(kind).itemsize * math.prod(shape) for _, kind, shape, _ in self.arrays())
        return [0, *itertools.accumulate(-(-size // 64) * 64 for size in sizes)]

    def owned(self, part: int) -> Iterator[tuple[int, int]]:
        """Yield the offset and the size of each range of bytes that is a part's own."""
        for (_, kind, shape, starts), offset in zip(self.arrays(), self.extents(), strict=False):
            if starts and shape[0]:
                item = np.dtype(kind).itemsize * math.prod(shape[1:])
                yield offset + item * starts[part], item * (starts[part + 1] - starts[part])

    def forest(self, buffer: Bytes) -> Forest:
        """View a buffer that starts a cache line, and starts as zeros."""
        arrays: dict[str, Any] = {
            name: buffer[offset:][: np.dtype(kind).itemsize * math.prod(shape)]
            .view(kind)
            .reshape(shape)
            for (name, kind, shape, _), offset in zip(self.arrays(), self.extents(), strict=False)
        }
        members = Members(sum(self.counts), arrays.pop("forks"), arrays.pop("corners"))
        return Forest(self.rule, self.kind, members=members, **arrays)

    def divide(self, parts: Records) -> None:
        slots = self.starts(1)
        parts["start"], parts["stop"] = slots[:-1], slots[1:]
        parts["first_leaf"], parts["root"] = (
            self.starts(14)[:-1],
            self.starts(SMALLEST_CELL // 2)[:-1],
        )
