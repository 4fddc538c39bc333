"""Build the rows of a batch, as weighted sums or maxima in a fixed order. No column is written.

A query's row starts from the kept rows of its parts. Its other points are *fresh*. Each of those is
a lane of a tile, and meets every cluster through that cluster's kept rows, the *donors*, and
through its points that have none, which are measured *directly*.
"""

from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, Records, record, signed, spread_rows, unsigned
from numahac.engines.pairwise.rows import (
    EPOCH,
    OFFSET,
    OWNER,
    SLOT,
    History,
    catch_up,
    column_of,
    folded,
    header_of,
    walk_back,
)
from numahac.jit import helper, inlined, kernel
from numahac.simd import doubles_at, longs_at, lowest_bit, prefetch_address

LANES = 256
_STAGED = 16  # columns whose sums go to the rows together

_DONOR = record(row=np.int64, share=np.float64, label=np.int32, epoch=np.int32, age=np.int32)


class Work(NamedTuple):
    blocks: Longs  # the address of each shard's rows
    bytes_by_owner: Longs  # read or written there
    targets: Longs  # for each of today's columns, the address of its row, if it is being built here
    # Labels and shares of the columns of one epoch:
    labels: Ints
    shares: Doubles
    # In order of column, with the end of each column's:
    direct: Longs
    ends: Ints
    fresh: Longs
    sums: Doubles  # [staged column, lane]; all zero between groups of lanes


def new_work(slots: int, blocks: Longs) -> Work:
    (targets, direct, fresh), (labels, ends) = (
        np.empty((3, slots + 1), np.int64),
        np.empty((2, slots + 1), np.int32),
    )
    sums = spread_rows(_STAGED, LANES)
    sums.fill(0)
    return Work(
        blocks, np.zeros_like(blocks), targets, labels, np.empty(slots), direct, ends, fresh, sums
    )


def new_donors(count: int) -> Records:
    return np.empty(count, _DONOR)


@helper
def fold_row(
    rule: int, out: Doubles, share: float, row: Doubles, labels: Ints, shares: Doubles
) -> None:
    for k in range(len(row)):
        label = np.uint32(labels[k])
        out[label] = folded(rule, out[label], share * shares[k], row[k])


