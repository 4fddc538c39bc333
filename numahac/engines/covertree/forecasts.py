"""Candidate lists under centroid and median, where a union may be nearer than either parent was.

A list holds for the clusters as they were when it was last complete, and the pair of two clusters
is the business of the later one. So a union needs a complete list at once. Without waiting for a
scan, it has two ways to one:

- A *forecast*: the union of a pair that will soon merge was scanned ahead, in an earlier batch.
  If it found a cluster near enough to be next, the union with that was scanned too, and so on.
- *Drift*: a large cluster hardly moves, so its own list still holds, less the distance moved.

Either way it is then compared with the few clusters that have changed since.

The pair of two points is the business of the one nearer to the middle of the data. So an outlier,
whose search would pass through most of the tree, looks only at those that are more remote still.
"""

import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, Records, record, signed
from numahac.engines import space
from numahac.engines.candidates import (
    MERGES,
    Lists,
    clear,
    front,
    is_current,
    is_exact,
    nearest_bound,
    offer,
    record_merge,
    stamp,
)
from numahac.engines.centres.clusters import EVALUATIONS, Centres, distance, fuse
from numahac.engines.covertree.ranking import DISTANCE, SLOT
from numahac.jit import helper, inlined, kernel
from numahac.linkages import shares
from numahac.metrics.points import read_row, squared_norm
from numahac.spatial.covertree.nodes import NONE

DEPTH = 2
WINDOW = 32  # clusters that the merge loop looks ahead

_MOST_MISSED = 128  # merges; to catch up with more would cost as much as a scan
_SMALL_SHARE = 1 / 8
_ROUND_DOWN = 1 - 2.0**-48

NOTE = record(
    complete=np.int32,  # the number of merges when the list last was
    born=np.int64,  # the serial number of the forecast that foresaw this cluster, or 0
    batch=np.int32,  # the last in which this slot was expected to merge
    kept=np.int32,  # by the merge of this number
    # The forecast that this slot holds is of its union with a live `partner`; or, if that is
    # `NONE`, with the cluster that the forecast which it `follows` foresees.
    serial=np.int64,
    follows=np.int64,
    partner=np.int32,
    made=np.int32,  # the number of merges when it was scanned
)
SLOT_BYTES = NOTE.itemsize + 16 * DEPTH
AHEAD, BATCHES, SERIALS = range(3)


class Forecasting(NamedTuple):
    rule: int
    clusters: Records
    centres: Centres
    notes: Records
    forecasts: Doubles  # for each slot, the answer to the forecast that it holds
    ahead: Ints  # the clusters that the merge loop has looked at, nearest first
    tally: Longs


def new_forecasting(centres: Centres) -> Forecasting:
    slots = len(centres.clusters)
    notes, forecasts = np.zeros(slots, NOTE), np.empty((slots, DEPTH, 2))
    ahead, tally = np.empty(2 * WINDOW, np.int32), np.zeros(3, np.int64)
    return Forecasting(centres.rule, centres.clusters, centres, notes, forecasts, ahead, tally)


@kernel
def measure_remoteness(centres: Centres, remoteness: Doubles) -> None:
    gap, middle = centres.scratch[0], centres.scratch[2]
    for slot in range(len(remoteness)):
        read_row(centres.points, signed(centres.clusters[slot].anchor), gap)
        for k in range(len(gap)):
            gap[k] -= middle[k]
        remoteness[slot] = squared_norm(gap)
    centres.tally[EVALUATIONS] += len(remoteness)


@inlined
def _compare(state: Forecasting, lists: Lists, x: int, y: int) -> None:
    offer(lists.heads, lists.entries, x, y, distance(state.centres, x, y), stamp(lists, True))


