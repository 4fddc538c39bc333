import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from numahac import cophenetic_correlation
from tests import trees
from tests.shapes import METHODS

POINTS = np.random.default_rng(0).normal(size=(70, 5))[np.arange(100) % 70]  # some are repeated


def scipys(Z, condensed):
    return pytest.approx(hierarchy.cophenet(Z, condensed)[0], abs=1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [3, 32, 33, 100])
def test_points_and_distances_give_scipys_value(method, count):
    X = POINTS[:count]
    Z, condensed = hierarchy.linkage(X, method), pdist(X)
    condensed.flags.writeable = False
    singles = condensed.astype(np.float32)
    assert cophenetic_correlation(Z, X) == scipys(Z, condensed)
    assert cophenetic_correlation(Z, condensed) == scipys(Z, condensed)
    assert cophenetic_correlation(Z, squareform(condensed), "precomputed") == scipys(Z, condensed)
    assert cophenetic_correlation(Z, singles) == scipys(Z, singles.astype(float))


@pytest.mark.parametrize(
    ("X", "metric", "parameters"),
    [
        *((POINTS, name, {}) for name in ("cosine", "sqeuclidean", "cityblock", "seuclidean")),
        (POINTS, "minkowski", {"p": 3}),
        (POINTS, "euclidean", {"w": np.arange(5)}),
        (POINTS, lambda u, v: abs(u - 2 * v).sum(), {}),
        (POINTS > 0, "jaccard", {}),
        (POINTS > 0, "russellrao", {}),
    ],
)
def test_any_metric(X, metric, parameters):
    condensed = pdist(X, metric, **parameters)
    Z = hierarchy.average(condensed)
    assert cophenetic_correlation(Z, X, metric, metric_params=parameters) == scipys(Z, condensed)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "jaccard"])
def test_sparse_points_over_several_tiles(metric):
    X = np.random.default_rng(1).normal(size=(1200, 40)).clip(0.3) - 0.3
    condensed = pdist(X, metric)
    Z = hierarchy.average(condensed)
    assert cophenetic_correlation(Z, sparse.csr_array(X), metric) == scipys(Z, condensed)


@pytest.mark.parametrize(("scale", "offset"), [(1e300, 0), (1e-300, 0), (1, 1e8)])
def test_scale_and_offset_do_not_matter(scale, offset):
    Z, condensed = hierarchy.average(POINTS), pdist(POINTS)
    moved = Z * [1, 1, scale, 1] + [0, 0, offset, 0]
    expected = pytest.approx(hierarchy.cophenet(Z, condensed)[0], abs=1e-7)
    assert cophenetic_correlation(moved, condensed * scale + offset) == expected


def test_a_deep_tree_takes_little_memory():
    Z, X = trees.chain(5000), np.arange(5000.0)[:, None]
    cophenetic_correlation(trees.chain(3), X[:3])
    tracemalloc.start()
    try:
        correlation = cophenetic_correlation(Z, X)
        assert tracemalloc.get_traced_memory()[1] < 2000 * len(X)
    finally:
        tracemalloc.stop()
    assert correlation == pytest.approx(0.5)  # of j - i with j, over all i < j


@pytest.mark.parametrize(
    ("Z", "y", "message"),
    [
        (trees.chain(4), POINTS, "y has 100 points, but Z has 4"),
        (trees.chain(2), [1.0], "at least 3 points"),
        (trees.chain(10), np.full(45, 0.1), "all distances are equal"),
        (trees.of_column(range(100), "single"), POINTS, "all heights in Z are equal"),
        (trees.chain(3), [[0], [np.nan], [1]], "row 1 holds nan"),
    ],
)
def test_bad_input_is_refused(Z, y, message):
    with pytest.raises(ValueError, match=message):
        cophenetic_correlation(Z, y)
