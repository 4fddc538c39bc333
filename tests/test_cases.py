"""Small inputs on which clustering tools are known to go wrong."""

import numpy as np
import pytest

import numahac


def pts(*values, dtype=float):
    return np.array(values, dtype)[:, None]


@pytest.mark.parametrize(
    ("y", "method", "metric", "heights"),
    [
        ([[1, 0], [3, 4], [0, 2], [-1, 0]], "average", "cosine", [0.2, 0.7, 23 / 15]),
        (pts(10000, 10001, 10003, dtype="float32"), "centroid", None, [1, 2.5]),
        (pts(0, 1e200, 3e200), "single", None, [1e200, 2e200]),
        (pts(0, 1e-200, 3e-200), "single", None, [1e-200, 2e-200]),
        (pts(0, 5e-324, 15e-324), "single", None, [5e-324, 10e-324]),
        (pts(0, 1, 1e200), "single", None, [1, 1e200]),
        ([[1e300, 0], [1e-300, 1e-300]], "single", "cosine", [1 - 0.5**0.5]),
        ([[0, 0], [2, 0], [1, 1.8]], "centroid", None, [2, 1.8]),
        (pts(0.0, -0.0, 1), "ward", None, [0, (4 / 3) ** 0.5]),
    ],
)
def test_heights(y, method, metric, heights):
    np.testing.assert_allclose(numahac.linkage(y, method, metric)[:, 2], heights, rtol=1e-12)


@pytest.mark.parametrize("unit", [1, 2, 1e-300, 1e300])
def test_weights(unit):
    Z = numahac.linkage(pts(0, 2, 4.2), "ward", weights=np.array([3, 1, 1]) * unit)
    np.testing.assert_allclose(Z[:, 2], np.array([2.2, 3.1 * 2.4**0.5]) * unit**0.5)


def test_more_points_than_16_bits_can_count():
    Z = numahac.linkage(np.arange(70_000)[:, None], workers=1)
    assert (Z[:, 2] == 1).all()
    assert Z[-1, 3] == 70_000


def test_duplicates_cost_no_distances():
    result = numahac.run(np.repeat([[0], [1]], 35_000, axis=0), "ward")
    assert not result.Z[:-1, 2].any()
    assert result.Z[-1, 2] == pytest.approx(35_000**0.5)
    assert result.stats.distance_evaluations < 10


def test_one_point_gives_an_empty_tree():
    assert numahac.linkage([[1, 2]], "ward").shape == (0, 4)


def test_all_points_alike():
    Z = numahac.linkage(np.ones((1500, 2)), "median")
    assert not Z[:, 2].any()
    assert Z[-1, 3] == 1500
