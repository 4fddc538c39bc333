"""The public class, which checks what it is given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from numahac.arguments import MOST_POINTS, flag, real_number, whole_number
from numahac.arrays import Doubles, Longs
from numahac.metrics.choice import MetricLike
from numahac.spatial.covertree.holding import Holding
from numahac.spatial.covertree.nodes import NONE
from numahac.spatial.ruler import first_points


class CoverTree:
    """Exact nearest neighbours under any true metric, with insertion and removal.

    Parameters
    ----------
    X : array_like of shape (n, d), or sequence
        A row for each point; with a callable metric, also any objects. It may be empty, and may
        hold duplicates. Rows are copied. The points get the indices 0 to n - 1.
    metric : str or callable, optional
        A true metric, "cosine" or "correlation"; or a function of two points, plain or compiled
        with numba, that is symmetric and obeys the triangle inequality. The default is Euclidean.
    metric_params : dict, optional
        The metric's keyword arguments.
    base : float
        The ratio of the scales of two adjacent levels, from 1.05 to 16.
    strict : bool
        Separate all nodes of a level from each other, and not only the children of one parent.
        Answers are the same; building costs far more.

    Examples
    --------
    >>> tree = CoverTree([[0, 0], [3, 4], [6, 8]])
    >>> tree.query([[3, 0]], 2)
    (array([[3., 4.]]), array([[0, 1]]))
    >>> words = CoverTree(["a", "abc", "abcdefg"], lambda u, v: abs(len(u) - len(v)))
    >>> words.query(["abcd"])
    (array([[1.]]), array([[1]]))
    """

    def __init__(
        self,
        X: Any,
        metric: MetricLike = None,
        *,
        metric_params: Mapping[str, Any] | None = None,
        base: float = 1.3,
        strict: bool = False,
    ) -> None:
        base, strict = real_number(base, "base", 1.05, 16), flag(strict, "strict")
        self._held = Holding(*first_points(X, metric, metric_params), base, strict)

    def __len__(self) -> int:
        return self._held.present

    @property
    def evaluations(self) -> int:
        """The number of distances measured so far, for any purpose."""
        return self._held.ruler.evaluations

    def insert(self, points: Any) -> Longs:
        """Add points, or none of them if the metric fails.

        Parameters
        ----------
        points : array_like of shape (m, d), or sequence

        Returns
        -------
        ndarray of shape (m,)
            Their indices. An index is never given out twice.

        Examples
        --------
        >>> tree = CoverTree([[0], [1]])
        >>> tree.insert([[5], [1]]), len(tree)
        (array([2, 3]), 4)
        """
        added = self._held.ruler.read(points, "points")
        if len(self) + len(added.numbers) > MOST_POINTS:
            raise ValueError(f"a tree holds at most {MOST_POINTS:,} points")
        return self._held.insert(added)

    def remove(self, indices: ArrayLike) -> None:
        """Take points out. The others keep their indices.

        Parameters
        ----------
        indices : int or array_like of int

        Raises
        ------
        KeyError
            If one is not in the tree. Nothing is then removed.

        Examples
        --------
        >>> tree = CoverTree([[0], [1], [5]])
        >>> tree.remove(1)
        >>> tree.query([[2]])
        (array([[2.]]), array([[0]]))
        """
        wanted = np.asarray(indices).ravel()
        if wanted.size and wanted.dtype.kind not in "iu":
            raise TypeError(f"indices must be whole numbers, not of type {wanted.dtype}")
        wanted, counts = np.unique(wanted, return_counts=True)
        if (counts > 1).any():
            raise ValueError(f"index {wanted[counts.argmax()]} is given more than once")
        nodes = self._held.find(wanted.astype(np.int64))
        if NONE in nodes:
            raise KeyError(f"point {wanted[nodes.argmin()]} is not in the tree")
        self._held.remove(nodes)

    def query(self, Q: Any, k: int = 1) -> tuple[Doubles, Longs]:
        """Find each query's nearest points. Several threads may query at once.

        Parameters
        ----------
        Q : array_like of shape (m, d), or sequence
        k : int
            How many to find for each.

        Returns
        -------
        distances, indices : ndarray of shape (m, k)
            Nearest first. Of points that tie for the last place, any may be given.

        Examples
        --------
        >>> CoverTree([[1, 0], [0, 2], [-3, 0]], "cosine").query([[0, 7]], 1)
        (array([[0.]]), array([[1]]))
        """
        if (k := whole_number(k, "k", 1)) > len(self):
            raise ValueError(f"k is {k}, but the tree holds {len(self)} points")
        ruler = self._held.ruler
        best = self._held.nearest(ruler.read(Q, "Q"), k)
        best = np.take_along_axis(best, np.lexsort((best["node"], -best["key"])), axis=1)
        return ruler.reported(-best["key"]), best["node"].copy()
