import pickle

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import numahac
from numahac import AgglomerativeClustering
from numahac.estimator import unconstrained
from numahac.runtime.machine import allowed_cpus
from tests.estimator.peer import assert_same_fit
from tests.shapes import METHODS

X = np.random.default_rng(0).normal(size=(120, 4))


@pytest.mark.parametrize("linkage", ["ward", "average"])
def test_scikit_learns_checks_pass(linkage):
    results = check_estimator(AgglomerativeClustering(linkage=linkage), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_the_parameters_and_defaults_are_scikit_learns():
    theirs = cluster.AgglomerativeClustering().get_params()
    assert AgglomerativeClustering().get_params() == theirs | {"n_jobs": None, "topology": None}


@pytest.mark.parametrize(
    "cut",
    [
        *({"n_clusters": count} for count in (1, 2, 17, 120)),
        {"n_clusters": 7, "compute_distances": True, "compute_full_tree": False},
        {"n_clusters": None, "distance_threshold": 0.8},
    ],
)
@pytest.mark.parametrize(
    ("linkage", "metric"),
    [
        ("ward", "l2"),
        ("complete", "manhattan"),
        ("average", "cosine"),
        ("single", "euclidean"),
        ("average", "precomputed"),
        ("complete", manhattan_distances),
    ],
)
def test_the_fit_is_scikit_learns(linkage, metric, cut):
    data = cdist(X, X) if metric == "precomputed" else X
    assert_same_fit(data, linkage=linkage, metric=metric, **cut)


@pytest.mark.parametrize("linkage", METHODS)
def test_all_seven_linkages(linkage):
    model, Z = AgglomerativeClustering(9, linkage=linkage).fit(X), hierarchy.linkage(X, linkage)
    np.testing.assert_allclose(model.linkage_matrix_, Z, rtol=1e-9)
    assert adjusted_rand_score(model.labels_, numahac.cut(Z, 9)) == 1


def test_a_merge_at_the_threshold_is_not_made():
    model = AgglomerativeClustering(None, linkage="single", distance_threshold=1)
    assert model.fit([[0], [1], [5]]).n_clusters_ == 3


def test_an_inversion_does_not_hide_a_merge_above_the_threshold():
    model = AgglomerativeClustering(None, linkage="centroid", distance_threshold=1.9)
    assert model.fit([[0, 0], [2, 0], [1, 1.8]]).n_clusters_ == 3


@pytest.mark.parametrize("compiled", [False, True])
def test_a_metric_of_two_rows(compiled):
    def largest_gap(u, v):
        return np.abs(u - v).max()

    metric = numba.njit(largest_gap) if compiled else largest_gap
    model = AgglomerativeClustering(linkage="average", metric=metric).fit([[0, 0], [1, 2], [5, 3]])
    assert model.linkage_matrix_[:, 2].tolist() == [2, 4.5]


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize(("linkage", "metric"), [("ward", "euclidean"), ("average", "cosine")])
@pytest.mark.parametrize("weights", [None, np.arange(120) % 3])
def test_sparse_points_give_the_dense_tree(kind, linkage, metric, weights):
    dense = np.random.default_rng(1).normal(size=(120, 40)).clip(0.5) - 0.5
    model = AgglomerativeClustering(linkage=linkage, metric=metric)
    expected = model.fit(dense, sample_weight=weights).linkage_matrix_
    found = model.fit(kind(dense), sample_weight=weights).linkage_matrix_
    np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("linkage", "metric"),
    [("ward", "euclidean"), ("average", "canberra"), ("average", "precomputed")],
)
def test_weights_repeat_rows_and_zero_follows_the_nearest(linkage, metric):
    weights = np.random.default_rng(2).integers(4, size=len(X))
    D = cdist(X, X, "canberra" if metric == "canberra" else "euclidean")
    rows, present = np.arange(len(X)).repeat(weights), np.flatnonzero(weights)
    data, copies = (D, D[np.ix_(rows, rows)]) if metric == "precomputed" else (X, X[rows])
    model = AgglomerativeClustering(6, linkage=linkage, metric=metric, compute_distances=True)
    repeated, labels = clone(model).fit(copies), model.fit_predict(data, sample_weight=weights)
    assert hierarchy.is_valid_linkage(model.linkage_matrix_)
    np.testing.assert_allclose(model.distances_, repeated.distances_[1 - len(X) :], rtol=1e-9)
    assert adjusted_rand_score(labels[rows], repeated.labels_) == 1
    np.testing.assert_array_equal(labels, labels[present[D[:, present].argmin(axis=1)]])


