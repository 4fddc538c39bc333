"""Every pair meets exactly once, and no schedule deadlocks."""

import itertools
import random

import numpy as np
import pytest

import numahac
from numahac.parallel import bidirectional
from tests.parallel import model

HANDSHAKES = ["unidirectional", "bidirectional"]


def chunks_of(*sizes):
    items = itertools.count()
    return [tuple(itertools.islice(items, size)) for size in sizes]


@pytest.mark.parametrize(
    ("handshake", "regions", "chunks"),
    [
        ("unidirectional", (1,), 3),
        ("unidirectional", (2,), 2),
        ("unidirectional", (1, 1), 3),
        ("unidirectional", (2, 1), 2),
        ("unidirectional", (1, 1, 1), 2),
        ("bidirectional", (1,), 3),
        ("bidirectional", (2,), 2),
        ("bidirectional", (1, 2), 1),
    ],
    ids=str,
)
def test_every_interleaving(handshake, regions, chunks):
    outcomes = model.every_outcome(handshake, regions, chunks_of(*range(1, chunks + 1)))
    assert {world.missed() for world in outcomes} == {0}


@pytest.mark.parametrize("handshake", HANDSHAKES)
@pytest.mark.parametrize("links", range(1, 9))
@pytest.mark.parametrize("capacity", [1, 40, 4096])
def test_seeded_interleavings_on_real_rings(capacity, links, handshake):
    rng = random.Random(f"{capacity} {links}")
    for _ in range(1 if capacity == 1 else 6):
        regions = [rng.randint(1, 3) if handshake == "unidirectional" else 1 for _ in range(links)]
        chunks = chunks_of(*(rng.randint(1, 4) for _ in range(rng.randint(1, 12))))
        assert model.run_on_real_rings(handshake, regions, chunks, capacity, rng).missed() == 0


def test_without_the_marked_copy_pairs_are_missed(monkeypatch):
    monkeypatch.setattr(bidirectional.Link, "_present_s", lambda link: link._s_window)
    outcomes = model.every_outcome("bidirectional", (2,), chunks_of(1, 1))
    assert any(world.missed() for world in outcomes)


@pytest.mark.usefixtures("no_leaks")
def test_pairs_and_traffic_on_four_regions(layout):
    def run(count, **options):
        X = np.random.default_rng(0).normal(size=(count, 3))
        stats = numahac.run(X, "single", topology=layout(1, 1, 1, 1), **options).stats
        return np.array([worker.pairs for worker in stats.workers]), stats

    for count in 700, 1300, 3001:
        pairs, local = run(count, engine="matrix")
        assert pairs.sum() == count * (count - 1) // 2
        assert (abs(pairs / pairs.sum() - 0.25) <= 0.03).all()
    assert run(3001, engine="matrix", handshake="bidirectional")[0].sum() == pairs.sum()
    scanned, _ = run(3001, engine="neighbors")
    assert (abs(scanned / scanned.sum() - 0.25) <= 0.03).all()
    central = run(3001, engine="matrix", placement="central")[1]
    matrix_bytes = 8 * pairs.sum()
    assert 0 < local.remote_bytes < 0.25 * matrix_bytes < 0.72 * matrix_bytes < central.remote_bytes
    assert local.messages > sum(worker.messages for worker in local.workers) > 0
