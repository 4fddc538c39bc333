"""Sketches bound distances below, and shards report the smallest bounds."""

import subprocess
import sys

import numpy as np
import pytest

import numahac
from numahac.engines.centres import coarse
from numahac.engines.centres.clusters import BOUND_UNIT, new_centres
from numahac.engines.centres.engine import LocalScanner
from numahac.engines.centres.shard import NO_KEY
from numahac.engines.centres.sketches import NEGLIGIBLE
from numahac.engines.pairwise import screening
from numahac.inputs import check_job
from numahac.linkages import SINGLE
from numahac.routes import centres as route
from tests import oracle, shapes


def first_pass(X, depth, is_coarse=False):
    """Return each slot's keys as (slots, bounds), the true squared distances, and the pairs met."""
    job = check_job(X, "single", "euclidean", None, None)
    centres = new_centres(job.points, SINGLE, job.distinct.rows, job.sizes, is_coarse)
    scanner = LocalScanner()
    keys = scanner.first_pass(centres.sketches, depth)
    keys = keys[:, (keys != NO_KEY).all(axis=0)]
    bounds = (keys >> 32).astype(np.int32).view(np.float32).astype(float)
    bounds = np.where(bounds > NEGLIGIBLE, bounds * BOUND_UNIT, 0)
    squares = oracle.point_distances(X[job.distinct.rows], "sqeuclidean")
    return keys & 0xFFFFFFFF, bounds, np.ldexp(squares, 2 * job.exponent), scanner.pairs


@pytest.mark.parametrize("shape", shapes.SHAPES)
@pytest.mark.parametrize("is_coarse", [False, True])
def test_no_bound_exceeds_its_distance(is_coarse, shape):
    X = shape(np.random.default_rng(0), 150)
    slots, bounds, squares, pairs = first_pass(X, 160, is_coarse)
    count = len(slots)
    assert pairs == count * (count - 1) // 2
    assert all(sorted([own, *met]) == list(range(count)) for own, met in enumerate(slots))
    assert (bounds <= np.take_along_axis(squares, slots, axis=1)).all()


@pytest.mark.parametrize("columns", [8, 9, 200, 5001])
@pytest.mark.parametrize(("is_coarse", "share"), [(False, 0.995), (True, 0.9)])
def test_bounds_are_tight(is_coarse, share, columns):
    X = np.random.default_rng(0).normal(size=(60, columns))
    slots, bounds, squares, _ = first_pass(X, 64, is_coarse)
    assert (bounds >= share * np.take_along_axis(squares, slots, axis=1)).all()


@pytest.mark.parametrize("shape", [shapes.gaussian, shapes.lattice, shapes.near_duplicates])
def test_short_lists_are_the_start_of_the_full_ones(shape):
    X = shape(np.random.default_rng(0), 700)
    np.testing.assert_array_equal(first_pass(X, 16)[0], first_pass(X, 704)[0][:, :16])


def test_a_cpu_without_the_x86_instruction_gives_the_same_lists(tmp_path, child_environment):
    program = """
import sys, numpy as np
from numahac import simd
simd._PAIR_MULTIPLIER, simd.MULTIPLIES_BYTES = None, False
from numahac.engines.centres.engine import LocalScanner
for path in sys.argv[1:]:
    np.save(path, LocalScanner().first_pass(np.load(path), 16))
"""
    job = check_job(shapes.wide(np.random.default_rng(0), 99), "single", None, None, None)
    expected = {}
    for is_coarse in False, True:
        sketches = new_centres(job.points, SINGLE, job.distinct.rows, job.sizes, is_coarse).sketches
        np.save(path := tmp_path / f"{is_coarse}.npy", sketches)
        expected[path] = LocalScanner().first_pass(sketches, 16)
    environment = child_environment | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program, *expected], env=environment, check=True)
    for path, keys in expected.items():
        np.testing.assert_array_equal(np.load(path), keys)


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward", "centroid", "median"])
@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_coarse_sketches_give_an_exact_tree(shape, method, monkeypatch):
    for module in route, screening:
        monkeypatch.setattr(module, "suits_bytes", lambda *_: True)
    X, metric = shape(np.random.default_rng(4), 200), "sqeuclidean" * (method == "average") or "l2"
    Z = numahac.linkage(X, method, metric, engine="neighbors")
    oracle.check(Z, X, method, metric.replace("l2", "euclidean"))


@pytest.mark.parametrize(("spread", "expected"), [(1.0, True), (0.001, False)])
def test_coarse_sketches_are_for_neighbours_that_they_can_rank(spread, expected, monkeypatch):
    monkeypatch.setattr(coarse, "MULTIPLIES_BYTES", True)
    rng = np.random.default_rng(0)
    hidden = rng.choice(rng.normal(size=(99, 10)), 6000) + rng.normal(0, spread, (6000, 10))
    job = check_job(hidden @ rng.normal(size=(10, 320)), "ward", None, None, None)
    assert coarse.suits_bytes(job.points, job.distinct.rows) == expected
