"""Every engine, method, metric and topology keeps the three promises of exactness."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import numahac
from numahac.engines.centres import engine as centres
from numahac.engines.pairwise.engine import PairwiseEngine
from numahac.engines.space import Pace
from numahac.routes import pairs
from numahac.routes.pairs import ByPairs
from tests import oracle, shapes
from tests.shapes import CENTRE_CASES, METHODS, PAIRWISE_CASES, SHAPES, least_memory

CASES = [
    *(("neighbors", *case) for case in CENTRE_CASES + PAIRWISE_CASES),
    *(("matrix", method, "euclidean") for method in METHODS),
    ("matrix", "average", "cosine"),
    ("matrix", "weighted", "correlation"),
    ("matrix", "complete", "cityblock"),
]
every_case = pytest.mark.parametrize(("engine", "method", "metric"), CASES)

pytestmark = pytest.mark.usefixtures("never_small")


def treat_as_small(monkeypatch, most):
    for limit in "MOST_SMALL", "MOST_BY_PRIM", "MOST_SQUARE":
        monkeypatch.setattr(pairs, limit, most)


def check_form(Z, method):
    assert hierarchy.is_valid_linkage(Z)
    assert method in ("centroid", "median") or hierarchy.is_monotonic(Z)


@every_case
@pytest.mark.parametrize("shape", SHAPES)
def test_every_merge_joins_a_closest_pair(shape, engine, method, metric):
    X = shape(np.random.default_rng(1), 220)
    Z = numahac.linkage(X, method, metric, engine=engine)
    oracle.check(Z, X, method, metric)
    check_form(Z, method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_small_matrix_too(shape, method, monkeypatch):
    treat_as_small(monkeypatch, 200)
    X = shape(np.random.default_rng(1), 120)
    weights = np.random.default_rng(1).uniform(0.1, 9, len(X))
    Z = numahac.linkage(X, method, "euclidean", engine="matrix", weights=weights)
    oracle.check(Z, X, method, weights=weights)
    check_form(Z, method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("may_contract", [False, True])
def test_stored_distances_with_no_room_for_a_square(may_contract, shape, method, monkeypatch):
    monkeypatch.setattr(pairs.ByPairs, "is_square", lambda *_: False)
    if not may_contract:
        monkeypatch.setattr(PairwiseEngine, "_is_outdone", lambda _: False)
    X = shape(np.random.default_rng(2), 150)
    Z = numahac.linkage(X, method, "euclidean", engine="matrix")
    oracle.check(Z, X, method)
    check_form(Z, method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("levels", [2, 5, 10**9])
@pytest.mark.parametrize("most_small", [0, 999])
def test_given_distances_need_not_be_a_metric(most_small, levels, method, monkeypatch):
    treat_as_small(monkeypatch, most_small)
    condensed = np.random.default_rng(levels).integers(levels, size=250 * 249 // 2) * 0.1
    Z = numahac.linkage(condensed, method)
    oracle.check_on_matrix(Z, squareform(condensed), method)
    check_form(Z, method)


@pytest.mark.parametrize("seed", range(300))
def test_random_jobs(seed):
    rng = np.random.default_rng(seed)
    engine, method, metric = CASES[rng.integers(len(CASES))]
    X = SHAPES[rng.integers(len(SHAPES))](rng, int(rng.choice([2, 3, 16, 17, 25, 33, 70, 150])))
    weights = [None, rng.integers(1, 9, len(X)), 10 ** rng.uniform(-12, 12, len(X))][seed % 3]
    Z = numahac.linkage(X, method, metric, engine=engine, weights=weights)
    oracle.check(Z, X, method, metric, weights)


def assert_same_tree(Z, expected):
    np.testing.assert_array_equal(Z[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-9, atol=1e-15)


@every_case
@pytest.mark.parametrize("shape", [shapes.gaussian, shapes.hub])
def test_without_ties_the_tree_is_scipys(shape, engine, method, metric):
    X = shape(np.random.default_rng(2), 2100)  # enough for a hub to get a long list
    Z = numahac.linkage(X, method, metric, engine=engine, workers=1)
    assert_same_tree(Z, hierarchy.linkage(X, method, metric))


@pytest.mark.parametrize(("method", "metric"), CENTRE_CASES[:6])
def test_groups_too_tight_for_sketches_go_by_pairs(method, metric):
    X = shapes.far_groups(np.random.default_rng(6), 1300)
    result = numahac.run(X, method, metric)
    assert "no distance matrix" not in result.plan.why
    oracle.check(result.Z, X, method, metric)


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("shape", [shapes.gaussian, shapes.hub])
def test_the_least_memory_that_will_do_gives_the_same_tree(shape, method):
    condensed = pdist(shape(np.random.default_rng(5), 900))
    least = least_memory(condensed, method)
    assert_same_tree(
        numahac.linkage(condensed, method, memory_limit=least), hierarchy.linkage(condensed, method)
    )


@every_case
def test_whole_weights_give_the_heights_of_repeated_rows(engine, method, metric):
    rng = np.random.default_rng(3)
    X, weights = shapes.gaussian(rng, 120), rng.integers(1, 5, 120)
    Z = numahac.linkage(X, method, metric, engine=engine, weights=weights)
    repeated = hierarchy.linkage(np.repeat(X, weights, axis=0), method, metric)
    np.testing.assert_allclose(Z[:, 2], repeated[-119:, 2], rtol=1e-9)
    assert Z[-1, 3] == 120


@pytest.mark.usefixtures("no_leaks")
@pytest.mark.parametrize("regions", [(1,), (2,), (1, 1), (2, 1, 2), (1, 1, 1, 1)], ids=str)
def test_bytes_do_not_depend_on_the_team(regions, layout, monkeypatch):
    rng, team = np.random.default_rng(sum(regions)), {"topology": layout(*regions)}
    jobs = []
    for case in CASES:
        jobs += [(SHAPES[index](rng, 200), *case, 0) for index in rng.permutation(len(SHAPES))[:3]]
        jobs += [(shapes.gaussian(rng, int(rng.integers(1, 4))), *case, 0)]
    for method in METHODS:
        jobs += [(shapes.lattice(rng, 150), "matrix", method, "euclidean", 999)]
        jobs += [(pdist(shapes.bits(rng, 150)), "matrix", method, None, most) for most in (0, 999)]
    for engine, method, metric in CASES[1], ("neighbors", "average", "cosine"), CASES[-1]:
        jobs += [(shapes.hub(rng, 2100), engine, method, metric, 0)]
    for y, engine, method, metric, most_small in jobs:
        treat_as_small(monkeypatch, most_small)
        alone = numahac.linkage(y, method, metric, engine=engine, workers=1)
        for handshake in "unidirectional", "bidirectional":
            placement = rng.choice(["local", "central"], p=[0.8, 0.2])
            options = team | {"engine": engine, "handshake": handshake, "placement": placement}
            shared = numahac.linkage(y, method, metric, **options)
            assert shared.tobytes() == alone.tobytes(), (y.shape, method, metric, options)


@pytest.mark.parametrize(("method", "metric"), PAIRWISE_CASES[:6])
@pytest.mark.parametrize("shape", [shapes.gaussian, shapes.hub])
def test_a_tight_limit_costs_only_more_distances(shape, method, metric):
    X = shape(np.random.default_rng(5), 2500 if metric == "euclidean" else 700)
    ample = numahac.run(X, method, metric, engine="neighbors", workers=1)
    limit = least_memory(X, method, metric, engine="neighbors")
    tight = numahac.run(X, method, metric, engine="neighbors", memory_limit=limit)
    assert_same_tree(tight.Z, hierarchy.linkage(X, method, metric))
    assert tight.plan.memory == limit
    assert tight.stats.distance_evaluations > ample.stats.distance_evaluations


@pytest.mark.parametrize("seed", range(40))
def test_random_budgets_for_rows(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    method, metric = PAIRWISE_CASES[rng.integers(len(PAIRWISE_CASES))]
    X = SHAPES[rng.integers(len(SHAPES))](rng, 400)
    budget = (8 * len(X) + 200) * int(rng.integers(4, 60))
    monkeypatch.setattr(ByPairs, "_row_budget", lambda *_: budget)
    weights = rng.uniform(0.1, 9, len(X))
    Z = numahac.linkage(X, method, metric, engine="neighbors", weights=weights)
    oracle.check(Z, X, method, metric, weights)


@pytest.mark.parametrize("metric", ["jaccard", "canberra", lambda a, b: abs(a - b).sum() ** 0.5])
def test_bits_untuned_metrics_and_callables_under_a_tight_limit(metric):
    X = np.random.default_rng(7).random((150, 70)) < 0.3
    X = X if metric == "jaccard" else X + np.random.default_rng(7).random(X.shape)
    limit = least_memory(X, "average", metric, engine="neighbors")
    Z = numahac.linkage(X, "average", metric, engine="neighbors", memory_limit=limit)
    oracle.check_on_matrix(Z, squareform(pdist(X, metric)), "average")


def test_each_pair_is_measured_about_once_around_a_hub():
    X = shapes.hub(np.random.default_rng(8), 6000)
    result = numahac.run(X, "average", workers=1)
    screened = len(X) ** 2 / 2
    assert result.stats.distance_evaluations - screened < 0.7 * len(X) ** 2


@pytest.mark.parametrize("method", ["average", "ward"])
def test_rows_longer_than_a_strip(method):
    X = np.random.default_rng(9).normal(size=(90, 777)).astype(np.float32)
    for engine in "neighbors", "matrix":
        oracle.check(numahac.linkage(X, method, engine=engine), X, method)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("method", "metric"), [("ward", "euclidean"), ("average", "sqeuclidean")])
def test_merges_may_overtake_any_scan(shape, method, metric, monkeypatch):
    monkeypatch.setattr(centres, "_FEWEST_TO_OVERLAP", 1)
    monkeypatch.setattr(centres, "Pace", lambda **_: Pace(most_queries=3, most_held=64))
    monkeypatch.setattr(centres, "scan_depth", lambda columns: 8)
    X = shape(np.random.default_rng(0), 400)
    Z = numahac.linkage(X, method, metric, engine="neighbors")
    oracle.check(Z, X, method, metric)
    for count in 2, 37, len(X) // 2:
        labels = numahac.cluster(X, method, metric, n_clusters=count, engine="neighbors")
        np.testing.assert_array_equal(labels, numahac.cut(Z, count))
