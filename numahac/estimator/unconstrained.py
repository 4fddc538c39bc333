"""Build the tree when any two clusters may merge, with scikit-learn's conventions for the input."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from numahac.api import linkage
from numahac.arrays import Doubles
from numahac.distances import Pairs
from numahac.inputs import check_job
from numahac.metrics.choice import MetricLike
from numahac.metrics.table import PRECOMPUTED
from numahac.tree.checked import check_tree
from numahac.tree.dendrogram import linkage_matrix
from numahac.tree.leaves import lay_out, leaf_order


def unconstrained_tree(
    X: Any, method: str, metric: MetricLike, weights: Doubles | None, team: dict[str, Any]
) -> Doubles:
    """Return the linkage matrix. A row of weight zero joins its nearest other at height 0."""
    if callable(metric) and _takes_one_argument(metric):
        X, metric = _whole_matrix(metric, X), "precomputed"
    if weights is None or weights.all():
        return linkage(X, method, metric, weights=weights, **team)
    # All rows are checked first, so that an error has the user's row numbers.
    job = check_job(X, method, metric, None, np.where(weights == 0, weights.max(), weights))
    present, absent = np.flatnonzero(weights), np.flatnonzero(weights == 0)
    rest = X[np.ix_(present, present)] if job.metric is PRECOMPUTED else X[present]
    Z = linkage(rest, method, metric, weights=weights[present], **team)
    hosts = np.arange(len(weights))
    hosts[absent] = Pairs(job).nearest(absent, present)[0]
    tree = check_tree(Z)
    members = leaf_order(Z)[lay_out(tree).starts[tree.children]]
    return linkage_matrix(members, tree.heights, present, present.searchsorted(hosts))


def _takes_one_argument(function: Callable[..., Any]) -> bool:
    """Tell scikit-learn's kind of metric, a function of all of X, from a function of two rows."""
    try:
        inspect.signature(function).bind(None)
    except (TypeError, ValueError):
        return False
    return True


def _whole_matrix(function: Callable[..., Any], X: Any) -> Any:
    matrix, shape = np.asarray(function(X)), (X.shape[0], X.shape[0])
    if matrix.shape != shape:
        raise ValueError(f"metric(X) must give a matrix of shape {shape}, not {matrix.shape}")
    return matrix
