"""A shard: some of the sketches, laid out in tiles, and the scans that it answers.

A shard shares nothing with the merge loop but the arrays of a `Batch` and an `Answer`. Near
clusters are reported as keys, `bound bits << 32 | slot`, whose order is total: so the nearest of
several shards combine to the same answer however the clusters were dealt.
"""

from typing import NamedTuple

import numpy as np

from numahac.arrays import Ints, Longs, Singles, aligned_empty, signed, unsigned
from numahac.engines.centres.sketches import (
    CEILING,
    FLOOR,
    GONE,
    GROW,
    HEADER,
    LIGHTNESS,
    NEGLIGIBLE,
    NORM,
    PUBLISH,
    SLOT,
)
from numahac.engines.centres.tiles import LANES, ROWS, SPAN, screen_tile
from numahac.jit import helper, inlined, kernel
from numahac.simd import as_float, as_word, insert_sorted, lowest_bit

_UNBOUNDED = int(np.float32(np.inf).view(np.int32))
NO_KEY = _UNBOUNDED << 32

_CACHED_BYTES = 192 * 1024  # tiles that stay in the level-2 cache while every query passes


class Batch(NamedTuple):
    """What changed since the last batch, and the clusters that need neighbours."""

    moved: Ints  # whole sketches
    notes: Ints  # headers alone
    queries: Ints
    open_queries: int  # how many have a ceiling or are published, and so may cause hits


class Answer(NamedTuple):
    nearest: Longs  # for each query without a ceiling, its smallest keys, ascending
    hits: Ints  # rows of (slot that asked to hear, slot that it hears of, bound bits)


class _Panel(NamedTuple):
    tiles: Ints  # [tile, word, lane]; the sketches fill the first columns
    columns: Ints  # for each slot, its column, or -1
    nearest: Longs  # each column's smallest keys, during the first pass only


class _Sweep(NamedTuple):
    queries: Ints
    limits: Singles
    nearest: Longs
    hits: Ints
    bounds: Singles
    marks: Longs


@inlined
def key_bound(key: int) -> float:
    """Return the bound in a key, or in a hit's bits once shifted like one."""
    bound = as_float(key >> 32)
    return bound if bound > NEGLIGIBLE else 0.0


@inlined
def key_slot(key: int) -> int:
    return key & 0xFFFFFFFF


@inlined
def _limit_of(nearest: Longs, row: int) -> float:
    """Return a limit under which a tile marks every pair that could enter the row."""
    return as_float(nearest[row, unsigned(nearest.shape[1] - 1)] >> 32) * np.float32(GROW)


@inlined
def _place(column: int) -> tuple[int, int]:
    """Return a column's tile and lane. Unsigned, they index with no test for a negative."""
    return unsigned(column) // unsigned(LANES), unsigned(column) % unsigned(LANES)


@inlined
def _word(tiles: Ints, column: int, word: int) -> int:
    tile, lane = _place(column)
    return tiles[tile, word, lane]


