"""A finished partition, and the walk that sends points down its tree."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs
from numahac.spatial.partitioning.boundaries import Cut, Mask, Split, deal
from numahac.spatial.partitioning.shape import Tree
from numahac.spatial.ruler import Ruler


class Fork(NamedTuple):
    split: Split
    thresholds: list[float]

    def cut(self, child: int, keys: Doubles) -> Cut:
        return Cut(self.thresholds[child], len(keys))


def descend(
    tree: Tree, parts: int, count: int, divide: Callable[[int, Longs], list[Longs]]
) -> Longs:
    """Return each point's part. `divide` deals the members of a node to its children."""
    labels = np.empty(count, np.int64)
    waiting = [(parts + len(tree) - 1, np.arange(count))]
    while waiting:
        node, members = waiting.pop()
        if node < parts:
            labels[members] = node
        elif len(members):
            waiting.extend(zip(tree[node - parts], divide(node, members), strict=False))
    return labels


@dataclass(frozen=True, eq=False)
class Partition:
    """What `partition` returns.

    Attributes
    ----------
    labels : ndarray of shape (n,)
        Each point's part.
    sizes : ndarray of shape (parts,)
        The number of points in each part.
    bias : float
        The largest size divided by the mean.
    affected : ndarray of shape (n,)
        True for the points that may be within `eps` of a boundary.
    tree : tuple of tuples
        The order in which parts combine. Nodes below `parts` are the parts; node ``parts + i``
        joins the nodes ``tree[i]``; the last is the root.

    Examples
    --------
    >>> import numahac
    >>> result = numahac.partition([[0], [1], [2], [3], [4], [5]], 4, "kd")
    >>> result.sizes.tolist(), round(result.bias, 2), result.tree
    ([2, 1, 2, 1], 1.33, ((0, 1), (2, 3), (4, 5)))
    """

    labels: Longs
    sizes: Longs
    bias: float
    affected: Mask
    tree: Tree
    _ruler: Ruler = field(repr=False)
    _forks: dict[int, Fork] = field(repr=False)

    @property
    def evaluations(self) -> int:
        """The distances computed so far, by `partition` and by `assign`."""
        return self._ruler.evaluations

    def assign(self, new_points: Any) -> Longs:
        """Return the part in which each new point falls; on a boundary, the lowest.

        Parameters
        ----------
        new_points : array_like of shape (m, d), or sequence
            Points of the kind that was partitioned.

        Returns
        -------
        ndarray of shape (m,)

        Examples
        --------
        >>> import numahac
        >>> numahac.partition([[0], [1], [8], [9]], 2, "kd").assign([[7], [4.5], [-3]])
        array([1, 0, 0])
        """
        points, parts = self._ruler.read(new_points, "new_points"), len(self.sizes)

        def divide(node: int, members: Longs) -> list[Longs]:
            if node not in self._forks:  # no point reached it, so it has no boundaries
                return [members]
            fork, children = self._forks[node], len(self.tree[node - parts])
            return deal(fork.split.sides(points, members), members, children, fork.cut, None).hands

        return descend(self.tree, parts, len(points.values), divide)
