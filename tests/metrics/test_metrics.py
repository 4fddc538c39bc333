import sys
import threading

import numba
import numpy as np
import pytest
from scipy.spatial import distance

import numahac
from numahac.inputs import check_job
from numahac.metrics.table import METRICS
from tests import oracle

RNG = np.random.default_rng(0)
REALS = RNG.uniform(0.1, 1, size=(70, 6))[RNG.integers(70, size=90)]  # with duplicates
BITS = np.column_stack([RNG.random((90, 7)) < 0.5, np.ones(90, bool), np.zeros(90, bool)])

pytestmark = pytest.mark.usefixtures("never_small")


def check(X, method, metric, expected, **options):
    Z = numahac.linkage(X, method, metric, **options)
    oracle.check_on_matrix(Z, distance.squareform(expected), method, absolute=1e-15)


@pytest.mark.parametrize("engine", ["matrix", "neighbors"])
@pytest.mark.parametrize("name", distance._METRICS)
def test_every_metric_that_scipy_names(name, engine):
    info = distance._METRICS[name]
    for X in [BITS] * ("bool" in info.types) + [REALS] * ("double" in info.types):
        check(X, "average", name, distance.pdist(X, name), engine=engine)
    assert all(METRICS[alias].name == name for alias in info.aka)


@pytest.mark.parametrize(
    ("ours", "theirs"), [("manhattan", "cityblock"), ("l1", "cityblock"), ("L2", "euclidean")]
)
def test_other_names(ours, theirs):
    check(REALS, "complete", ours, distance.pdist(REALS, theirs))


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *(("minkowski", {"p": power}) for power in (0.5, 1, 3, np.inf)),
        ("minkowski", {"p": 2, "w": np.arange(6.0)}),
        ("euclidean", {"w": np.arange(6.0)}),
        ("cosine", {"w": None}),
        ("seuclidean", {"V": np.arange(1.0, 7)}),
        ("mahalanobis", {"VI": np.eye(6) + 0.5}),
    ],
)
def test_parameters(name, parameters):
    expected = distance.pdist(REALS, name, **parameters)
    check(REALS, "weighted", name, expected, metric_params=parameters)


def farthest(u, v):
    return np.abs(u - v).max()


@pytest.mark.usefixtures("no_leaks")
@pytest.mark.parametrize(
    "function",
    [farthest, numba.njit(farthest), lambda u, v: max(abs(u - v))],
    ids=["plain", "compiled", "lambda"],
)
def test_callables_alone_and_on_a_team(function, layout):
    expected = distance.pdist(REALS, "chebyshev")
    check(REALS, "complete", function, expected, engine="neighbors")
    check(REALS, "average", function, expected, topology=layout(2))


def test_a_callable_sees_each_pair_once_with_its_parameters():
    calls = []

    def scaled(u, v, by):
        calls.append((u[0], v[0]))
        return by * abs(u[0] - v[0])

    X = np.arange(40.0)[:, None] ** 2
    check(X, "average", scaled, 3 * distance.pdist(X), metric_params={"by": 3})
    assert sorted(calls) == [(u, v) for u in X[:, 0] for v in X[:, 0] if u < v]


