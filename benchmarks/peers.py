"""The fastest other ways to get the same tree. Each returns its merge heights."""

from collections.abc import Callable

import _fastcluster
import fastcluster
import numpy as np
import quitefastmst
from scipy.cluster import hierarchy
from scipy.sparse import csr_array

from numahac.arrays import Doubles

_BLOCK = 512


def vector(X: Doubles, method: str, metric: str) -> Doubles:
    return fastcluster.linkage_vector(X, method, metric.replace("shev", "chev"))[:, 2]


def fc(y: Doubles, method: str, metric: str) -> Doubles:
    return fastcluster.linkage(y, method, metric, preserve_input=False)[:, 2]


def scipy(y: Doubles, method: str, metric: str) -> Doubles:
    return hierarchy.linkage(y, method, metric)[:, 2]


def mst(X: Doubles, method: str, metric: str) -> Doubles:
    return quitefastmst.mst_euclid(X)[0]


def blocked(X: Doubles, method: str, metric: str) -> Doubles:
    """An expert's way: float64 BLAS into a condensed array, then fastcluster in place."""
    if metric == "correlation":
        X = X - X.mean(axis=1, keepdims=True)
    norms = np.einsum("ij,ij->i", X, X)
    X = X if metric == "euclidean" else X / np.sqrt(norms)[:, None]

    def tile(start: int, factor: float) -> Doubles:
        return (X[start : start + _BLOCK] * factor) @ X[start:].T

    return _by_products(tile, norms, method, metric)


def _by_products(
    tile: Callable[[int, float], Doubles], norms: Doubles, method: str, metric: str
) -> Doubles:
    n = len(norms)
    condensed, at = np.empty(n * (n - 1) // 2), 0
    for start in range(0, n, _BLOCK):
        for index, row in enumerate(tile(start, -2 if metric == "euclidean" else -1), start):
            out = condensed[at : at + n - index - 1]
            at += len(out)
            if metric == "euclidean":
                np.add(row[index - start + 1 :], norms[index + 1 :], out=out)
                out += norms[index]
                np.sqrt(np.maximum(out, 0, out=out), out=out)
            else:
                np.maximum(np.add(row[index - start + 1 :], 1, out=out), 0, out=out)
    Z = np.empty((n - 1, 4))
    _fastcluster.linkage_wrap(n, condensed, Z, fastcluster.mthidx[method])
    return Z[:, 2]


def product(X: csr_array, method: str, metric: str) -> Doubles:
    """For sparse rows: SciPy's product in place of BLAS."""
    norms = X.power(2).sum(axis=1)
    X = X if metric == "euclidean" else (X / np.sqrt(norms)[:, None]).tocsr()

    def tile(start: int, factor: float) -> Doubles:
        return (X[start:] @ (X[start : start + _BLOCK] * factor).T).T.toarray(order="C")

    return _by_products(tile, norms, method, metric)


PEERS = {peer.__name__: peer for peer in (vector, fc, scipy, mst, blocked, product)}
