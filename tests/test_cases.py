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
        (pts(10000, 10001, 10003, dtype="float32"), "average", None, [1, 2.5]),
        (
            np.array([[1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 1, 1]], bool),
            "complete",
            "jaccard",
            [1 / 3, 1],
        ),
        ([[0, 0], [0, 0], [1, 0]], "complete", "jaccard", [0, 1]),
        ([[0, 0], [1, 2], [5, 3]], "average", lambda u, v: abs(u - v).max(), [2, 4.5]),
        (pts(0, 1e200, 3e200), "single", None, [1e200, 2e200]),
        (pts(0, 1e-200, 3e-200), "single", None, [1e-200, 2e-200]),
        (pts(0, 5e-324, 15e-324), "single", None, [5e-324, 10e-324]),
        (pts(0, 1, 1e200), "single", None, [1, 1e200]),
        ([[1e300, 0], [1e-300, 1e-300]], "single", "cosine", [1 - 0.5**0.5]),
        ([[0, 0], [2, 0], [1, 1.8]], "centroid", None, [2, 1.8]),
        (pts(0.0, -0.0, 1), "ward", None, [0, (4 / 3) ** 0.5]),
    ],
)
@pytest.mark.parametrize("engine", ["neighbors", "matrix"])
def test_heights(y, method, metric, heights, engine):
    Z = numahac.linkage(y, method, metric, engine=engine)
    np.testing.assert_allclose(Z[:, 2], heights, rtol=1e-12)


@pytest.mark.parametrize(
    ("y", "method", "heights"),
    [
        ([[0, 1, 5], [1, 0, 4], [5, 4, 0]], "average", [1, 4.5]),
        ([[0, 1, 5], [1, 0, 4], [5, 4, 0]], "ward", [1, 27**0.5]),
        ([-2e-16, 0.5, 0.5], "average", [0, 0.5]),
        ([1e300, 5e300, 4e300], "ward", [1e300, 27**0.5 * 1e300]),
        ([1e-300, 5e-300, 4e-300], "centroid", [1e-300, 4.5e-300]),
        ([[0]], "single", []),
    ],
)
def test_heights_of_given_distances(y, method, heights):
    np.testing.assert_allclose(numahac.linkage(y, method, "precomputed")[:, 2], heights, rtol=1e-12)


def test_among_few_points_a_tie_falls_to_the_first():
    assert numahac.linkage(pts(4, 4, 5, 6), "complete")[:, :2].tolist() == [[0, 1], [2, 4], [3, 5]]


def test_either_side_of_a_tie_will_do():
    for y in pts(0, 1, 2, 3), pts(1, 2, 0, 3):
        assert numahac.linkage(y, "complete")[:, 2].tolist() in ([1, 1, 3], [1, 2, 3])


@pytest.mark.parametrize("unit", [1, 2, 1e-300, 1e300])
@pytest.mark.parametrize("engine", ["neighbors", "matrix"])
def test_weights(unit, engine):
    Z = numahac.linkage(pts(0, 2, 4.2), "ward", engine=engine, weights=np.array([3, 1, 1]) * unit)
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
