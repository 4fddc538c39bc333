"""Every engine, method, metric and topology keeps the three promises of exactness."""

import numpy as np
import pytest
from scipy.cluster import hierarchy

import numahac
from tests import oracle, shapes
from tests.shapes import CENTRE_CASES, SHAPES

CASES = [("neighbors", method, metric) for method, metric in CENTRE_CASES]
every_case = pytest.mark.parametrize(("engine", "method", "metric"), CASES)


@every_case
@pytest.mark.parametrize("shape", SHAPES)
def test_every_merge_joins_a_closest_pair(shape, engine, method, metric):
    X = shape(np.random.default_rng(1), 220)
    Z = numahac.linkage(X, method, metric, engine=engine)
    oracle.check(Z, X, method, metric)
    assert hierarchy.is_valid_linkage(Z)
    assert method in ("centroid", "median") or hierarchy.is_monotonic(Z)


@pytest.mark.parametrize("seed", range(200))
def test_random_jobs(seed):
    rng = np.random.default_rng(seed)
    engine, method, metric = CASES[rng.integers(len(CASES))]
    X = SHAPES[rng.integers(len(SHAPES))](rng, int(rng.choice([2, 3, 16, 17, 33, 70, 150])))
    weights = [None, rng.integers(1, 9, len(X)), 10 ** rng.uniform(-12, 12, len(X))][seed % 3]
    Z = numahac.linkage(X, method, metric, engine=engine, weights=weights)
    oracle.check(Z, X, method, metric, weights)


@every_case
@pytest.mark.parametrize("shape", [shapes.gaussian, shapes.hub])
def test_without_ties_the_tree_is_scipys(shape, engine, method, metric):
    X = shape(np.random.default_rng(2), 2500)  # enough for a hub to get a long list
    Z = numahac.linkage(X, method, metric, engine=engine, workers=1)
    expected = hierarchy.linkage(X, method, metric)
    np.testing.assert_array_equal(Z[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-9, atol=1e-15)


@every_case
def test_whole_weights_give_the_heights_of_repeated_rows(engine, method, metric):
    rng = np.random.default_rng(3)
    X, weights = shapes.gaussian(rng, 120), rng.integers(1, 5, 120)
    Z = numahac.linkage(X, method, metric, engine=engine, weights=weights)
    repeated = hierarchy.linkage(np.repeat(X, weights, axis=0), method, metric)
    np.testing.assert_allclose(Z[:, 2], repeated[-119:, 2], rtol=1e-9)
    assert Z[-1, 3] == 120


@pytest.mark.usefixtures("no_leaks")
@pytest.mark.parametrize("regions", [(1,), (2,), (1, 1), (3, 1, 2), (1, 1, 1, 1)], ids=str)
def test_bytes_do_not_depend_on_the_topology(regions, layout):
    rng = np.random.default_rng(4)
    sets = [shape(rng, 300) for shape in SHAPES]
    sets += [shapes.hub(rng, 2500), shapes.gaussian(rng, 2), shapes.gaussian(rng, 1)]
    for X in sets:
        for engine, method, metric in CASES:
            alone = numahac.linkage(X, method, metric, engine=engine, workers=1)
            shared = numahac.linkage(X, method, metric, engine=engine, topology=layout(*regions))
            assert shared.tobytes() == alone.tobytes(), (X.shape, engine, method, metric)
