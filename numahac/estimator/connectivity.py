"""Build the tree when a connectivity matrix says which points are neighbours."""

import math
import warnings
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from numahac.arrays import Doubles, Longs
from numahac.distances import Pairs
from numahac.engines.centres.clusters import new_centres
from numahac.engines.connected.by_centres import merge_by_centres
from numahac.engines.connected.by_edges import merge_by_edges
from numahac.inputs import check_job
from numahac.linkages import GEOMETRIC, RULES
from numahac.metrics.choice import MetricLike
from numahac.metrics.points import Points
from numahac.metrics.table import PRECOMPUTED
from numahac.routes.route import as_heights
from numahac.runtime.machine import usable_memory
from numahac.sizes import format_size
from numahac.tree.dendrogram import linkage_matrix

MOST_COMPONENTS = 5000  # every two of them get an edge
_CENTRE_BYTES = 16  # for each value: the point, and its share of the centres and sketches


def connected_tree(
    X: Any, method: str, metric: MetricLike, weights: Doubles | None, connectivity: Any
) -> tuple[Doubles, int]:
    """Return the linkage matrix, and the number of components that the graph had."""
    if weights is not None and not weights.all():
        raise ValueError(f"row {weights.argmin()} has weight zero, which connectivity cannot take")
    if RULES[method] in GEOMETRIC and sparse.issparse(X):
        X = _densified(X, method)
    job = check_job(X, method, metric, None, weights)
    if job.rule in GEOMETRIC and job.metric is PRECOMPUTED:
        raise ValueError(f"{method} linkage with connectivity needs points, not distances")
    pairs = Pairs(job)
    firsts, seconds, components = _find_edges(connectivity, pairs)
    rows = np.arange(pairs.points)  # equal rows need not be neighbours, so each keeps a slot
    sizes = np.ones(len(rows)) if weights is None else weights / job.weight_unit
    if job.rule in GEOMETRIC:
        assert isinstance(job.points, Points)
        centres = new_centres(job.points, job.rule, rows, sizes)
        merged, squares = merge_by_centres(centres, firsts, seconds)
        heights = as_heights(job, squares)
    else:
        lengths = pairs.listed(firsts, seconds)
        merged, heights = merge_by_edges(job.rule, firsts, seconds, lengths, sizes)
    return linkage_matrix(merged, heights, rows, rows), components


def _densified(X: Any, method: str) -> Any:
    if (size := _CENTRE_BYTES * math.prod(X.shape)) > usable_memory():
        raise ValueError(
            f"{method} linkage with connectivity makes sparse points dense, which takes "
            f"{format_size(size)}; use fewer columns, or average linkage"
        )
    return X.toarray()


def _find_edges(connectivity: Any, pairs: Pairs) -> tuple[Longs, Longs, int]:
    """Return the earlier and the later end of each edge, and the number of components."""
    if connectivity.shape != (pairs.points, pairs.points):
        raise ValueError(
            f"connectivity must have shape {(pairs.points, pairs.points)}, a row and a column for "
            f"each point, not {connectivity.shape}"
        )
    linked = sparse.csr_array(connectivity, copy=True) != 0  # comparing sorts it in place
    upper = sparse.triu(linked + linked.T, 1, "coo")
    edges = np.array([upper.row, upper.col], np.int64)
    count, components = connected_components(upper, directed=False)
    if count > MOST_COMPONENTS:
        raise ValueError(
            f"connectivity has {count:,} connected components; the limit is {MOST_COMPONENTS:,}"
        )
    if count > 1:
        message = f"the number of connected components of the connectivity matrix is {count} > 1"
        warnings.warn(f"{message}; every two are joined at their closest points", stacklevel=2)
        edges = np.concatenate([edges, *_bridges(components, pairs)], axis=1)
    return edges[0], edges[1], count


def _bridges(components: Longs, pairs: Pairs) -> list[Longs]:
    """Return the closest pair of points between every two components."""
    rows = components.argsort(kind="stable")
    bounds = np.append(0, np.bincount(components).cumsum())
    bridges = []
    for index in range(1, len(bounds) - 1):
        earlier = rows[: bounds[index]]
        nearest, distances = pairs.nearest(earlier, rows[bounds[index] : bounds[index + 1]])
        closest = np.lexsort((distances, components[earlier]))[bounds[:index]]
        bridges.append(np.sort([earlier[closest], nearest[closest]], axis=0))
    return bridges
