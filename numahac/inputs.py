"""Turn what users pass into a checked job, or into an error that names the cause."""

import math
import sys
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from numahac.arrays import Doubles, Singles
from numahac.linkages import AVERAGE, COMPLETE, GEOMETRIC, RULES, WARD, WEIGHTED
from numahac.metrics.duplicates import Distinct, find_distinct
from numahac.metrics.points import MAGNITUDE, Points, prepare
from numahac.metrics.table import EUCLIDEAN, METRICS, Metric

MOST_ROWS = 2**30 - 1
WIDEST_WEIGHT_RATIO = 1e30


class Job(NamedTuple):
    method: str
    metric: Metric
    rows: Singles | Doubles
    points: Points
    exponent: int  # points are read magnified by 2**exponent
    distinct: Distinct
    sizes: Doubles  # of each slot, in units of `weight_unit`
    weight_unit: float


def choose(value: object, known: Collection[str], name: str) -> str:
    if not isinstance(value, str) or value not in known:
        fault = ValueError if isinstance(value, str) else TypeError
        raise fault(f"{name} must be one of {', '.join(map(repr, known))}, not {value!r}")
    return value


def check_job(y: ArrayLike, method: str, metric: str | None, weights: ArrayLike | None) -> Job:
    rule = RULES[choose(method, RULES, "method")]
    measure = EUCLIDEAN if metric is None else METRICS[choose(metric, METRICS, "metric")]
    _check_pairing(method, measure)
    rows = _as_rows(y)
    if metric is None and _looks_like_distances(rows):
        raise ValueError(
            "y looks like a distance matrix: it is square, symmetric and zero on the diagonal. "
            'If its rows are points, name a metric, such as metric="euclidean"'
        )
    masses, unit = (None, 1.0) if weights is None else _as_weights(weights, len(rows))
    points, exponent = prepare(rows, measure)
    # log2 of the largest height that such values and weights could give
    reach = MAGNITUDE - exponent + 1 + math.log2(rows.shape[1]) / 2
    reach += (math.log2(len(rows)) + math.log2(unit)) / 2 if rule == WARD else 0
    if reach * (1 if measure.rooted else 2) >= sys.float_info.max_exp:
        row = int(np.argmax(np.maximum(rows.max(axis=1), -rows.min(axis=1))))
        raise ValueError(f"row {row} is so large that heights could overflow float64; scale y down")
    distinct = find_distinct(points, *rows.shape)
    sizes = np.bincount(distinct.slots, masses).astype(np.float64, copy=False)
    return Job(method, measure, rows, points, exponent, distinct, sizes, unit)


def _check_pairing(method: str, metric: Metric) -> None:
    rule = RULES[method]
    if rule in GEOMETRIC and metric is not EUCLIDEAN:
        hint = "; for cosine, normalise the rows and use that" if metric.name == "cosine" else ""
        raise ValueError(f"method {method!r} needs the Euclidean metric, not {metric.name!r}{hint}")
    if rule == COMPLETE or (rule in (AVERAGE, WEIGHTED) and metric.rooted):
        raise ValueError(f"method {method!r} is not available under the {metric.name} metric")


def _as_numbers(values: Any, name: str) -> np.ndarray[Any, Any]:
    if hasattr(values, "tocsr"):
        raise TypeError(f"{name} is sparse; pass a dense array")
    if hasattr(values, "mask") and np.ma.is_masked(values):
        raise ValueError(f"row {np.argwhere(values.mask)[0, 0]} of {name} has a masked value")
    try:
        array = np.asarray(values)
    except ValueError:
        lengths = [np.size(row) for row in values]
        row = next((row for row, length in enumerate(lengths) if length != lengths[0]), None)
        if row is None:
            raise
        found = f"row {row} of {name} has {lengths[row]} values"
        raise ValueError(f"{found}, but row 0 has {lengths[0]}") from None
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind in "OUST" and array.ndim:
        return _objects_as_numbers(np.asarray(values, dtype=object), name)
    found = f"values of type {array.dtype}" if array.ndim else f"a {type(values).__name__}"
    raise TypeError(f"{name} must be an array of real numbers, not {found}")


def _objects_as_numbers(cells: np.ndarray[Any, Any], name: str) -> Doubles:
    """Convert Python numbers. Text is refused even if it spells one: it may well be a name."""
    kinds = set(map(type, cells.flat))
    bad = {k for k in kinds if not hasattr(k, "__float__") or issubclass(k, str | bytes | complex)}
    if not bad:
        return cells.astype(np.float64)
    place, cell = next(item for item in np.ndenumerate(cells) if type(item[1]) in bad)
    column = f" in column {place[1]}" if len(place) > 1 else ""
    raise TypeError(f"row {place[0]} of {name} holds {cell!r}{column}, which is not a real number")


def _as_rows(y: ArrayLike) -> Singles | Doubles:
    """Return `y` itself if kernels can read it, and else the smallest lossless copy."""
    array = _as_numbers(y, "y")
    if array.ndim != 2:
        hint = "; for one column of points, use y.reshape(-1, 1)" if array.ndim == 1 else ""
        raise ValueError(f"y must have one row for each point, not shape {array.shape}{hint}")
    if not array.size:
        raise ValueError(f"y is empty: its shape is {array.shape}")
    if len(array) > MOST_ROWS:
        raise ValueError(f"y has {len(array):,} rows; the limit is {MOST_ROWS:,}")
    kind = np.float32 if array.itemsize <= (4 if array.dtype.kind == "f" else 2) else np.float64
    rows = np.ascontiguousarray(array, kind)
    return rows if rows.flags.aligned else rows.copy()


def _looks_like_distances(rows: Singles | Doubles) -> bool:
    if len(rows) != rows.shape[1] or not rows.any():
        return False
    noise = 1e-6 * abs(rows[0]).max()
    return bool(abs(rows.diagonal()).max() <= noise) and all(
        row.min() >= -noise and abs(row - rows[:, index]).max() <= noise
        for index, row in enumerate(rows)
    )


def _as_weights(weights: ArrayLike, count: int) -> tuple[Doubles, float]:
    """Return the weights in a unit that is a power of two near the largest, and that unit."""
    masses = _as_numbers(weights, "weights").astype(np.float64)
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
