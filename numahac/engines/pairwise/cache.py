"""Decide which working rows are kept, and where. The rows themselves are the shards'.

A scan leaves a row: the cluster's mean to every cluster then alive. The row stands in for the
cluster's members when it is scanned again, and when any other cluster is: so while rows fit, each
pair of points is measured once. Rows only get shorter, so a freed place fits any later row. Under
the budget, the rows of the smallest clusters go first.

Invariant: after each batch, a kept row is that of a live cluster as it then is. So no column of a
row mixes points that have a row with points that have none.

What is kept does not depend on the number of shards, so neither do the roundings.
"""

from typing import NamedTuple

import numpy as np

from numahac.arrays import Ints, Longs, Record, Records, record, signed
from numahac.engines.candidates import MERGES, Lists
from numahac.engines.pairwise.rows import EPOCH, OFFSET, OWNER, SLOT, header_bytes
from numahac.jit import inlined, kernel
from numahac.unionfind import find

_FREE, _SPENT = -1, -2  # in place of a slot; a spent row is still being read in this batch
_PLACE = record(slot=np.int32, members=np.int32, epoch=np.int32, owner=np.int32, offset=np.int64)
_PLACES, _BYTES_LEFT, _TURN = range(3)


class Cache(NamedTuple):
    header: int  # bytes before each row
    places: Records
    marks: Ints  # for each slot, the last turn in which it was marked
    ends: Longs  # of each shard's used bytes
    tally: Longs


def new_cache(slots: int, budget: int, shards: int) -> Cache:
    places, marks = np.empty(2 * slots, _PLACE), np.zeros(slots, np.int32)
    ends, tally = np.zeros(shards, np.int64), np.array([0, budget, 0])
    return Cache(header_bytes(slots), places, marks, ends, tally)


def room(cache: Cache, columns: int) -> int:
    """Return how many new rows fit in one batch, while half of the older ones stay."""
    places, bytes_left, _ = cache.tally.tolist()
    return (places + 1) // 2 + bytes_left // (cache.header + 8 * columns)


@inlined
def _new_turn(cache: Cache) -> int:
    cache.tally[_TURN] += 1
    return cache.tally[_TURN]


@inlined
def _is_outgrown(lists: Lists, place: Record) -> bool:
    return lists.changed[place.slot] > 2 * place.epoch


@kernel
def outgrown_first(cache: Cache, lists: Lists, queries: Ints, out: Ints) -> tuple[int, int]:
    """List the clusters that have outgrown a row, then the other queries. Return both ends."""
    turn, count = _new_turn(cache), 0
    for place in cache.places[: cache.tally[_PLACES]]:
        if place.slot >= 0 and _is_outgrown(lists, place):
            out[count] = x = find(lists.parents, signed(place.slot))
            count += cache.marks[x] != turn
            cache.marks[x] = turn
    outgrown = count
    for x in queries:
        out[count] = x
        count += cache.marks[x] != turn
    return outgrown, count


@kernel
def count_within(cache: Cache, lists: Lists, clusters: Records, queries: Ints, points: int) -> int:
    """Return how many queries it takes for those that have no row to hold so many `points`."""
    turn = _new_turn(cache)
    for place in cache.places[: cache.tally[_PLACES]]:
        if place.slot >= 0:
            cache.marks[find(lists.parents, signed(place.slot))] = turn
    for index in range(len(queries)):
        points -= 0 if cache.marks[queries[index]] == turn else clusters[queries[index]].members
        if points <= 0:
            return index + 1
    return len(queries)


@inlined
def _find_place(cache: Cache, start: int, row_bytes: int) -> int:
    """Return a free place from `start`, a new one, or that of the smallest older row."""
    places, count = cache.places, cache.tally[_PLACES]
    for index in range(start, count):
        if places[index].slot == _FREE:
            return index
    if cache.tally[_BYTES_LEFT] >= row_bytes:
        owner = count % len(cache.ends)
        places[count].owner, places[count].offset = owner, cache.ends[owner] + cache.header
        cache.ends[owner] += row_bytes
        cache.tally[_PLACES] += 1
        cache.tally[_BYTES_LEFT] -= row_bytes
        return count
    smallest = -1
    for index in range(count):
        if places[index].epoch >= 0 and (
            smallest < 0 or places[index].members < places[smallest].members
        ):
            smallest = index
    return smallest


@inlined
def _describe(place: Record, out: Longs) -> None:
    out[SLOT], out[OWNER] = place.slot, place.owner
    out[OFFSET], out[EPOCH] = place.offset, place.epoch


@kernel
def assign(
    cache: Cache, lists: Lists, clusters: Records, queries: Ints, table: Longs
) -> tuple[int, int]:
    """List in `table` a place for each query's row, then the kept rows that will be read.

    Return the end of the list, and how many of the queries' points have no row. If none, only the
    queries' own rows are read.
    """
    now, places, turn = lists.tally[MERGES], cache.places, _new_turn(cache)
    for x in queries:
        cache.marks[x] = turn
    for place in places[: cache.tally[_PLACES]]:
        if place.slot == _SPENT or (
            place.slot >= 0
            and _is_outgrown(lists, place)
            and cache.marks[find(lists.parents, signed(place.slot))] != turn
        ):
            place.slot = _FREE
    start, fresh = signed(0), 0
    for row in range(len(queries)):
        index = _find_place(cache, start, cache.header + 8 * (len(clusters) - now))
        start = max(start, index + 1)
        place, x = places[index], queries[row]
        place.slot, place.members, place.epoch = x, clusters[x].members, -1
        fresh += place.members
        _describe(place, table[row])
    end = len(queries)
    for are_parts in (True, False):
        for place in places[: cache.tally[_PLACES] if fresh else 0]:
            if place.slot < 0 or place.epoch < 0:
                continue
            if are_parts and cache.marks[find(lists.parents, signed(place.slot))] != turn:
                continue
            _describe(place, table[end])
            end += 1
            if are_parts:
                place.slot = _SPENT
                fresh -= place.members
    for place in places[: cache.tally[_PLACES]]:
        place.epoch = now if place.epoch < 0 else place.epoch
    return end, fresh
