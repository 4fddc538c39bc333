import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.neighbors import kneighbors_graph

from numahac import AgglomerativeClustering
from numahac.estimator import connectivity
from tests import oracle
from tests.estimator.peer import assert_same_fit
from tests.shapes import METHODS, SHAPES

X = np.random.default_rng(0).normal(size=(300, 3))
GRID = grid_to_graph(15, 20)
GRAPHS = {
    "grid": GRID,
    "dense": GRID.toarray(),
    "one-way": sparse.eye_array(300, k=1, format="lil"),
    "callable": lambda X: kneighbors_graph(X, 6),
}
CASES = [
    ("ward", "euclidean"),
    ("complete", "cosine"),
    ("average", "manhattan"),
    ("single", "euclidean"),
    ("average", "precomputed"),
]


def fit(points, graph, weights=None, **parameters):
    model = AgglomerativeClustering(connectivity=graph, **parameters)
    return model.fit(points, sample_weight=weights).linkage_matrix_


@pytest.mark.parametrize("graph", GRAPHS.values(), ids=GRAPHS)
@pytest.mark.parametrize(("linkage", "metric"), CASES)
def test_the_fit_is_scikit_learns(graph, linkage, metric):
    data = cdist(X, X) if metric == "precomputed" else X
    shared = {"connectivity": graph, "linkage": linkage, "metric": metric}
    assert_same_fit(data, n_clusters=11, compute_distances=True, **shared)
    assert_same_fit(data, n_clusters=None, distance_threshold=1.5, **shared)


@pytest.mark.parametrize("linkage", ["ward", "average", "single"])
@pytest.mark.parametrize(("count", "full"), [(5, False), (100, "auto"), (100, True)])
def test_a_tree_that_ends_at_the_cut(linkage, count, full):
    parameters = {"n_clusters": count, "compute_full_tree": full, "compute_distances": True}
    assert_same_fit(X, connectivity=GRID, linkage=linkage, **parameters)


def test_more_merges_than_one_batch():
    image = np.random.default_rng(1).normal(size=(2500, 1))
    for linkage in "ward", "complete":
        assert_same_fit(image, connectivity=grid_to_graph(50, 50), linkage=linkage)


@pytest.mark.parametrize(
    ("linkage", "metric"), [*CASES, ("average", lambda u, v: abs(u - v).max())]
)
def test_components_are_joined_as_by_scikit_learn(linkage, metric):
    graph = sparse.block_diag([grid_to_graph(size, 10) for size in (4, 20, 1, 5)], "csr")
    mixed = np.random.default_rng(2).permutation(300)
    with pytest.warns(UserWarning, match="connected components of the connectivity matrix is 4"):
        assert_same_fit(
            cdist(X, X) if metric == "precomputed" else X,
            connectivity=graph[mixed][:, mixed],
            linkage=linkage,
            metric=metric,
            compute_distances=True,
        )


@pytest.mark.parametrize("linkage", METHODS)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_complete_graph_gives_the_exact_weighted_tree(linkage, shape):
    rng = np.random.default_rng(3)
    points = shape(rng, 40)
    weights = rng.uniform(1, 900, len(points))
    Z = fit(points, np.ones((len(points),) * 2), weights, linkage=linkage)
    oracle.check(Z, points, linkage, weights=weights)


@pytest.mark.parametrize("linkage", METHODS)
def test_only_neighbours_merge_even_where_points_are_equal(linkage):
    stripes = np.repeat([0.0, 1, 0], 100)[:, None]
    model = AgglomerativeClustering(3, connectivity=GRID, linkage=linkage).fit(stripes)
    assert hierarchy.is_valid_linkage(model.linkage_matrix_)
    assert np.flatnonzero(np.diff(model.labels_)).tolist() == [99, 199]
    assert len(set(model.labels_)) == 3


@pytest.mark.parametrize("linkage", ["ward", "average"])
def test_sparse_points(linkage):
    dense = np.random.default_rng(4).normal(size=(300, 40)).clip(0.5) - 0.5
    found = fit(sparse.csr_array(dense), GRID, linkage=linkage)
    np.testing.assert_allclose(found, fit(dense, GRID, linkage=linkage), rtol=1e-9)


def test_stored_zeros_are_not_edges():
    graph = sparse.csr_array(([1, 0, 1], ([0, 0, 1], [1, 2, 2])), shape=(3, 3))
    assert fit([[0], [5], [1]], graph, linkage="single")[:, 2].tolist() == [4, 5]


def test_bad_input_is_refused(monkeypatch):
    with pytest.raises(ValueError, match=r"connectivity must have shape \(10, 10\)"):
        fit(X[:10], GRID)
    with pytest.raises(ValueError, match="needs points"):
        fit(cdist(X, X), GRID, metric="precomputed")
    with pytest.raises(ValueError, match="row 0 has weight zero"):
        fit(X, GRID, np.arange(300))
    with pytest.raises(ValueError, match="makes sparse points dense, which takes"):
        fit(sparse.eye_array(300, 10**12, format="coo"), GRID)
    monkeypatch.setattr(connectivity, "MOST_COMPONENTS", 100)
    with pytest.raises(ValueError, match="300 connected components; the limit is 100"):
        fit(X, sparse.eye_array(300))


def nearest_neighbouring_centroids(points, graph):
    """Return the heights of centroid linkage under a graph, by trying every edge at every step."""
    centres, sizes, heights = points.copy(), np.ones(len(points)), []
    edges = np.argwhere(graph.toarray())
    while len(edges := edges[edges[:, 0] != edges[:, 1]]):
        lengths = np.linalg.norm(centres[edges[:, 0]] - centres[edges[:, 1]], axis=1)
        kept, gone = edges[lengths.argmin()]
        heights.append(lengths.min())
        sizes[kept] += sizes[gone]
        centres[kept] += (centres[gone] - centres[kept]) * sizes[gone] / sizes[kept]
        edges[edges == gone] = kept
    return heights


@pytest.mark.parametrize("columns", [3, 30])
def test_a_cluster_that_borders_on_hundreds_still_takes_its_nearest(columns):
    noise, grid = np.random.default_rng(5).normal(size=(1600, columns)), grid_to_graph(40, 40)
    heights = fit(noise, grid, linkage="centroid")[:, 2]
    np.testing.assert_allclose(heights, nearest_neighbouring_centroids(noise, grid), rtol=1e-9)