@pytest.mark.usefixtures("no_leaks")
def test_a_metric_in_an_edited_module_is_not_stale(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for factor in 1, 100:
        (tmp_path / "own_metric.py").write_text(f"def f(u, v): return {factor} * abs(u - v)[0]")
        function = __import__("own_metric").f
        assert numahac.linkage([[0], [2]], metric=function, workers=2)[0, 2] == 2 * factor
        del sys.modules["own_metric"]


def test_a_metric_that_cannot_travel_stays_in_the_caller():
    lock = threading.Lock()
    function = lambda u, v: lock.locked() + 1.0  # noqa: E731
    assert numahac.explain(np.zeros((5000, 1)), metric=function).processes == 0
    with pytest.raises(TypeError, match="cannot be sent to workers"):
        numahac.linkage(REALS, metric=function, workers=2)


@pytest.mark.usefixtures("no_leaks")
@pytest.mark.parametrize("options", [{}, {"engine": "neighbors"}, {"workers": 2}], ids=str)
def test_an_undefined_distance_names_its_rows(options):
    X = REALS.copy()
    X[[17, 60]] = 0
    with pytest.raises(ValueError, match="braycurtis distance between rows 17 and 60 is nan"):
        numahac.linkage(X, "average", "braycurtis", **options)


@pytest.mark.parametrize(
    ("X", "method", "metric", "parameters", "message"),
    [
        (REALS, "single", lambda u, v: -1.0, None, r"rows \d+ and \d+ is -1.0"),
        (REALS, "single", lambda u, v: np.inf, None, r"rows \d+ and \d+ is inf"),
        (BITS, "single", "seuclidean", None, "column 7 is constant"),
        (REALS[:5], "single", "mahalanobis", None, "singular"),
        (REALS, "single", "cityblock", {"p": 3}, r"cityblock with metric_params \['p'\]"),
        (REALS, "single", "seuclidean", {"V": [1, 2]}, "cannot compute seuclidean"),
        (REALS, "ward", "cityblock", None, "needs the Euclidean metric, not 'cityblock'"),
        (REALS, "median", farthest, None, "needs the Euclidean metric"),
        (REALS, "ward", "euclidean", {"w": np.ones(6)}, "not one with metric_params"),
    ],
)
def test_refusals(X, method, metric, parameters, message):
    with pytest.raises(ValueError, match=message):
        numahac.linkage(X, method, metric, metric_params=parameters)


@pytest.mark.parametrize("engine", ["matrix", "neighbors"])
@pytest.mark.parametrize("columns", [1, 51, 52, 53, 300])
@pytest.mark.parametrize("name", ["hamming", "jaccard", "dice", "russellrao"])
def test_bits_are_packed_whatever_their_type(name, columns, engine):
    X = np.random.default_rng(columns).random((120, columns)) < 0.1
    X[1:, -1] |= name == "dice"
    check(X, "complete", name, distance.pdist(X, name), engine=engine)
    assert check_job(X * 1.0, "single", name, None, None).points.width == 2 + (columns - 1) // 52
    assert numahac.explain(X, metric=name).columns == columns


def test_two_empty_rows_have_no_dice_distance():
    with pytest.raises(ValueError, match="rows 0 and 2 are all zeros"):
        numahac.linkage([[0, 0], [0, 1], [0, 0]], metric="dice")


@pytest.mark.parametrize("function", [distance.seuclidean, distance.mahalanobis])
def test_scipys_own_functions_are_their_names(function):
    check(REALS, "average", function, distance.pdist(REALS, function.__name__), engine="neighbors")


def test_a_callable_named_like_one_of_scipys_gets_no_extra_arguments():
    def seuclidean(u, v):
        return farthest(u, v)

    check(REALS, "average", seuclidean, distance.pdist(REALS, "chebyshev"))


@pytest.mark.parametrize("engine", ["matrix", "neighbors"])
@pytest.mark.parametrize("method", ["single", "average"])
def test_a_lopsided_callable_gets_the_earlier_row_first(method, engine):
    def uphill(u, v):
        return np.maximum(v - u, 0).sum() + 0.1

    X = np.random.default_rng(0).normal(size=(120, 3)) + np.arange(120)[:, None] % 3 * 9
    check(X, method, uphill, distance.pdist(X, uphill), engine=engine)


@pytest.mark.parametrize("name", ["canberra", "braycurtis", "hamming", "seuclidean", "mahalanobis"])
@pytest.mark.parametrize(("method", "engine"), [("single", "neighbors"), ("average", "matrix")])
def test_columnwise_metrics_keep_the_digits_of_close_rows(name, method, engine):
    rng = np.random.default_rng(3)
    X = rng.choice(rng.normal(50, 9, (9, 5)), 300) + rng.normal(0, 1e-7, (300, 5)).round(7)
    X[::3, 0] = 0
    check(X, method, name, distance.pdist(X, name), engine=engine)
