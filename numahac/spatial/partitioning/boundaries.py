"""How a node deals its points to its children, whatever the method.

Each child but the last has a boundary: a key for every point, and a threshold. In turn, a child
takes the remaining points whose key is at most its threshold. So two points in different children
lie on either side of the earlier child's boundary, and are at least as far from each other as
either is from it. Any sizes can be had exactly, by moving thresholds and splitting ties.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from numahac.arrays import Doubles, Longs
from numahac.spatial.ruler import PointSet

Mask = NDArray[np.bool_]


class Sides(Protocol):
    """Where some points lie against a node's boundaries. `rest` are places among those points."""

    def keys(self, child: int, rest: Longs) -> Doubles: ...

    def near(self, child: int, rest: Longs, keys: Doubles, threshold: float, eps: float) -> Mask:
        """Mark the points whose lower bound on the distance to the boundary is at most `eps`."""


class Split(Protocol):
    def sides(self, points: PointSet, members: Longs) -> Sides: ...


class Cut(NamedTuple):
    threshold: float
    most: int  # ties beyond this many points are left to later children


CutFinder = Callable[[int, Doubles], Cut]  # of a child, from the keys of the remaining points


class Dealt(NamedTuple):
    hands: list[Longs]  # each child's points
    thresholds: list[float]
    affected: Longs


def deal(
    sides: Sides, members: Longs, children: int, find_cut: CutFinder, eps: float | None
) -> Dealt:
    rest = np.arange(len(members))
    hands, thresholds, affected = [], [], np.zeros(len(members), bool)
    for child in range(children - 1):
        keys = sides.keys(child, rest)
        threshold, most = find_cut(child, keys)
        inside = keys <= threshold
        if (surplus := np.count_nonzero(inside) - most) > 0:
            inside[np.flatnonzero(keys == threshold)[-surplus:]] = False
        if eps is not None and math.isfinite(threshold):
            affected[rest.compress(sides.near(child, rest, keys, threshold, eps))] = True
        hands.append(members[rest.compress(inside)])
        thresholds.append(threshold)
        rest = rest.compress(~inside)
    return Dealt([*hands, members[rest]], thresholds, members.compress(affected))


def threshold_at(keys: Doubles, rank: int) -> float:
    """Return a value midway between the lowest `rank` keys and the others."""
    if not 0 < rank < len(keys):
        return math.inf if rank else -math.inf
    ordered = np.partition(keys, rank)
    below, above = float(ordered[:rank].max()), float(ordered[rank])
    middle = below + (above - below) / 2
    return middle if middle < above else below