@space.settle.of(Forecasting)
@helper
def _settle(state: Forecasting, lists: Lists, x: int, exact_up_to: float) -> None:
    head, before = lists.heads[x], nearest_bound(lists, x)
    while head.count:
        entry = front(lists, x)
        current = is_current(lists, entry)
        if current and is_exact(entry):
            break
        head.count -= 1
        if current:
            _compare(state, lists, x, signed(entry.slot))
    is_parked = exact_up_to < 0 and nearest_bound(lists, x) <= before
    if is_parked and state.tally[AHEAD] < len(state.ahead):
        state.ahead[state.tally[AHEAD]] = x
        state.tally[AHEAD] += 1


@space.must_scan.of(Forecasting)
@inlined
def _must_scan(state: Forecasting) -> bool:
    return False


@inlined
def _is_recent(lists: Lists, merges: int) -> bool:
    return lists.tally[MERGES] - merges <= _MOST_MISSED


@inlined
def _is_fresh(state: Forecasting, lists: Lists, holder: int, x: int) -> bool:
    made = state.notes[holder].made
    return lists.changed[x] <= 2 * made and _is_recent(lists, made)


@inlined
def follows(state: Forecasting, lists: Lists, x: int, serial: int) -> bool:
    """Say whether x holds a forecast of its union with the cluster that another foresees."""
    note = state.notes[x]
    return note.partner == NONE and note.follows == serial and _is_fresh(state, lists, x, x)


@inlined
def holder_of(state: Forecasting, lists: Lists, x: int, y: int) -> int:
    """Return which of two live clusters holds a forecast of their union, or `NONE`."""
    for own, other in (x, y), (y, x):
        if follows(state, lists, own, state.notes[other].born):
            return own
        is_pair = state.notes[own].serial and state.notes[own].partner == other
        if is_pair and _is_fresh(state, lists, own, own) and _is_fresh(state, lists, own, other):
            return own
    return NONE


@inlined
def _drifted(squared: float, drift: float) -> float:
    return max(math.sqrt(squared) * _ROUND_DOWN - drift, 0.0) ** 2


@inlined
def _take_forecast(lists: Lists, x: int, forecast: Doubles, made: int) -> None:
    clear(lists, x, forecast[len(forecast) - 1, DISTANCE], False)
    for row in forecast:
        if row[DISTANCE] < math.inf:  # its stamp tells whether it has changed since
            offer(lists.heads, lists.entries, x, signed(row[SLOT]), row[DISTANCE], 2 * made + 1)


@space.unite.of(Forecasting)
@helper
def _unite(
    state: Forecasting, lists: Lists, kept: int, gone: int, height: float, lowest: float
) -> None:
    head, notes, now = lists.heads[kept], state.notes, lists.tally[MERGES]
    _, share = shares(state.rule, state.clusters[kept].size, state.clusters[gone].size)
    is_meal = share <= _SMALL_SHARE and _is_recent(lists, lists.changed[kept] // 2)
    head.meals = head.meals + 1 if is_meal else 0
    drift, since = share * math.sqrt(height) / _ROUND_DOWN, signed(notes[kept].complete)
    holder, notes[kept].born = holder_of(state, lists, kept, gone), 0
    if holder != NONE:
        since, notes[kept].born = signed(notes[holder].made), notes[holder].serial
        _take_forecast(lists, kept, state.forecasts[holder], since)
    elif lists.changed[kept] and _is_recent(lists, since) and _drifted(head.floor, drift) > height:
        head.floor = _drifted(head.floor, drift)
        for entry in lists.entries[head.start : head.start + head.count]:
            entry.bound, entry.stamp = _drifted(entry.bound, drift), entry.stamp & ~1
    else:
        since = now
        clear(lists, kept, 0.0, False)
    fuse(state.centres, kept, gone)
    record_merge(lists, kept, gone)
    clear(lists, gone, math.inf, False)
    for step in range(since, now):
        if lists.changed[notes[step].kept] == 2 * (step + 1):
            _compare(state, lists, kept, signed(notes[step].kept))
    notes[now].kept, notes[kept].complete = kept, now + 1
