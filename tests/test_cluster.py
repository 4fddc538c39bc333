"""`cluster`, `optimal_ordering`, objects as points, and progress."""

import io
import logging
import sys

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import numahac
from numahac import progress
from tests import shapes
from tests.shapes import METHODS

ENGINES = ["neighbors", "voronoi", "matrix"]


@pytest.mark.usefixtures("never_small")
@pytest.mark.parametrize("engine", [*ENGINES, "covertree"])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [shapes.gaussian, shapes.lattice, shapes.duplicates, shapes.hub])
def test_labels_are_those_of_a_cut(shape, method, engine):
    X, options = shape(np.random.default_rng(0), 600), {"engine": engine, "workers": 1}
    Z = numahac.linkage(X, method, **options)
    for count in 1, 2, 60, 300, 599, 600:
        labels = numahac.cluster(X, method, n_clusters=count, **options)
        np.testing.assert_array_equal(labels, numahac.cut(Z, count))
    for height in 0, Z[100, 2], Z[500, 2], Z[-2, 2], np.inf:
        labels = numahac.cluster(X, method, height=height, **options)
        np.testing.assert_array_equal(labels, numahac.cut(Z, height=height))


@pytest.mark.parametrize("engine", ENGINES[:2])
@pytest.mark.parametrize("method", ["ward", "centroid", "average"])
@pytest.mark.parametrize("goal", [{"n_clusters": 4900}, {"height": 0.05}])
def test_merging_stops_early(goal, method, engine, monkeypatch):
    made, label = [], numahac.execute.linkage_matrix
    monkeypatch.setattr(
        numahac.execute,
        "linkage_matrix",
        lambda *given: made.append(len(given[0])) or label(*given),
    )
    X = np.random.default_rng(1).normal(size=(5000, 3))
    numahac.cluster(X, method, engine=engine, workers=1, **goal)
    assert made[0] < 4800


@pytest.mark.parametrize(
    ("options", "fault", "message"),
    [
        ({}, ValueError, "exactly one"),
        ({"n_clusters": 4}, ValueError, "only 3 points"),
        ({"height": -1}, ValueError, "height must be"),
        ({"n_clusters": 2, "worker": 1}, TypeError, "no keyword 'worker'"),
        ({"n_clusters": 2, "progress": "yes"}, TypeError, "progress must be"),
        ({"n_clusters": 2, "partition": "ball"}, ValueError, "partition must be"),
    ],
)
def test_bad_arguments_are_named(options, fault, message):
    with pytest.raises(fault, match=message):
        numahac.cluster([[0], [1], [5]], **options)


def test_optimal_ordering_is_scipys_fourth_argument():
    X = np.array([[9, 9], [2, 1], [5, 0], [1, 0], [2, 8]])
    for y in X, pdist(X):
        order = hierarchy.leaves_list(numahac.linkage(y, "average", "euclidean", True))
        assert np.linalg.norm(np.diff(X[order], axis=0), axis=1).sum() == pytest.approx(
            19.4853, 1e-5
        )
    with pytest.raises(ValueError, match="limited to 25,000"):
        numahac.explain(np.arange(30_000)[:, None], optimal_ordering=True)


@pytest.mark.parametrize("engine", ["neighbors", "matrix"])
def test_a_callable_takes_any_objects(engine):
    def differ(a, b, scale):
        return scale * len(set(a) ^ set(b))

    for y in ["ab", "abc", "xy"], [[1, 2], [1, 2, 3], [8, 9]], np.array(["ab", "abc", "xy"]):
        Z = numahac.linkage(y, "average", differ, metric_params={"scale": 2}, engine=engine)
        assert Z[:, 2].tolist() == [2, 9]


@pytest.mark.usefixtures("no_leaks")
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("method", ["ward", "average", "single"])
def test_a_callback_hears_rising_shares(method, engine, layout):
    X = np.random.default_rng(2).normal(size=(4000, 4))
    for team in {"workers": 1}, {"topology": layout(2), "handshake": "bidirectional"}:
        shares = []
        numahac.linkage(X, method, engine=engine, progress=shares.append, **team)
        assert len(shares) > 3
        assert shares == sorted(set(shares))
        assert 0 < shares[0] < shares[-1] == 1


@pytest.mark.usefixtures("never_small")
@pytest.mark.parametrize("method", ["single", "centroid"])
def test_progress_does_not_near_the_end_before_whole_rows_are_read(method):
    rng, shares = np.random.default_rng(0), []
    X = 30 * rng.normal(size=(60, 3)).repeat(100, axis=0) + rng.normal(size=(6000, 3))
    numahac.linkage(pdist(X), method, workers=1, progress=shares.append)
    assert any(0.8 < share < 0.98 for share in shares)
    assert not any(0.999 < share < 1 for share in shares)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "asked", "patience", "is_shown"),
    [
        (Terminal, None, 0, True),
        (Terminal, None, 60, False),
        (Terminal, False, 0, False),
        (io.StringIO, None, 0, False),
        (io.StringIO, True, 60, True),
    ],
)
def test_when_a_bar_appears(stream, asked, patience, is_shown, monkeypatch):
    X = np.random.default_rng(3).normal(size=(2000, 9))
    numahac.linkage(X, "ward", workers=1)
    monkeypatch.setattr(progress, "_PATIENCE", patience)
    monkeypatch.setattr(sys, "stderr", stream())
    numahac.linkage(X, "ward", workers=1, progress=asked)
    assert ("%|" in sys.stderr.getvalue()) == is_shown


def test_the_plan_is_logged(caplog):
    with caplog.at_level(logging.INFO, "numahac"):
        numahac.linkage([[0], [1], [5]], "ward")
    assert "ward linkage, euclidean" in caplog.text
