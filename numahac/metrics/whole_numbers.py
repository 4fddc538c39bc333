"""Rows of whole numbers in a narrow range, such as pixels and counts, packed into 16 bits.

Their squared differences sum exactly in integers, as they do in float64: so a distance keeps its
bits, and takes a quarter of the instructions. Four share a float64, which is a normal number.
"""

import numpy as np

from numahac import threads
from numahac.arrays import Longs
from numahac.metrics.points import UNFRAMED, Points, as_points
from numahac.metrics.table import AS_GIVEN, SUM_OF_SQUARES, WHOLE_SQUARES, Metric

_BIAS, _WIDEST = 0x4000, 0x3F00
_LARGEST_SUM = 2**32 - 1
_FEWEST_COLUMNS, _FEWEST_ROWS = 32, 1000  # below either, packing costs what it saves
_SAMPLE = 16


def packed_bytes(metric: Metric, points: object, rows: Longs) -> int:
    """Return the size of a packed copy, or 0 if a few rows show that there will be none."""
    if len(rows) < _FEWEST_ROWS or not isinstance(points, Points):
        return 0
    if (metric.fold, metric.form) != (SUM_OF_SQUARES, AS_GIVEN) or points.width < _FEWEST_COLUMNS:
        return 0
    sample = points.as_given[rows[:_SAMPLE]]
    return 0 if (sample % 1).any() else len(points.as_given) * 8 * -(-points.width // 4)


def pack_whole(metric: Metric, points: Points, exponent: int) -> tuple[Metric, Points] | None:
    """Return a metric and points with the same distances, if all rows allow it."""
    values = points.as_given
    lows, highs = np.array(threads.share(lambda end: end(values, axis=0), (np.min, np.max)), float)
    widths = highs - lows
    if widths.max() > _WIDEST or (widths**2).sum() > _LARGEST_SUM:
        return None
    packed = np.zeros((len(values), -(-points.width // 4) * 4), np.int16)

    def pack(span: range) -> bool:
        at = slice(span.start, span.stop)
        np.subtract(values[at], lows, out=packed[at, : points.width], casting="unsafe")
        packed[at] += _BIAS
        return bool((np.rint(values[at]) == values[at]).all())

    if not all(threads.share(pack, threads.spans(*values.shape))):
        return None
    metric = metric._replace(fold=WHOLE_SQUARES, unit=4.0**exponent)
    return metric, as_points(packed.view(np.float64), np.array([UNFRAMED]))
