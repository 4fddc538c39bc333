"""Sketches bound distances below, and shards report the smallest bounds."""

import subprocess
import sys

import numpy as np
import pytest

from numahac.engines.centres.clusters import BOUND_UNIT, new_centres
from numahac.engines.centres.engine import LocalScanner
from numahac.engines.centres.shard import NO_KEY
from numahac.engines.centres.sketches import NEGLIGIBLE
from numahac.inputs import check_job
from numahac.linkages import SINGLE
from tests import oracle, shapes


def first_pass(X, depth):
    """Return each slot's keys as (slots, bounds), the true squared distances, and the pairs met."""
    job = check_job(X, "single", "euclidean", None, None)
    centres = new_centres(job.points, SINGLE, job.distinct.rows, job.sizes)
    scanner = LocalScanner()
    keys = scanner.first_pass(centres.sketches, depth)
    keys = keys[:, (keys != NO_KEY).all(axis=0)]
    bounds = (keys >> 32).astype(np.int32).view(np.float32).astype(float)
    bounds = np.where(bounds > NEGLIGIBLE, bounds * BOUND_UNIT, 0)
    squares = oracle.point_distances(X[job.distinct.rows], "sqeuclidean")
    return keys & 0xFFFFFFFF, bounds, np.ldexp(squares, 2 * job.exponent), scanner.pairs


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_no_bound_exceeds_its_distance(shape):
    slots, bounds, squares, pairs = first_pass(shape(np.random.default_rng(0), 150), depth=160)
    count = len(slots)
    assert pairs == count * (count - 1) // 2
    assert all(sorted([own, *met]) == list(range(count)) for own, met in enumerate(slots))
    assert (bounds <= np.take_along_axis(squares, slots, axis=1)).all()


@pytest.mark.parametrize("columns", [8, 9, 200, 5001])
def test_bounds_are_tight(columns):
    X = np.random.default_rng(0).normal(size=(60, columns))
    slots, bounds, squares, _ = first_pass(X, depth=64)
    assert (bounds >= 0.995 * np.take_along_axis(squares, slots, axis=1)).all()


@pytest.mark.parametrize("shape", [shapes.gaussian, shapes.lattice, shapes.near_duplicates])
def test_short_lists_are_the_start_of_the_full_ones(shape):
    X = shape(np.random.default_rng(0), 700)
    np.testing.assert_array_equal(first_pass(X, 16)[0], first_pass(X, 704)[0][:, :16])


def test_a_cpu_without_the_x86_instruction_gives_the_same_lists(tmp_path, child_environment):
    program = """
import sys, numpy as np
from numahac import simd
simd._PAIR_MULTIPLIER = None
from numahac.engines.centres.engine import LocalScanner
np.save(sys.argv[1], LocalScanner().first_pass(np.load(sys.argv[1]), 16))
"""
    job = check_job(shapes.wide(np.random.default_rng(0), 99), "single", None, None, None)
    sketches = new_centres(job.points, SINGLE, job.distinct.rows, job.sizes).sketches
    np.save(tmp_path / "data.npy", sketches)
    environment = child_environment | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-c", program, tmp_path / "data.npy"], env=environment, check=True
    )
    expected = LocalScanner().first_pass(sketches, 16)
    np.testing.assert_array_equal(np.load(tmp_path / "data.npy"), expected)
