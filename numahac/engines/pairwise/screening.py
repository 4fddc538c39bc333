"""A first pass over sketches, for sums of squares: several times quicker, but it gives bounds."""

import math

import numpy as np

from numahac.arrays import Longs
from numahac.engines.centres.clusters import BOUND_UNIT, new_centres
from numahac.engines.centres.coarse import suits_bytes
from numahac.engines.centres.engine import Scanner
from numahac.engines.centres.shard import key_bound, key_slot
from numahac.engines.pairwise.nearest import DEPTH, Nearest, no_nearest
from numahac.jit import kernel
from numahac.linkages import SINGLE
from numahac.metrics.points import Points


@kernel
def _read_keys(keys: Longs, rooted: bool, nearest: Nearest) -> None:
    for row in range(len(keys)):
        for rank in range(DEPTH):
            bound = key_bound(keys[row, rank]) * BOUND_UNIT
            nearest.distances[row, rank] = math.sqrt(bound) if rooted else bound
            nearest.slots[row, rank] = key_slot(keys[row, rank])


def screen(scanner: Scanner, points: Points, rows: Longs, rooted: bool) -> Nearest:
    """Return each point's nearest, by lower bounds on their distances."""
    is_coarse = suits_bytes(points, rows)
    sketches = new_centres(points, SINGLE, rows, np.ones(len(rows)), is_coarse).sketches
    nearest = no_nearest(len(rows))
    _read_keys(scanner.first_pass(sketches, DEPTH), rooted, nearest)
    return nearest
