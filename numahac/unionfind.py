"""Disjoint sets, as an array in which a root is its own parent."""

import numpy as np

from numahac.arrays import Ints, signed
from numahac.jit import inlined


@inlined
def find(parents: Ints, node: int) -> int:
    """Return the root of `node`, and make it the node's parent."""
    root = np.uint32(parents[np.uint32(node)])  # unsigned, it indexes with no test for a negative
    while parents[root] != root:
        parents[root] = parents[np.uint32(parents[root])]
        root = np.uint32(parents[root])
    parents[np.uint32(node)] = root
    return signed(root)
