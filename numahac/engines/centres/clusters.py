"""Clusters as centres: distance = (|a - b|² + spread a + spread b) / (lightness a + lightness b).

A centre is a member point plus an offset, so close clusters far from the origin keep their digits.
Every decision rests on `distance`, which is float64. Each cluster's sketch is kept current.
"""

from typing import NamedTuple

import numpy as np

from numahac import threads
from numahac.arrays import Doubles, Ints, Longs, Records, record, signed
from numahac.engines.centres import sketches as sk
from numahac.jit import helper, inlined, kernel
from numahac.linkages import AVERAGE, WEIGHTED, lightness, merged_spread, shares
from numahac.metrics.points import MAGNITUDE, Points, expect_row, read_row, squared_norm
from numahac.simd import prefetch

_ZOOM = sk.REACH / 2.0 ** (MAGNITUDE + 1)
BOUND_UNIT = sk.SHRINK / _ZOOM**2  # turns a sketch's bound into a lower bound on `distance`

_SAMPLE = 27  # rows whose median of medians is the sketches' origin; an outlier cannot move it

MOST_YOUNG = 96

# What `Centres.tally` counts. A free row of `offsets` holds the number of the next.
EVALUATIONS, YOUNG, _OFFSETS_USED, _FREE_OFFSET = range(4)

CLUSTER = record(
    size=np.float64,
    spread=np.float64,  # mean squared distance of the members to the centre, where it counts
    lightness=np.float64,
    anchor=np.int32,  # a member's row
    offset=np.int32,  # row of `offsets`; row 0 is all zeros
)


class Centres(NamedTuple):
    rule: int
    blur: float
    least_size: float
    points: Points
    clusters: Records
    offsets: Doubles
    tally: Longs
    young: Ints
    scratch: Doubles  # two rows of work space, and the sketches' origin
    sketches: Ints
    is_coarse: bool


