"""From the `metric` and `metric_params` that a user gives to an entry of the table."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from numahac.arrays import Doubles, Singles
from numahac.metrics.table import METRICS, NAMES, PRECOMPUTED, Metric

MetricLike = str | Callable[..., float] | None

_MOST_PLAIN_PRODUCTS = 5e8
_MINKOWSKI = {1: "cityblock", 2: "euclidean", np.inf: "chebyshev"}


def look_up(metric: MetricLike, parameters: Mapping[str, Any] | None) -> Metric:
    if parameters is not None and not isinstance(parameters, Mapping):
        raise TypeError(f"metric_params must be a dict, not {parameters!r}")
    given = (
        {name: value for name, value in parameters.items() if value is not None}
        if parameters
        else {}
    )
    if str(getattr(metric, "__module__", "")).startswith("scipy.spatial"):
        name = getattr(metric, "__name__", "")
        metric = name if name in METRICS else metric
    if callable(metric):
        name = getattr(metric, "__name__", type(metric).__name__)
        return Metric(
            name, zero_on_duplicates=False, function=metric, parameters=dict(parameters or {})
        )
    key = "euclidean" if metric is None else metric
    if not isinstance(key, str) or key.lower() not in METRICS:
        fault = ValueError if isinstance(key, str) else TypeError
        raise fault(f"metric must be one of {', '.join(NAMES)}, or a callable, not {metric!r}")
    found = METRICS[key.lower()]
    if found.name == "minkowski" and set(given) <= {"p"}:
        power = given.get("p", 2)
        if isinstance(power, int | float) and power in _MINKOWSKI:
            return METRICS[_MINKOWSKI[power]]
    if not given:
        return found
    if found is PRECOMPUTED or "out" in given:
        raise ValueError(f"the {found.name} metric does not take metric_params {list(given)}")
    return Metric(found.name, zero_on_duplicates=False, parameters=given)  # SciPy computes it


def with_estimates(metric: Metric, rows: Singles | Doubles) -> Metric:
    """Estimate missing parameters once, from all rows, and have SciPy check them."""
    if metric.fold or metric.function or len(rows) < 2:
        return metric
    from scipy.spatial.distance import cdist  # slow to import, and seldom needed

    parameters = dict(metric.parameters or {})
    if metric.name == "seuclidean" and "V" not in parameters:
        constant = np.flatnonzero(rows.min(axis=0) == rows.max(axis=0))
        if len(constant):
            raise ValueError(f"column {constant[0]} is constant, so seuclidean is undefined")
        parameters["V"] = rows.var(axis=0, dtype=np.float64, ddof=1)
    if metric.name == "mahalanobis" and "VI" not in parameters:
        parameters["VI"] = _inverse_covariance(rows)
    try:
        with np.errstate(all="ignore"):
            cdist(
                rows[:1].astype(np.float64), rows[1:2].astype(np.float64), metric.name, **parameters
            )
    except (TypeError, ValueError) as fault:
        given = f" with metric_params {list(metric.parameters)}" if metric.parameters else ""
        cause = str(fault).splitlines()[0]
        raise ValueError(f"SciPy cannot compute {metric.name}{given}: {cause}") from fault
    return metric._replace(parameters=parameters)


def _inverse_covariance(rows: Singles | Doubles) -> Doubles:
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    # BLAS only if it pays: its threads then spin on the cores for longer than a short job takes.
    by_blas = rows.size * rows.shape[1] > _MOST_PLAIN_PRODUCTS
    # Two distinct arrays: some OpenBLAS builds get the product of an array with itself wrong.
    covariance = np.einsum("ki,kj->ij", centred, centred / (len(rows) - 1), optimize=by_blas)
    spreads = np.sqrt(covariance.diagonal())
    if not spreads.all() or np.linalg.matrix_rank(covariance / np.outer(spreads, spreads)) < len(
        spreads
    ):
        raise ValueError(
            "the covariance of the columns is singular, so mahalanobis is undefined: "
            "there are too few rows, or a column is constant or follows from others"
        )
    return np.linalg.inv(covariance).T.copy()
