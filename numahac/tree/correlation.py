"""Correlate distances with the heights at which their points merge, one row of pairs at a time.

Each row keeps its own means and centred sums, in its own unit. Nothing then overflows, and nothing
cancels when the values vary little beside their size.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs, Records, record, unsigned
from numahac.jit import helper, kernel, vectorized
from numahac.metrics.points import mean, peak, squared_norm
from numahac.tree.checked import Tree
from numahac.tree.leaves import Runs, lay_out

_HEIGHTS, _DISTANCES = range(2)
_SPREAD = record(exponent=np.int64, mean=np.float64, squares=np.float64)  # in units of 2**exponent


class _Sums(NamedTuple):
    """For each point, over its pairs with all later points."""

    spreads: Records  # [heights or distances, point]
    products: Doubles


@helper
def _merge_heights(tree: Tree, runs: Runs, point: int, by_place: Doubles) -> None:
    """Each ancestor's height holds for the whole run of leaves on its other side."""
    node = point
    while runs.parents[node] != node:
        row = runs.parents[node] - len(by_place)
        other, height = tree.children[row, 0] + tree.children[row, 1] - node, tree.heights[row]
        run = by_place[runs.starts[other] : runs.starts[other] + runs.sizes[other]]
        for k in range(len(run)):
            run[k] = height
        node = runs.parents[node]


@vectorized
def _dot(first: Doubles, second: Doubles) -> float:
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@helper
def _centre(values: Doubles, spreads: Records, point: int) -> None:
    spread = spreads[point]
    spread.exponent = math.frexp(max(peak(values), 2.0**-1000))[1]
    scale, first = math.ldexp(1.0, -spread.exponent), values[0]
    for k in range(len(values)):
        values[k] = (values[k] - first) * scale  # equal values become exact zeros
    middle = mean(values)
    for k in range(len(values)):
        values[k] -= middle
    spread.mean, spread.squares = first * scale + middle, squared_norm(values)


@kernel
def _add_strip(
    tree: Tree, runs: Runs, top: int, strip: Doubles, work: Doubles, sums: _Sums
) -> None:
    by_place, points = work[0], work.shape[1]
    for point in range(top, min(top + len(strip), points - 1)):
        _merge_heights(tree, runs, point, by_place)
        heights, distances = work[1, point + 1 :], strip[point - top, point + 1 : points]
        places: Longs = runs.starts[point + 1 :]
        for k in range(len(heights)):
            heights[k] = by_place[unsigned(places[k])]
        _centre(heights, sums.spreads[_HEIGHTS], point)
        _centre(distances, sums.spreads[_DISTANCES], point)
        sums.products[point] = _dot(heights, distances)


def _pooled(spreads: Records, counts: Longs, name: str) -> tuple[Doubles, Doubles]:
    """Return each row's unit, and its mean less that of all, over the root of all squares."""
    units = np.ldexp(1.0, spreads["exponent"] - spreads["exponent"].max())
    means = spreads["mean"] * units
    means -= means[0]
    means -= np.average(means, weights=counts)
    norm = math.sqrt(np.sum(spreads["squares"] * units**2 + counts * means**2))
    if not norm:
        raise ValueError(f"all {name} are equal, so the correlation is undefined")
    return units / norm, means / norm


def correlate(tree: Tree, strips: Iterable[tuple[int, Doubles]]) -> float:
    """Return Pearson's coefficient. The strips of distances are overwritten."""
    runs, work, rows = lay_out(tree), np.empty((2, tree.points)), len(tree.heights)
    sums = _Sums(np.zeros((2, rows), _SPREAD), np.zeros(rows))
    for top, strip in strips:
        _add_strip(tree, runs, top, strip, work, sums)
    counts = np.arange(rows, 0, -1)
    units, means = _pooled(sums.spreads[_DISTANCES], counts, "distances")
    height_units, height_means = _pooled(sums.spreads[_HEIGHTS], counts, "heights in Z")
    total = np.sum(sums.products * units * height_units + counts * means * height_means)
    return float(np.clip(total, -1, 1))
