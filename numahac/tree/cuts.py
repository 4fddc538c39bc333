"""Cut a tree into flat clusters.

A merge's peak is the greatest height at or under it. Merges count in the order of their peaks, and
ties in the order of their rows, so a merge never comes before its children, even after an
inversion. For a tree that was built closest pair first, that is simply the order of the rows.
"""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from numahac.arguments import whole_number
from numahac.arrays import Doubles, Longs
from numahac.jit import kernel
from numahac.tree.checked import Tree, check_tree


@kernel
def _raise_to_peaks(children: Longs, heights: Doubles) -> None:
    points = len(children) + 1
    for row in range(len(children)):
        for child in children[row, 0], children[row, 1]:
            if child >= points:
                heights[row] = max(heights[row], heights[child - points])


@kernel
def _pass_down(children: Longs, rows: Longs, tops: Longs) -> None:
    for index in range(len(rows) - 1, -1, -1):
        row = rows[index]
        tops[children[row, 0]] = tops[children[row, 1]] = tops[len(children) + 1 + row]


@kernel
def _number(tops: Longs, numbers: Longs, labels: Longs) -> None:
    count = 0
    for point in range(len(labels)):
        if numbers[tops[point]] < 0:
            numbers[tops[point]] = count
            count += 1
        labels[point] = numbers[tops[point]]


class Cutter:
    """Makes any number of cuts of one tree."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        peaks = tree.heights.copy()
        _raise_to_peaks(tree.children, peaks)
        self.rows = peaks.argsort(kind="stable")  # the merges, in the order in which they count
        self.peaks = peaks[self.rows]

    def count_at(self, height: object) -> int:
        """Return the number of clusters once all merges up to `height` are made."""
        return self._tree.points - int(self.peaks.searchsorted(check_height(height), "right"))

    def tops(self, clusters: int) -> Longs:
        """Return for each node the top node of its cluster, or itself if it is above the cut."""
        tops = np.arange(2 * self._tree.points - 1)
        _pass_down(self._tree.children, self.rows[: self._tree.points - clusters], tops)
        return tops

    def labels(self, clusters: int) -> Longs:
        tops, labels = self.tops(clusters), np.empty(self._tree.points, np.int64)
        _number(tops, np.full(len(tops), -1), labels)
        return labels


def check_one_cut(n_clusters: object, height: object) -> None:
    if (n_clusters is None) == (height is None):
        raise ValueError("give exactly one of n_clusters and height")


def check_count(n_clusters: object, points: int) -> int:
    count = whole_number(n_clusters, "n_clusters", least=1)
    if count > points:
        raise ValueError(f"n_clusters is {count:,}, but there are only {points:,} points")
    return count


def check_height(height: object, name: str = "height") -> float:
    if isinstance(height, bool) or not isinstance(height, Real):
        raise TypeError(f"{name} must be a number, not {height!r}")
    if math.isnan(height) or height < 0:
        raise ValueError(f"{name} must be at least 0, not {height}")
    return float(height)


def cut(
    Z: ArrayLike,
    n_clusters: int | Sequence[int] | Longs | None = None,
    height: float | Sequence[float] | Doubles | None = None,
) -> Longs:
    """Cut a tree into flat clusters, by their number or at a height.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    n_clusters : int or list of int, optional
        Exactly this many clusters, from 1 to n, whatever ties and inversions there are.
    height : float or list of float, optional
        The largest clusters that hold no merge above this height, as `fcluster` gives with
        ``criterion="distance"``. Not together with `n_clusters`.

    Returns
    -------
    labels : ndarray of shape (n,), or (n, k) for a list of k cuts
        From 0, numbered by first appearance.

    Examples
    --------
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 4.5, 3]]
    >>> cut(Z, height=1)
    array([0, 0, 1])
    >>> cut(Z, [2, 3])
    array([[0, 0],
           [0, 1],
           [1, 2]])
    """
    check_one_cut(n_clusters, height)
    tree = check_tree(Z)
    cutter = Cutter(tree)
    asked: Any = np.asarray(n_clusters if height is None else height, dtype=object)
    if asked.ndim > 1:
        raise ValueError(f"give one cut or a flat list of them, not shape {asked.shape}")
    counts = [
        check_count(each, tree.points) if height is None else cutter.count_at(each)
        for each in asked.flat
    ]
    labels = np.empty((len(counts), tree.points), np.int64)
    for column, count in zip(labels, counts, strict=True):
        column[:] = cutter.labels(count)
    return labels.T if asked.ndim else labels[0]
