import itertools

import numpy as np
import pytest
from scipy.cluster import hierarchy

import numahac
from numahac.engines.voronoi import engine, forest
from tests import oracle, shapes
from tests.shapes import METHODS, SHAPES
from tests.test_conformance import assert_same_tree, check_form

CASES = [
    *((method, "euclidean") for method in METHODS),
    *itertools.product(METHODS[:4], ("cosine", "sqeuclidean")),
    ("average", "correlation"),
]


@pytest.fixture(autouse=True)
def _small_thresholds(monkeypatch):
    """Let small jobs reach the rounds under every linkage, and the merge loop."""
    monkeypatch.setattr(engine, "_MOST_IN_MATRIX", 20)
    monkeypatch.setattr(engine, "_FEWEST_TO_WALK", 0)
    monkeypatch.setattr(engine, "_FEWEST_SHARED", 100)


@pytest.mark.parametrize(("method", "metric"), CASES)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_merge_joins_a_closest_pair(shape, method, metric):
    X = shape(np.random.default_rng(1), 300)
    Z = numahac.linkage(X, method, metric, engine="voronoi")
    oracle.check(Z, X, method, metric)
    check_form(Z, method)


@pytest.mark.parametrize("seed", range(150))
def test_random_jobs(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(engine, "_THINNEST_ROUND", rng.choice([0.02, 0.2]))
    method, metric = CASES[rng.integers(len(CASES))]
    X = SHAPES[rng.integers(len(SHAPES))](rng, int(rng.choice([1, 2, 3, 16, 17, 33, 70, 257])))
    weights = [None, rng.integers(1, 9, len(X)), 10 ** rng.uniform(-12, 12, len(X))][seed % 3]
    Z = numahac.linkage(X, method, metric, engine="voronoi", weights=weights)
    oracle.check(Z, X, method, metric, weights)


def towns(rng, n):
    """Dense and thin regions, and a few strays that no seed is worth."""
    X = rng.normal(size=(n, 3)) * 10.0 ** rng.integers(-2, 1, (n, 1)) + rng.integers(3, size=(n, 1))
    X[:9] *= 1e3
    return X


def islands(rng, n):
    """From one, the points of the other are all at nearly the same distance."""
    return 1e-3 * rng.normal(size=(n, 3)) + rng.choice([-1e3, 1e3], size=(n, 1))


def ramp(rng, n):
    """Gaps that keep growing, so that few partners are mutual."""
    return np.arange(n)[:, None] ** 2.0 + rng.random((n, 1)) / 10


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [towns, ramp])
def test_a_deep_tree_gives_the_flat_engines_result(shape, method, monkeypatch):
    monkeypatch.setattr(engine, "_MOST_IN_MATRIX", forest.MOST_IN_MATRIX)
    X = shape(np.random.default_rng(2), 5000)
    Z = numahac.linkage(X, method, engine="voronoi", workers=1)
    assert_same_tree(Z, hierarchy.linkage(X, method))


@pytest.mark.parametrize("method", ["ward", "centroid", "single", "complete"])
@pytest.mark.parametrize("shape", [towns, ramp, islands])
def test_work_grows_about_as_the_points(shape, method):
    def work(n):
        X = shape(np.random.default_rng(3), n)
        return numahac.run(X, method, engine="voronoi", workers=1).stats.distance_evaluations

    assert work(80_000) < 25 * work(8000)


@pytest.mark.usefixtures("no_leaks")
@pytest.mark.parametrize("regions", [(1, 1), (2, 1, 2)], ids=str)
def test_bytes_do_not_depend_on_the_team_or_the_partition(regions, layout):
    rng = np.random.default_rng(4)
    partitions = itertools.cycle(["voronoi", "kd", "grid", "block"])
    for method, metric in CASES:
        sets = [
            shapes.lattice(rng, 900),
            shapes.gaussian(rng, 3),
            rng.integers(1, 99, (6000, 3)) + np.array([0, 0, 99]),
        ]
        for X in *sets, SHAPES[rng.integers(len(SHAPES))](rng, 200):
            alone = numahac.linkage(X, method, metric, engine="voronoi", workers=1)
            team = {"topology": layout(*regions), "partition": next(partitions)}
            shared = numahac.linkage(X, method, metric, engine="voronoi", **team)
            assert shared.tobytes() == alone.tobytes(), (X.shape, method, metric, team)
        next(partitions)


@pytest.mark.usefixtures("no_leaks")
def test_a_spatial_partition_cuts_the_traffic(layout):
    X = np.random.default_rng(5).random((30_000, 2))

    def traffic(partition):
        result = numahac.run(
            X, "ward", engine="voronoi", topology=layout(1, 1), partition=partition
        )
        assert result.plan.partition == partition
        return result.stats.remote_bytes

    assert max(map(traffic, ["voronoi", "kd", "grid"])) < traffic("block") / 3


@pytest.mark.parametrize(("y", "metric"), [([1, 2, 3], None), ([[1], [2]], "cityblock")])
def test_what_it_cannot_do_is_refused(y, metric):
    with pytest.raises(ValueError, match='engine="voronoi" needs'):
        numahac.linkage(y, "average", metric, engine="voronoi")
