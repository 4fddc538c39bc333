import math

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import numahac
from numahac.engines.whole import bridges
from tests import oracle


@pytest.mark.parametrize("method", ["complete", "average", "ward", "centroid", "median"])
@pytest.mark.parametrize("count", [3, 4, 5, 64, 301])
def test_a_chain_through_all_points_outgrows_the_rows(method, count):
    """Each point's nearest is the next, so all want a row before the first merge."""
    y = pdist(np.geomspace(1e6, 1, count)[:, None])
    oracle.check_on_matrix(numahac.linkage(y, method), squareform(y), method)


@pytest.mark.parametrize("method", ["complete", "average", "weighted", "ward", "centroid"])
@pytest.mark.parametrize("hubs", [1, 3])
def test_new_rows_take_their_distances_from_a_few_hubs(method, hubs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 80)) * rng.permutation(np.geomspace(1, 1e6, 600))[:, None]
    y = pdist(X + 1e9 * np.eye(hubs, 80)[rng.integers(hubs, size=600)])
    oracle.check_on_matrix(numahac.linkage(y, method), squareform(y), method)


@pytest.mark.usefixtures("never_small")
@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("is_tied", [False, True])
def test_groups_that_outgrow_their_lists_are_joined_by_bridges(kind, is_tied, monkeypatch):
    rng, connect, calls = np.random.default_rng(0), bridges.connect, []
    monkeypatch.setattr(bridges, "connect", lambda *given: calls.append(1) or connect(*given))
    groups = rng.permutation(np.repeat(np.arange(12), [700, *[40] * 11]))
    X = 30 * rng.normal(size=(12, 3))[groups] + rng.normal(size=(len(groups), 3))
    y = (pdist(X).round() if is_tied else pdist(X)).astype(kind)
    oracle.check_on_matrix(numahac.linkage(y, "single"), squareform(y), "single")
    assert calls
    monkeypatch.setattr(bridges, "bridge_bytes", lambda *_: math.inf)  # then Prim's algorithm
    oracle.check_on_matrix(numahac.linkage(y, "single"), squareform(y), "single")
    assert len(calls) == 1
