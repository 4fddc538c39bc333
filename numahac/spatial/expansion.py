"""The expansion constant, which says how well a cover tree can prune."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from numahac.arguments import whole_number
from numahac.arrays import Doubles
from numahac.jit import kernel
from numahac.metrics.choice import MetricLike
from numahac.spatial.ruler import first_points
from numahac.spatial.sources import ROUNDING


class Expansion(NamedTuple):
    constants: Doubles  # of each point
    maximum: float
    mean: float


@kernel
def _largest_growth(distances: Doubles) -> float:
    """Compare the balls of each radius in ascending `distances` with those twice as wide."""
    largest, inner, outer = 1.0, 0, 0
    for radius in distances:
        reach = radius * (1 + ROUNDING)  # on a lattice, rounding must not decide who is inside
        while inner < len(distances) and distances[inner] <= reach:
            inner += 1
        while outer < len(distances) and distances[outer] <= 2 * reach:
            outer += 1
        largest = max(largest, outer / inner)
    return largest


def expansion_constant(
    X: Any,
    metric: MetricLike = None,
    sample: int | None = 5000,
    *,
    metric_params: Mapping[str, Any] | None = None,
) -> Expansion:
    """Find by how much, at most, the number of points in a ball grows when its radius doubles.

    Parameters
    ----------
    X : array_like of shape (n, d), or sequence
        A row for each point; with a callable metric, also any objects.
    metric : str or callable, optional
        As for `CoverTree`. Cosine and correlation are taken as distances between unit vectors.
    sample : int or None
        Use only the first so many points, or all. Time grows with its square.
    metric_params : dict, optional
        The metric's keyword arguments.

    Returns
    -------
    constants : ndarray of shape (min(n, sample),)
        For each point, the largest growth of a closed ball around it, over the radii that reach
        just to some point. A ball counts its centre.
    maximum, mean : float
        Of those constants.

    Examples
    --------
    >>> expansion_constant([[0], [3], [4], [5]])
    Expansion(constants=array([2. , 1.5, 1. , 1.5]), maximum=2.0, mean=1.5)
    """
    most = None if sample is None else whole_number(sample, "sample", 1)
    ruler, points = first_points(X, metric, metric_params, most)
    everyone = points.numbers
    if not len(everyone):
        raise ValueError("X is empty")
    constants = np.empty(len(everyone))
    for point in everyone:
        distances = ruler.distances(points, point, points, everyone)
        distances.sort()
        constants[point] = _largest_growth(distances)
    return Expansion(constants, float(constants.max()), float(constants.mean()))
