"""Cluster a matrix that fits in the processor's cache, by the plain nearest-neighbour array.

There a column costs little to write, and candidate lists cost more than they save. Live clusters
fill the first rows and columns: the last one moves into the place of one that has gone.
"""

import math

import numpy as np

from numahac.arrays import Doubles, Longs, unsigned
from numahac.engines.space import Merges
from numahac.jit import inlined, kernel
from numahac.linkages import WARD, inverts, merged_distance
from numahac.simd import lowest_bit, marks_within, smallest

MOST_POINTS = 1200
SPARE_COLUMNS = 16  # that the matrix must have, as rows are read in whole vectors

_SLOT, _PLACE, _PARTNER, _STAMP, _CHANGED = range(5)  # the first is by place, the others by slot


@inlined
def _least(values: Doubles, count: int) -> int:
    """Return the place of the first least of `count` values. Those after them are overwritten."""
    for k in range(SPARE_COLUMNS):
        values[unsigned(count + k)] = math.inf
    best, at = smallest(values, count), 0
    while not marks_within(values, at, best, values, -1):
        at += 16
    return at + lowest_bit(marks_within(values, at, best, values, -1))


@inlined
def _find_partner(matrix: Doubles, book: Longs, keys: Doubles, x: int, count: int) -> None:
    nearest, slot = _least(matrix[x], count), book[_SLOT, x]
    keys[x], book[_PARTNER, slot] = matrix[x, nearest], book[_SLOT, nearest]
    book[_STAMP, slot] = book.shape[1] - count


@inlined
def _join(rule: int, matrix: Doubles, sizes: Doubles, a: int, b: int, last: int) -> None:
    """Put the union at place a, and the last cluster at place b, which is after a."""
    row, other, moved = matrix[a], matrix[b], matrix[last]
    between, size_a, size_b = row[b], sizes[a], sizes[b]
    for k in range(last + 1):
        row[k] = merged_distance(rule, row[k], other[k], between, size_a, size_b, sizes[k])
    row[a], row[b] = math.inf, row[last]
    sizes[a], sizes[b] = size_a + size_b, sizes[last]
    for k in range(last):
        other[k] = moved[k]
    other[a], other[b] = row[b], math.inf
    for k in range(last):
        matrix[k, unsigned(a)], matrix[k, unsigned(b)] = row[k], other[k]


@kernel
def _merge_all(rule: int, matrix: Doubles, work: Doubles, book: Longs, merges: Merges) -> None:
    slots, sizes, keys = book.shape[1], work[0], work[1]
    for x in range(slots):
        book[_SLOT, x] = book[_PLACE, x] = x
    for x in range(slots):
        row, own = matrix[x], sizes[x]
        for k in range(slots if rule == WARD else 0):
            row[k] *= own * sizes[k] / (own + sizes[k])
        row[x] = math.inf
        _find_partner(matrix, book, keys, x, slots)
    height = 0.0
    for step in range(slots - 1):
        count = slots - step
        while True:  # a key whose partner has changed is still a lower bound
            x = _least(keys, count)
            partner = book[_PARTNER, book[_SLOT, x]]
            if book[_STAMP, book[_SLOT, x]] >= book[_CHANGED, partner]:
                break
            _find_partner(matrix, book, keys, x, count)
        height = keys[x] if inverts(rule) else max(keys[x], height)  # rounding may reorder ties
        a, b = min(x, book[_PLACE, partner]), max(x, book[_PLACE, partner])
        kept, gone, moved = book[_SLOT, a], book[_SLOT, b], book[_SLOT, count - 1]
        merges.pairs[step, 0], merges.pairs[step, 1], merges.distances[step] = kept, gone, height
        _join(rule, matrix, sizes, a, b, count - 1)
        book[_SLOT, b], book[_PLACE, moved], keys[b] = moved, b, keys[count - 1]
        book[_CHANGED, kept] = book[_CHANGED, gone] = step + 1
        _find_partner(matrix, book, keys, a, count - 1)


def merge_all(rule: int, matrix: Doubles, sizes: Doubles) -> Merges:
    """Consume a symmetric matrix. Its values are squares for Ward, centroid and median."""
    slots = len(sizes)
    merges = Merges(np.empty((slots - 1, 2), np.int64), np.empty(slots - 1))
    work = np.empty((2, slots + SPARE_COLUMNS))
    work[0, :slots] = sizes
    _merge_all(rule, matrix, work, np.zeros((5, slots), np.int64), merges)
    return merges
