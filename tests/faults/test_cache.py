"""The compile cache is missing, contended, full, or open to others."""

import os
import re
import shutil
from pathlib import Path

import pytest

import numahac
from numahac.compiling import is_private

# A few kernels stand for all: `push` is compiled for one of two signatures.
KERNELS = """
import numpy as np, sys
from numahac.runtime import ring
from numahac.tree.dendrogram import linkage_matrix
pipe, target = ring.ring_at(bytearray(ring.ring_bytes(8, 1)), 0, 8, 1), np.zeros(2, np.uint8)
ring.push(*pipe, np.uint8([104, 105]) if "1" in sys.argv else b"hi", 0)
ring.pull(*pipe, 0, target, 0)
assert target.tobytes() == b"hi"
Z = linkage_matrix(np.array([[0, 1]]), np.ones(1), np.arange(2), np.arange(2))
assert Z.tolist() == [[0, 1, 1, 2]]
"""
TEAM = """
import numahac
from numahac.runtime.placement import survey
assert len(survey(numahac.Topology.detect(2))) == 2
"""


def finish(child):
    with child:
        output, errors = child.communicate(timeout=600)
    assert child.returncode == 0, errors
    return output, errors


def test_eight_first_runs_compile_each_kernel_once(start_python, tmp_path):
    settings = {"NUMBA_CACHE_DIR": tmp_path, "NUMBA_DEBUG_CACHE": 1}
    children = [start_python(KERNELS, number % 2, **settings) for number in range(8)]
    saved = re.findall("data saved to (.*)", "".join(finish(child)[0] for child in children))
    assert len(saved) == len(set(saved))
    assert sum("ring.push" in path for path in saved) == 2


@pytest.fixture
def install(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(numahac.__file__).parent, tmp_path / "numahac", ignore=ignored)
    home = tmp_path / "home"
    return {"cwd": tmp_path, "PYTHONPATH": tmp_path, "NUMBA_CACHE_DIR": ""} | dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME"], home
    )


def test_no_folder_can_be_written(install, start_python, tmp_path):
    """Files lie where the folders would go, which stops root too."""
    for module in list(tmp_path.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    install["HOME"].touch()
    assert "set NUMBA_CACHE_DIR" in finish(start_python(KERNELS + TEAM, **install))[1]


def test_a_full_disk_does_not_fail_the_job(own_mounts, start_python, tmp_path):
    through = own_mounts(f"mount -t tmpfs -o size=4k,mode=700 tmpfs '{tmp_path}'")
    finish(start_python(KERNELS, through=through, NUMBA_CACHE_DIR=tmp_path))


def test_a_folder_that_others_can_write_is_never_read(install, start_python, tmp_path):
    def folders_used():
        settings = install | {"NUMBA_CACHE_DIR": tmp_path / "given", "NUMBA_DEBUG_CACHE": 1}
        files = re.findall("(?:from|to) '(.*)'", finish(start_python(KERNELS, **settings))[0])
        assert not any(Path(file).parent.stat().st_mode & 0o077 for file in files)
        return {Path(file).relative_to(tmp_path).parts[0] for file in files}

    assert folders_used() == {"given"}
    (tmp_path / "given").chmod(0o777)
    assert folders_used() == {"numahac"}


@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [(0o755, 0o755, True), (0o1777, 0o700, True), (0o777, 0o700, False), (0o700, 0o1777, False)],
)
def test_a_folder_is_private_only_if_its_ancestors_keep_it_so(outer, inner, expected, tmp_path):
    (folder := tmp_path / "outer/inner").mkdir(parents=True)
    folder.chmod(inner)
    folder.parent.chmod(outer)
    assert is_private(str(folder)) == expected


def test_another_users_folder_is_not_private(tmp_path, monkeypatch):
    if os.geteuid() == 0:
        os.chown(tmp_path, 12345, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert not is_private(str(tmp_path))
