"""How faithfully a tree keeps the distances between its points."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from numahac.distances import Pairs
from numahac.inputs import check_job
from numahac.metrics.choice import MetricLike
from numahac.tree.checked import check_tree
from numahac.tree.correlation import correlate


def cophenetic_correlation(
    Z: ArrayLike,
    y: ArrayLike,
    metric: MetricLike = None,
    *,
    metric_params: Mapping[str, Any] | None = None,
) -> float:
    """Correlate the distance of each pair of points with the height at which they merge.

    Time grows with n², but memory only with n.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    y : array_like
        Points or distances, as for `linkage`.
    metric : str or callable, optional
        As for `linkage`. The default is Euclidean, whatever `Z` was built with.
    metric_params : dict, optional
        The metric's keyword arguments.

    Returns
    -------
    correlation : float
        Pearson's coefficient, as `scipy.cluster.hierarchy.cophenet` gives.

    Raises
    ------
    ValueError
        If all distances or all heights are equal, since the coefficient is then undefined.

    Examples
    --------
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 4.5, 3]]
    >>> round(cophenetic_correlation(Z, [[0], [1], [5]]), 4)
    0.9707
    """
    tree = check_tree(Z)
    pairs = Pairs(check_job(y, "complete", metric, metric_params, None))  # it takes any metric
    if pairs.points != tree.points:
        raise ValueError(f"y has {pairs.points:,} points, but Z has {tree.points:,}")
    if tree.points < 3:
        raise ValueError(f"a correlation needs at least 3 points, not {tree.points}")
    return correlate(tree, pairs.strips())
