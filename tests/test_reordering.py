import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from numahac import leaf_order
from numahac.inputs import check_job
from numahac.reordering import MOST_POINTS, check_size, reorder
from tests import trees
from tests.shapes import METHODS


def reordered(Z, y, method="average", metric=None):
    result = reorder(Z, check_job(y, method, metric, None, None))
    np.testing.assert_array_equal(np.sort(result[:, :2]), np.sort(Z[:, :2]))
    np.testing.assert_array_equal(result[:, 2:], Z[:, 2:])
    return result


def path(order, D):
    return D[order[:-1], order[1:]].sum()


def shortest_of_all_orders(Z, D):
    orders = [[[point]] for point in range(len(D))]
    for left, right in Z[:, :2].astype(int):
        joined = [a + b for a in orders[left] for b in orders[right]]
        orders.append(joined + [order[::-1] for order in joined])
    return min(path(order, D) for order in orders[-1])


def shortest_by_plain_products(Z, D):
    """Keep, for each cluster, the best cost between every two of its leaves as ends."""

    def product(a, b):
        return np.array([(row[:, None] + b).min(axis=0) for row in a])

    nodes = [([point], np.zeros((1, 1))) for point in range(len(D))]
    for left, right in Z[:, :2].astype(int):
        (a, within_a), (b, within_b) = nodes[left], nodes[right]
        costs = np.full((len(a + b),) * 2, np.inf)
        costs[: len(a), len(a) :] = product(product(within_a, D[np.ix_(a, b)]), within_b)
        nodes.append((a + b, np.minimum(costs, costs.T)))
    return nodes[-1][1].min()


def test_a_case_that_scipy_misses():
    X = np.array([[9, 9], [2, 1], [5, 0], [1, 0], [2, 8]])
    order = leaf_order(reordered(hierarchy.average(X), X))
    assert path(order, squareform(pdist(X))) == pytest.approx(19.4853, abs=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_no_order_is_shorter(method):
    rng = np.random.default_rng(0)
    for count in range(2, 11):
        for X in rng.normal(size=(count, 3)), rng.integers(3, size=(count, 2)):
            condensed = pdist(X)
            Z, D = hierarchy.linkage(condensed, method), squareform(condensed)
            best = shortest_of_all_orders(Z, D)
            for y, metric in (X, "euclidean"), (condensed, None), (D, "precomputed"):
                order = leaf_order(reordered(Z, y, method, metric))
                assert path(order, D) == pytest.approx(best, rel=1e-12)


@pytest.mark.parametrize(
    ("method", "metric"), [("ward", "euclidean"), ("complete", "cosine"), ("average", "canberra")]
)
def test_clusters_wider_than_a_panel(method, metric):
    X = np.random.default_rng(1).normal(size=(900, 4))
    X[::2] = 0.3 * X[::2] + 1
    Z, D = hierarchy.linkage(X, method, metric), squareform(pdist(X, metric))
    order = leaf_order(reordered(Z, X, method, metric))
    assert path(order, D) == pytest.approx(shortest_by_plain_products(Z, D), rel=1e-12)


def test_a_deep_tree_on_a_line_is_put_in_line():
    order = leaf_order(reordered(trees.DEEP["squares"], np.arange(1500)[:, None] ** 2))
    assert (abs(np.diff(order)) == 1).all()


def test_sums_beyond_float64_do_no_harm():
    condensed = np.random.default_rng(2).uniform(1, 1.5, size=45)
    Z = hierarchy.complete(condensed)
    order, D = leaf_order(reordered(Z, condensed * 1e308, "complete")), squareform(condensed)
    assert path(order, D) == pytest.approx(shortest_of_all_orders(Z, D))


def test_a_lone_point():
    assert reordered(trees.LONE_POINT, [[1.0]]).shape == (0, 4)


def test_too_many_points_or_bytes_are_refused():
    assert 8 * MOST_POINTS**2 < check_size(MOST_POINTS, 10**10) < 9 * MOST_POINTS**2
    with pytest.raises(ValueError, match="limited to 25,000 points; y has 25,001"):
        check_size(MOST_POINTS + 1, 10**12)
    with pytest.raises(ValueError, match=r"2,000 points takes .* MB, but the memory limit is 1 MB"):
        check_size(2000, 10**6)
