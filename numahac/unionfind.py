"""Disjoint sets, as an array in which a root is its own parent."""

from numahac.arrays import Longs
from numahac.jit import inlined


@inlined
def find(parents: Longs, node: int) -> int:
    """Return the root of `node`, and make it the node's parent."""
    root = node
    while parents[root] != root:
        parents[root] = parents[parents[root]]
        root = parents[root]
    parents[node] = root
    return root
