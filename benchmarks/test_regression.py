"""A minute of timings to save and compare. See docs/benchmarks.md."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import is_valid_linkage

import numahac
from benchmarks import datasets
from tests import shapes

SETS = ["100x10", "1000x128", "letter", "genes_bladder:10000", "mnist:5000"]
LINKAGES = [("ward", None), ("centroid", None), ("single", None), ("average", "cosine")]


def time_linkage(benchmark, *arguments, **options):
    numahac.linkage(*arguments, **options)  # compile, and start the team
    assert is_valid_linkage(benchmark(numahac.linkage, *arguments, **options))


@pytest.mark.parametrize(("method", "metric"), LINKAGES)
@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("workers", [1, 2])
def test_linkage(benchmark, pytestconfig, name, method, metric, workers):
    X = datasets.load(name, pytestconfig.getoption("data"))
    time_linkage(benchmark, X, method, metric, workers=workers)


@pytest.mark.parametrize("method", ["ward", "centroid", "single"])
@pytest.mark.parametrize("shape", [shapes.bits, shapes.far_groups, shapes.hub, shapes.heavy_tails])
def test_hard_shape(benchmark, shape, method):
    time_linkage(benchmark, shape(np.random.default_rng(0), 5000), method, workers=1)
