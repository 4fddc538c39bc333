"""A binary heap of nodes, least key first. Its owner keeps the size."""

import numpy as np

from numahac.arrays import Records, record, signed
from numahac.jit import inlined

ENTRY = record(key=np.float64, node=np.int64)


@inlined
def push(heap: Records, size: int, key: float, node: int) -> int:
    """Return the new size."""
    at = signed(size)
    while at and key < heap[(at - 1) >> 1].key:
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at].key, heap[at].node = key, node
    return size + 1


@inlined
def drop_least(heap: Records, size: int) -> int:
    """Return the new size."""
    last, at, below = size - 1, signed(0), signed(1)
    while below < last:
        below += heap[below + 1].key < heap[below].key
        if heap[last].key <= heap[below].key:
            break
        heap[at] = heap[below]
        at, below = below, 2 * below + 1
    heap[at] = heap[last]
    return last