@kernel
def _update(panel: _Panel, count: int, rows: Ints, adopt: bool) -> int:
    """Write the words of those `rows` that live here, or of all if `adopt`. Return the count."""
    tiles, columns = panel.tiles, panel.columns
    for row in range(len(rows)):
        slot = rows[row, SLOT]
        if adopt:
            columns[slot] = count
            count += 1
        column = columns[slot]
        if column < 0:
            continue
        tile, lane = _place(column)
        if rows[row, NORM] != GONE:
            for word in range(rows.shape[1]):
                tiles[tile, word, lane] = rows[row, word]
            if adopt:
                tiles[tile, FLOOR, lane] = as_word(_limit_of(panel.nearest, unsigned(column)))
            continue
        count -= 1  # the last column fills the hole
        for word in range(tiles.shape[1]):
            tiles[tile, word, lane] = _word(tiles, count, word)
        columns[tiles[tile, SLOT, lane]] = column
        columns[slot] = -1
        tiles[count // LANES, NORM, count % LANES] = GONE
    return count


@inlined
def _report(hits: Ints, found: int, listener: int, heard: int, bits: int) -> int:
    hits[found, 0], hits[found, 1], hits[found, 2] = listener, heard, bits
    return found + 1


@inlined
def _harvest(panel: _Panel, sweep: _Sweep, first: int, start: int, found: int) -> int:
    """Act on the marks of queries from `first` and columns from `start`, and clear them."""
    tiles, queries = panel.tiles, sweep.queries
    first_pass = len(panel.nearest) > 0
    busy = 0
    for word in range(ROWS * SPAN // 64):
        busy |= (sweep.marks[word] != 0) << word
    while busy:
        word = unsigned(lowest_bit(busy))
        busy &= busy - 1
        marks, sweep.marks[word] = sweep.marks[word], 0
        query = unsigned(first) + word // unsigned(SPAN // 64)
        if query >= unsigned(len(queries)):
            continue
        own, ceiling = queries[query, SLOT], as_float(queries[query, CEILING])
        lightness = as_float(queries[query, LIGHTNESS])
        while marks:
            place = word * unsigned(64) + unsigned(lowest_bit(marks))
            marks &= marks - 1
            column = unsigned(start) + place % unsigned(SPAN)
            tile, lane = _place(column)
            other = tiles[tile, SLOT, lane]
            bound = sweep.bounds[place] / (lightness + as_float(tiles[tile, LIGHTNESS, lane]))
            bound = max(bound, np.float32(NEGLIGIBLE))
            bits = signed(as_word(bound))
            if first_pass:  # both sides take the pair: a test would cost more than it saves
                if other > own:
                    insert_sorted(sweep.nearest, query, bits << 32 | other)
                    insert_sorted(panel.nearest, column, bits << 32 | own)
                    tiles[tile, FLOOR, lane] = as_word(_limit_of(panel.nearest, column))
                continue
            if ceiling == 0:
                insert_sorted(sweep.nearest, query, bits << 32 | other)
            elif bound <= ceiling:
                found = _report(sweep.hits, found, own, other, bits)
            if queries[query, PUBLISH] and bound <= as_float(tiles[tile, FLOOR, lane]):
                found = _report(sweep.hits, found, other, own, bits)
        sweep.limits[query] = min(sweep.limits[query], _limit_of(sweep.nearest, query))
    return found


@helper
def _columns_up_to(tiles: Ints, count: int, slot: int) -> int:
    """Count the columns whose slot is at most `slot`; in the first pass they ascend."""
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if _word(tiles, middle, SLOT) <= slot else (low, middle)
    return low


@kernel
def _sweep(panel: _Panel, count: int, sweep: _Sweep) -> tuple[int, int]:
    """Meet queries and columns: in the first pass, only later slots. Return hits and pairs."""
    tiles, queries = panel.tiles, sweep.queries
    first_pass = len(panel.nearest) > 0
    pairs = count * len(queries)
    for query in range(len(queries)):
        ceiling = as_float(queries[query, CEILING])
        sweep.limits[query] = ceiling if ceiling > 0 else _limit_of(sweep.nearest, unsigned(query))
        if first_pass:
            pairs -= _columns_up_to(tiles, count, queries[query, SLOT])
            column = panel.columns[queries[query, SLOT]]
            if column >= 0:  # its column has met earlier slots, and knows what is too far
                sweep.limits[query] = min(
                    sweep.limits[query], as_float(_word(tiles, column, FLOOR))
                )
    begin = _columns_up_to(tiles, count, queries[0, SLOT]) // LANES if first_pass else 0
    end = (count + LANES - 1) // LANES
    most = max(1, min(SPAN // LANES, _CACHED_BYTES // (4 * LANES * tiles.shape[1])))
    found, span = signed(0), 1
    while begin < end:
        stop = min(end, begin + span)
        for first in range(0, len(queries), ROWS):
            if (
                first_pass
                and _word(tiles, min(count, stop * LANES) - 1, SLOT) <= queries[first, SLOT]
            ):
                break
            for tile in range(begin, stop):
                at = (tile - begin) * LANES
                screen_tile(
                    queries, sweep.limits, first, tiles[tile], sweep.bounds, sweep.marks, at
                )
            found = _harvest(panel, sweep, first, begin * LANES, found)
        begin, span = stop, min(most, 2 * span)  # short at first, while the limits fall quickly
    return found, pairs


@kernel
def keep_nearest(nearest: Longs, rows: Ints, rivals: Longs) -> None:
    """Fold each row of `rivals` into the row of `nearest` that `rows` names."""
    for index in range(len(rows)):
        for key in rivals[index]:
            if key >= nearest[rows[index], nearest.shape[1] - 1]:
                break
            insert_sorted(nearest, rows[index], key)


def combine_nearest(parts: list[Longs]) -> Longs:
    """Return the nearest among several tables for the same queries."""
    rows = np.arange(len(parts[0]), dtype=np.int32)
    for part in parts[1:]:
        keep_nearest(parts[0], rows, part)
    return parts[0]


def combine(answers: list[Answer]) -> Answer:
    """Return the answer of several shards together."""
    if len(answers) == 1:
        return answers[0]
    nearest, hits = zip(*answers, strict=True)
    return Answer(combine_nearest(list(nearest)), np.concatenate(hits))


def no_neighbors(rows: int, depth: int) -> Longs:
    nearest = aligned_empty((rows, depth), np.int64)
    nearest.fill(NO_KEY)
    return nearest


class Shard:
    """Some of `slots` sketches. Call `adopt`, `meet`, `end_first_pass`, and then `scan`.

    `nearest` has a row of keys for each sketch that it may adopt, which the first pass improves.
    """

    def __init__(self, slots: int, words: int, nearest: Longs) -> None:
        tiles = aligned_empty((len(nearest) // LANES + 1, words, LANES), np.int32)
        tiles[:, :HEADER] = GONE
        self._panel = _Panel(tiles, np.full(slots, -1, np.int32), nearest)
        self._hits = np.empty((0, 3), np.int32)
        self._count = 0
        self.pairs = 0

    def adopt(self, sketches: Ints) -> None:
        """Take sketches, in ascending order of slot."""
        self._count = _update(self._panel, self._count, sketches, True)

    def meet(self, sketches: Ints, nearest: Longs | None = None) -> Answer:
        """Meet `sketches`: in the first pass, with later slots only, and for both sides' good.

        `nearest`, their keys so far, is improved in place.
        """
        if nearest is None:
            nearest = no_neighbors(len(sketches), self._panel.nearest.shape[1])
        bounds, marks = np.empty(ROWS * SPAN, np.float32), np.zeros(ROWS * SPAN // 64, np.int64)
        limits = np.empty(len(sketches), np.float32)
        sweep = _Sweep(sketches, limits, nearest, self._hits, bounds, marks)
        found, pairs = _sweep(self._panel, self._count, sweep)
        self.pairs += pairs
        return Answer(nearest, self._hits[:found])

    def end_first_pass(self) -> tuple[Ints, Longs]:
        """Return the slots here, and the nearest that each has met."""
        tiles, nearest = self._panel.tiles, self._panel.nearest
        tiles[:, FLOOR] = 0
        self._panel = self._panel._replace(nearest=nearest[:0].copy())
        return tiles[:, SLOT].ravel()[: self._count], nearest[: self._count]

    def update(self, batch: Batch) -> None:
        """Get ready to `meet` the queries. If none is open, several threads may do that at once."""
        self._count = _update(self._panel, self._count, batch.moved, False)
        self._count = _update(self._panel, self._count, batch.notes, False)
        most_hits = 2 * batch.open_queries * self._count
        if most_hits > len(self._hits):
            self._hits = np.empty((2 * most_hits, 3), np.int32)  # few pages are ever touched

    def scan(self, batch: Batch) -> Answer:
        self.update(batch)
        return self.meet(batch.queries)
