"""Fold a row into a shorter one: each value, times its share, goes to the column of its label.

Many values go to one column, and each addition waits for the last. So rows are folded four at a
time, each into sums of its own: the result does not depend on which rows went together.
"""

from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, signed
from numahac.jit import helper, inlined
from numahac.linkages import COMPLETE
from numahac.simd import doubles_at

_WIDTH = 4


class Folder(NamedTuple):
    rule: int
    waiting: Longs  # one number: how many rows wait
    addresses: Longs  # of each waiting row, and of its target
    shares: Doubles  # of each waiting row in its target
    sums: Doubles  # [column, row]; all zero between folds


def new_folder(rule: int, columns: int) -> Folder:
    addresses, sums = np.zeros((_WIDTH, 2), np.int64), np.zeros((columns, _WIDTH))
    return Folder(rule, np.zeros(1, np.int64), addresses, np.zeros(_WIDTH), sums)


@inlined
def _folded(rule: int, total: float, share: float, value: float) -> float:
    return max(total, value) if rule == COMPLETE else total + share * value


@inlined
def fold_alone(
    rule: int, out: Doubles, share: float, row: Doubles, labels: Ints, shares: Doubles
) -> None:
    for k in range(len(labels)):
        label = np.uint32(labels[k])
        out[label] = _folded(rule, out[label], share * shares[k], row[k])


@inlined
def enqueue(folder: Folder, row: int, share: float, target: int) -> bool:
    """Add the row at an address to those waiting. Return whether they must be flushed now."""
    place = folder.waiting[0]
    folder.addresses[place, 0], folder.addresses[place, 1] = row, target
    folder.shares[place], folder.waiting[0] = share, place + 1
    return place + 1 == _WIDTH


@helper
def flush(folder: Folder, labels: Ints, shares: Doubles, columns: int) -> None:
    """Fold the waiting rows, as long as `labels`, into targets that are `columns` long."""
    rule, count, sums = folder.rule, folder.waiting[0], folder.sums
    if not count:
        return
    first = doubles_at(folder.addresses[0, 0], len(labels))
    second = doubles_at(folder.addresses[min(1, count - 1), 0], len(labels))
    third = doubles_at(folder.addresses[min(2, count - 1), 0], len(labels))
    fourth = doubles_at(folder.addresses[count - 1, 0], len(labels))
    totals = doubles_at(signed(sums.ctypes.data), _WIDTH * columns)
    for k in range(len(labels)):
        at, share = signed(np.uint32(labels[k])) * _WIDTH, shares[k]
        a, b, c, d = first[k], second[k], third[k], fourth[k]
        totals[at] = _folded(rule, totals[at], share, a)
        totals[at + 1] = _folded(rule, totals[at + 1], share, b)
        totals[at + 2] = _folded(rule, totals[at + 2], share, c)
        totals[at + 3] = _folded(rule, totals[at + 3], share, d)
    for row in range(count):
        out, share = doubles_at(folder.addresses[row, 1], columns), folder.shares[row]
        for k in range(columns):
            out[k] = _folded(rule, out[k], share, totals[k * _WIDTH + row])
    for k in range(len(totals)):
        totals[k] = 0.0
    folder.waiting[0] = 0
