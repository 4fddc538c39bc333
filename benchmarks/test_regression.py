"""Timings to save and compare. See docs/benchmarks.md."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import is_valid_linkage
from scipy.spatial.distance import pdist

import numahac
from benchmarks import datasets
from tests import shapes

SETS = [
    "100x10",
    "1000x128",
    "letter",
    "genes_bladder:10000",
    "mnist:5000",
    "geonames_cities:50000",
]
LINKAGES = [
    ("ward", None),
    ("centroid", None),
    ("single", None),
    ("average", "cosine"),
    ("complete", None),
]


def time_linkage(benchmark, *arguments, **options):
    numahac.linkage(*arguments, **options)  # compile, and start the team
    assert is_valid_linkage(benchmark(numahac.linkage, *arguments, **options))


@pytest.mark.parametrize(("method", "metric"), LINKAGES)
@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("workers", [1, 2])
def test_linkage(benchmark, pytestconfig, name, method, metric, workers):
    X = datasets.load(name, pytestconfig.getoption("data"))
    time_linkage(benchmark, X, method, metric, workers=workers)


@pytest.mark.parametrize("method", ["single", "average", "centroid"])
def test_given_distances(benchmark, pytestconfig, method):
    condensed = pdist(datasets.load("letter:5000", pytestconfig.getoption("data")))
    time_linkage(benchmark, condensed, method)


@pytest.mark.parametrize("handshake", ["unidirectional", "bidirectional"])
@pytest.mark.parametrize("engine", ["neighbors", "matrix"])
def test_handshake(benchmark, pytestconfig, engine, handshake):
    X = datasets.load("genes_bladder:5000", pytestconfig.getoption("data"))
    time_linkage(benchmark, X, "ward", engine=engine, handshake=handshake, workers=2)


@pytest.mark.parametrize("method", ["ward", "centroid", "single"])
@pytest.mark.parametrize("shape", [shapes.bits, shapes.far_groups, shapes.hub, shapes.heavy_tails])
def test_hard_shape(benchmark, shape, method):
    time_linkage(benchmark, shape(np.random.default_rng(0), 5000), method, workers=1)


@pytest.mark.parametrize("name", ["documents:5000", "hub_documents:5000"])
def test_sparse_rows(benchmark, name):
    time_linkage(benchmark, datasets.load(name, None), "average", "cosine")
