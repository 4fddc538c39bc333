import pytest
from scipy.cluster import hierarchy

from numahac import leaf_order
from tests import trees
from tests.shapes import METHODS


@pytest.mark.parametrize("method", METHODS)
def test_the_order_is_scipys(method):
    Z = trees.of_random_points(200, method)
    Z[::3, :2] = Z[::3, 1::-1]
    assert leaf_order(Z).tolist() == hierarchy.leaves_list(Z).tolist()


@pytest.mark.parametrize("Z", trees.DEEP.values(), ids=trees.DEEP)
def test_deep_trees(Z):
    assert leaf_order(Z).tolist() == hierarchy.leaves_list(Z).tolist()


def test_a_lone_point():
    assert leaf_order(trees.LONE_POINT).tolist() == [0]