@inlined
def _describe_columns(history: History, work: Work, header: Longs) -> None:
    column = unsigned(0)
    for word in range(len(header) // 2):
        bits = header[2 * word]
        while bits:
            slot = unsigned(64 * word + lowest_bit(bits))
            work.labels[column], work.shares[column] = history.labels[slot], history.shares[slot]
            bits, column = bits & (bits - 1), column + unsigned(1)


@kernel
def start_rows(history: History, work: Work, before: int, now: int, jobs: Longs) -> None:
    catch_up(history, before, now)
    columns = len(history.died) - now
    for column in range(columns):
        work.targets[column] = 0
    for job in range(len(jobs)):
        row = work.blocks[jobs[job, OWNER]] + jobs[job, OFFSET]
        work.targets[history.labels[jobs[job, SLOT]]] = row
        header, out = longs_at(*header_of(history, row)), doubles_at(row, columns)
        for word in range(len(header)):
            header[word] = history.header[word]
        for k in range(len(out)):
            out[k] = 0.0


@kernel
def fold_parts(history: History, work: Work, now: int, kept: Longs, donors: Records) -> None:
    """Fold the `kept` rows, latest first, into their clusters' rows. Describe each as a donor."""
    slots, time, described, age = len(history.died), now, -1, 0
    for index in range(len(kept)):
        slot, epoch, donor = kept[index, SLOT], kept[index, EPOCH], donors[index]
        walk_back(history, time, epoch)
        time, age = epoch, age + (index > 0 and epoch < time)
        history.covered[slot] = 1
        donor.row = work.blocks[kept[index, OWNER]] + kept[index, OFFSET]
        donor.share, donor.label = history.shares[slot], history.labels[slot]
        donor.epoch, donor.age = epoch, age
        if work.targets[donor.label]:
            if described != epoch:
                described = epoch
                _describe_columns(history, work, longs_at(*header_of(history, donor.row)))
            work.bytes_by_owner[kept[index, OWNER]] += 8 * (slots - epoch)
            out = doubles_at(work.targets[donor.label], slots - now)
            row = doubles_at(donor.row, slots - epoch)
            fold_row(history.rule, out, donor.share, row, work.labels, work.shares)


@kernel
def list_points(history: History, work: Work, now: int, time: int) -> tuple[int, int]:
    """Walk back from `time` to the points. Return how many are direct, and how many fresh."""
    walk_back(history, time, signed(0))
    slots, ends = len(history.died), work.ends
    for column in range(slots - now + 1):
        ends[column] = 0
    for point in range(slots):
        ends[np.uint32(history.labels[point] + 1)] += 1 - history.covered[point]
    for column in range(slots - now):
        ends[column + 1] += ends[column]
    for point in range(slots):
        label, is_direct = np.uint32(history.labels[point]), 1 - history.covered[point]
        work.direct[np.uint32(ends[label] if is_direct else slots)] = point
        ends[label] += is_direct
    fresh = 0
    for point in work.direct[: ends[slots - now]]:
        work.fresh[fresh] = point
        fresh += work.targets[np.uint32(history.labels[point])] != 0
    return signed(ends[slots - now]), fresh


class Lanes(NamedTuple):
    """Some fresh points, on their way through all columns."""

    points: Longs
    rows: Longs
    shares: Doubles
    columns: int
    donors: Records  # in order of column
    places: Ints  # [age, lane]: the lane's column in the donors of that age
    progress: Longs  # the next column, and the next donor


def new_lanes(history: History, work: Work, points: Longs, columns: int, donors: Records) -> Lanes:
    places = np.full((donors["age"].max(initial=0) + 1, len(points)), -1, np.int32)
    rows, shares = work.targets[history.labels[points]], history.shares[points]
    return Lanes(points, rows, shares, columns, donors, places, np.zeros(2, np.int64))


@inlined
def _take_from_donor(history: History, lanes: Lanes, index: int, sums: Doubles) -> None:
    donor, coming = lanes.donors[index], lanes.donors[min(index + 1, len(lanes.donors) - 1)]
    places, coming_places = lanes.places[donor.age], lanes.places[coming.age]
    if places[0] < 0:
        header = longs_at(*header_of(history, donor.row))
        for lane in range(len(places)):
            places[lane] = column_of(history, header, signed(donor.epoch), lanes.points[lane])
    row, share, coming_row = doubles_at(donor.row, len(history.died)), donor.share, coming.row
    for lane in range(len(places)):
        prefetch_address(coming_row + 8 * coming_places[lane])
        sums[lane] = folded(history.rule, sums[lane], share, row[np.uint32(places[lane])])


@helper
def _deliver(rule: int, lanes: Lanes, sums: Doubles, first: int, count: int) -> None:
    for lane in range(len(lanes.rows)):
        at, share = lanes.rows[lane] + 8 * first, lanes.shares[lane]
        for line in range(_STAGED // 8):
            prefetch_address(at + 8 * _STAGED + 64 * line + 56)
        out = doubles_at(at, count)
        for k in range(count):
            out[k] = folded(rule, out[k], share, sums[k, lane])
    for k in range(count):
        for lane in range(len(lanes.rows)):
            sums[k, lane] = 0.0


@kernel
def fold_tile(history: History, work: Work, lanes: Lanes, start: int, tile: Doubles) -> None:
    """Go on through the columns, as far as a `tile` of the direct points from `start` reaches."""
    column, donor = lanes.progress[0], lanes.progress[1]
    at, stop = start, start + len(tile)
    while column < lanes.columns:
        sums = work.sums[column % _STAGED, : len(lanes.points)]
        while at < min(stop, work.ends[column]):
            share, values = history.shares[work.direct[at]], tile[at - start]
            for lane in range(len(sums)):
                sums[lane] = folded(history.rule, sums[lane], share, values[lane])
            at += 1
        if at < work.ends[column]:
            break
        while donor < len(lanes.donors) and lanes.donors[donor].label == column:
            _take_from_donor(history, lanes, donor, sums)
            donor += 1
        column += 1
        if column % _STAGED == 0 or column == lanes.columns:
            first = (column - 1) // _STAGED * _STAGED
            _deliver(history.rule, lanes, work.sums, first, column - first)
    lanes.progress[0], lanes.progress[1] = column, donor
