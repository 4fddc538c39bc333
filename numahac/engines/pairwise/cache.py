"""Decide which working rows are kept, and where. The rows themselves are the shards'.

A scan leaves a row: the cluster's mean to every cluster then alive. When the cluster, or one that
has swallowed it, is scanned again, that row stands in for its members. Rows only get shorter, so a
freed place fits any later row. Under the budget, the rows of the smallest clusters go first.

What is kept does not depend on the number of shards, so neither do the roundings.
"""

from typing import NamedTuple

import numpy as np

from numahac.arrays import Ints, Longs, Record, Records, record, signed
from numahac.engines.candidates import MERGES, Lists
from numahac.jit import inlined, kernel
from numahac.unionfind import find

# Columns of a batch's jobs and parts.
SLOT, OWNER, OFFSET, EPOCH = range(4)

_FREE, _SPENT = -1, -2  # in place of a slot; a spent row is still being read in this batch
_PLACE = record(slot=np.int32, members=np.int32, epoch=np.int32, owner=np.int32, offset=np.int64)


class Cache(NamedTuple):
    places: Records
    wanted: Ints  # for each slot, the last batch in which it was a query
    ends: Longs  # of each shard's used bytes
    tally: Longs  # places, bytes left, batches


def new_cache(slots: int, budget: int, shards: int) -> Cache:
    places, wanted = np.empty(2 * slots, _PLACE), np.zeros(slots, np.int32)
    return Cache(places, wanted, np.zeros(shards, np.int64), np.array([0, budget, 0]))


def room(cache: Cache, columns: int) -> int:
    """Return how many new rows fit in one batch, while half of the older ones stay."""
    places, bytes_left, _ = cache.tally.tolist()
    return (places + 1) // 2 + bytes_left // (8 * columns)


@inlined
def _find_place(cache: Cache, start: int, row_bytes: int, now: int) -> int:
    """Return a free place from `start`, a new one, or that of the smallest older row."""
    places, count = cache.places, cache.tally[0]
    for index in range(start, count):
        if places[index].slot == _FREE:
            return index
    if cache.tally[1] >= row_bytes:
        owner = count % len(cache.ends)
        places[count].owner, places[count].offset = owner, cache.ends[owner]
        cache.ends[owner] += row_bytes
        cache.tally[0], cache.tally[1] = count + 1, cache.tally[1] - row_bytes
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
    out[SLOT], out[OWNER], out[OFFSET], out[EPOCH] = (
        place.slot,
        place.owner,
        place.offset,
        place.epoch,
    )


@kernel
def assign(cache: Cache, lists: Lists, clusters: Records, queries: Ints, table: Longs) -> int:
    """List in `table` a place for each query's row, then their parts' kept rows. Count those."""
    now, places = lists.tally[MERGES], cache.places
    cache.tally[2] += 1
    for place in places[: cache.tally[0]]:
        if place.slot == _SPENT:
            place.slot = _FREE
    start = signed(0)
    for row in range(len(queries)):
        index = _find_place(cache, start, 8 * (len(clusters) - now), now)
        start = max(start, index + 1)
        place, x = places[index], queries[row]
        place.slot, place.members, place.epoch = x, clusters[x].members, -1
        cache.wanted[x] = cache.tally[2]
        _describe(place, table[row])
    count = 0
    for place in places[: cache.tally[0]]:
        if place.slot < 0:
            continue
        if place.epoch < 0:
            place.epoch = now
        elif cache.wanted[find(lists.parents, signed(place.slot))] == cache.tally[2]:
            _describe(place, table[len(queries) + count])
            place.slot = _SPENT
            count += 1
    return count
