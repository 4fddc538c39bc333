"""Turn what users pass into a checked job, or into an error that names the cause."""

import math
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from numahac.arguments import choose
from numahac.arrays import Doubles, Singles
from numahac.coerce import as_floats, as_numbers
from numahac.engines.centres.suitability import suits_centres
from numahac.linkages import AVERAGE, GEOMETRIC, RULES, WARD, WEIGHTED
from numahac.metrics.bits import pack_bits
from numahac.metrics.choice import MetricLike, look_up, with_estimates
from numahac.metrics.duplicates import Distinct, find_distinct
from numahac.metrics.points import MAGNITUDE, NO_POINTS, SMALLEST_STEP, Points, prepare
from numahac.metrics.precomputed import (
    check_distances,
    count_points,
    looks_like_distances,
    refuse_vanishing,
)
from numahac.metrics.table import LARGEST_DISTANCE, PRECOMPUTED, Metric

MOST_ROWS = 2**30 - 1
WIDEST_WEIGHT_RATIO = 1e30


class Job(NamedTuple):
    method: str
    metric: Metric
    values: Singles | Doubles  # rows of points, or a distance matrix
    points: Points
    exponent: int  # values are read magnified by 2**exponent
    distinct: Distinct
    sizes: Doubles  # of each slot, in units of `weight_unit`
    weight_unit: float
    given: np.ndarray[Any, Any]  # what `values` was made from
    has_centres: bool

    @property
    def rule(self) -> int:
        return RULES[self.method]

    @property
    def columns(self) -> int:
        """The length of a row of `values`, which for packed bits is shorter than given."""
        return 0 if self.metric is PRECOMPUTED else self.values.shape[1]


def check_job(
    y: ArrayLike,
    method: str,
    metric: MetricLike,
    parameters: Mapping[str, Any] | None,
    weights: ArrayLike | None,
    memory_limit: float = math.inf,
) -> Job:
    rule = RULES[choose(method, RULES, "method")]
    measure = look_up(metric, parameters)
    array = as_numbers(y, "y")
    if not array.size:
        raise ValueError(f"y is empty: its shape is {array.shape}")
    given = measure is PRECOMPUTED or array.ndim == 1  # as in SciPy, the metric is then ignored
    if not given and rule in GEOMETRIC and not measure.rooted:
        cosine = "; for cosine, normalise the rows and use that" if measure.name == "cosine" else ""
        other = "one with metric_params" if measure.name == "euclidean" else repr(measure.name)
        raise ValueError(f"method {method!r} needs the Euclidean metric, not {other}{cosine}")
    count = count_points(array.shape) if given else _count_rows(array)
    if count > MOST_ROWS:
        raise ValueError(f"y has {count:,} rows; the limit is {MOST_ROWS:,}")
    masses, unit = (None, 1.0) if weights is None else _as_weights(weights, count)
    if given:
        measure, points = PRECOMPUTED, NO_POINTS
        transposed = array.ndim == 2 and array.flags.f_contiguous  # then its transpose is no copy
        values = as_floats(array.T if transposed else array, memory_limit)
        largest = check_distances(values, count, transposed)
        exponent = min(MAGNITUDE - math.frexp(largest)[1], 1000) if rule in GEOMETRIC else 0
        if exponent < 0:
            refuse_vanishing(values, count, transposed, math.ldexp(SMALLEST_STEP, -exponent))
        if largest > LARGEST_DISTANCE and rule in (AVERAGE, WEIGHTED):
            raise _too_large(values)
    else:
        values, measure = pack_bits(array, measure) or (as_floats(array, memory_limit), measure)
        if metric is None and looks_like_distances(values):
            raise ValueError(
                "y looks like a distance matrix: it is square, symmetric and zero on the diagonal. "
                'Pass metric="precomputed", or name a metric if its rows are points'
            )
        points, exponent = prepare(values, measure)
        measure = with_estimates(measure, values)
    _check_reach(values, rule, measure, exponent, count * unit)
    if measure.zero_on_duplicates:
        distinct = find_distinct(points, *values.shape)
    else:
        distinct = Distinct(np.arange(count), np.arange(count))
    sizes = np.bincount(distinct.slots, masses).astype(np.float64, copy=False)
    has_centres = suits_centres(rule, measure, points, distinct.rows, values.shape[-1])
    if rule in GEOMETRIC and not given:
        measure = measure._replace(rooted=False)  # these linkages work on squares
    return Job(method, measure, values, points, exponent, distinct, sizes, unit, array, has_centres)


def _check_reach(
    values: Singles | Doubles, rule: int, metric: Metric, exponent: int, weight: float
) -> None:
    """Refuse values and weights that could give a height beyond float64."""
    columns = 1 if metric is PRECOMPUTED else values.shape[1]
    bits = (MAGNITUDE - exponent + 1) * metric.degree + math.log2(columns)
    bits += min(math.log2(weight), 1060) / 2 if rule == WARD else 0
    if bits >= sys.float_info.max_exp:
        raise _too_large(values)


def _too_large(values: Singles | Doubles) -> ValueError:
    index = values.argmax() if values.max() >= -values.min() else values.argmin()
    row = np.unravel_index(index, values.shape)[0]
    place = f"row {row}" if values.ndim == 2 else f"y[{row}]"
    return ValueError(f"{place} is so large that heights could overflow float64; scale y down")


def _count_rows(array: np.ndarray[Any, Any]) -> int:
    if array.ndim != 2:
        raise ValueError(f"y must have one row for each point, not shape {array.shape}")
    return len(array)


def _as_weights(weights: ArrayLike, count: int) -> tuple[Doubles, float]:
    """Return the weights in a unit that is a power of two near the largest, and that unit."""
    masses = as_numbers(weights, "weights").astype(np.float64)
    if masses.shape != (count,):
        raise ValueError(
            f"weights must have shape ({count},), one for each row, not {masses.shape}"
        )
    bad = np.flatnonzero(~(np.isfinite(masses) & (masses > 0)))
    if len(bad):
        raise ValueError(f"the weight of row {bad[0]} is {masses[bad[0]]}, not finite and positive")
    light, heavy = masses.argmin(), masses.argmax()
    if masses[light] < masses[heavy] / WIDEST_WEIGHT_RATIO:
        ratio = f"more than {WIDEST_WEIGHT_RATIO:g} times"
        raise ValueError(f"the weight of row {heavy} is {ratio} that of row {light}")
    unit = math.ldexp(1.0, math.frexp(masses[heavy])[1] - 1)
    return masses / unit, unit
