import io

import matplotlib as mpl
import numpy as np
import pytest
import seaborn
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

import numahac
from tests import trees

mpl.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def draw(Z, *arguments, **keywords):
    return numahac.plot_dendrogram(Z, *arguments, ax=Figure().subplots(), **keywords)


def texts(ax):
    return [label.get_text() for label in ax.get_xticklabels()]


def counts(ax):
    return [int(text[1:-1].replace(",", "")) if text[0] == "(" else 1 for text in texts(ax)]


def leaf_colours(ax):
    (lines,) = ax.collections
    drawn = zip(lines.get_segments(), map(tuple, lines.get_colors()), strict=True)
    return [colour for _, colour in sorted((s[0, 0], c) for s, c in drawn if s[0, 1] == 0)]


@pytest.mark.parametrize("method", ["ward", "centroid"])
def test_the_shape_is_scipys(method):
    Z = trees.of_random_points(30, method)
    theirs, ax = hierarchy.dendrogram(Z, no_plot=True), draw(Z)
    corners = np.dstack([(np.array(theirs["icoord"]) - 5) / 10, theirs["dcoord"]])
    ours = np.concatenate(ax.collections[0].get_segments())
    assert set(map(tuple, ours)) == set(map(tuple, corners.reshape(-1, 2)))
    assert texts(ax) == theirs["ivl"]
    assert ax.get_ylim()[1] > Z[:, 2].max()


@pytest.mark.parametrize("cut", [{"n_clusters": 4}, {"n_clusters": 25}, {"height": 1.2}])
def test_colours_change_where_the_cut_does(cut):
    Z = trees.of_random_points(30, "median")
    ax = draw(Z, **cut)
    labels, colours = numahac.cut(Z, **cut), np.array(leaf_colours(ax))
    changes = np.diff(labels[numahac.leaf_order(Z)]) != 0
    assert np.diff(colours, axis=0).any(axis=1).tolist() == changes.tolist()
    for line in ax.lines:
        assert numahac.cut(Z, height=line.get_ydata()[0]).tolist() == labels.tolist()


def test_a_large_tree_is_collapsed_with_counts():
    Z = trees.of_random_points(2000, "ward")
    ax = draw(Z, n_clusters=3)
    assert sorted(counts(ax)) == sorted(np.bincount(numahac.cut(Z, 60)))
    assert len(set(leaf_colours(ax))) == 3
    assert "several of the 500 clusters" in draw(Z, n_clusters=500).get_xlabel()


@pytest.mark.parametrize(
    "Z", [*trees.DEEP.values(), trees.chain(500_000), trees.LONE_POINT], ids=len
)
def test_extreme_trees_render(Z):
    ax = numahac.plot_dendrogram(Z)
    ax.figure.savefig(io.BytesIO())
    assert sum(counts(ax)) == len(Z) + 1


def test_names_stay_text():
    names = ["$x$", r"$\nonsense{$", "a_b^c", "=1+1"]
    ax, svg = numahac.plot_dendrogram(trees.chain(5), [*names, "long" * 99]), io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    assert all(f">{name}</text>" in svg.getvalue() for name in names)


@pytest.mark.parametrize(
    ("arguments", "fault", "message"),
    [
        ({"n_clusters": 2, "height": 1}, ValueError, "not both"),
        ({"n_clusters": 9}, ValueError, "only 3 points"),
        ({"height": [1, 2]}, TypeError, "must be a number"),
        ({"max_leaves": 1}, ValueError, "at least 2"),
        ({"ax": Figure()}, TypeError, "not a Figure"),
    ],
)
def test_bad_arguments_are_refused_before_a_figure_opens(arguments, fault, message):
    with pytest.raises(fault, match=message):
        numahac.plot_dendrogram(trees.chain(3), **arguments)
    assert not pyplot.get_fignums()


def test_seaborn_draws_a_clustermap_from_our_trees():
    X = np.random.default_rng(0).normal(size=(40, 8))
    rows, columns = (numahac.linkage(y, "average", "correlation") for y in (X, X.T))
    grid = seaborn.clustermap(X, row_linkage=rows, col_linkage=columns)
    np.testing.assert_array_equal(
        grid.data2d, X[np.ix_(numahac.leaf_order(rows), numahac.leaf_order(columns))]
    )
