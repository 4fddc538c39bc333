"""Keep the candidate lists of centres true: fill them from scans, sharpen them, pass them on.

An entry sharpens in steps, each taken only when needed: an inherited bound, the sketches' bound,
the exact distance. When the sketches cannot tell a whole list apart (near-duplicates, heavy ties),
the cluster gets a ceiling, and its next scan reports everything below for exact evaluation.
"""

import math

from numahac.arrays import Ints, Longs, signed, unsigned
from numahac.engines import space
from numahac.engines.candidates import (
    LONG,
    LOOSE,
    TIE,
    Lists,
    clear,
    expect_list,
    front,
    inherited,
    is_current,
    is_exact,
    offer,
    put,
    record_merge,
    stamp,
)
from numahac.engines.centres import sketches as sk
from numahac.engines.centres.clusters import (
    BOUND_UNIT,
    MOST_YOUNG,
    YOUNG,
    Centres,
    distance,
    expect,
    fuse,
    resolution,
    sketch_bound,
)
from numahac.engines.centres.shard import NO_KEY, key_bound, key_slot
from numahac.jit import helper, inlined, kernel
from numahac.linkages import inverts
from numahac.simd import as_word
from numahac.unionfind import find

HUNGRY_MEALS = 8  # merges on one list that mark a cluster as swallowing its neighbours
_SHARP = 1 + 2 * sk.SLACK  # a floor this far above a bound is usually above its distance
_AHEAD = 6  # hits whose lists are being fetched


@inlined
def limit_word(limit: float) -> int:
    """Return a header word that admits every pair whose distance is within `limit`."""
    return as_word(max(limit / BOUND_UNIT, sk.NEGLIGIBLE) * sk.GROW)


@inlined
def wants_exact_scan(lists: Lists, x: int) -> bool:
    return lists.heads[x].ceiling > lists.heads[x].floor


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
def _introduce(centres: Centres, lists: Lists, x: int, y: int) -> None:
    """Offer live y to x's list, at a bound close to their distance."""
    _offer_bound(centres, lists, x, y, sketch_bound(centres, x, y), False)


@inlined
def _foresee(centres: Centres, lists: Lists, x: int) -> None:
    """Start fetching what the out-of-date entries at the front of x's list will need."""
    head = lists.heads[x]
    for index in range(head.start + head.count - 1, head.start - 1, -1):
        entry = lists.entries[unsigned(index)]
        if is_current(lists, entry):
            break
        expect(centres, find(lists.parents, signed(entry.slot)), True)


@space.settle.of(Centres)
@helper
def _settle(centres: Centres, lists: Lists, x: int, exact_up_to: float) -> None:
    """Sharpen x's nearest entry until it is current, and exact or beyond `exact_up_to`."""
    head = lists.heads[x]
    _foresee(centres, lists, x)
    while head.count:
        entry = front(lists, x)
        current = is_current(lists, entry)
        if current and (is_exact(entry) or entry.bound > exact_up_to):
            return
        head.count -= 1
        y = find(lists.parents, signed(entry.slot))
        if y != x:
            bound = entry.bound if current else sketch_bound(centres, x, y)
            _offer_bound(centres, lists, x, y, bound, current)


@inlined
def _fill(centres: Centres, lists: Lists, x: int, epoch: int, keys: Longs) -> None:
    head = lists.heads[x]
    head.hungry = head.meals >= HUNGRY_MEALS or (head.hungry and head.meals == 0)
    has_eaten, head.meals, head.ceiling, before = head.meals > 1, 0, 0.0, head.floor
    clear(lists, x, key_bound(keys[len(keys) - 1]) * BOUND_UNIT, False)
    for rank in range(len(keys) - 2, -1, -1):
        if keys[rank] != NO_KEY:
            entry = lists.entries[head.start + head.count]
            put(entry, key_slot(keys[rank]), key_bound(keys[rank]) * BOUND_UNIT, 2 * epoch)
            head.count += 1
    if not head.count:
        return
    nearest, first = front(lists, x).bound, find(lists.parents, key_slot(keys[0]))
    reach = (head.floor - nearest) * LONG / len(keys) if head.floor < math.inf else -math.inf
    if head.hungry:
        head.ceiling = max(nearest + reach, 0.0)
    # The first test is a guess; the second catches a scan that repeats because it guessed wrong.
    if head.floor > max(nearest * _SHARP, before) and nearest > resolution(centres, x, first):
        return
    _settle(centres, lists, x, math.inf)
    if not head.count:  # any listed cluster gives a ceiling under which an exact scan finds one
        last = find(lists.parents, key_slot(keys[len(keys) - 1]))
        found = max(distance(centres, x, first), distance(centres, x, last))
        head.hungry |= has_eaten  # a hub amid a crowd: its neighbours are too close to rank
        head.ceiling = max(head.ceiling, found, found + reach / 2 if head.hungry else 0.0)


