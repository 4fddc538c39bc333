"""Which points, metrics and options the spatial structures take."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from numahac.arguments import MOST_POINTS
from numahac.coerce import as_numbers, as_objects

_MINKOWSKI = ("euclidean", "cityblock", "chebyshev", "minkowski")
_ANGULAR = ("cosine", "correlation")
_BOOLEAN = ("rogerstanimoto", "sokalmichener", "sokalsneath")
_ESTIMATED = {"seuclidean": "V", "mahalanobis": "VI"}
_TRUE = (*_MINKOWSKI, *_BOOLEAN, *_ESTIMATED, "canberra", "hamming", "jaccard", "jensenshannon")

Parameters = Mapping[str, Any] | None


def demand_triangle(name: str, parameters: Parameters) -> None:
    """Refuse a named metric unless it, or its form on unit vectors, is a true metric."""
    if name == "precomputed":
        raise ValueError("metric cannot be 'precomputed': pass points, or a callable on indices")
    power = (parameters or {}).get("p", 2)
    if name == "minkowski" and isinstance(power, Real) and not float(power) >= 1:
        name = f"minkowski with p={power}"
    if name in _ANGULAR and parameters:
        name = f"{name} with metric_params"
    if name not in _TRUE and name not in _ANGULAR:
        hint = "; euclidean gives the same order" if name == "sqeuclidean" else ""
        raise ValueError(f"{name} is not a true metric, so the triangle inequality fails{hint}")


def demand_estimable(name: str, parameters: Parameters, count: int) -> None:
    if name in _ESTIMATED and _ESTIMATED[name] not in (parameters or {}) and count < 2:
        raise ValueError(f"{name} needs two or more points, or {_ESTIMATED[name]} in metric_params")


def is_minkowski(name: str, parameters: Parameters) -> bool:
    """Say whether no distance is less than the gap along any one axis."""
    return name in _MINKOWSKI and set(parameters or {}) <= {"p"}


def needs_bits(name: str, rows: np.ndarray[Any, Any]) -> bool:
    return name in (*_BOOLEAN, "jaccard") or (name == "hamming" and rows.dtype == bool)


def as_bits(rows: np.ndarray[Any, Any], name: str, metric: str) -> np.ndarray[Any, Any]:
    bits = rows.astype(bool, copy=False)
    bad = ~np.isfinite(rows) if metric == "jaccard" else bits != rows  # as SciPy reads them
    if bad.any():
        row, column = np.argwhere(bad)[0]
        raise ValueError(
            f"row {row} of {name} holds {rows[row, column]} in column {column}, "
            f"but {metric} is measured here on booleans"
        )
    return bits


def demand_below(rows: np.ndarray[Any, Any], name: str, bits: int) -> None:
    """Refuse finite values of more than `bits` binary digits."""
    if math.frexp(max(rows.max(), -rows.min()))[1] > min(bits, 990):
        row = np.abs(rows).max(axis=1).argmax()
        raise ValueError(
            f"row {row} of {name} is so large that distances could overflow float64; "
            f"values must stay below {2.0 ** min(bits, 990):.0e}"
        )


def as_points(given: Any, name: str, has_function: bool) -> Any:
    """Return an array of rows; or, for a callable and anything but a table of numbers, a list."""
    if has_function and not _is_table(given):
        return as_objects(given, name)
    rows = as_numbers(given, name)
    if rows.ndim != 2 or not rows.shape[1]:
        raise ValueError(f"{name} must have one row for each point, not shape {rows.shape}")
    if len(rows) > MOST_POINTS:
        raise ValueError(f"{name} has {len(rows):,} rows; the limit is {MOST_POINTS:,}")
    return rows


def as_points_like(given: Any, name: str, columns: int | None) -> Any:
    """Return rows of that many columns, or objects if there are none."""
    if columns is None:
        return as_objects(given, name)
    rows = as_points(given, name, False)
    if rows.shape[1] != columns:
        raise ValueError(f"{name} has {rows.shape[1]} columns, but X has {columns}")
    return rows


def _is_table(given: Any) -> bool:
    if isinstance(given, list | tuple):
        if not given or not isinstance(given[0], list | tuple | np.ndarray):
            return False
    elif getattr(given, "ndim", None) != 2:
        return False
    elif not isinstance(given, np.ndarray):
        return True  # iterating over a frame would give the names of its columns
    try:
        table = as_numbers(given, "")
    except (TypeError, ValueError):
        return np.ma.is_masked(given)  # to be refused as a table
    return table.ndim == 2 and table.shape[1] > 0
