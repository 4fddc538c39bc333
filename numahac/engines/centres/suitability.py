"""Decide whether a job goes by centres and their sketches, or by pairs in float64."""

import numpy as np

from numahac.arrays import Longs
from numahac.engines.centres.clusters import BOUND_UNIT
from numahac.engines.centres.sketches import NEGLIGIBLE, blur
from numahac.linkages import COMPLETE, GEOMETRIC, SINGLE
from numahac.metrics.measure import measure_square, pack
from numahac.metrics.points import Points
from numahac.metrics.table import SUM_OF_SQUARES, Metric

_SAMPLE = 96
_FEWEST_TO_SAMPLE = 1200  # below this, even all pairs one by one take milliseconds
_MOST_BLURRED = 0.05  # share of pairs that the merge loop can evaluate in the time of all tiles


def suits_centres(rule: int, metric: Metric, points: Points, rows: Longs, columns: int) -> bool:
    """Say whether a cluster can be a centre, and whether sketches can tell most pairs apart.

    They cannot where tight groups lie thousands of times their size from the middle of the data.
    """
    if metric.fold != SUM_OF_SQUARES or rule == COMPLETE:
        return False
    if metric.rooted and rule != SINGLE and rule not in GEOMETRIC:
        return False
    if len(rows) <= _FEWEST_TO_SAMPLE:
        return True
    squares = metric._replace(rooted=False)
    sample = pack(squares, points, rows[:_SAMPLE], columns)  # slots are in random order
    distances = measure_square(squares, sample)[:_SAMPLE, :_SAMPLE]
    norms = distances[np.median(distances, axis=1).argmin()]  # from a point near the middle
    blurred = distances < blur(columns) / 100 * (norms[:, None] + norms) + NEGLIGIBLE * BOUND_UNIT
    return bool(blurred.sum() - _SAMPLE <= _MOST_BLURRED * _SAMPLE**2)
