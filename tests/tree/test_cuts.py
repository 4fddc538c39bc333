import numpy as np
import pytest
from scipy.cluster import hierarchy

from numahac import cut
from tests import trees
from tests.shapes import METHODS


def by_first_appearance(labels):
    numbers = {}
    return [numbers.setdefault(label, len(numbers)) for label in labels]


@pytest.mark.parametrize("method", METHODS)
def test_a_height_cuts_as_fcluster_does(method):
    Z = trees.of_random_points(80, method)
    heights = [0, *Z[:, 2], np.inf]
    for height, labels in zip(heights, cut(Z, height=heights).T, strict=True):
        assert labels.tolist() == by_first_appearance(hierarchy.fcluster(Z, height, "distance"))


@pytest.mark.parametrize("method", METHODS)
def test_a_count_replays_the_first_merges_despite_ties(method):
    Z = hierarchy.linkage(np.random.default_rng(1).integers(5, size=(60, 3)), method)
    nodes = np.arange(60)
    for row, labels in enumerate(cut(Z, range(59, 0, -1)).T):
        nodes[np.isin(nodes, Z[row, :2])] = 60 + row
        assert labels.tolist() == by_first_appearance(nodes)


def test_tied_heights_give_exactly_the_count():
    assert len(set(cut(trees.of_column([0, 1, 10, 11], "single"), 3))) == 3


def test_an_inversion_gives_exactly_the_count():
    Z = hierarchy.linkage([[0, 0], [2, 0], [1, 1.8]], "centroid")
    assert cut(Z, 2).tolist() == [0, 0, 1]
    assert cut(Z, height=1.9).tolist() == [0, 1, 2]


def test_a_list_gives_a_column_for_each():
    Z = trees.of_column([0, 1, 5], "single")
    assert cut(Z, [2, 3]).T.tolist() == [[0, 0, 1], [0, 1, 2]]
    assert cut(Z, np.array([2])).shape == (3, 1)
    assert cut(Z, []).shape == (3, 0)
    assert cut(Z, np.int32(2)).shape == (3,)


def test_a_merge_at_the_height_is_made():
    assert cut(trees.of_column([0, 1, 5], "single"), height=1).tolist() == [0, 0, 1]


def test_rows_need_not_be_sorted():
    assert cut([[0, 1, 5, 2], [2, 3, 1, 2], [4, 5, 9, 4]], 3).tolist() == [0, 1, 2, 2]


def test_the_smallest_and_the_deepest_tree():
    assert cut(trees.LONE_POINT, 1).tolist() == cut(trees.LONE_POINT, height=0).tolist() == [0]
    assert np.bincount(cut(trees.chain(200_000), 3)).tolist() == [199_998, 1, 1]


@pytest.mark.parametrize(
    ("arguments", "fault", "message"),
    [
        ({}, ValueError, "exactly one"),
        ({"n_clusters": 2, "height": 1}, ValueError, "exactly one"),
        ({"n_clusters": 0}, ValueError, "at least 1"),
        ({"n_clusters": [2, 4]}, ValueError, "is 4, but there are only 3 points"),
        ({"n_clusters": 1.5}, TypeError, "whole number"),
        ({"n_clusters": True}, TypeError, "whole number"),
        ({"n_clusters": [[1, 2]]}, ValueError, "flat list"),
        ({"height": np.nan}, ValueError, "at least 0"),
        ({"height": -1}, ValueError, "at least 0"),
        ({"height": "1"}, TypeError, "must be a number"),
    ],
)
def test_a_bad_cut_is_refused(arguments, fault, message):
    with pytest.raises(fault, match=message):
        cut(trees.chain(3), **arguments)
