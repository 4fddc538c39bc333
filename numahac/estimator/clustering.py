"""The estimator: check its parameters, have the tree built, and cut it."""

import functools
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from numahac import background
from numahac.arguments import choose
from numahac.arrays import Doubles
from numahac.coerce import as_numbers
from numahac.estimator.connectivity import connected_tree
from numahac.estimator.numbering import label_points
from numahac.estimator.unconstrained import unconstrained_tree
from numahac.extras import needs_extra
from numahac.inputs import is_large
from numahac.linkages import INVERTING, RULES
from numahac.metrics.choice import MetricLike
from numahac.runtime.machine import allowed_cpus
from numahac.runtime.topology import Topology
from numahac.tree.checked import check_tree
from numahac.tree.cuts import Cutter, check_count, check_height

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, ClusterMixin
    from sklearn.utils import check_array
    from sklearn.utils.validation import check_memory, validate_data


class AgglomerativeClustering(ClusterMixin, BaseEstimator):
    """Exact agglomerative clustering, in place of `sklearn.cluster.AgglomerativeClustering`.

    Parameters
    ----------
    n_clusters : int or None
        The number of clusters. It must be None if `distance_threshold` is given.
    metric : str or callable
        Any that `numahac.linkage` takes. Without `connectivity`, a callable that can take one
        argument is given all of X, and returns the square matrix of distances.
    memory : str or joblib.Memory, optional
        Where to cache the tree.
    connectivity : array_like, sparse matrix or callable, optional
        Of shape (n, n), or a function of X that returns that. Two clusters may merge only if a
        non-zero entry links their points. The work is then done in the calling process.
    compute_full_tree : "auto" or bool
        With `connectivity`, False ends `children_` and `distances_` at the cut. So does "auto",
        from 100 clusters and 2% of the points. `linkage_matrix_` is always whole.
    linkage : str
        "ward", "single", "complete", "average", "weighted", "centroid" or "median".
    distance_threshold : float, optional
        Clusters at or above this distance are not merged.
    compute_distances : bool
        Set `distances_` even without `distance_threshold`.
    n_jobs : int, optional
        The number of processes; -1 means one for each CPU, -2 one fewer, and so on. By default, a
        job that is long enough gets one for each CPU.
    topology : Topology, optional
        Run on exactly these pinned processes. Not together with `n_jobs`.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
    n_clusters_, n_leaves_, n_connected_components_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns of X have names.
    children_ : ndarray of shape (n - 1, 2)
        The nodes that each merge joins.
    distances_ : ndarray of shape (n - 1,)
        The height of each merge. Only with `distance_threshold` or `compute_distances`.
    linkage_matrix_ : ndarray of shape (n - 1, 4)
        SciPy's Z, for `cut`, `plot_dendrogram` and `to_newick`.

    Examples
    --------
    >>> model = AgglomerativeClustering(2, linkage="average").fit([[0], [1], [5]])
    >>> model.labels_
    array([0, 0, 1])
    >>> model.linkage_matrix_[:, 2]
    array([1. , 4.5])
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: MetricLike = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        n_jobs: int | None = None,
        topology: Topology | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances
        self.n_jobs = n_jobs
        self.topology = topology

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Build the tree and cut it.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (n, d)
            Points, or with ``metric="precomputed"`` a dense square matrix of distances.
        y : ignored
        sample_weight : array_like of shape (n,), optional
            A whole number acts as that many copies of the row. A row of weight zero has no
            effect on the others, and gets the label of the nearest.

        Returns
        -------
        self
        """
        self._check_parameters()
        team, cached = self._team(), check_memory(self.memory).cache
        formats = False if self.metric == "precomputed" else "csr"
        X = validate_data(self, X, accept_sparse=formats, ensure_min_samples=2)
        if self.n_clusters is not None:
            check_count(self.n_clusters, X.shape[0])
        task = X, self.linkage, self.metric, _check_weights(sample_weight, X.shape[0])
        if self.connectivity is None:
            Z, components = cached(unconstrained_tree)(*task, team), 1
        else:
            graph = self.connectivity(X) if callable(self.connectivity) else self.connectivity
            graph = check_array(graph, accept_sparse="csr", input_name="connectivity")
            build = functools.partial(cached(connected_tree), *task, graph)
            Z, components = background.run(build, is_large(X, self.metric))
        self.linkage_matrix_, self.n_connected_components_ = Z, components
        self._cut(Z)
        return self

    def _check_parameters(self) -> None:
        choose(self.linkage, RULES, "linkage")
        _check_flag(self.compute_distances, "compute_distances must be True or False")
        if self.compute_full_tree != "auto":
            _check_flag(self.compute_full_tree, 'compute_full_tree must be True, False or "auto"')
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError("give one of n_clusters and distance_threshold; set the other to None")
        if self.distance_threshold is not None:
            check_height(self.distance_threshold, "distance_threshold")
            if not self.compute_full_tree:
                raise ValueError("distance_threshold needs the full tree: set compute_full_tree")

    def _team(self) -> dict[str, Any]:
        if self.n_jobs is None:
            return {"topology": self.topology}
        if self.topology is not None:
            raise ValueError("give topology or n_jobs, not both: a topology fixes the processes")
        if not isinstance(self.n_jobs, Integral) or self.n_jobs == 0:
            raise ValueError(f"n_jobs must be a whole number other than 0, not {self.n_jobs!r}")
        count = int(self.n_jobs)
        return {"workers": count if count > 0 else max(1, len(allowed_cpus()) + 1 + count)}

    def _cut(self, Z: Doubles) -> None:
        tree = check_tree(Z)
        cutter = Cutter(tree)
        if self.distance_threshold is not None:
            # scikit-learn counts the high merges, even where connectivity has let heights fall.
            heights = cutter.peaks if RULES[self.linkage] in INVERTING else tree.heights
            clusters = 1 + int(np.count_nonzero(heights >= self.distance_threshold))
        else:
            clusters = check_count(self.n_clusters, tree.points)
        is_partial = self._ends_at_cut(tree.points)
        merges = tree.points - (clusters if is_partial and self.linkage != "single" else 1)
        self.n_clusters_, self.n_leaves_ = clusters, tree.points
        self.labels_ = label_points(tree, cutter, clusters, by_node=is_partial)
        self.children_ = tree.children[:merges]
        if self.compute_distances or self.n_clusters is None:
            self.distances_ = tree.heights[:merges]
        elif hasattr(self, "distances_"):
            del self.distances_  # of an earlier fit

    def _ends_at_cut(self, points: int) -> bool:
        if self.connectivity is None or self.n_clusters is None:
            return False
        if self.compute_full_tree == "auto":
            return self.n_clusters >= max(100, 0.02 * points)
        return not self.compute_full_tree


def _check_flag(value: object, rule: str) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{rule}, not {value!r}")


def _check_weights(sample_weight: ArrayLike | None, points: int) -> Doubles | None:
    if sample_weight is None:
        return None
    weights = as_numbers(sample_weight, "sample_weight").astype(np.float64)
    if weights.shape not in ((), (points,)):
        raise ValueError(f"sample_weight must have shape ({points},), not {weights.shape}")
    weights = np.broadcast_to(weights, points)
    bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(bad):
        found = f"sample_weight[{bad[0]}] is {weights[bad[0]]}"
        raise ValueError(f"{found}; weights must be finite and not negative")
    if not weights.any():
        raise ValueError("every sample weight is zero")
    return weights