@kernel
def absorb(
    centres: Centres, lists: Lists, queries: Ints, epoch: int, nearest: Longs, hits: Ints
) -> None:
    """Take in a scan made after `epoch` merges. Others may have merged since, but no query has."""
    for index in range(len(queries)):
        x = signed(queries[index])
        head = lists.heads[x]
        head.exact = wants_exact_scan(lists, x)
        if head.exact:
            clear(lists, x, head.ceiling, head.hungry)
            head.ceiling = 0.0
        else:
            _fill(centres, lists, x, epoch, nearest[index])
    for hit in range(len(hits)):
        coming = signed(hits[min(hit + _AHEAD, len(hits) - 1), 0])
        expect_list(lists, coming)
        expect(centres, coming, False)
        x, y = signed(hits[hit, 0]), signed(hits[hit, 1])
        bound = key_bound(signed(hits[hit, 2]) << 32) * BOUND_UNIT
        if lists.changed[y] > 2 * epoch:
            y = find(lists.parents, y)
            bound = sketch_bound(centres, x, y)
        _offer_bound(centres, lists, x, y, bound, lists.heads[x].exact)
    for x in queries:
        lists.heads[x].exact = False
        if inverts(centres.rule):
            centres.sketches[x, sk.FLOOR] = limit_word(lists.heads[x].floor)
            centres.sketches[x, sk.PUBLISH] = 0


@space.must_scan.of(Centres)
@inlined
def _must_scan(centres: Centres) -> bool:
    return centres.tally[YOUNG] == MOST_YOUNG


@inlined
def _greet_young(centres: Centres, lists: Lists, newest: int) -> None:
    """Compare a new cluster with the others that are not published yet, and add it to them."""
    count = 0
    for x in centres.young[: centres.tally[YOUNG]]:
        if x != newest and lists.parents[x] == x:
            _introduce(centres, lists, newest, signed(x))
            centres.young[count] = x
            count += 1
    centres.young[count], centres.tally[YOUNG] = newest, count + 1
    centres.sketches[newest, sk.FLOOR] = limit_word(lists.heads[newest].floor)


@space.unite.of(Centres)
@helper
def _unite(
    centres: Centres, lists: Lists, kept: int, gone: int, height: float, lowest: float
) -> None:
    grown, other = lists.heads[kept], lists.heads[gone]
    taken = lists.entries[other.start : other.start + other.count]
    for index in range(len(taken)):
        expect(centres, find(lists.parents, signed(taken[index].slot)), True)
    sizes = (centres.clusters[kept].size, centres.clusters[gone].size, centres.least_size)
    beyond = max(other.floor, lowest)
    grown.floor = inherited(centres.rule, max(grown.floor, lowest), beyond, height, sizes)
    for index in range(grown.start, grown.start + grown.count):
        entry = lists.entries[index]
        # Too high for a cluster on both lists, but that one is introduced below.
        bound = inherited(centres.rule, max(entry.bound, lowest), beyond, height, sizes)
        entry.bound, entry.stamp = min(bound, grown.floor), LOOSE
    fuse(centres, kept, gone)
    record_merge(lists, kept, gone)
    grown.meals += 1
    for index in range(len(taken) - 1, -1, -1):
        y = find(lists.parents, signed(taken[index].slot))
        if y != kept:
            _introduce(centres, lists, kept, y)
    clear(lists, gone, math.inf, False)
    if inverts(centres.rule):
        _greet_young(centres, lists, kept)
