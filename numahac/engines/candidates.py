"""Each cluster's short list of candidate neighbours, and its floor.

Invariant: a cluster is no nearer than the smallest bound among the entries that lead to it, or,
if none does, than the floor. An entry leads to the cluster that has swallowed its slot.
"""

from typing import NamedTuple

import numpy as np

from numahac.arrays import Ints, Longs, Record, Records, record, unsigned
from numahac.jit import helper, inlined, kernel
from numahac.linkages import WARD, merged_distance
from numahac.simd import prefetch

TIE = 1 + 1e-12  # distances within this factor are ties; float64 noise is far smaller

LONG = 512  # length of the list of a cluster that swallows its neighbours one by one

_ROUND_DOWN = 1 - 2.0**-49  # covers the roundings of one Lance-Williams step

LOOSE = -2  # stamp of an inherited bound. Otherwise: 2 * merges so far, plus 1 if exact

ENTRY = record(bound=np.float64, slot=np.int32, stamp=np.int32)
_ENTRY_BYTES = ENTRY.itemsize
HEAD = record(
    floor=np.float64,
    ceiling=np.float64,  # if above the floor, the next scan is to be exact, up to here
    start=np.int64,  # the entries lie from here, the nearest last
    count=np.int32,
    capacity=np.int32,
    meals=np.int32,  # merges since the last scan
    hungry=np.bool_,
    exact=np.bool_,  # whether the last scan was
)
MERGES, SPARE_LISTS = range(2)


class Lists(NamedTuple):
    heads: Records
    # Apart from the heads, as these are read for every entry and should stay in the cache.
    parents: Ints  # a live cluster is its own
    changed: Ints  # entries stamped before this are out of date
    entries: Records  # a list for each slot, then the long lists
    capacity: int
    tally: Longs  # MERGES, SPARE_LISTS, then the starts of the spare long lists


def _long_lists(slots: int) -> int:
    return slots // (2 * LONG)


def list_bytes(slots: int, capacity: int) -> int:
    """Return the memory of the lists, and of the loop that runs on them."""
    entries = slots * capacity + _long_lists(slots) * LONG
    return entries * _ENTRY_BYTES + slots * (HEAD.itemsize + 128)


def new_lists(slots: int, capacity: int) -> Lists:
    spare = _long_lists(slots)
    entries = np.empty(slots * capacity + spare * LONG, ENTRY)
    parents, changed = np.arange(slots, dtype=np.int32), np.zeros(slots, np.int32)
    lists = Lists(
        np.zeros(slots, HEAD), parents, changed, entries, capacity, np.zeros(2 + spare, np.int64)
    )
    _open(lists)
    return lists


@kernel
def _open(lists: Lists) -> None:
    for slot in range(len(lists.heads)):
        head = lists.heads[slot]
        head.start, head.capacity = slot * lists.capacity, lists.capacity
    lists.tally[SPARE_LISTS] = len(lists.tally) - 2
    for index in range(lists.tally[SPARE_LISTS]):
        lists.tally[2 + index] = len(lists.heads) * lists.capacity + index * LONG


@inlined
def clear(lists: Lists, x: int, floor: float, long: bool) -> None:
    """Empty a list, and make it long if that is wanted and one is spare."""
    head, tally = lists.heads[x], lists.tally
    if head.capacity == LONG:
        tally[2 + tally[SPARE_LISTS]] = head.start
        tally[SPARE_LISTS] += 1
    head.count, head.floor = 0, floor
    head.start, head.capacity = x * lists.capacity, lists.capacity
    if long and tally[SPARE_LISTS]:
        tally[SPARE_LISTS] -= 1
        head.start, head.capacity = tally[2 + tally[SPARE_LISTS]], LONG


@inlined
def expect_list(lists: Lists, x: int) -> None:
    """Start fetching x's head and, unless its list is a long one, its entries."""
    prefetch(lists.heads, x)
    for index in range(0, lists.capacity + 1, 64 // _ENTRY_BYTES):
        prefetch(lists.entries, x * lists.capacity + index)


@inlined
def front(lists: Lists, x: int) -> Record:
    """Return the nearest entry of a list that has one."""
    return lists.entries[unsigned(lists.heads[x].start + lists.heads[x].count - 1)]


@inlined
def nearest_bound(lists: Lists, x: int) -> float:
    head = lists.heads[x]
    return min(front(lists, x).bound, head.floor) if head.count else head.floor


@inlined
def is_current(lists: Lists, entry: Record) -> bool:
    return entry.stamp >= lists.changed[np.uint32(entry.slot)]


@inlined
def is_exact(entry: Record) -> bool:
    return entry.stamp & 1 == 1


@inlined
def stamp(lists: Lists, exact: bool) -> int:
    return 2 * lists.tally[MERGES] + exact


@inlined
def record_merge(lists: Lists, kept: int, gone: int) -> None:
    """Make every entry for either cluster out of date."""
    lists.tally[MERGES] += 1
    lists.changed[kept] = lists.changed[gone] = stamp(lists, False)
    lists.parents[gone] = kept


@inlined
def inherited(
    rule: int, to_a: float, to_b: float, height: float, sizes: tuple[float, float, float]
) -> float:
    """Bound the distance to a union below; `sizes` are the parents' and the least of a third."""
    bound = merged_distance(rule, to_a, to_b, height, sizes[0], sizes[1], sizes[2])
    if rule == WARD:  # monotone in the third cluster's size, so least at one end
        bound = min(bound, to_a + to_b - height)
    return bound * _ROUND_DOWN


@inlined
def put(entry: Record, slot: int, bound: float, when: int) -> None:
    entry.slot, entry.bound, entry.stamp = slot, bound, when


@inlined
def _copy(target: Record, source: Record) -> None:
    put(target, source.slot, source.bound, source.stamp)


@inlined
def _follows(entry: Record, slot: int, bound: float) -> bool:
    return entry.bound > bound or (entry.bound == bound and entry.slot > slot)


@helper
def offer(heads: Records, entries: Records, x: int, slot: int, bound: float, when: int) -> None:
    """List a live cluster, in place of any older entry; whatever does not fit lowers the floor."""
    head = heads[x]
    if bound > head.floor * TIE:
        return
    own = entries[head.start : head.start + head.count + 1]
    hole = 0
    while hole < head.count and own[hole].slot != slot:
        hole += 1
    if hole == head.capacity:
        if not _follows(own[0], slot, bound):
            head.floor = min(head.floor, bound)
            return
        head.floor, hole = min(head.floor, own[0].bound), 0
    elif hole == head.count:
        head.count += 1
    while hole + 1 < head.count and _follows(own[hole + 1], slot, bound):
        _copy(own[hole], own[hole + 1])
        hole += 1
    while hole > 0 and not _follows(own[hole - 1], slot, bound):
        _copy(own[hole], own[hole - 1])
        hole -= 1
    put(own[hole], slot, bound, when)
