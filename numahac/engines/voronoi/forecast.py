"""Guess from a sample how much a tree would prune. The count of columns does not tell."""

import numpy as np

from numahac.arrays import Doubles, Longs
from numahac.metrics.measure import Chunk, measure_probes
from numahac.metrics.points import Points
from numahac.metrics.table import Metric

_PROBES, _USUAL_OTHERS, _MOST_OTHERS = 48, 2048, 32768
_NEIGHBOR, _FAR_NEIGHBOR = 4, 32


def _crowd(squares: Doubles, rank: int) -> float:
    rank = min(rank, squares.shape[1] - 1)
    near = np.partition(squares, rank, axis=1)[:, rank, None]
    return float(np.exp(np.log((squares / 4 <= near).sum(axis=1)).mean()))


def pairs_per_point(metric: Metric, points: Points, rows: Longs, looks_far: bool) -> float:
    """Return about how many pairs Ward's linkage would bound for each point.

    That follows the number of points within twice the distance of a point's fourth neighbour,
    which is about 4 * 2**dimension. The curve is fitted to real and generated sets.
    Complete linkage is slow where whole groups meet in many dimensions, so it `looks_far` too.
    """
    fewest = min(max(len(rows) // 6, 8 * _PROBES), _USUAL_OTHERS)
    others = Chunk.of(points, rows[: min(max(fewest, len(rows) // 32), _MOST_OTHERS)])
    squares = measure_probes(metric._replace(rooted=False), others, _PROBES)  # in random order
    ranks = (_NEIGHBOR, _FAR_NEIGHBOR) if looks_far else (_NEIGHBOR,)
    crowd = max(_crowd(squares, rank) * _NEIGHBOR / rank for rank in ranks)
    # A crowd that is much of the sample would be larger still among all points.
    crowd *= (len(rows) / len(others.rows)) ** min(1.0, 2 * crowd / len(others.rows))
    return min(crowd**1.8, 40 * crowd, 1.5 * len(rows))
