"""Time the tree tools and the estimator beside their peers: python -m benchmarks.trees --help."""

import argparse
import io
from collections.abc import Callable
from typing import Any

import numpy as np
from Bio import Phylo
from matplotlib.figure import Figure
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn import cluster
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import grid_to_graph

import numahac
from benchmarks.compare import best_of
from benchmarks.datasets import generate
from numahac.arrays import Doubles
from numahac.inputs import check_job
from numahac.reordering import reorder

Calls = tuple[Callable[[], Any], Callable[[], Any]]  # ours, and the peer's

COLUMNS = 20


def random_tree(points: int) -> Doubles:
    """Pair off a quarter of the clusters at a time: clustering a million points takes too long."""
    rng, rounds = np.random.default_rng(0), []
    live, sizes = np.arange(points), np.ones(2 * points - 1)
    while len(live) > 1:
        rng.shuffle(live)
        count = max(1, len(live) // 8)
        pairs = np.sort(live[: 2 * count].reshape(count, 2))
        made = 2 * points - len(live) + np.arange(count)
        sizes[made] = sizes[pairs].sum(axis=1)
        rounds.append(np.column_stack([pairs, np.sqrt(made - points + 1), sizes[made]]))
        live = np.concatenate([live[2 * count :], made])
    return np.concatenate(rounds)


def cut(points: int, _: str) -> Calls:
    Z = random_tree(points)
    return lambda: numahac.cut(Z, 10), lambda: hierarchy.fcluster(Z, 10, "maxclust")


def order(points: int, _: str) -> Calls:
    Z = random_tree(points)
    return lambda: numahac.leaf_order(Z), lambda: hierarchy.leaves_list(Z)


def newick(points: int, _: str) -> Calls:
    Z = random_tree(points)

    def through_biopython() -> None:
        clades = [Phylo.Newick.Clade(name=str(point)) for point in range(points)]
        levels = [0.0] * points + (Z[:, 2] / 2).tolist()
        for node, pair in enumerate(Z[:, :2].astype(int).tolist(), points):
            for child in pair:
                clades[child].branch_length = levels[node] - levels[child]
            clades.append(Phylo.Newick.Clade(clades=[clades[child] for child in pair]))
        Phylo.write(Phylo.Newick.Tree(clades[-1]), io.StringIO(), "newick")

    return lambda: numahac.to_newick(Z), through_biopython


def plot(points: int, _: str) -> Calls:
    Z = random_tree(points)

    def saved(draw: Callable[..., Any], **keywords: object) -> None:
        figure = Figure()
        draw(Z, ax=figure.subplots(), **keywords)
        figure.savefig(io.BytesIO())

    return (
        lambda: saved(numahac.plot_dendrogram, n_clusters=5),
        lambda: saved(hierarchy.dendrogram, truncate_mode="lastp", p=60),
    )


def optimal(points: int, method: str) -> Calls:
    X = generate(points, COLUMNS)
    Z = numahac.linkage(X, method)
    return (
        lambda: reorder(Z, check_job(X, method, None, None, None)),
        lambda: hierarchy.optimal_leaf_ordering(Z, X),
    )


def cophenetic(points: int, method: str) -> Calls:
    X = generate(points, COLUMNS)
    Z = numahac.linkage(X, method)
    return lambda: numahac.cophenetic_correlation(Z, X), lambda: hierarchy.cophenet(Z, pdist(X))


def _fits(X: Doubles, **parameters: object) -> Calls:
    return (
        lambda: numahac.AgglomerativeClustering(10, **parameters).fit(X),
        lambda: cluster.AgglomerativeClustering(10, **parameters).fit(X),
    )


def fit(points: int, method: str) -> Calls:
    return _fits(generate(points, COLUMNS), linkage=method)


def grid(side: int, method: str) -> Calls:
    """Cluster the pixels of a photograph, with a little noise to break the ties."""
    pixels = load_sample_image("china.jpg")[:side, :side].reshape(-1, 3)
    X = pixels + np.random.default_rng(0).random(pixels.shape)
    return _fits(X, linkage=method, connectivity=grid_to_graph(side, side))


JOBS = {job.__name__: job for job in (cut, order, newick, plot, optimal, cophenetic, fit, grid)}
CASES = [
    *(f"{job}:{size}" for job in ("cut", "order", "newick", "plot") for size in (100, 10**6)),
    *("optimal:100:average", "optimal:2000:ward", "optimal:2000:average", "optimal:2000:single"),
    *("cophenetic:100:ward", "cophenetic:10000:ward"),
    *("fit:100:ward", "fit:10000:ward", "fit:10000:average"),
    "grid:10:ward",
    *(f"grid:300:{method}" for method in ("ward", "complete", "average", "single")),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"JOB:SIZE[:METHOD]; {[*JOBS]}")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    parser.add_argument("--patience", type=float, default=2, help="seconds after which no repeat")
    options = parser.parse_args()
    print("| Case | numahac, s | Peer, s | Ratio |\n|---|--:|--:|--:|")
    for case in options.cases:
        name, size, method = f"{case}:".split(":")[:3]
        JOBS[name](10, method)[0]()  # loads the kernels
        calls = JOBS[name](int(size), method)[: 1 if options.alone else 2]
        ours, *peer = (
            best_of(lambda _, call=call: call(), None, 3, options.patience)[0] for call in calls
        )
        against = f"{peer[0]:.3g} | {peer[0] / ours:.1f}" if peer else " | "
        print(f"| {case} | {ours:.3g} | {against} |", flush=True)


if __name__ == "__main__":
    main()
