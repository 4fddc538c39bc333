"""A lock-free byte ring with one writer. Each reader sees every byte; on the chain there is one.

Cursors count bytes for ever. Each has one writer and a cache line pair to itself. Zeroed memory is
an empty ring. Nothing here sleeps: waiting is the port's job.
"""

from mmap import mmap
from typing import NamedTuple

import numpy as np

from numahac.arrays import Bytes, Longs
from numahac.jit import kernel
from numahac.runtime.atomics import copy_bytes, fence, load_acquire, store_release

_STRIDE = 16  # words between cursors
_HEAD = 0


class Ring(NamedTuple):
    cursors: Longs  # the writer's head, then each reader's tail
    data: Bytes


def ring_bytes(capacity: int, readers: int) -> int:
    return 8 * _STRIDE * (1 + readers) + capacity


def ring_at(block: mmap | bytearray, offset: int, capacity: int, readers: int) -> Ring:
    cursors = np.frombuffer(block, np.int64, _STRIDE * (1 + readers), offset)
    return Ring(cursors, np.frombuffer(block, np.uint8, capacity, offset + cursors.nbytes))


@kernel
def push(cursors: Longs, data: Bytes, source: bytes, start: int) -> int:
    """Write what fits of `source[start:]`, and return how many bytes that was."""
    head = cursors[_HEAD]
    oldest = head
    for tail in range(_STRIDE, len(cursors), _STRIDE):
        oldest = min(oldest, load_acquire(cursors, tail))
    count = min(len(source) - start, len(data) - (head - oldest))
    at = head % len(data)
    before_end = min(count, len(data) - at)
    copy_bytes(data, at, source, start, before_end)
    copy_bytes(data, 0, source, start + before_end, count - before_end)
    store_release(cursors, _HEAD, head + count)
    fence()  # with the one in `pull`: we see the room made next, or its maker sees us full
    return count


@kernel
def pull(cursors: Longs, data: Bytes, reader: int, target: Bytes, start: int) -> tuple[int, bool]:
    """Read into `target[start:]`. Return the count, and whether the writer may wait for room."""
    own = _STRIDE * (1 + reader)
    tail = cursors[own]
    count = min(len(target) - start, load_acquire(cursors, _HEAD) - tail)
    if count == 0:
        return 0, False
    at = tail % len(data)
    before_end = min(count, len(data) - at)
    copy_bytes(target, start, data, at, before_end)
    copy_bytes(target, start + before_end, data, 0, count - before_end)
    store_release(cursors, own, tail + count)
    fence()
    return count, load_acquire(cursors, _HEAD) - tail >= len(data)


def load_kernels() -> None:
    """Compile or load the kernels, so that processes started or forked later need not."""
    ring = ring_at(bytearray(ring_bytes(8, 1)), 0, 8, 1)
    push(*ring, b"x", 0)
    pull(*ring, 0, np.empty(1, np.uint8), 0)
