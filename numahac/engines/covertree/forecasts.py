"""Candidate lists under centroid and median, where a union may be nearer than either parent was.

A list holds for the clusters as they were when it was last complete, and the pair of two clusters
is the business of the later one. So a union needs a complete list at once. Without waiting for a
scan, it has two ways to one:

- A *forecast*: the union of a pair that will soon merge was scanned ahead, in an earlier batch.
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
    LONG,
    MERGES,
    SPARE_LISTS,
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
from numahac.engines.covertree.places import OWN, PARTNER
from numahac.engines.covertree.ranking import DISTANCE, SLOT, START, STOP
from numahac.jit import helper, inlined, kernel
from numahac.linkages import shares
from numahac.metrics.points import read_row, squared_norm

DEPTH = 2
WINDOW = 16  # clusters that the merge loop looks ahead

_MOST_MISSED = 128  # merges; to catch up with more would cost as much as a scan
_SMALL_SHARE = 1 / 8
_HUNGRY_MEALS = 4  # small clusters swallowed in quick succession, which mark a hub
_ROUND_DOWN = 1 - 2.0**-48

NOTE = record(
    complete=np.int32,  # the number of merges when the list last was
    partner=np.int32,  # in the forecast that this slot keeps
    made=np.int32,  # the number of merges when that was scanned
    batch=np.int32,  # the last in which this slot was expected to merge
    kept=np.int32,  # by the merge of this number
)
SLOT_BYTES = NOTE.itemsize + 16 * DEPTH
_AHEAD, _BATCHES = range(2)


class Forecasting(NamedTuple):
    rule: int
    clusters: Records
    centres: Centres
    notes: Records
    forecasts: Doubles  # at the lower slot of each pair, an answer
    ahead: Ints  # the clusters that the merge loop has looked at, nearest first
    tally: Longs


def new_forecasting(centres: Centres) -> Forecasting:
    slots = len(centres.clusters)
    notes, forecasts = np.zeros(slots, NOTE), np.empty((slots, DEPTH, 2))
    ahead, tally = np.empty(2 * WINDOW, np.int32), np.zeros(2, np.int64)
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
    if is_parked and state.tally[_AHEAD] < len(state.ahead):
        state.ahead[state.tally[_AHEAD]] = x
        state.tally[_AHEAD] += 1


@space.must_scan.of(Forecasting)
@inlined
def _must_scan(state: Forecasting) -> bool:
    return False


@inlined
def _is_recent(lists: Lists, merges: int) -> bool:
    return lists.tally[MERGES] - merges <= _MOST_MISSED


@inlined
def _has_forecast(state: Forecasting, lists: Lists, x: int, y: int) -> bool:
    note = state.notes[min(x, y)]
    is_unchanged = max(lists.changed[x], lists.changed[y]) <= 2 * note.made
    return note.partner == max(x, y) and is_unchanged and _is_recent(lists, note.made)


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
    if _has_forecast(state, lists, kept, gone):
        since = signed(notes[min(kept, gone)].made)
        _take_forecast(lists, kept, state.forecasts[min(kept, gone)], since)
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


@inlined
def _append(queries: Ints, count: int, x: int, y: int, depth: int) -> int:
    start = queries[count - 1, STOP] if count else 0
    queries[count, OWN], queries[count, PARTNER] = x, y
    queries[count, START], queries[count, STOP] = start, start + depth
    return count + 1


@kernel
def plan_batch(state: Forecasting, lists: Lists, needy: Ints, queries: Ints) -> int:
    """Write a query for each `needy` cluster, and for each likely union. Return their number."""
    notes, count, now = state.notes, signed(0), lists.tally[MERGES]
    usual = state.forecasts.shape[1]
    for x in needy:
        head, depth = lists.heads[x], usual
        if head.meals >= _HUNGRY_MEALS and (head.capacity == LONG or lists.tally[SPARE_LISTS]):
            depth = min(2 * head.meals, LONG)
        count = _append(queries, count, signed(x), signed(x), depth)
        notes[x].complete = now
    state.tally[_BATCHES] += 1
    for slot in state.ahead[: state.tally[_AHEAD]]:
        x = signed(slot)
        if not lists.heads[x].count or front(lists, x).bound > lists.heads[x].floor:
            continue
        y, batch = signed(front(lists, x).slot), state.tally[_BATCHES]
        if notes[x].batch == batch or notes[y].batch == batch:  # a nearer pair will change it
            continue
        notes[x].batch = notes[y].batch = batch
        is_hub = max(lists.heads[x].meals, lists.heads[y].meals) >= _HUNGRY_MEALS
        if not is_hub and not _has_forecast(state, lists, x, y):
            notes[min(x, y)].partner, notes[min(x, y)].made = max(x, y), now
            count = _append(queries, count, x, y, usual)
    state.tally[_AHEAD] = 0
    return count


@kernel
def keep_forecasts(state: Forecasting, queries: Ints, answer: Doubles) -> None:
    for query in queries:
        forecast = state.forecasts[min(query[OWN], query[PARTNER])]
        for row in range(len(forecast)):
            for column in range(2):
                forecast[row, column] = answer[query[START] + row, column]