def new_centres(
    points: Points, rule: int, rows: Longs, sizes: Doubles, is_coarse: bool = False
) -> Centres:
    """Make one cluster of each of `rows`."""
    columns = points.width
    sketches = np.zeros((len(rows), sk.sketch_words(columns, is_coarse)), np.int32)
    centres = Centres(
        rule,
        sk.blur(columns, is_coarse),
        float(sizes.min()),
        points,
        np.zeros(len(rows), CLUSTER),
        np.zeros((len(rows) // 2 + 1, columns)),
        np.zeros(4, np.int64),
        np.zeros(MOST_YOUNG, np.int32),
        np.empty((3, columns)),
        sketches,
        is_coarse,
    )
    _find_origin(centres, rows, np.empty((_SAMPLE, columns)))

    def plant(span: range) -> None:
        own = centres._replace(scratch=centres.scratch.copy())
        _plant(own, rows, sizes, span.start, span.stop)

    threads.share(plant, threads.spans(len(rows), columns))
    return centres


@kernel
def _find_origin(centres: Centres, rows: Longs, sample: Doubles) -> None:
    for index in range(_SAMPLE):
        read_row(centres.points, rows[index % len(rows)], sample[index])
    for index in range(0, 3 * (_SAMPLE // 2), 3):  # each median joins the back of the queue
        a, b, c = (
            sample[index % _SAMPLE],
            sample[(index + 1) % _SAMPLE],
            sample[(index + 2) % _SAMPLE],
        )
        for k in range(len(a)):
            centres.scratch[2, k] = max(min(a[k], b[k]), min(max(a[k], b[k]), c[k]))
            sample[index // 3, k] = centres.scratch[2, k]


@kernel
def _plant(centres: Centres, rows: Longs, sizes: Doubles, start: int, stop: int) -> None:
    for slot in range(start, stop):
        expect_row(
            centres.points, rows[min(slot + 2, stop - 1)], 0, min(centres.scratch.shape[1], 128)
        )
        cluster = centres.clusters[slot]
        cluster.size, cluster.anchor = sizes[slot], rows[slot]
        centres.sketches[slot, sk.SLOT] = centres.sketches[slot, sk.GROUP] = slot
        _redraw(centres, slot)


@helper
def _redraw(centres: Centres, slot: int) -> None:
    cluster, centre = centres.clusters[slot], centres.scratch[0]
    cluster.lightness = lightness(centres.rule, cluster.size)
    read_row(centres.points, signed(cluster.anchor), centre)
    offset, origin = centres.offsets[cluster.offset], centres.scratch[2]
    for k in range(len(centre)):
        centre[k] = (centre[k] - origin[k] + offset[k]) * _ZOOM
    spread = cluster.spread * _ZOOM**2
    sk.draw(centres.sketches[slot], centres.is_coarse, centre, spread, cluster.lightness)


@inlined
def _gap(centres: Centres, x: int, y: int) -> float:
    """Leave the vector from x to y in the first scratch row, and return its squared length."""
    first, second = centres.clusters[x], centres.clusters[y]
    step, start = centres.scratch[0], centres.scratch[1]
    read_row(centres.points, signed(second.anchor), step)
    read_row(centres.points, signed(first.anchor), start)
    to, away = centres.offsets[second.offset], centres.offsets[first.offset]
    for k in range(len(step)):
        step[k] = (step[k] - start[k]) + (to[k] - away[k])
    return squared_norm(step)


@helper
def distance(centres: Centres, x: int, y: int) -> float:
    centres.tally[EVALUATIONS] += 1
    first, second = centres.clusters[x], centres.clusters[y]
    spreads = first.spread + second.spread
    return (_gap(centres, x, y) + spreads) / (first.lightness + second.lightness)


@inlined
def _to_distance(centres: Centres, x: int, y: int, numerator: float) -> float:
    return numerator * BOUND_UNIT / (centres.clusters[x].lightness + centres.clusters[y].lightness)


@inlined
def sketch_bound(centres: Centres, x: int, y: int) -> float:
    centres.tally[EVALUATIONS] += 1
    return _to_distance(centres, x, y, sk.pair_bound(centres.sketches, x, y))


@inlined
def resolution(centres: Centres, x: int, y: int) -> float:
    """Return the bound under which the sketches of x and y may be over 1% short."""
    norms = sk.norm_sum(centres.sketches, x, y)
    return _to_distance(centres, x, y, max(centres.blur * norms, sk.NEGLIGIBLE))


@inlined
def expect(centres: Centres, slot: int, codes: bool) -> None:
    """Start fetching a cluster's sketch: its header, or its codes too."""
    words = centres.sketches.shape[1]
    prefetch(centres.clusters, slot)
    for word in range(0, min(words + 15, 256) if codes else 1, 16):
        prefetch(centres.sketches, slot * words + word)


@helper
def fuse(centres: Centres, kept: int, gone: int) -> None:
    """Make `kept` the union of the two clusters."""
    grown, other = centres.clusters[kept], centres.clusters[gone]
    squared = _gap(centres, kept, gone)
    stay, move = shares(centres.rule, grown.size, other.size)
    if centres.rule == AVERAGE or centres.rule == WEIGHTED:
        grown.spread = merged_spread(stay, move, grown.spread, other.spread, squared)
    grown.size += other.size
    before = centres.offsets[grown.offset]
    if other.offset:
        centres.offsets[other.offset, 0], centres.tally[_FREE_OFFSET] = (
            centres.tally[_FREE_OFFSET],
            other.offset,
        )
    if not grown.offset:
        grown.offset = _spare_offset(centres)
    after, step = centres.offsets[grown.offset], centres.scratch[0]
    for k in range(len(step)):
        step[k] = before[k] + move * step[k]
    for k in range(len(step)):  # apart, as a loop whose arrays overlap is not vectorised
        after[k] = step[k]
    _redraw(centres, kept)
    centres.sketches[gone, sk.NORM] = sk.GONE


@inlined
def _spare_offset(centres: Centres) -> int:
    row = centres.tally[_FREE_OFFSET]
    if row:
        centres.tally[_FREE_OFFSET] = centres.offsets[row, 0]
        return row
    centres.tally[_OFFSETS_USED] += 1
    return centres.tally[_OFFSETS_USED]
