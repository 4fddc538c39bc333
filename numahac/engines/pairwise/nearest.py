"""The nearest few of each cluster, by exact distance.

Ties fall by `slot ^ own slot`. That order is total, so parts combine to the same lists however the
pairs were dealt; and tied clusters do not all name the same few neighbours.
"""

from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, signed
from numahac.jit import helper, inlined, kernel
from numahac.metrics.stored import Stored, locate, read_run
from numahac.simd import insert_labelled, lowest_bit, marks_within, prefetch_address

DEPTH = 24
STEP = 16  # values tested at once; arrays that are screened have this many spare places at the end
_RUN = 512


class Nearest(NamedTuple):
    distances: Doubles  # ascending; infinite past the last
    slots: Ints
    limits: Doubles  # each row's last distance, side by side


def no_nearest(rows: int) -> Nearest:
    distances, slots = np.full((rows, DEPTH), np.inf), np.zeros((rows, DEPTH), np.int32)
    return Nearest(distances, slots, np.full(rows + STEP, np.inf))


@helper
def admit(nearest: Nearest, row: int, own: int, slot: int, distance: float) -> None:
    insert_labelled(nearest.distances[row], nearest.slots[row], distance, slot, own)
    nearest.limits[row] = nearest.distances[row, DEPTH - 1]


@kernel
def _absorb_rivals(nearest: Nearest, rivals: Nearest) -> None:
    for row in range(len(nearest.distances)):
        for rank in range(DEPTH):
            distance = rivals.distances[row, rank]
            if distance > nearest.limits[row] or distance == np.inf:
                break
            admit(nearest, row, row, signed(rivals.slots[row, rank]), distance)


def combine(parts: list[Nearest]) -> Nearest:
    """Combine lists that have a row for every slot."""
    for part in parts[1:]:
        _absorb_rivals(parts[0], part)
    return parts[0]


@helper
def select(nearest: Nearest, row: int, own: int, distances: Doubles, slots: Ints) -> None:
    """Fill a row from the `distances` to `slots`, which include its `own`."""
    for at in range(0, len(slots), STEP):
        marks = marks_within(distances, at, nearest.limits[row], distances, -1)
        marks &= (1 << min(STEP, len(slots) - at)) - 1
        while marks:
            k = at + lowest_bit(marks)
            marks &= marks - 1
            if slots[k] != own:
                admit(nearest, row, own, signed(slots[k]), distances[k])


@inlined
def _screen(
    nearest: Nearest, i: int, start: int, distances: Doubles, count: int, coming: int
) -> None:
    """Offer the distances from point i to `count` points from `start`, to both sides.

    Meanwhile fetch as many from the address `coming`.
    """
    for at in range(0, count, STEP):
        prefetch_address(coming + 8 * at)
        prefetch_address(coming + 8 * at + 64)
        marks = marks_within(distances, at, nearest.limits[i], nearest.limits, start + at)
        marks &= (1 << min(STEP, count - at)) - 1
        while marks:
            k = at + lowest_bit(marks)
            marks &= marks - 1
            if distances[k] <= nearest.limits[i]:
                admit(nearest, i, i, start + k, distances[k])
            if distances[k] <= nearest.limits[start + k]:
                admit(nearest, start + k, start + k, i, distances[k])


@kernel
def _survey(
    stored: Stored, lightness: Doubles, nearest: Nearest, span: Longs, run: Doubles
) -> None:
    # Upwards, so that where rows are sorted each point meets its neighbours first.
    for i in range(span[1] - 1, span[0] - 1, -1):
        for start in range(max(span[2], i + 1), span[3], _RUN):
            count = min(_RUN, span[3] - start)
            read_run(stored, i, start, run[:count])
            if len(lightness) > 1:
                others = lightness[start : start + count]
                for k in range(len(others)):
                    run[k] /= lightness[i] + others[k]
            elif lightness[0] != 0.5:
                factor = 0.5 / lightness[0]
                for k in range(count):
                    run[k] *= factor
            _screen(nearest, i, start, run, count, locate(stored, i, start) + count * stored.item)


def survey(
    stored: Stored, lightness: Doubles, nearest: Nearest, rows: range, columns: range
) -> int:
    """Offer each pair of `rows` and later `columns` to both its points. Return how many there are.

    `lightness` has one value if it is the same for all points.
    """
    span = np.array([rows.start, rows.stop, columns.start, columns.stop])
    _survey(stored, lightness, nearest, span, np.zeros(_RUN + STEP))
    return len(rows) * len(columns) - (
        len(rows) * (len(rows) + 1) // 2 if rows.start == columns.start else 0
    )
