"""Exact hierarchical agglomerative clustering, fast, without a distance matrix."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numahac.api import cluster as cluster
    from numahac.api import explain as explain
    from numahac.api import linkage as linkage
    from numahac.api import run as run
    from numahac.cophenetic import cophenetic_correlation as cophenetic_correlation
    from numahac.errors import WorkerError as WorkerError
    from numahac.estimator import AgglomerativeClustering as AgglomerativeClustering
    from numahac.plan import Plan as Plan
    from numahac.plot import plot_dendrogram as plot_dendrogram
    from numahac.results import Result as Result
    from numahac.results import Stats as Stats
    from numahac.results import WorkerStats as WorkerStats
    from numahac.runtime.pool import shutdown as shutdown
    from numahac.runtime.topology import Region as Region
    from numahac.runtime.topology import Topology as Topology
    from numahac.spatial.covertree import CoverTree as CoverTree
    from numahac.spatial.expansion import expansion_constant as expansion_constant
    from numahac.spatial.partitioning import Partition as Partition
    from numahac.spatial.partitioning import partition as partition
    from numahac.tree.cuts import cut as cut
    from numahac.tree.leaves import leaf_order as leaf_order
    from numahac.tree.newick import to_newick as to_newick

__version__ = "0.4.0"

# Names load on first use: a worker must pin itself before numpy is imported.
_EXPORTS = {
    "api": ("cluster", "explain", "linkage", "run"),
    "cophenetic": ("cophenetic_correlation",),
    "errors": ("WorkerError",),
    "estimator": ("AgglomerativeClustering",),
    "plan": ("Plan",),
    "plot": ("plot_dendrogram",),
    "results": ("Result", "Stats", "WorkerStats"),
    "runtime.pool": ("shutdown",),
    "runtime.topology": ("Region", "Topology"),
    "spatial.covertree": ("CoverTree",),
    "spatial.expansion": ("expansion_constant",),
    "spatial.partitioning": ("Partition", "partition"),
    "tree.cuts": ("cut",),
    "tree.leaves": ("leaf_order",),
    "tree.newick": ("to_newick",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)  # noqa: PLE0605


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'numahac' has no attribute {name!r}")
    globals()[name] = value = getattr(importlib.import_module(f"numahac.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
