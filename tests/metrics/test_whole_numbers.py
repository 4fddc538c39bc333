import re
import tracemalloc

import numpy as np
import pytest

import numahac
from numahac.inputs import check_job
from numahac.metrics.measure import Chunk, measure_square
from numahac.metrics.whole_numbers import pack_whole
from numahac.routes import pairs


def packed(X, metric="euclidean"):
    job = check_job(X, "average", metric, None, None)
    return job, pack_whole(job.metric, job.points, job.exponent)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
@pytest.mark.parametrize(
    ("columns", "width", "offset", "kind"),
    [
        (33, 255, 0, np.float32),
        (1027, 255, -100, np.uint8),
        (16, 0x3F00, -(2**50), np.float64),  # the widest range
        (1025, 2047, 7, np.float64),  # the largest sum
    ],
)
def test_packed_distances_keep_their_bits(metric, columns, width, offset, kind):
    X = np.random.default_rng(0).integers(width + 1, size=(45, columns))
    X[0], X[1] = 0, width
    job, found = packed((X + offset).astype(kind), metric)
    plain, quick = (
        measure_square(by, Chunk.of(points, np.arange(45)))[:, :45]
        for by, points in ((job.metric, job.points), found)
    )
    assert plain.tobytes() == quick.tobytes()


@pytest.mark.parametrize(
    ("columns", "last"), [(40, 0.5), (40, 1e-300), (1, 0x3F01), (1026, 2047), (1, 1e300)]
)
def test_fractions_and_wide_ranges_are_not_packed(columns, last):
    X = np.zeros((50, columns))
    X[-1] = last
    assert packed(X)[1] is None


@pytest.mark.parametrize("engine", ["neighbors", "matrix"])
@pytest.mark.parametrize("workers", [1, 2])
def test_packing_leaves_the_tree_as_it_is(monkeypatch, engine, workers):
    X = np.random.default_rng(0).poisson(3, (1500, 50))
    found = []
    monkeypatch.setattr(pairs, "pack_whole", lambda *a: found.append(pack_whole(*a)) or found[0])
    Z = numahac.linkage(X, "average", engine=engine, workers=workers)
    assert found[0][1].width == 13
    monkeypatch.setattr(pairs, "pack_whole", lambda *_: None)
    assert Z.tobytes() == numahac.linkage(X, "average", engine=engine, workers=1).tobytes()


def test_packing_never_causes_a_refusal():
    X = np.random.default_rng(0).poisson(3, (1500, 400)).astype(float)
    least = []
    for rows in X, X + 0.5:
        with pytest.raises(ValueError, match="needs") as refusal:
            numahac.explain(rows, "average", memory_limit=X.nbytes)
        least.append(int(re.search(r"(\d+) bytes", str(refusal.value))[1]))
    assert least[0] == least[1]
    assert numahac.explain(X, "average", memory_limit=least[0]).memory == least[0]


def test_packing_wide_rows_takes_little_more_than_the_copy():
    X = np.random.default_rng(0).integers(9, size=(200, 100_000), dtype=np.uint8).astype(np.float32)
    job = check_job(X, "average", None, None, None)
    tracemalloc.start()
    found = pack_whole(job.metric, job.points, job.exponent)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * found[1].as_given.nbytes
