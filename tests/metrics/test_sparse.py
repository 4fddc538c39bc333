import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

import numahac
from tests import oracle
from tests.shapes import METHODS, SHAPES, least_memory

CASES = [
    *((method, "euclidean") for method in METHODS),
    *(
        (method, metric)
        for method in METHODS[:4]
        for metric in ("cosine", "correlation", "cityblock", "sqeuclidean")
    ),
]


def documents(rng, n, columns=300):
    """Some columns are common and most are rare. Rows repeat, and values have either sign."""
    X = rng.normal(size=(n, columns)) * (rng.random((n, columns)) < 3 / np.arange(3, columns + 3))
    return X[rng.integers(n, size=n)]


@pytest.mark.parametrize(("method", "metric"), CASES)
@pytest.mark.parametrize("engine", ["neighbors", "matrix"])
def test_every_merge_joins_a_closest_pair(engine, method, metric):
    X = documents(np.random.default_rng(0), 300)
    Z = numahac.linkage(sparse.csr_array(X), method, metric, engine=engine)
    oracle.check(Z, X, method, metric)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "cityblock"])
def test_close_rows_keep_their_digits(shape, metric):
    X = shape(np.random.default_rng(1), 100)
    for dense in X, np.column_stack([X, np.zeros((len(X), 5))]):
        Z = numahac.linkage(sparse.csr_array(dense), "average", metric, engine="neighbors")
        oracle.check(Z, dense, "average", metric)


@pytest.mark.parametrize(("method", "metric"), CASES[1:9])
def test_a_tight_limit(method, metric):
    X = documents(np.random.default_rng(2), 500)
    y = sparse.csr_array(X)
    limit = least_memory(y, method, metric, engine="neighbors")
    Z = numahac.linkage(y, method, metric, engine="neighbors", memory_limit=limit)
    oracle.check(Z, X, method, metric)


@pytest.mark.parametrize("metric", ["jaccard", "hamming", "dice", "russellrao"])
@pytest.mark.parametrize("method", METHODS[:4])
def test_bits(method, metric):
    X = documents(np.random.default_rng(3), 200)
    X[7] = 0
    y = sparse.csr_array(X if metric == "jaccard" else X != 0)
    Z = numahac.linkage(y, method, metric, engine="neighbors")
    oracle.check_on_matrix(Z, squareform(pdist(X != 0, metric)), method)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr"])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
def test_every_format(kind, form):
    y = kind(np.array([[1, 0], [3, 4], [0, 2], [-1, 0]], np.int8)).asformat(form)
    np.testing.assert_allclose(numahac.linkage(y, "average", "cosine")[:, 2], [0.2, 0.7, 23 / 15])


def test_untidy_cells_count_as_scipy_reads_them_and_stay_as_they_are():
    cells = np.array([2.0, 1, 1, 0, 5, -5, 3]), np.array([2, 0, 0, 1, 1, 1, 2]), [0, 3, 4, 7]
    y = sparse.csr_array(cells, shape=(3, 3))
    Z = numahac.linkage(y, "single", "jaccard")
    np.testing.assert_array_equal(y.data, [2, 1, 1, 0, 5, -5, 3])
    np.testing.assert_array_equal(Z, numahac.linkage(y.toarray() != 0, "single", "jaccard"))


def test_no_cells_at_all():
    assert not numahac.linkage(sparse.csr_array((5, 9)), "ward")[:, 2].any()


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_memory_follows_the_cells_not_the_columns(metric):
    X = sparse.csr_array(documents(np.random.default_rng(4), 1500))
    y = sparse.csr_array((X.data, X.indices.astype(np.int64) << 31, X.indptr), (1500, 2**40))
    numahac.linkage(y, "average", metric, workers=1)
    tracemalloc.start()
    result = numahac.run(y, "average", metric, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < result.plan.memory < 50e6
    np.testing.assert_allclose(result.Z, numahac.linkage(X, "average", "cosine"), atol=1e-9)


@pytest.mark.usefixtures("no_leaks")
def test_bytes_do_not_depend_on_the_team(layout):
    y = sparse.csr_array(documents(np.random.default_rng(5), 2500))
    for method, metric in ("average", "cosine"), ("single", "cityblock"), ("ward", None):
        alone = numahac.linkage(y, method, metric, workers=1)
        for handshake in "unidirectional", "bidirectional":
            shared = numahac.linkage(y, method, metric, topology=layout(2, 1), handshake=handshake)
            assert shared.tobytes() == alone.tobytes()


@pytest.mark.parametrize(
    ("rows", "metric", "fault", "message"),
    [
        ([[1, 0], [0, np.nan]], None, ValueError, "row 1 holds nan in column 1"),
        ([[1, 0], [0, 0], [0, 1]], "cosine", ValueError, "row 1 is all zeros"),
        ([[1, 0], [0.1, 0.1]], "correlation", ValueError, "row 1 is constant"),
        ([[1, 0], [0, 0]], "correlation", ValueError, "row 1 is constant"),
        ([[1, 0], [0, 2]], "chebyshev", ValueError, "chebyshev needs a dense y"),
        ([[1, 0], [0, 2]], max, ValueError, "max needs a dense y"),
        ([[1, 0], [0, 2]], "hamming", ValueError, "needs zeros and ones, but y holds 2"),
        ([[0, 0], [0, 0]], "dice", ValueError, "rows 0 and 1 are all zeros"),
        ([[0, 1], [1, 0]], "precomputed", TypeError, "distances must be a dense array"),
        ([[1j, 0], [0, 1]], None, TypeError, "complex"),
        ([[0, 0], [0, 2**53 + 1]], None, ValueError, r"y\[1, 1\] is 9007199254740993"),
        ([[1e-300, 0], [0, 1e300]], None, ValueError, "row 1 holds a value of size 1e.300"),
        ([[0, 0], [0, 1.7e308]], "sqeuclidean", ValueError, "row 1 is so large"),
    ],
)
def test_bad_input_is_named(rows, metric, fault, message):
    with pytest.raises(fault, match=message):
        numahac.linkage(sparse.csr_array(np.array(rows)), "average", metric)
