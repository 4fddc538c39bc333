"""The cover-tree engine keeps the three promises of exactness, and saves distances."""

import itertools
import tracemalloc

import numba
import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform

import numahac
from numahac.engines.covertree import engine
from tests import oracle, shapes
from tests.shapes import METHODS, SHAPES

CASES = [
    *((method, "euclidean") for method in ("centroid", "median", "ward")),
    *itertools.product(("single", "complete"), ("euclidean", "cityblock", "cosine")),
    ("complete", "chebyshev"),
    ("average", "cosine"),
    ("weighted", "correlation"),
]
every_case = pytest.mark.parametrize(("method", "metric"), CASES)
by_points = pytest.mark.parametrize("method", ["single", "complete"])


def run(*arguments, **options):
    team = {} if "topology" in options else {"workers": 1}
    return numahac.run(*arguments, engine="covertree", **team | options)


class Counted:
    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self, first, second):
        self.calls += 1
        return self.function(first, second)


def taxicab(first, second):
    return abs(first - second).sum()


def edit_distance(first, second):
    row = range(len(second) + 1)
    for index, letter in enumerate(first, 1):
        above, row = row, [index]
        for at, other in enumerate(second):
            row.append(min(above[at] + (letter != other), above[at + 1] + 1, row[at] + 1))
    return row[-1]


def reads(rng, count):
    """Return DNA strings, each a copy of an earlier one with up to two edits."""
    strings = ["".join(rng.choice(list("ACGT"), 14))]
    while len(strings) < count:
        letters = list(strings[rng.integers(len(strings))])
        for _ in range(rng.integers(3)):
            at = rng.integers(len(letters))
            letters[at : at + rng.integers(2)] = rng.choice(list("ACGT"), rng.integers(2))
        strings.append("".join(letters))
    return strings


@every_case
@pytest.mark.parametrize("shape", SHAPES)
def test_every_merge_joins_a_closest_pair(shape, method, metric):
    X = shape(np.random.default_rng(1), 220)
    Z = run(X, method, metric).Z
    oracle.check(Z, X, method, metric)
    assert hierarchy.is_valid_linkage(Z)
    assert method in ("centroid", "median") or hierarchy.is_monotonic(Z)


@pytest.mark.parametrize("seed", range(150))
def test_random_jobs(seed):
    rng = np.random.default_rng(seed)
    method, metric = CASES[rng.integers(len(CASES))]
    X = SHAPES[rng.integers(len(SHAPES))](rng, int(rng.choice([1, 2, 3, 5, 17, 33, 70, 150])))
    weights = [None, rng.integers(1, 9, len(X)), 10 ** rng.uniform(-12, 12, len(X))][seed % 3]
    oracle.check(run(X, method, metric, weights=weights).Z, X, method, metric, weights)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [shapes.gaussian, shapes.hub])
