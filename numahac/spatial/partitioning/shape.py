"""The tree in which parts combine, and how many points each branch may hold.

Nodes below `parts` are the parts. Node `parts + i` joins the nodes `tree[i]`, which all come
before it, so the last is the root. A node's parts are consecutive.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from numahac.arrays import Longs

Tree = tuple[tuple[int, ...], ...]


def make_tree(parts: int, fanouts: Sequence[int]) -> Tree:
    """Divide the parts evenly at each level. The last fan-out serves all further levels."""
    levels: list[dict[range, list[range]]] = []
    spans = [range(parts)]
    while spans := [span for span in spans if len(span) > 1]:
        fanout = fanouts[min(len(levels), len(fanouts) - 1)]
        levels.append({span: _divide(span, min(fanout, len(span))) for span in spans})
        spans = [piece for pieces in levels[-1].values() for piece in pieces]
    joins = {span: pieces for level in reversed(levels) for span, pieces in level.items()}
    nodes = {span: node for node, span in enumerate(joins, parts)}
    return tuple(tuple(nodes.get(piece, piece[0]) for piece in each) for each in joins.values())


def _divide(span: range, count: int) -> list[range]:
    return [span[len(span) * at // count : len(span) * (at + 1) // count] for at in range(count)]


def count_parts(tree: Tree, parts: int) -> Longs:
    """Return the number of parts under each node."""
    counts = [1] * parts
    for children in tree:
        counts.append(sum(counts[child] for child in children))
    return np.array(counts)


class Quota(NamedTuple):
    """What one node's children should get."""

    shares: Longs  # each child's number of parts
    least: int  # points in a part
    most: int
    balance: bool

    @classmethod
    def of(cls, shares: Longs, count: int, parts: int, balance: bool) -> "Quota":
        least = min(count // parts, -(-19 * count // (20 * parts)))
        most = max(-(-count // parts), 21 * count // (20 * parts))
        return cls(shares, least, most, balance)

    def fair_size(self, child: int, left: int) -> int:
        """Return the child's due of the points that earlier children have left."""
        return -(-left * int(self.shares[child]) // int(self.shares[child:].sum()))

    def allows(self, child: int, size: int, left: int) -> bool:
        """Say whether this child and the later ones can still keep their parts within bounds."""
        sides = (size, self.shares[child]), (left - size, self.shares[child + 1 :].sum())
        return all(self.least * parts <= held <= self.most * parts for held, parts in sides)

    def ranks(self, count: int) -> Longs:
        """Return how many points lie before each boundary, if every child gets its due."""
        taken = [0]
        for child in range(len(self.shares) - 1):
            taken.append(taken[-1] + self.fair_size(child, count - taken[-1]))
        return np.array(taken[1:])
