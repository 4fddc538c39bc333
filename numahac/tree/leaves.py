"""Lay the leaves out from left to right. Every node then covers one run of places."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from numahac.arrays import Longs
from numahac.jit import kernel
from numahac.tree.checked import Tree, check_tree


class Runs(NamedTuple):
    """For each node."""

    starts: Longs  # the place of its first leaf
    sizes: Longs
    parents: Longs  # the root is its own


@kernel
def _lay_out(children: Longs, runs: Runs) -> None:
    starts, sizes, parents = runs
    points = len(children) + 1
    for row in range(len(children)):
        left, right = children[row, 0], children[row, 1]
        sizes[points + row] = sizes[left] + sizes[right]
        parents[left] = parents[right] = points + row
    for row in range(len(children) - 1, -1, -1):
        left, right = children[row, 0], children[row, 1]
        starts[left] = starts[points + row]
        starts[right] = starts[left] + sizes[left]


def lay_out(tree: Tree) -> Runs:
    nodes = 2 * tree.points - 1
    runs = Runs(np.zeros(nodes, np.int64), np.ones(nodes, np.int64), np.full(nodes, nodes - 1))
    _lay_out(tree.children, runs)
    return runs


def leaf_order(Z: ArrayLike) -> Longs:
    """Return the points as a dendrogram shows them, from left to right.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix. The cluster in its first column goes on the left.

    Returns
    -------
    order : ndarray of shape (n,)
        The same as `scipy.cluster.hierarchy.leaves_list` gives.

    Examples
    --------
    >>> leaf_order([[0, 1, 1.0, 2], [2, 3, 4.5, 3]])
    array([2, 0, 1])
    """
    tree = check_tree(Z)
    order = np.empty(tree.points, np.int64)
    order[lay_out(tree).starts[: tree.points]] = np.arange(tree.points)
    return order
