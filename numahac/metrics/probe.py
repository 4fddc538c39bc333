"""Single distances, for the merge loop: read from storage, or measured under a tuned metric."""

import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs
from numahac.jit import ByClass, inlined
from numahac.metrics.bits import bit_distance
from numahac.metrics.measure import AnyPoints
from numahac.metrics.points import (
    NO_POINTS,
    Points,
    absolute_sum,
    expect_row,
    peak,
    read_row,
    squared_norm,
)
from numahac.metrics.sparse import SparsePoints, finish, fold_pair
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

expect_pair = ByClass()
"""(probe, p, q): start fetching what two slots' value needs."""

read_pair = ByClass()
"""(probe, p, q, p_is_new): return that value. `p_is_new` says that the last call had another p."""


class DenseProbe(NamedTuple):
    """Stored distances and dense rows share it, and so share one compiled merge loop."""

    stored: Stored
    fold: int  # if a tuned one, the fields below serve instead
    rooted: bool
    formula: Formula
    points: Points
    rows: Longs
    scratch: Doubles


class SparseProbe(NamedTuple):
    fold: int
    rooted: bool
    formula: Formula
    points: SparsePoints
    rows: Longs


Probe = DenseProbe | SparseProbe


def stored_probe(stored: Stored) -> Probe:
    no_rows, formula = np.empty(0, np.int64), PRECOMPUTED.formula
    return DenseProbe(stored, UNTUNED, False, formula, NO_POINTS, no_rows, np.empty((2, 0)))


def measuring_probe(metric: Metric, points: AnyPoints, rows: Longs) -> Probe:
    how = metric.fold, metric.rooted, metric.formula
    if isinstance(points, SparsePoints):
        return SparseProbe(*how, points, rows)
    return DenseProbe(NOTHING_STORED, *how, points, rows, np.empty((2, points.width)))


def affordable_pairs(probe: Probe) -> int:
    """Return how many single distances cost less than asking for a scan."""
    if isinstance(probe, SparseProbe):
        return min(64, 1 + 256 * len(probe.points.rows) // (1 + len(probe.points.values)))
    if probe.fold:
        return min(64, 1 + 2048 // probe.points.width)
    return 128 if len(probe.stored.row_starts) else 0


@expect_pair.of(DenseProbe)
@inlined
def _expect_dense(probe: DenseProbe, p: int, q: int) -> None:
    if probe.fold:
        expect_row(probe.points, probe.rows[q], 0, min(probe.scratch.shape[1], 64))
    else:
        prefetch_address(locate(probe.stored, min(p, q), max(p, q)))


@read_pair.of(DenseProbe)
@inlined
def _read_dense(probe: DenseProbe, p: int, q: int, p_is_new: bool) -> float:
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
        return absolute_sum(gap)
    return math.sqrt(squared_norm(gap)) if probe.rooted else squared_norm(gap)


@expect_pair.of(SparseProbe)
@inlined
def _expect_sparse(probe: SparseProbe, p: int, q: int) -> None:
    pass


@read_pair.of(SparseProbe)
@inlined
def _read_sparse(probe: SparseProbe, p: int, q: int, p_is_new: bool) -> float:
    points, own, other = probe.points, probe.rows[p], probe.rows[q]
    total = fold_pair(points, own, points, other, probe.fold)
    norms = points.rows[own].norm + points.rows[other].norm
    return finish(probe.fold, probe.rooted, probe.formula, total, norms)
