"""What both loops do: find the least value of a row, and merge in short turns."""

from collections.abc import Callable

import numpy as np

from numahac import meter
from numahac.arrays import Doubles, signed
from numahac.engines.space import Merges
from numahac.jit import helper
from numahac.simd import lowest_bit, marks_within, smallest

_READS_IN_A_TURN = 20_000_000


@helper
def least(values: Doubles) -> int:
    """Return the place of the first least value."""
    whole = len(values) // 16 * 16
    best, place = smallest(values, whole), signed(0)
    for k in range(whole, len(values)):
        if values[k] < best:
            best, place = values[k], k
    for at in range(0, 0 if place else whole, 16):
        marks = marks_within(values, at, best, values, -1)
        if marks:
            return at + lowest_bit(marks)
    return place


def in_turns(slots: int, advance: Callable[[Merges, int, int], None]) -> Merges:
    """Have `advance` make all merges, a range at a time, and report the share of work done."""
    merges = Merges(np.empty((slots - 1, 2), np.int64), np.empty(slots - 1))
    turn = _READS_IN_A_TURN // slots + 1
    for step in range(0, slots - 1, turn):
        meter.report(1 - (1 - step / slots) ** 2)
        advance(merges, step, min(step + turn, slots - 1))
    return merges
