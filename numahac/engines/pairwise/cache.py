"""Decide which working rows are kept, and where. The rows themselves are the shards'.

A scan leaves a row: the cluster's mean to every cluster then alive. The row stands in for the
cluster's members when it is scanned again, and when any other cluster is: so while rows fit, each
pair of points is measured once. Rows only get shorter, so a freed place fits any later row, or
several. Under the budget, the rows of the smallest clusters go first.

Invariant: after each batch, a kept row is that of a live cluster as it then is. So no column of a
row mixes points that have a row with points that have none.

What is kept does not depend on the number of shards, so neither do the roundings.
"""

import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, Record, Records, record, signed
from numahac.engines.candidates import MERGES, Lists, nearest_bound
from numahac.engines.pairwise.rows import EPOCH, OFFSET, OWNER, SLOT, header_bytes
from numahac.jit import inlined, kernel
from numahac.unionfind import find

_FREE, _SPENT = -1, -2  # in place of a slot; a spent row is still being read in this batch
_PLACE = record(
    slot=np.int32,
    members=np.int32,
    epoch=np.int32,
    owner=np.int32,
    offset=np.int64,
    size=np.int64,
)
_PLACES, _BYTES_LEFT, _TURN = range(3)


class Cache(NamedTuple):
    header: int  # bytes before each row
    places: Records
    marks: Ints  # for each slot, the last turn in which it was marked
    counts: Ints  # work space, by slot
    ends: Longs  # of each shard's used bytes
    tally: Longs


def new_cache(slots: int, budget: int, shards: int) -> Cache:
    places, (marks, counts) = np.empty(2 * slots, _PLACE), np.zeros((2, slots), np.int32)
    ends, tally = np.zeros(shards, np.int64), np.array([0, budget, 0])
    return Cache(header_bytes(slots), places, marks, counts, ends, tally)


def _unused(cache: Cache, columns: int) -> int:
    return int(cache.tally[_BYTES_LEFT]) // (cache.header + 8 * columns)


def is_full(cache: Cache) -> bool:
    return not _unused(cache, len(cache.marks))


def room(cache: Cache, columns: int) -> int:
    """Return how many new rows fit in one batch, while half of the older ones stay."""
    return (int(cache.tally[_PLACES]) + 1) // 2 + _unused(cache, columns)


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


@inlined
def _mark_holders(cache: Cache, lists: Lists) -> int:
    turn = _new_turn(cache)
    for place in cache.places[: cache.tally[_PLACES]]:
        if place.slot >= 0:
            cache.marks[find(lists.parents, signed(place.slot))] = turn
    return turn


@kernel
def count_fresh(cache: Cache, lists: Lists, clusters: Records, queries: Ints, out: Longs) -> None:
    """Write how many of each query's points no row stands in for."""
    for x in queries:
        cache.counts[x] = clusters[x].members
    for place in cache.places[: cache.tally[_PLACES]]:
        if place.slot >= 0:
            cache.counts[find(lists.parents, signed(place.slot))] -= place.members
    for index in range(len(queries)):
        out[index] = cache.counts[queries[index]]


@kernel
def _key_rowless(cache: Cache, lists: Lists, others: Ints, keys: Doubles) -> None:
    turn = _mark_holders(cache, lists)
    for x in others:
        cache.marks[x] = turn
    for x in range(len(keys)):
        is_rowless = lists.parents[x] == x and cache.marks[x] != turn
        keys[x] = nearest_bound(lists, x) if is_rowless else math.inf


def needed_soon(cache: Cache, lists: Lists, queries: Ints, count: int) -> Ints:
    """Return the clusters, besides `queries`, that are next to merge and have no row."""
    keys = np.empty(len(cache.marks))
    _key_rowless(cache, lists, queries, keys)
    last = np.partition(keys, min(count, len(keys) - 1))[min(count, len(keys) - 1)]
    soon = np.flatnonzero((keys <= last) & (keys < math.inf))
    return soon[keys[soon].argsort(kind="stable")[:count]].astype(np.int32)


@kernel
def _release(cache: Cache, lists: Lists, queries: Ints, worths: Doubles) -> int:
    """Free the places that are not to be read again, count them, and rate the others."""
    turn, free = _new_turn(cache), 0
    size = cache.header + 8 * (len(cache.marks) - lists.tally[MERGES])
    for x in queries:
        cache.marks[x] = turn
    for index in range(len(worths)):
        place, worths[index] = cache.places[index], math.inf
        if place.slot >= 0:
            x = find(lists.parents, signed(place.slot))
            if cache.marks[x] == turn:
                worths[index] = len(cache.marks) + place.members
            elif _is_outgrown(lists, place):
                place.slot = _FREE
            else:  # among equals, the one that is needed last
                bound = math.log(max(nearest_bound(lists, x), 1e-300))
                worths[index] = place.members + 0.4 - min(bound, 800.0) / 2000
        if place.slot < 0:
            place.slot, free = _FREE, free + 1
            while place.size >= 2 * size and cache.tally[_PLACES] < len(cache.marks):
                place.size -= size
                _add_place(cache, signed(place.owner), place.offset + place.size, size)
                free += 1
    return free


def assign(
    cache: Cache, lists: Lists, clusters: Records, queries: Ints
) -> tuple[Longs, Longs, int]:
    """Return a place for each query's row, the kept rows to read, and the count of fresh points.

    The kept rows are in order, latest first. Without fresh points, they are only the queries' own.
    """
    worths, columns = np.empty(cache.tally[_PLACES]), len(clusters) - lists.tally[MERGES]
    free = _release(cache, lists, queries, worths)
    lacking = len(queries) - free - _unused(cache, columns)
    if lacking > 0:
        cache.places["slot"][worths.argsort(kind="stable")[:lacking]] = _FREE
    table = np.empty((len(queries) + len(worths), 4), np.int64)
    end, fresh = _assign(cache, lists, clusters, queries, table)
    kept = table[len(queries) : end]
    return table[: len(queries)], kept.take((-kept[:, EPOCH]).argsort(kind="stable"), axis=0), fresh


@inlined
def _add_place(cache: Cache, owner: int, offset: int, size: int) -> None:
    place = cache.places[cache.tally[_PLACES]]
    place.slot, place.epoch, place.owner, place.offset, place.size = _FREE, 0, owner, offset, size
    cache.tally[_PLACES] += 1


@inlined
def _take_place(cache: Cache, start: int, size: int) -> int:
    """Return a free place from `start`, or a new one."""
    count = cache.tally[_PLACES]
    for index in range(start, count):
        if cache.places[index].slot == _FREE:
            return index
    owner = count % len(cache.ends)
    _add_place(cache, owner, cache.ends[owner] + cache.header, size)
    cache.ends[owner] += size
    cache.tally[_BYTES_LEFT] -= size
    return count


@inlined
def _describe(place: Record, out: Longs) -> None:
    out[SLOT], out[OWNER] = place.slot, place.owner
    out[OFFSET], out[EPOCH] = place.offset, place.epoch


@kernel
def _assign(
    cache: Cache, lists: Lists, clusters: Records, queries: Ints, table: Longs
) -> tuple[int, int]:
    now, places, turn = lists.tally[MERGES], cache.places, cache.tally[_TURN]
    start, fresh = signed(0), 0
    for row in range(len(queries)):
        index = _take_place(cache, start, cache.header + 8 * (len(clusters) - now))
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
