"""A grid whose cells summarise the points, so that axes and medians are found from counts.

Only occupied cells exist, in a hash table: there are at most n, however many columns there are.
A slab is all cells with one position along an axis.
"""

import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs
from numahac.jit import inlined, kernel
from numahac.metrics.points import Points, read_row
from numahac.simd import SCATTER
from numahac.spatial.partitioning.axes import AxisSides, AxisSplit, cut_at_ranks, moments
from numahac.spatial.partitioning.boundaries import CutFinder, threshold_at
from numahac.spatial.partitioning.shape import Quota
from numahac.spatial.ruler import PointSet

_FINENESS = 8  # slabs along an axis, for each that the parts alone would need


class Lattice(NamedTuple):
    lows: Doubles
    densities: Doubles  # slabs in a unit of each axis
    last: float  # the highest slab


class Cells(NamedTuple):
    of_point: Longs
    samples: Longs  # a point of each cell, which stands for all of them
    counts: Longs  # zero between calls


@kernel
def _find_extent(points: Points, count: int, row: Doubles, lows: Doubles, highs: Doubles) -> None:
    for point in range(count):
        read_row(points, point, row)
        for k in range(len(row)):
            lows[k] = row[k] if row[k] < lows[k] else lows[k]
            highs[k] = row[k] if row[k] > highs[k] else highs[k]


@inlined
def _slab(lattice: Lattice, axis: int, value: float) -> int:
    place = (value - lattice.lows[axis]) * lattice.densities[axis]
    return int(place if place < lattice.last else lattice.last)


@kernel
def _hash_cells(points: Points, lattice: Lattice, pair: Doubles, table: Longs, cells: Cells) -> int:
    """Fill in the cells, and return their number. `table` is a power of two long, and all -1."""
    row, other, found = pair[0], pair[1], 0
    for point in range(len(cells.of_point)):
        read_row(points, point, row)
        code = 0
        for k in range(len(row)):
            mixed = (_slab(lattice, k, row[k]) + (k << 32)) * SCATTER
            code += (mixed ^ (mixed >> 29)) * SCATTER
        tag, place = code & -(1 << 32), (code >> 20) & (len(table) - 1)
        while table[place] != -1:
            if table[place] >> 32 == tag >> 32:
                read_row(points, cells.samples[table[place] - tag], other)
                differing = 0
                for k in range(len(row)):
                    differing += _slab(lattice, k, row[k]) != _slab(lattice, k, other[k])
                if not differing:
                    break
            place = (place + 1) & (len(table) - 1)
        if table[place] == -1:
            table[place], cells.samples[found] = tag + found, point
            found += 1
        cells.of_point[point] = table[place] - tag
    return found


@kernel
def _count_cells(cells: Cells, members: Longs, occupied: Longs, counts: Longs) -> int:
    found = 0
    for point in members:
        cell = cells.of_point[point]
        if not cells.counts[cell]:
            occupied[found] = cell
            found += 1
        cells.counts[cell] += 1
    for at in range(found):
        counts[at], cells.counts[occupied[at]] = cells.counts[occupied[at]], 0
    return found


@kernel
def _find_slabs(lattice: Lattice, axis: int, values: Doubles, slabs: Longs) -> None:
    for at in range(len(values)):
        slabs[at] = _slab(lattice, axis, values[at])


class Grid:
    def __init__(self, points: PointSet, parts: int) -> None:
        count, columns = points.values.shape
        slabs = math.ceil(_FINENESS * min(parts, count) ** (1 / columns))
        pair = np.empty((2, columns))
        lows, highs = np.full(columns, np.inf), np.full(columns, -np.inf)
        _find_extent(points.points, count, pair[0], lows, highs)
        self.lattice = Lattice(lows, slabs / np.maximum(highs - lows, 1e-290), slabs - 1.0)
        cells = Cells(*(np.zeros(count, np.int64) for _ in Cells._fields))
        table = np.full(2 << min(count, slabs ** min(columns, 10)).bit_length(), -1)
        self.occupied = _hash_cells(points.points, self.lattice, pair, table, cells)
        self.points, self.cells = points, cells

    def split(self, members: Longs, quota: Quota) -> tuple[AxisSplit, AxisSides, CutFinder]:
        points = self.points
        occupied, counts = np.empty((2, min(len(members), self.occupied)), np.int64)
        found = _count_cells(self.cells, members, occupied, counts)
        samples, counts = self.cells.samples[occupied[:found]], counts[:found]
        # One cell says nothing of the spread inside it.
        _, variances = moments(points, samples, counts) if found > 1 else moments(points, members)
        split = AxisSplit(int(variances.argmax()))
        sides, ranks = split.sides(points, members), quota.ranks(len(members))
        cell_slabs = self._slabs(split.axis, split.sides(points, samples).coordinates)
        distinct, places = np.unique(cell_slabs, return_inverse=True)
        ends = np.bincount(places, counts).cumsum().astype(np.int64)
        slabs, thresholds = self._slabs(split.axis, sides.coordinates), []
        for rank in ranks:
            # The points on either side of the boundary are in these slabs, which are often one.
            first, last = np.minimum(ends.searchsorted([rank, rank + 1]), len(ends) - 1)
            within = (slabs >= distinct[first]) & (slabs <= distinct[last])
            before = ends[first - 1] if first else 0
            thresholds.append(threshold_at(sides.coordinates.compress(within), rank - before))
        return split, sides, cut_at_ranks(thresholds, ranks, len(members), quota.balance)

    def _slabs(self, axis: int, values: Doubles) -> Longs:
        slabs = np.empty(len(values), np.int64)
        _find_slabs(self.lattice, axis, values, slabs)
        return slabs
