"""The oracle accepts SciPy's trees, and rejects wrong ones."""

import numpy as np
import pytest
from scipy.cluster import hierarchy

from tests import oracle
from tests.shapes import METHODS

X = np.random.default_rng(0).normal(size=(40, 3))


@pytest.mark.parametrize("method", METHODS)
def test_accepts_scipy(method):
    oracle.check(hierarchy.linkage(X, method), X, method)


@pytest.mark.parametrize("factor", [1 - 1e-8, 1 + 1e-8])
@pytest.mark.parametrize("method", METHODS)
def test_rejects_a_wrong_height(method, factor):
    Z = hierarchy.linkage(X, method)
    Z[20, 2] *= factor
    with pytest.raises(AssertionError, match="merge 20 is at"):
        oracle.check(Z, X, method)


def test_rejects_a_pair_that_is_not_closest():
    Z = np.array([[1, 2, 4, 2], [0, 3, 1, 3]], float)
    with pytest.raises(AssertionError, match="passed over"):
        oracle.check(Z, [[0], [1], [5]], "single")


def test_accepts_either_side_of_a_tie():
    points = [[0], [1], [2], [3]]
    for Z in (
        [[0, 1, 1, 2], [2, 3, 1, 2], [4, 5, 3, 4]],
        [[1, 2, 1, 2], [0, 4, 2, 3], [3, 5, 3, 4]],
    ):
        oracle.check(np.array(Z, float), points, "complete")
