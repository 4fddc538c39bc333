"""Turn what users pass into a checked job, or into an error that names the cause."""

import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from numahac.arguments import MOST_POINTS, choose
from numahac.arrays import Doubles, Singles
from numahac.coerce import as_floats, as_numbers, as_objects, as_sparse_floats
from numahac.engines.centres.suitability import has_centres, suits_sketches
from numahac.linkages import AVERAGE, GEOMETRIC, RULES, WARD, WEIGHTED
from numahac.metrics.bits import pack_bits
from numahac.metrics.choice import MetricLike, look_up, with_estimates
from numahac.metrics.duplicates import Distinct, find_distinct
from numahac.metrics.measure import AnyPoints
from numahac.metrics.points import MAGNITUDE, NO_POINTS, SMALLEST_STEP, prepare
from numahac.metrics.precomputed import (
    check_distances,
    count_points,
    looks_like_distances,
    refuse_vanishing,
)
from numahac.metrics.sparse import SparsePoints, prepare_sparse, sparse_metric
from numahac.metrics.table import LARGEST_DISTANCE, PRECOMPUTED, Metric
from numahac.parallel.dask.arrays import computed

WIDEST_WEIGHT_RATIO = 1e30
_FEW_ROWS, _FEW_VALUES = 50_000, 2_000_000  # these are checked in milliseconds


class Job(NamedTuple):
    method: str
    metric: Metric
    matrix: Singles | Doubles | None  # the distances, if they are given
    points: AnyPoints
    exponent: int  # values are read magnified by 2**exponent
    distinct: Distinct
    sizes: Doubles  # of each slot, in units of `weight_unit`
    weight_unit: float
    columns: int  # as given; 0 for distances
    input_bytes: int  # of what was given, and of any copy
    by_sketches: bool  # whether they apply, and can tell most pairs apart

    @property
    def rule(self) -> int:
        return RULES[self.method]

    @property
    def has_centres(self) -> bool:
        return self.by_sketches and has_centres(self.rule, self.metric)


class _Input(NamedTuple):
    metric: Metric
    values: Singles | Doubles  # distances, dense rows or the non-zeros of sparse ones
    points: AnyPoints
    exponent: int


def is_large(y: Any, metric: MetricLike) -> bool:
    """Say whether work on y may keep Ctrl-C waiting. A user's function stays in its thread."""
    shape: Any = getattr(y, "shape", ())  # numpy heeds Ctrl-C in a list, in the main thread alone
    rows = shape[0] if len(shape) > 1 else 0
    return (rows > _FEW_ROWS or math.prod(shape) > _FEW_VALUES) and not callable(metric)


def check_job(
    y: ArrayLike,
    method: str,
    metric: MetricLike,
    parameters: Mapping[str, Any] | None,
    weights: ArrayLike | None,
    memory_limit: float = math.inf,
    client: Any = None,
) -> Job:
    rule = RULES[choose(method, RULES, "method")]
    measure = look_up(metric, parameters)
    y = computed(y, client, memory_limit)
    is_sparse = hasattr(y, "tocsr")
    array: Any
    array, measure = (y, measure) if is_sparse else _as_array(y, measure)
    if 0 in array.shape:
        raise ValueError(f"y is empty: its shape is {array.shape}")
    given = measure is PRECOMPUTED or array.ndim == 1  # as in SciPy, the metric is then ignored
    if given and is_sparse:
        raise TypeError(
            "y is sparse, so it must have one row for each point; distances must be a dense array, "
            "as a missing one would count as 0"
        )
    if not given and rule in GEOMETRIC and not measure.rooted:
        cosine = "; for cosine, normalise the rows and use that" if measure.name == "cosine" else ""
        other = "one with metric_params" if measure.name == "euclidean" else repr(measure.name)
        raise ValueError(f"method {method!r} needs the Euclidean metric, not {other}{cosine}")
    count = count_points(array.shape) if given else _count_rows(array)
    if count > MOST_POINTS:
        raise ValueError(f"y has {count:,} rows; the limit is {MOST_POINTS:,}")
    masses, unit = (None, 1.0) if weights is None else _as_weights(weights, count)
    if is_sparse:
        found = _sparse_rows(array, measure, memory_limit)
    elif given:
        found = _distances(array, count, rule, memory_limit)
    else:
        found = _dense_rows(array, measure, metric is None, memory_limit)
    measure, values, points, exponent = found
    _check_reach(found, rule, count * unit)
    if measure.zero_on_duplicates:
        distinct = find_distinct(points, count)
    else:
        distinct = Distinct(np.arange(count), np.arange(count))
    sizes = np.bincount(distinct.slots, masses).astype(np.float64, copy=False)
    if is_sparse:
        size = 44 * array.nnz + 64 * count  # the given one in any usual format, ours, and work
    else:
        size = values.nbytes + (0 if np.may_share_memory(array, values) else array.nbytes)
    by_sketches = suits_sketches(rule, measure, points, distinct.rows)
    if rule in GEOMETRIC and not given:
        measure = measure._replace(rooted=False)  # these linkages work on squares
    matrix, columns = (values, 0) if given else (None, array.shape[1])
    return Job(
        method, measure, matrix, points, exponent, distinct, sizes, unit, columns, size, by_sketches
    )


