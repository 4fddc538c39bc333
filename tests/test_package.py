import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import numahac

ROOT = Path(__file__).parents[1]


def test_imports_point_one_way():
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    linted = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert linted.returncode == 0, linted.stdout


def test_every_public_name_loads():
    assert all(getattr(numahac, name).__doc__ for name in numahac.__all__)
    assert not hasattr(numahac, "nothing")


@pytest.mark.usefixtures("no_leaks")
def test_a_second_process_compiles_nothing(child_environment):
    program = """
import numahac, numpy as np
X = np.random.default_rng(0).normal(size=(1500, 3))
X = {}
for y in X, X[:99], X[:1], X[:, 0].repeat(750)[: 1500 * 1499 // 2] ** 2:
    for method, metric in {}:
        for workers in 1, 2:
            numahac.linkage(y, method, metric, workers=workers{})
"""
    first = program.format(
        "X", [(name, None) for name in ("ward", "single", "average", "median")], ""
    )
    others = [("centroid", None), ("complete", "cosine"), ("single", "cityblock")]
    second = program.format("np.asfortranarray(X, 'f4')", others, ", handshake='bidirectional'")
    subprocess.run([sys.executable, "-c", first], env=child_environment, check=True)
    logged = child_environment | {"NUMBA_DEBUG_CACHE": "1"}
    command = [sys.executable, "-c", second]
    done = subprocess.run(command, env=logged, capture_output=True, text=True, check=True)
    assert "data loaded" in done.stdout
    assert "saved" not in done.stdout
    assert done.stderr == ""


def test_a_changed_callee_is_recompiled_with_one_notice(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "numahac", tmp_path / "numahac", ignore=ignored)
    program = """
import numpy as np
from numahac.tree.dendrogram import linkage_matrix
linkage_matrix(np.array([[0, 1]]), np.ones(1), np.arange(2), np.arange(2))
"""

    def notices():
        command = [sys.executable, "-c", program]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stderr

    assert notices().count(b"compiling") == 1
    assert notices() == b""
    with (tmp_path / "numahac/unionfind.py").open("a") as callee:
        callee.write("# changed\n")
    assert notices().count(b"compiling") == 1
