"""Decide from a sample whether sketches of 8 bits would pay: they multiply twice as fast."""

import numpy as np

from numahac.arrays import Longs
from numahac.engines.centres.sketches import COARSE_SLACK, LARGEST_BYTE, WIDEST_COARSE
from numahac.metrics.measure import Chunk, measure_probes
from numahac.metrics.points import Points, read_rows
from numahac.metrics.table import METRICS
from numahac.simd import MULTIPLIES_BYTES

FEWEST_COLUMNS, FEWEST_ROWS = 320, 6000  # below either, products are not most of the time
_PROBES, _NEIGHBORS = 48, 4
_FEWEST_OTHERS, _ROWS_FOR_EACH_OTHER = 1536, 8  # so a tight group that outgrows a list shows
MOST_ADMITTED = 1.6  # points that the bounds cannot exclude, for each true neighbour


def suits_bytes(points: Points, rows: Longs) -> bool:
    is_large = FEWEST_COLUMNS <= points.width <= WIDEST_COARSE and len(rows) >= FEWEST_ROWS
    if not (MULTIPLIES_BYTES and is_large):
        return False
    others = Chunk.of(points, rows[: max(_FEWEST_OTHERS, len(rows) // _ROWS_FOR_EACH_OTHER)])
    squares = measure_probes(METRICS["sqeuclidean"], others, _PROBES)
    probes = read_rows(points, rows[:_PROBES])
    steps = abs(probes - np.median(probes, axis=0)).max(axis=1, keepdims=True) / LARGEST_BYTE
    bounds = (1 - COARSE_SLACK) * squares - 4 / COARSE_SLACK * points.width / 12 * steps**2
    near = np.partition(squares, _NEIGHBORS, axis=1)[:, _NEIGHBORS, None]
    return bool((bounds <= near).sum(axis=1).mean() - 1 <= MOST_ADMITTED * _NEIGHBORS)