def test_in_a_pipeline_cloned_and_pickled(layout):
    frame = pd.DataFrame(X, columns=list("abcd"))
    pipeline = make_pipeline(StandardScaler(), AgglomerativeClustering(4))
    labels = pipeline.set_output(transform="pandas").fit_predict(frame)
    restored = pickle.loads(pickle.dumps(pipeline))
    assert restored[-1].feature_names_in_.tolist() == list("abcd")
    np.testing.assert_array_equal(restored[-1].labels_, labels)
    np.testing.assert_array_equal(clone(restored).fit_predict(frame), labels)
    placed = AgglomerativeClustering(topology=layout(1, 1))
    assert pickle.loads(pickle.dumps(clone(placed))).topology == placed.topology


@pytest.fixture
def calls(monkeypatch):
    """Record the keywords that reach `linkage`."""
    seen = []

    def record(*arguments, **keywords):
        seen.append(keywords)
        return numahac.linkage(*arguments)

    monkeypatch.setattr(unconstrained, "linkage", record)
    return seen


def test_n_jobs_and_topology_choose_the_processes(calls, layout):
    for n_jobs in None, 3, -1, -9999:
        AgglomerativeClustering(n_jobs=n_jobs).fit(X)
    AgglomerativeClustering(topology=layout(2)).fit(X)
    assert [call.get("workers") for call in calls] == [None, 3, len(allowed_cpus()), 1, None]
    assert calls[-1]["topology"] == layout(2)


def test_a_cached_tree_serves_another_cut(calls, tmp_path):
    model = AgglomerativeClustering(memory=str(tmp_path), compute_distances=True).fit(X)
    assert model.set_params(n_clusters=5, compute_distances=False).fit_predict(X).max() == 4
    assert len(calls) == 1
    assert not hasattr(model, "distances_")


@pytest.mark.parametrize(
    ("parameters", "weights", "message"),
    [
        ({"n_clusters": None}, None, "give one of"),
        ({"distance_threshold": 1}, None, "give one of"),
        ({"n_clusters": 121}, None, "only 120 points"),
        ({"n_clusters": None, "distance_threshold": -1}, None, "distance_threshold must be at"),
        ({"n_clusters": None, "distance_threshold": 1, "compute_full_tree": False}, None, "full"),
        ({"compute_full_tree": "yes"}, None, "compute_full_tree must be"),
        ({"linkage": "wart"}, None, "linkage must be one of"),
        ({"metric": "cosine"}, None, "needs the Euclidean metric"),
        ({"metric": "precomputed"}, None, "must be square"),
        ({"metric": np.sum}, None, r"metric\(X\) must give a matrix"),
        ({"n_jobs": 0}, None, "n_jobs must be"),
        ({"n_jobs": 2, "topology": object()}, None, "topology or n_jobs"),
        ({}, [1, 2], r"sample_weight must have shape \(120,\)"),
        ({}, 1 - np.arange(120), r"sample_weight\[2\] is -1"),
        ({}, 0, "every sample weight is zero"),
    ],
)
def test_bad_parameters_are_refused(parameters, weights, message):
    with pytest.raises(ValueError, match=message):
        AgglomerativeClustering(**parameters).fit(X, sample_weight=weights)
