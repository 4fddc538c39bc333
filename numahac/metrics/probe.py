"""Single distances, for the merge loop: read from storage, or measured under a tuned metric."""

import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs
from numahac.jit import inlined, vectorized
from numahac.metrics.bits import bit_distance
from numahac.metrics.points import NO_POINTS, Points, peak, read_row, squared_norm
from numahac.metrics.stored import NOTHING_STORED, Stored, locate, read_at
from numahac.metrics.table import (
    DIFFERING_BITS,
    LARGEST,
    PRECOMPUTED,
    SUM,
    UNTUNED,
    Formula,
    Metric,
)
from numahac.simd import as_long, count_bits, prefetch_address


class Probe(NamedTuple):
    stored: Stored
    fold: int  # if a tuned one, the fields below serve instead
    rooted: bool
    formula: Formula
    points: Points
    rows: Longs
    scratch: Doubles


def stored_probe(stored: Stored) -> Probe:
    return Probe(
        stored,
        UNTUNED,
        False,
        PRECOMPUTED.formula,
        NO_POINTS,
        np.empty(0, np.int64),
        np.empty((2, 0)),
    )


def measuring_probe(metric: Metric, points: Points, rows: Longs, columns: int) -> Probe:
    return Probe(
        NOTHING_STORED,
        metric.fold,
        metric.rooted,
        metric.formula,
        points,
        rows,
        np.empty((2, columns)),
    )


def affordable_pairs(probe: Probe) -> int:
    """Return how many single distances cost less than asking for a scan."""
    if probe.fold:
        return min(64, 1 + 2048 // probe.scratch.shape[1])
    return 128 if len(probe.stored.row_starts) else 0


@vectorized
def _absolute_sum(vector: Doubles) -> float:
    total = 0.0
    for k in range(len(vector)):
        total += abs(vector[k])
    return total


@inlined
def expect_pair(probe: Probe, p: int, q: int) -> None:
    if not probe.fold:
        prefetch_address(locate(probe.stored, min(p, q), max(p, q)))


@inlined
def read_pair(probe: Probe, p: int, q: int, p_is_new: bool) -> float:
    """Return the value for two slots. `p_is_new` says that the last call had another `p`."""
    if not probe.fold:
        return read_at(probe.stored, locate(probe.stored, min(p, q), max(p, q)))
    own, gap = probe.scratch[0], probe.scratch[1]
    if p_is_new:
        read_row(probe.points, probe.rows[p], own)
    read_row(probe.points, probe.rows[q], gap)
    if probe.fold == DIFFERING_BITS:
        differing = 0
        for k in range(1, len(gap)):
            differing += count_bits(as_long(own[k]) ^ as_long(gap[k]))
        return bit_distance(probe.formula, float(differing), own[0] + gap[0])
    for k in range(len(gap)):
        gap[k] -= own[k]
    if probe.fold == LARGEST:
        return peak(gap)
    if probe.fold == SUM:
        return _absolute_sum(gap)
    return math.sqrt(squared_norm(gap)) if probe.rooted else squared_norm(gap)
