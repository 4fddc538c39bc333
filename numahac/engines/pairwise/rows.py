"""Working rows, and a shard's copy of the merges, by which it reads rows of any age.

A row has one column for each cluster that was alive at its *epoch*, the number of merges before it
was made, in order of slot. The header before it says which those were: for each 64 slots, their
bits and the count of set bits so far.
"""

from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, signed, unsigned
from numahac.engines.pairwise.clusters import GONE, KEPT, LIGHTNESS, LOG_COLUMNS, MOVE, SPREAD, STAY
from numahac.jit import inlined
from numahac.linkages import COMPLETE
from numahac.simd import count_bits

SLOT, OWNER, OFFSET, EPOCH = range(4)  # columns of a table of rows

_ALIVE = 2**31 - 1


def header_bytes(slots: int) -> int:
    return 16 * (slots // 64 + 1)


class History(NamedTuple):
    rule: int
    log: Doubles
    header: Longs  # today's
    alive: Ints  # the slot of each of today's columns
    # By slot:
    died: Ints  # the number of merges after which it was gone
    heirs: Ints  # the slot that swallowed it
    spreads: Doubles
    lightness: Doubles
    # By slot, at the time to which the log has been walked back:
    labels: Ints  # today's column
    shares: Doubles  # in today's cluster
    covered: Ints  # whether a kept row stands in for it


def new_history(rule: int, lightness: Doubles) -> History:
    slots = len(lightness)
    heirs, labels, covered = np.empty((3, slots), np.int32)
    return History(
        rule,
        np.empty((slots - 1, LOG_COLUMNS)),
        np.empty(header_bytes(slots) // 8, np.int64),
        np.arange(slots, dtype=np.int32),
        np.full(slots, _ALIVE, np.int32),
        heirs,
        np.zeros(slots),
        lightness.copy(),
        labels,
        np.empty(slots),
        covered,
    )


@inlined
def folded(rule: int, total: float, share: float, value: float) -> float:
    if rule == COMPLETE:
        return value if value > total else total
    return total + share * value


@inlined
def header_of(history: History, row: int) -> tuple[int, int]:
    """Return the address and the length of a row's header."""
    return row - 8 * len(history.header), len(history.header)


@inlined
def catch_up(history: History, before: int, now: int) -> None:
    """Take in the latest merges, and number today's columns."""
    for step in range(before, now):
        merge = history.log[step]
        kept, gone = np.uint32(merge[KEPT]), np.uint32(merge[GONE])
        history.died[gone], history.heirs[gone] = step + 1, kept
        history.spreads[kept], history.lightness[kept] = merge[SPREAD], merge[LIGHTNESS]
    header, count = history.header, unsigned(0)
    for word in range(len(header)):
        header[word] = 0
    for column in range(len(history.died) - before):
        slot = np.uint32(history.alive[column])
        lives = history.died[slot] == _ALIVE
        history.labels[slot], history.shares[slot], history.covered[slot] = count, 1.0, 0
        history.alive[count] = slot
        header[2 * (slot >> 6)] |= signed(lives) << (slot & 63)
        count += unsigned(lives)
    for word in range(2, len(header), 2):
        header[word + 1] = header[word - 1] + count_bits(header[word - 2])


@inlined
def walk_back(history: History, later: int, earlier: int) -> None:
    for step in range(later - 1, earlier - 1, -1):
        merge = history.log[step]
        kept, gone = np.uint32(merge[KEPT]), np.uint32(merge[GONE])
        history.labels[gone], history.covered[gone] = history.labels[kept], history.covered[kept]
        history.shares[gone] = history.shares[kept] * merge[MOVE]
        history.shares[kept] *= merge[STAY]


@inlined
def column_of(history: History, header: Longs, epoch: int, point: int) -> int:
    """Return the column that holds `point` in the rows of an epoch."""
    while history.died[point] <= epoch:
        point = signed(history.heirs[point])
    word = 2 * (point >> 6)
    return header[word + 1] + count_bits(header[word] & ((1 << (point & 63)) - 1))
