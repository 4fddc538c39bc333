"""The public function: check the arguments, and split node after node."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from numahac.arguments import choose, flag, real_number, whole_number
from numahac.arrays import Longs
from numahac.metrics.choice import MetricLike
from numahac.spatial.partitioning.axes import split_kd
from numahac.spatial.partitioning.boundaries import CutFinder, Sides, Split, deal
from numahac.spatial.partitioning.grid import Grid
from numahac.spatial.partitioning.result import Fork, Partition, descend
from numahac.spatial.partitioning.seeding import SEEDINGS, Field
from numahac.spatial.partitioning.shape import Quota, count_parts, make_tree
from numahac.spatial.partitioning.voronoi import split_voronoi
from numahac.spatial.ruler import first_points

METHODS = ("voronoi", "kd", "grid")
_MOST_PARTS_BEYOND_POINTS = 2**16

Splitter = Callable[[Longs, Quota], tuple[Split, Sides, CutFinder]]


def partition(
    X: Any,
    parts: int,
    method: str = "voronoi",
    *,
    seeds: str = "kmeans++",
    fanout: int | Sequence[int] | None = None,
    eps: float = 0.0,
    balance: bool = True,
    metric: MetricLike = None,
    metric_params: Mapping[str, Any] | None = None,
    random_state: int = 0,
) -> Partition:
    """Split points into parts that are compact and of about equal size.

    Parameters
    ----------
    X : array_like of shape (n, d), or sequence
        A row for each point; with a callable metric, also any objects. It is never changed.
    parts : int
        How many parts to make.
    method : {"voronoi", "kd", "grid"}
        A tree of Voronoi cells; medians of the axes of highest variance; or the same medians,
        found from the counts of a grid's cells.
    seeds : {"kmeans++", "kmeans||", "gnat", "random", "median"}
        How "voronoi" chooses the seeds of its cells.
    fanout : int or sequence of int, optional
        The children of a node, or those at each level from the root, where the last serves all
        further levels. The default is 2.
    eps : float
        Of two points at most this far apart and in different parts, both are `affected`.
    balance : bool
        Keep every part within ``max(ceil(n / parts), 1.05 * n / parts)`` points, by moving
        boundaries and splitting the points that are tied on them.
    metric : str or callable, optional
        A true metric, "cosine" or "correlation". The default is Euclidean. "kd", "grid" and
        "median" need a Minkowski metric.
    metric_params : dict, optional
        The metric's keyword arguments.
    random_state : int
        Equal values give equal partitions.

    Returns
    -------
    Partition

    Examples
    --------
    >>> result = partition([[0.0], [1.0], [4.5], [5.5], [9.0], [10.0]], 2, eps=1)
    >>> result.sizes.tolist(), result.affected.tolist()
    ([3, 3], [False, False, True, True, False, False])
    """
    parts = whole_number(parts, "parts", 1)
    choose(method, METHODS, "method")
    choose(seeds, SEEDINGS, "seeds")
    fanouts = _check_fanouts(fanout)
    eps, balance = real_number(eps, "eps", 0), flag(balance, "balance")
    rng = np.random.default_rng(whole_number(random_state, "random_state"))
    ruler, points = first_points(X, metric, metric_params)
    count = len(points.values)
    if not count:
        raise ValueError("X is empty")
    if parts > max(count, _MOST_PARTS_BEYOND_POINTS):
        raise ValueError(f"parts is {parts:,}, but X has only {count:,} points")
    if (method != "voronoi" or seeds == "median") and not ruler.is_minkowski:
        user = "seeds='median'" if method == "voronoi" else f"method {method!r}"
        raise ValueError(f"{user} needs a Minkowski metric without weights, not {ruler.name}")
    reach = ruler.widened(eps) if method == "voronoi" else ruler.in_coordinates(eps)
    splitter = _make_splitter(method, seeds, Field(ruler, points, points.numbers, rng), parts)
    tree = make_tree(parts, fanouts)
    shares, forks, affected = count_parts(tree, parts), {}, np.zeros(count, bool)

    def divide(node: int, members: Longs) -> list[Longs]:
        quota = Quota.of(shares[list(tree[node - parts])], count, parts, balance)
        split, sides, find_cut = splitter(members, quota)
        dealt = deal(sides, members, len(quota.shares), find_cut, reach)
        forks[node], affected[dealt.affected] = Fork(split, dealt.thresholds), True
        return dealt.hands

    labels = descend(tree, parts, count, divide)
    sizes = np.bincount(labels, minlength=parts)
    return Partition(labels, sizes, int(sizes.max()) * parts / count, affected, tree, ruler, forks)


def _make_splitter(method: str, seeds: str, whole: Field, parts: int) -> Splitter:
    if method == "voronoi":
        return lambda members, quota: split_voronoi(seeds, whole._replace(members=members), quota)
    if method == "kd":
        return functools.partial(split_kd, whole.points)
    return Grid(whole.points, parts).split


def _check_fanouts(fanout: int | Sequence[int] | None) -> list[int]:
    if fanout is None:
        return [2]
    each = fanout if isinstance(fanout, Iterable) and not isinstance(fanout, str) else [fanout]
    fanouts = [whole_number(value, "fanout", 2) for value in each]
    if not fanouts:
        raise ValueError("fanout must have a value for at least one level")
    return fanouts
