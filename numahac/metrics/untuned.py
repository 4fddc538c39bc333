"""Distances without tuned tiles: column by column, by SciPy, or by the user's function."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from numahac.arrays import Doubles
from numahac.metrics.columnwise import is_columnwise, measure_columnwise
from numahac.metrics.table import Metric


def measure_untuned(metric: Metric, left: Doubles, right: Doubles | None) -> Doubles:
    """Measure `left` against `right`, or against itself."""
    if is_columnwise(metric):
        out = measure_columnwise(metric, left, left if right is None else right)
        if right is None:
            np.fill_diagonal(out, 0)  # never used, and perhaps not defined
        return out
    from scipy.spatial import distance  # slow to import, and seldom needed

    function: Any = metric.function or metric.name
    parameters = metric.parameters or {}
    if is_jitted(function) and not parameters:
        out = np.zeros((len(left), len(left if right is None else right)))
        _compiled_loop(function)(left, left if right is None else right, right is None, out)
        return out + out.T if right is None else out
    if metric.function:  # SciPy would treat it as its own metric of the same name
        function = functools.partial(metric.function)
    with np.errstate(all="ignore" if metric.function is None else None):
        if right is None:
            return distance.squareform(distance.pdist(left, function, **parameters))
        return distance.cdist(left, right, function, **parameters)


@functools.lru_cache(maxsize=4)
def _compiled_loop(function: Callable[..., float]) -> Any:
    @numba.njit
    def loop(left: Doubles, right: Doubles, upper: bool, out: Doubles) -> None:
        for i in range(len(left)):
            for j in range(i + 1 if upper else 0, len(right)):
                out[i, j] = function(left[i], right[j])

    return loop
