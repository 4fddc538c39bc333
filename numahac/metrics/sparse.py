"""Sparse rows, in the form that a metric needs. Memory follows the non-zeros.

A row stands for its values less its `mean`, which is zero except under correlation.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, Records, record, signed
from numahac.jit import helper, inlined, kernel
from numahac.metrics.bits import bit_distance, refuse_empty_rows, with_formula
from numahac.metrics.points import (
    Prepared,
    absolute_sum,
    magnify,
    peak,
    squared_norm,
    unit_scale,
    unusable_row,
)
from numahac.metrics.table import (
    AS_GIVEN,
    CENTRED_UNIT,
    DIFFERING_BITS,
    SUM,
    SUM_OF_SQUARES,
    Formula,
    Metric,
)

_ROW = record(
    start=np.int64,
    stop=np.int64,
    mean=np.float64,
    norm=np.float64,  # its fold against a row of zeros
    doubt=np.float64,  # its share of the fold under which the product form is not exact enough
)
_DOUBT = 2.0**-53 * 2e10  # for each rounding, so that a fold is within 1e-10


class SparsePoints(NamedTuple):
    rows: Records
    columns: Ints  # ascending in each row, and below `used`
    values: Doubles
    used: int
    width: int

    def row_of(self, cell: int) -> int:
        return int(self.rows["stop"].searchsorted(cell, "right"))

    def take(self, rows: Longs) -> "SparsePoints":
        """Return a copy of some rows."""
        taken = self.rows[rows]
        lengths = taken["stop"] - taken["start"]
        stops = lengths.cumsum()
        cells = np.arange(stops[-1]) + (taken["stop"] - stops).repeat(lengths)
        taken["start"], taken["stop"] = stops - lengths, stops
        return self._replace(rows=taken, columns=self.columns[cells], values=self.values[cells])


def sparse_metric(metric: Metric, values: Doubles, width: int) -> Metric:
    """Return the metric as it applies to sparse rows with these non-zeros, or refuse it."""
    if metric.fold in (SUM_OF_SQUARES, SUM):
        return metric
    if (on_bits := with_formula(metric, width)) is None:
        what = f"{metric.name} with metric_params" if metric.parameters else metric.name
        raise ValueError(
            f"the metric {what} needs a dense y. Sparse rows take euclidean, sqeuclidean, cosine, "
            "correlation, cityblock, jaccard, and hamming and its kin on zeros and ones"
        )
    if metric.name != "jaccard" and len(odd := values[values != 1]):
        raise ValueError(f"on sparse rows {metric.name} needs zeros and ones, but y holds {odd[0]}")
    return on_bits


def prepare_sparse(matrix: Any, metric: Metric) -> Prepared[SparsePoints]:
    """Check a CSR matrix of float64 that is ours, sorted and without zeros, and consume it."""
    rows, width = np.zeros(matrix.shape[0], _ROW), matrix.shape[1]
    rows["start"], rows["stop"] = matrix.indptr[:-1], matrix.indptr[1:]
    columns, values, used = matrix.indices, matrix.data, width

    if width > len(values):  # as after hashing: most columns are empty
        present, columns = np.unique(columns, return_inverse=True)
        used = len(present)
    points = SparsePoints(rows, columns.astype(np.int32, copy=False), values, used, width)
    if not (finite := np.isfinite(values)).all():
        cell = int(finite.argmin())
        raise unusable_row(points.row_of(cell), metric, (matrix.indices[cell], values[cell]))
    exponent = 0
    if metric.fold == DIFFERING_BITS:
        values[:] = 1
        refuse_empty_rows(rows["stop"] - rows["start"], metric)
    elif metric.form == AS_GIVEN and len(values):
        exponent = magnify(values, max(values.max(), -values.min()), points.row_of)
        np.ldexp(values, exponent, out=values)
    if (bad_row := _describe_rows(points, metric.form, metric.fold)) >= 0:
        raise unusable_row(bad_row, metric)
    return Prepared(points, exponent)


@inlined
def _make_unit(values: Doubles, width: int, centred: bool) -> float:
    """Scale a row, so that it has length 1 once its mean is taken out. Return that mean, or NaN."""
    scale = unit_scale(peak(values))
    # A row with a zero has a mean under its spread. One without may have a far larger mean.
    shift = values[0] * scale if centred and len(values) == width else 0.0
    mean = 0.0
    for k in range(len(values)):
        values[k] = values[k] * scale - shift
        mean += values[k]
    mean = mean / width if centred else 0.0
    squared = (width - len(values)) * mean * mean
    for value in values:
        squared += (value - mean) * (value - mean)
    scale = 1 / math.sqrt(squared)
    for k in range(len(values)):
        values[k] *= scale
    return mean * scale


@kernel
def _describe_rows(points: SparsePoints, form: int, fold: int) -> int:
    """Put the rows into `form`, and fill their records. Return the first that cannot be, or -1."""
    for index in range(len(points.rows)):
        row = points.rows[index]
        values = points.values[row.start : row.stop]
        if form != AS_GIVEN:
            row.mean = _make_unit(values, points.width, form == CENTRED_UNIT)
            if math.isnan(row.mean):
                return index
        row.norm = absolute_sum(values) if fold == SUM else squared_norm(values)
        row.doubt = 0.0 if fold == DIFFERING_BITS else row.norm * _DOUBT * (len(values) + 8)
    return -1


@helper
def fold_pair(points: SparsePoints, p: int, others: SparsePoints, q: int, fold: int) -> float:
    """Fold the differences of two rows directly. Bits fold as squares do."""
    own, other = points.rows[p], others.rows[q]
    i, j, apart = own.start, other.start, own.mean - other.mean
    total, empty = 0.0, points.width
    while i < own.stop or j < other.stop:
        left = signed(points.columns[i]) if i < own.stop else points.used
        right = signed(others.columns[j]) if j < other.stop else points.used
        a = points.values[i] if left <= right else 0.0
        b = others.values[j] if right <= left else 0.0
        gap = a - b - apart
        total += abs(gap) if fold == SUM else gap * gap
        i, j, empty = i + (left <= right), j + (right <= left), empty - 1
    return total + empty * apart * apart


@inlined
def finish(fold: int, rooted: bool, formula: Formula, total: float, norms: float) -> float:
    """Turn the fold of two rows into their distance."""
    if fold == DIFFERING_BITS:
        return bit_distance(formula, total, norms)
    return math.sqrt(total) if rooted else total
