"""Boundaries across one axis: the kd-tree's, which the grid shares."""

from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs
from numahac.jit import kernel
from numahac.metrics.points import Points, read_row
from numahac.spatial.partitioning.boundaries import Cut, CutFinder, Mask, threshold_at
from numahac.spatial.partitioning.shape import Quota
from numahac.spatial.ruler import PointSet
from numahac.spatial.sources import ROUNDING

_UNWEIGHTED = np.empty(0, np.int64)


@kernel
def _sum_moments(points: Points, rows: Longs, weights: Longs, sums: Doubles) -> None:
    """Sum the offsets from the first row, which keeps far data from cancelling."""
    origin, row, offsets, squares = sums[0], sums[1], sums[2], sums[3]
    read_row(points, rows[0], origin)
    for at in range(len(rows)):
        read_row(points, rows[at], row)
        weight = float(weights[at]) if len(weights) else 1.0
        for k in range(len(row)):
            offset = row[k] - origin[k]
            offsets[k] += weight * offset
            squares[k] += weight * offset * offset


def moments(points: PointSet, rows: Longs, weights: Longs = _UNWEIGHTED) -> tuple[Doubles, Doubles]:
    """Return the mean and the variance of each column."""
    sums = np.zeros((4, points.values.shape[1]))
    _sum_moments(points.points, rows, weights, sums)
    offsets, squares = sums[2:] / (weights.sum() if len(weights) else len(rows))
    return sums[0] + offsets, squares - offsets**2


class AxisSides(NamedTuple):
    coordinates: Doubles

    def keys(self, child: int, rest: Longs) -> Doubles:
        return self.coordinates[rest] if child else self.coordinates

    def near(self, child: int, rest: Longs, keys: Doubles, threshold: float, eps: float) -> Mask:
        return abs(keys - threshold) <= eps * (1 + ROUNDING)


class AxisSplit(NamedTuple):
    axis: int

    def sides(self, points: PointSet, members: Longs) -> AxisSides:
        return AxisSides(points.values[:, self.axis][members].astype(np.float64, copy=False))


def cut_at_ranks(thresholds: list[float], ranks: Longs, count: int, balance: bool) -> CutFinder:
    sizes = np.diff(ranks, prepend=0)
    return lambda child, keys: Cut(thresholds[child], int(sizes[child]) if balance else count)


def split_kd(
    points: PointSet, members: Longs, quota: Quota
) -> tuple[AxisSplit, AxisSides, CutFinder]:
    split = AxisSplit(int(moments(points, members)[1].argmax()))
    sides, ranks = split.sides(points, members), quota.ranks(len(members))
    thresholds = [threshold_at(sides.coordinates, rank) for rank in ranks]
    return split, sides, cut_at_ranks(thresholds, ranks, len(members), quota.balance)
