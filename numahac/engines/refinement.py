"""Keep the candidate lists of centres true: fill them from scans, sharpen them, pass them on.

An entry sharpens in steps, each taken only when needed: an inherited bound, the sketches' bound,
the exact distance. When the sketches cannot tell a whole list apart (near-duplicates, heavy ties),
the cluster gets a ceiling, and its next scan reports everything below for exact evaluation.
"""

import math

import numpy as np

from numahac.arrays import Ints, Longs
from numahac.engines import sketches as sk
from numahac.engines.candidates import (
    LONG,
    LOOSE,
    MERGES,
    TIE,
    Lists,
    clear,
    expect_list,
    front,
    is_current,
    is_exact,
    offer,
    put,
    stamp,
)
from numahac.engines.centres import (
    BOUND_UNIT,
    Centres,
    distance,
    expect,
    fuse,
    resolution,
    sketch_bound,
)
from numahac.engines.shard import NO_KEY, key_bound, key_slot
from numahac.jit import helper, inlined, kernel
from numahac.linkages import WARD, merged_distance
from numahac.simd import as_word
from numahac.unionfind import find

HUNGRY_MEALS = 8  # merges on one list that mark a cluster as swallowing its neighbours
_SHARP = 1 + 2 * sk.SLACK  # a floor this far above a bound is usually above its distance
_AHEAD = 6  # hits whose lists are being fetched
_ROUND_DOWN = 1 - 2.0**-49  # covers the roundings of one Lance-Williams step


@inlined
def limit_word(limit: float) -> int:
    """Return a header word that admits every pair whose distance is within `limit`."""
    return as_word(max(limit / BOUND_UNIT, sk.NEGLIGIBLE) * sk.GROW)


@inlined
def wants_exact_scan(lists: Lists, x: int) -> bool:
    return lists.heads[x].ceiling > lists.heads[x].floor


@inlined
def ask(centres: Centres, lists: Lists, x: int) -> bool:
    """Make x's sketch a query. Return whether it asks for an exact scan."""
    exact = wants_exact_scan(lists, x)
    centres.sketches[x, sk.CEILING] = limit_word(lists.heads[x].ceiling) if exact else 0
    return exact


@inlined
def _offer_bound(centres: Centres, lists: Lists, x: int, y: int, bound: float, exact: bool) -> None:
    """Offer y to x's list; exactly if so told, or if the sketches' `bound` is too coarse."""
    if bound > lists.heads[x].floor * TIE:
        return
    exact = exact or bound <= resolution(centres, x, y)
    if exact:
        bound = distance(centres, x, y)
    offer(lists.heads, lists.entries, x, y, bound, stamp(lists, exact))


@inlined
def introduce(centres: Centres, lists: Lists, x: int, y: int) -> None:
    """Offer live y to x's list, at a bound close to their distance."""
    _offer_bound(centres, lists, x, y, sketch_bound(centres, x, y), False)


@inlined
def foresee(centres: Centres, lists: Lists, x: int) -> None:
    """Start fetching what the out-of-date entries at the front of x's list will need."""
    head = lists.heads[x]
    for index in range(head.start + head.count - 1, head.start - 1, -1):
        entry = lists.entries[np.uint64(index)]
        if is_current(lists, entry):
            break
        expect(centres, find(lists.parents, np.intp(entry.slot)), True)


@helper
def settle(centres: Centres, lists: Lists, x: int, exact_up_to: float) -> None:
    """Sharpen x's nearest entry until it is current, and exact or beyond `exact_up_to`."""
    head = lists.heads[x]
    foresee(centres, lists, x)
    while head.count:
        entry = front(lists, x)
        current = is_current(lists, entry)
        if current and (is_exact(entry) or entry.bound > exact_up_to):
            return
        head.count -= 1
        y = find(lists.parents, np.intp(entry.slot))
        if y != x:
            bound = entry.bound if current else sketch_bound(centres, x, y)
            _offer_bound(centres, lists, x, y, bound, current)