def test_without_ties_the_tree_is_scipys(shape, method):
    X = shape(np.random.default_rng(2), 600 if method == "complete" else 2100)
    Z, expected = run(X, method).Z, hierarchy.linkage(X, method)
    np.testing.assert_array_equal(Z[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-9)


@every_case
def test_batches_of_a_few_queries_and_moves(method, metric, monkeypatch):
    monkeypatch.setattr(engine, "_MOST_QUERIES", 3)
    X = shapes.gaussian(np.random.default_rng(3), 200)
    oracle.check(run(X, method, metric).Z, X, method, metric)


@by_points
@pytest.mark.parametrize("metric", ["jaccard", "hamming", "canberra", "mahalanobis"])
def test_bits_and_untuned_metrics(method, metric):
    X = np.random.default_rng(4).random((90, 12))
    X = X < 0.4 if metric in ("jaccard", "hamming") else X
    oracle.check_on_matrix(run(X, method, metric).Z, squareform(pdist(X, metric)), method)


@by_points
def test_a_compiled_function(method):
    X = shapes.duplicates(np.random.default_rng(5), 150)
    oracle.check(run(X, method, compiled_taxicab).Z, X, method, "cityblock")


compiled_taxicab = numba.njit(lambda first, second: np.abs(first - second).sum())


@pytest.mark.parametrize("method", METHODS[:4])
def test_edit_distance_on_dna(method):
    strings, metric = reads(np.random.default_rng(6), 60), Counted(edit_distance)
    result = run(strings, method, metric)
    distances = squareform([edit_distance(*pair) for pair in itertools.combinations(strings, 2)])
    oracle.check_on_matrix(result.Z, distances, method)
    assert method not in ("single", "complete") or result.stats.distance_evaluations == metric.calls


def test_single_linkage_calls_a_function_for_few_of_the_pairs():
    rng, metric = np.random.default_rng(7), Counted(taxicab)
    flat = rng.normal(size=(5000, 2)) + 8 * rng.integers(3, size=(5000, 2))
    X = flat @ rng.normal(size=(2, 20))
    result = run(X, "single", metric)
    assert result.stats.distance_evaluations == metric.calls < 0.05 * 5000 * 4999 / 2
    expected = hierarchy.linkage(X, "single", "cityblock")
    np.testing.assert_allclose(result.Z[:, 2], expected[:, 2], rtol=1e-9)


@pytest.mark.parametrize("method", ["complete", "centroid", "median", "ward"])
def test_in_a_plane_the_evaluations_grow_about_as_the_points(method):
    X = np.random.default_rng(8).random((8000, 2))
    few, many = (run(X[:count], method).stats.distance_evaluations for count in (2000, 8000))
    assert many < 6 * few


@pytest.mark.parametrize("method", METHODS)
def test_stopping_early_gives_the_clusters_of_the_whole_tree(method):
    X = shapes.gaussian(np.random.default_rng(9), 400)
    early = numahac.cluster(X, method, n_clusters=150, engine="covertree", workers=1)
    np.testing.assert_array_equal(early, numahac.cut(run(X, method).Z, n_clusters=150))


@pytest.mark.usefixtures("no_leaks")
@pytest.mark.parametrize("regions", [(2,), (1, 1), (2, 1, 2)], ids=str)
def test_bytes_do_not_depend_on_the_team(regions, layout):
    rng = np.random.default_rng(sum(regions))
    jobs = [(shapes.hub(rng, 1100), "centroid", "euclidean")]
    for case in CASES:
        jobs += [(SHAPES[index](rng, 120), *case) for index in rng.permutation(len(SHAPES))[:3]]
        jobs += [(shapes.gaussian(rng, int(rng.integers(1, 5))), *case)]
    jobs += [(shapes.bits(rng, 120)[:, :-1], method, "jaccard") for method in METHODS[:2]]
    for X, method, metric in jobs:
        partition = str(rng.choice(["voronoi", "kd", "grid", "block"]))
        handshake = str(rng.choice(["unidirectional", "bidirectional"]))
        options = {"topology": layout(*regions), "partition": partition, "handshake": handshake}
        alone, shared = run(X, method, metric), run(X, method, metric, **options)
        assert shared.Z.tobytes() == alone.Z.tobytes(), (X.shape, method, metric, options)
        if len(regions) == 1:  # they share the very tree that one process would build
            assert shared.stats.distance_evaluations == alone.stats.distance_evaluations


@pytest.mark.usefixtures("no_leaks")
def test_objects_on_a_team(layout):
    strings = reads(np.random.default_rng(10), 50)
    shared = run(strings, "complete", edit_distance, topology=layout(2, 1), partition="voronoi")
    assert shared.Z.tobytes() == run(strings, "complete", edit_distance).Z.tobytes()
    assert {worker.region for worker in shared.stats.workers if worker.pairs} == {0, 1}


@pytest.mark.parametrize("method", ["single", "complete", "centroid", "ward"])
@pytest.mark.parametrize("columns", [2, 300])
def test_the_plan_bounds_the_memory(method, columns):
    rng = np.random.default_rng(11)
    X = rng.random((3000, 2)) @ rng.normal(size=(2, columns))
    run(X[:50], method)  # loads the kernels
    tracemalloc.start()
    try:
        result = run(X, method)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < result.plan.memory - X.nbytes


@pytest.mark.parametrize(
    ("metric", "parameters", "cause"),
    [
        ("sqeuclidean", None, "sqeuclidean is not a true metric"),
        ("braycurtis", None, "braycurtis is not a true metric"),
        ("minkowski", {"p": 0.5}, "minkowski with p=0.5 is not a true metric"),
        ("rogerstanimoto", None, "rogerstanimoto is measured here on booleans"),
    ],
)
@pytest.mark.parametrize("method", ["single", "average"])
def test_a_metric_without_the_triangle_inequality_is_refused(method, metric, parameters, cause):
    with pytest.raises(ValueError, match=cause):
        run(np.random.default_rng(12).random((9, 3)), method, metric, metric_params=parameters)


def test_sparse_rows_and_given_distances_are_refused():
    with pytest.raises(ValueError, match="sparse"):
        run(csr_array(np.eye(4)), "single")
    with pytest.raises(ValueError, match="needs points"):
        run([1.0, 2.0, 3.0], "single")


@by_points
@pytest.mark.parametrize("share", [0.0, 0.3, 0.6, 0.9, 0.999])
def test_a_function_may_fail_at_any_stage(method, share):
    X = shapes.gaussian(np.random.default_rng(13), 60)
    last = int(share * run(X, method, taxicab).stats.distance_evaluations)
    raising = Counted(lambda *pair: taxicab(*pair) if raising.calls <= last else 1 // 0)
    with pytest.raises(ZeroDivisionError):
        run(X, method, raising)
    assert raising.calls == last + 1
    negative = Counted(lambda *pair: taxicab(*pair) if negative.calls <= last else -1.0)
    with pytest.raises(ValueError, match=r"between points \d+ and \d+ is -1"):
        run(X, method, negative)
