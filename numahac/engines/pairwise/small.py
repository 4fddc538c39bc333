"""Cluster a matrix that fits in the processor's cache, by the plain nearest-neighbour array.

There a column costs little to write, and candidate lists cost more than they save.
"""

import math

import numpy as np

from numahac.arrays import Doubles, Longs
from numahac.engines.space import Merges
from numahac.jit import helper, kernel
from numahac.linkages import WARD, inverts, merged_distance
from numahac.simd import as_double, as_long

MOST_POINTS = 1200

_DEAD = 2**63 - 1


@helper
def _least(values: Doubles, masks: Longs) -> tuple[int, float]:
    """Return the first least value whose mask is zero. Bits are compared, as that vectorises."""
    best = _DEAD
    for k in range(len(masks)):
        best = min(best, max(as_long(values[k]), masks[k]))
    for start in range(0, len(masks), 16):
        found, these, theirs = False, values[start:], masks[start : start + 16]
        for k in range(len(theirs)):
            found |= max(as_long(these[k]), theirs[k]) == best
        if found:
            break
    while max(as_long(values[start]), masks[start]) != best:
        start += 1
    return start, as_double(best)


@kernel
def _merge_all(
    rule: int,
    square: bool,
    matrix: Doubles,
    sizes: Doubles,
    work: Longs,
    keys: Doubles,
    merges: Merges,
) -> None:
    count = len(sizes)
    masks, partners, stamps, changed = work[0], work[1], work[2], work[3]
    for x in range(count):
        row = matrix[x, :count]
        if square:
            for k in range(count):
                row[k] *= row[k]
        if rule == WARD:
            for k in range(count):
                row[k] *= sizes[x] * sizes[k] / (sizes[x] + sizes[k])
        row[x] = math.inf
        partners[x], keys[x] = _least(row, masks)
    height = 0.0
    for step in range(count - 1):
        a, key = _least(keys, masks)
        while stamps[a] < changed[partners[a]]:  # a key stays a lower bound until it is on top
            (partners[a], keys[a]), stamps[a] = _least(matrix[a], masks), step
            a, key = _least(keys, masks)
        b = partners[a]
        height = key if inverts(rule) else max(key, height)  # rounding may reorder ties
        merges.pairs[step, 0], merges.pairs[step, 1], merges.distances[step] = a, b, height
        row, other, size_a, size_b = matrix[a], matrix[b], sizes[a], sizes[b]
        for k in range(count):
            row[k] = merged_distance(rule, row[k], other[k], key, size_a, size_b, sizes[k])
        row[a], masks[b], sizes[a] = math.inf, _DEAD, size_a + size_b
        for k in range(count):
            matrix[a if masks[k] else k, k if masks[k] else a] = row[k]
        changed[a] = changed[b] = stamps[a] = step + 1
        partners[a], keys[a] = _least(row, masks)


def merge_all(rule: int, matrix: Doubles, square: bool, sizes: Doubles) -> Merges:
    """Consume a symmetric matrix, whose values are still to be squared if `square`."""
    count = len(sizes)
    merges = Merges(np.empty((count - 1, 2), np.int64), np.empty(count - 1))
    work = np.zeros((4, count), np.int64)
    _merge_all(rule, square, matrix, sizes.copy(), work, np.empty(count), merges)
    return merges
