"""Replays a dendrogram on a full matrix in extended precision. It imports nothing from numahac."""

import numpy as np

SQUARED = ("centroid", "median", "ward")


def point_distances(X, metric):
    X = np.array(X, dtype=np.longdouble)
    if metric in ("cityblock", "chebyshev"):
        fold = np.sum if metric == "cityblock" else np.max
        return np.array([fold(abs(X - row), axis=1) for row in X])
    if metric == "correlation":
        X -= X[:, :1].copy()
        X -= X.mean(axis=1, keepdims=True)
    if metric in ("cosine", "correlation"):
        X /= np.sqrt((X * X).sum(axis=1, keepdims=True))
    squares = np.array([((X - row) ** 2).sum(axis=1) for row in X])
    if metric == "euclidean":
        return np.sqrt(squares)
    return squares if metric == "sqeuclidean" else squares / 2


def _joined(method, to_a, to_b, between, a, b, others):
    if method == "single":
        return np.minimum(to_a, to_b)
    if method == "complete":
        return np.maximum(to_a, to_b)
    if method == "ward":
        return ((a + others) * to_a + (b + others) * to_b - others * between) / (a + b + others)
    if method in ("weighted", "median"):
        a = b = 1
    mean = (a * to_a + b * to_b) / (a + b)
    return mean - a * b * between / (a + b) ** 2 if method in SQUARED else mean


def check(Z, X, method, metric="euclidean", weights=None):
    absolute = 1e-15 if metric in ("cosine", "correlation") else 0
    check_on_matrix(Z, point_distances(X, metric), method, weights, absolute)


def check_on_matrix(Z, distances, method, weights=None, absolute=0):
    """Assert that each merge has its stated height, and that no two live clusters were closer."""
    n = len(distances)
    assert Z.shape == (n - 1, 4)
    assert Z.dtype == np.float64
    mass = np.array(np.ones(n) if weights is None else weights, dtype=np.longdouble)
    D = np.array(distances, dtype=np.longdouble)
    root = np.sqrt if method in SQUARED else np.positive
    if method in SQUARED:
        D *= D
    if method == "ward":
        D *= 2 / (1 / mass[:, None] + 1 / mass)
    np.fill_diagonal(D, np.inf)
    nearest = D.min(axis=1)
    place, count, extent = dict(enumerate(range(n))), np.ones(n), np.zeros(n)
    for step, (left, right, height, size) in enumerate(Z):
        assert left < right, f"merge {step} is not in SciPy's order"
        a, b = place.pop(left), place.pop(right)
        true, best = root(max(D[a, b], 0)), root(max(nearest.min(), 0))
        extent[a] = max(extent[a], extent[b], true)  # about the diameter
        slack = 1e-9 * true + absolute + (1e-12 * extent[a] if method in SQUARED[:2] else 0)
        assert abs(height - true) <= slack, f"merge {step} is at {true}, not {height}"
        assert true <= best + slack, f"merge {step} at {true} passed over a pair at {best}"
        assert size == count[a] + count[b], f"merge {step} has the wrong size"
        lost = (nearest == D[a]) | (nearest == D[b])
        joined = _joined(method, D[a], D[b], D[a, b], mass[a], mass[b], mass)
        joined[[a, b]] = np.inf
        D[a], D[:, a], D[b], D[:, b] = joined, joined, np.inf, np.inf
        lost &= nearest < np.inf
        nearest = np.minimum(nearest, joined)
        nearest[lost] = D[lost].min(axis=1)
        nearest[a], nearest[b] = joined.min(), np.inf
        mass[a] += mass[b]
        count[a] += count[b]
        place[n + step] = a
