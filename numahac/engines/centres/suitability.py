"""Decide whether a job can go by centres, and by sketches."""

import numpy as np

from numahac.arrays import Longs
from numahac.engines.centres.clusters import BOUND_UNIT
from numahac.engines.centres.sketches import NEGLIGIBLE, blur
from numahac.linkages import COMPLETE, GEOMETRIC, SINGLE
from numahac.metrics.measure import AnyPoints, Chunk, measure_square
from numahac.metrics.points import Points
from numahac.metrics.table import SUM_OF_SQUARES, Metric

_SAMPLE = 96
_FEWEST_TO_SAMPLE = 1200  # below this, even all pairs one by one take milliseconds
_MOST_BLURRED = 0.05  # share of pairs that the merge loop can evaluate in the time of all tiles


def has_centres(rule: int, metric: Metric) -> bool:
    """Say whether a cluster can be a centre, under a sum of squares."""
    return rule != COMPLETE and (not metric.rooted or rule == SINGLE or rule in GEOMETRIC)


def suits_sketches(rule: int, metric: Metric, points: AnyPoints, rows: Longs) -> bool:
    """Say whether sketches apply, and can tell most pairs apart.

    They cannot where tight groups lie thousands of times their size from the middle of the data.
    Single linkage has to scan such groups again and again, so it minds even small ones.
    """
    if metric.fold != SUM_OF_SQUARES or not isinstance(points, Points):
        return False
    if len(rows) <= _FEWEST_TO_SAMPLE:
        return True
    squares = metric._replace(rooted=False)
    sample = Chunk.of(points, rows[:_SAMPLE])  # slots are in random order
    distances = measure_square(squares, sample)[:_SAMPLE, :_SAMPLE]
    norms = distances[np.median(distances, axis=1).argmin()]  # from a point near the middle
    blurred = (
        distances < blur(points.width) / 100 * (norms[:, None] + norms) + NEGLIGIBLE * BOUND_UNIT
    )
    if rule == SINGLE and (blurred.sum(axis=1) > 1).mean() > 0.5:
        return False
    return bool(blurred.sum() - _SAMPLE <= _MOST_BLURRED * _SAMPLE**2)
