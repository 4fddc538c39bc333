"""One seeded job for each way in which work is spread over a cluster."""

import functools

import numpy as np
from scipy.sparse import csr_array

import numahac
from tests import shapes

JOBS = {
    "centres": (shapes.wide, 600, "ward", "euclidean", "neighbors"),
    "published centres": (shapes.gaussian, 300, "centroid", "euclidean", "neighbors"),
    "tied centres": (shapes.near_duplicates, 200, "median", "euclidean", "neighbors"),
    "components": (shapes.lattice, 700, "single", "euclidean", "neighbors"),
    "screened rows": (shapes.wide, 400, "average", "euclidean", "neighbors"),
    "rows": (shapes.hub, 120, "weighted", "cityblock", "neighbors"),
    "points": (shapes.duplicates, 1500, "single", "chebyshev", "neighbors"),
    "sparse rows": (lambda *a: csr_array(shapes.bits(*a)), 400, "complete", "cosine", "neighbors"),
    "small matrix": (shapes.gaussian, 300, "average", "canberra", "matrix"),
    "matrix": (shapes.gaussian, 1700, "ward", "euclidean", "matrix"),
    "forest": (shapes.gaussian, 3000, "ward", "euclidean", "voronoi"),
    "forest of points": (shapes.lattice, 1000, "single", "euclidean", "voronoi"),
    "forest of means": (shapes.heavy_tails, 2000, "average", "euclidean", "voronoi"),
    "forest of boxes": (shapes.gaussian, 1000, "complete", "euclidean", "voronoi"),
    "cover tree": (shapes.gaussian, 400, "ward", "euclidean", "covertree"),
    "cover tree of points": (shapes.gaussian, 400, "complete", "cityblock", "covertree"),
}


def run(name, **keywords):
    shape, count, method, metric, engine = JOBS[name]
    X = shape(np.random.default_rng(0), count)
    return numahac.run(X, method, metric, engine=engine, **keywords)


@functools.cache
def local_bytes(name):
    return run(name, workers=1).Z.tobytes()