@dataclass(frozen=True)
class ByNumber:
    """A function of two objects, as a function of two rows that each hold an object's number."""

    function: Callable[..., float]
    objects: list[Any]

    def __call__(self, a: Doubles, b: Doubles, **parameters: Any) -> float:
        return self.function(self.objects[int(a[0])], self.objects[int(b[0])], **parameters)


def _as_array(y: Any, metric: Metric) -> tuple[Any, Metric]:
    """Return y as numbers. Under a callable, anything else is a sequence of objects."""
    try:
        return as_numbers(y, "y"), metric
    except (TypeError, ValueError):
        if not metric.function or getattr(y, "ndim", 1) != 1:
            raise
    objects = as_objects(y, "y")
    numbers = np.arange(len(objects), dtype=np.float64)[:, None]
    return numbers, metric._replace(function=ByNumber(metric.function, objects))


def _distances(array: np.ndarray[Any, Any], count: int, rule: int, memory_limit: float) -> _Input:
    transposed = array.ndim == 2 and array.flags.f_contiguous  # then its transpose is no copy
    values = as_floats(array.T if transposed else array, "y", memory_limit)
    largest = check_distances(values, count, transposed)
    exponent = min(MAGNITUDE - math.frexp(largest)[1], 1000) if rule in GEOMETRIC else 0
    if exponent < 0:
        refuse_vanishing(values, count, transposed, math.ldexp(SMALLEST_STEP, -exponent))
    found = _Input(PRECOMPUTED, values, NO_POINTS, exponent)
    if largest > LARGEST_DISTANCE and rule in (AVERAGE, WEIGHTED):
        raise _too_large(found)
    return found


def _dense_rows(
    array: np.ndarray[Any, Any], metric: Metric, is_default: bool, memory_limit: float
) -> _Input:
    values, metric = pack_bits(array, metric) or (as_floats(array, "y", memory_limit), metric)
    if is_default and looks_like_distances(values):
        raise ValueError(
            "y looks like a distance matrix: it is square, symmetric and zero on the diagonal. "
            'Pass metric="precomputed", or name a metric if its rows are points'
        )
    points, exponent = prepare(values, metric)
    return _Input(with_estimates(metric, values), values, points, exponent)


def _sparse_rows(given: Any, metric: Metric, memory_limit: float) -> _Input:
    matrix = as_sparse_floats(given, "y", memory_limit)
    metric = sparse_metric(metric, matrix.data, matrix.shape[1])
    return _Input(metric, matrix.data, *prepare_sparse(matrix, metric))


def _check_reach(found: _Input, rule: int, weight: float) -> None:
    """Refuse values and weights that could give a height beyond float64."""
    columns = 1 if found.metric is PRECOMPUTED else found.points.width
    bits = (MAGNITUDE - found.exponent + 1) * found.metric.degree + math.log2(columns)
    bits += min(math.log2(weight), 1060) / 2 if rule == WARD else 0
    if bits >= sys.float_info.max_exp:
        raise _too_large(found)


def _too_large(found: _Input) -> ValueError:
    values, points = found.values, found.points
    index = values.argmax() if values.max() >= -values.min() else values.argmin()
    row = np.unravel_index(index, values.shape)[0]
    place = f"row {row}" if values.ndim == 2 else f"y[{row}]"
    if isinstance(points, SparsePoints):
        place = f"row {points.row_of(int(index))}"
    return ValueError(f"{place} is so large that heights could overflow float64; scale y down")


def _count_rows(array: np.ndarray[Any, Any]) -> int:
    if array.ndim != 2:
        raise ValueError(f"y must have one row for each point, not shape {array.shape}")
    return array.shape[0]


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
