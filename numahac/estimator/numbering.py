"""Number clusters as scikit-learn does, so that a change of import changes no label."""

import heapq

import numpy as np

from numahac.arrays import Longs
from numahac.tree.checked import Tree
from numahac.tree.cuts import Cutter


def label_points(tree: Tree, cutter: Cutter, clusters: int, by_node: bool) -> Longs:
    """Number by top node, or else by place in the heap from which the last merges were undone."""
    tops = cutter.tops(clusters)[: tree.points]
    if by_node:
        return np.unique(tops, return_inverse=True)[1]
    heap = [2 - 2 * tree.points]  # negated, so that the latest node is on top
    for left, right in (-tree.children[tree.points - clusters :][::-1]).tolist():
        heapq.heappush(heap, left)
        heapq.heapreplace(heap, right)
    numbers = np.empty(2 * tree.points - 1, np.int64)
    numbers[np.negative(heap)] = np.arange(clusters)
    return numbers[tops]