@inlined
def _fill(centres: Centres, lists: Lists, x: int, keys: Longs) -> None:
    head = lists.heads[x]
    head.hungry = head.meals >= HUNGRY_MEALS or (head.hungry and head.meals == 0)
    head.meals, head.ceiling, before = 0, 0.0, head.floor
    clear(lists, x, key_bound(keys[len(keys) - 1]) * BOUND_UNIT, False)
    for rank in range(len(keys) - 2, -1, -1):
        if keys[rank] != NO_KEY:
            entry = lists.entries[head.start + head.count]
            put(
                entry, key_slot(keys[rank]), key_bound(keys[rank]) * BOUND_UNIT, stamp(lists, False)
            )
            head.count += 1
    if not head.count:
        return
    nearest, first, last = front(lists, x).bound, key_slot(keys[0]), key_slot(keys[len(keys) - 1])
    if head.hungry and head.floor < math.inf:
        head.ceiling = nearest + (head.floor - nearest) * LONG / len(keys)
    # The first test is a guess; the second catches a scan that repeats because it guessed wrong.
    if head.floor > max(nearest * _SHARP, before) and nearest > resolution(centres, x, first):
        return
    settle(centres, lists, x, math.inf)
    if not head.count:  # any listed cluster gives a ceiling under which an exact scan finds one
        head.ceiling = max(head.ceiling, distance(centres, x, first), distance(centres, x, last))


@kernel
def absorb(centres: Centres, lists: Lists, queries: Ints, nearest: Longs, hits: Ints) -> None:
    """Take in the answer to a scan of the slots in `queries`."""
    for index in range(len(queries)):
        x = np.intp(queries[index])
        head = lists.heads[x]
        head.exact = wants_exact_scan(lists, x)
        if head.exact:
            clear(lists, x, head.ceiling, head.hungry)
            head.ceiling = 0.0
        else:
            _fill(centres, lists, x, nearest[index])
    for hit in range(len(hits)):
        coming = np.intp(hits[min(hit + _AHEAD, len(hits) - 1), 0])
        expect_list(lists, coming)
        expect(centres, coming, False)
        x, y = np.intp(hits[hit, 0]), np.intp(hits[hit, 1])
        bound = key_bound(np.int64(hits[hit, 2]) << 32) * BOUND_UNIT
        _offer_bound(centres, lists, x, y, bound, lists.heads[x].exact)
    for x in queries:
        lists.heads[x].exact = False


@inlined
def _inherited(
    rule: int, to_a: float, to_b: float, height: float, sizes: tuple[float, float, float]
) -> float:
    """Bound the distance to a union below; `sizes` are the parents' and the smallest there is."""
    bound = merged_distance(rule, to_a, to_b, height, sizes[0], sizes[1], sizes[2])
    if rule == WARD:  # monotone in the third cluster's size, so least at one end
        bound = min(bound, to_a + to_b - height)
    return bound * _ROUND_DOWN


@helper
def unite(
    centres: Centres, lists: Lists, kept: int, gone: int, height: float, lowest: float, least: float
) -> None:
    """Merge `gone` into `kept`, at `height`. No two clusters are nearer than `lowest`."""
    grown, other = lists.heads[kept], lists.heads[gone]
    taken = lists.entries[other.start : other.start + other.count]
    for index in range(len(taken)):
        expect(centres, find(lists.parents, np.intp(taken[index].slot)), True)
    sizes = (centres.clusters[kept].size, centres.clusters[gone].size, least)
    beyond = max(other.floor, lowest)
    grown.floor = _inherited(centres.rule, max(grown.floor, lowest), beyond, height, sizes)
    for index in range(grown.start, grown.start + grown.count):
        entry = lists.entries[index]
        # Too high for a cluster on both lists, but that one is introduced below.
        bound = _inherited(centres.rule, max(entry.bound, lowest), beyond, height, sizes)
        entry.bound, entry.stamp = min(bound, grown.floor), LOOSE
    fuse(centres, kept, gone)
    lists.tally[MERGES] += 1
    lists.changed[kept] = lists.changed[gone] = stamp(lists, False)
    grown.meals += 1
    lists.parents[gone] = kept
    for index in range(len(taken) - 1, -1, -1):
        y = find(lists.parents, np.intp(taken[index].slot))
        if y != kept:
            introduce(centres, lists, kept, y)
    clear(lists, gone, math.inf, False)
