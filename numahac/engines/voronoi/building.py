"""Build a part's tree.

Many clusters are split into the Voronoi cells of 16 seeds, which follow the data's shape. Few, or
many that seeds fail to divide, are split at ranks along axes, which fills the tiles.
"""

from typing import NamedTuple

import numpy as np

from numahac.arrays import Bytes, Doubles, Ints, Longs, signed, unsigned
from numahac.engines.voronoi.forest import SMALLEST_CELL, Forest
from numahac.engines.voronoi.tiles import squared_distances, tidy
from numahac.jit import helper, inlined, kernel
from numahac.lanes import ALL, WIDTH, least
from numahac.linkages import lightness
from numahac.simd import lowest_bit

_MOST_BY_AXES = WIDTH**3
_SEED_SAMPLE, _SEED_MOVES = 512, 3
_AXIS_SAMPLE = 24
DEEPEST = 80  # no cell keeps over three quarters of its parent's clusters


class _Work(NamedTuple):
    order: Ints  # slots
    spare: Ints
    keys: Doubles
    cells: Bytes
    seeds: Doubles  # [column, lane]
    sums: Doubles  # [lane, column]
    ends: Longs  # of the cells of one node, after the start of the first
    tasks: Longs  # (node, start, stop)


@inlined
def _nearest_seed(seeds: Doubles, point: Doubles, usable: int) -> int:
    distances = squared_distances(seeds, 0, len(point), point, 1)
    return lowest_bit((distances == least(distances, usable)) & usable)


@inlined
def _move_seeds(centres: Doubles, work: _Work, slots: Ints) -> None:
    """Take one step of k-means on a sample."""
    counts = work.ends
    counts[:], work.sums[:] = 0, 0.0
    for index in range(0, len(slots), max(1, len(slots) // _SEED_SAMPLE)):
        point = centres[slots[index]]
        cell = _nearest_seed(work.seeds, point, ALL)
        counts[cell] += 1
        for k in range(len(point)):
            work.sums[cell, k] += point[k]
    for cell in range(WIDTH):
        for k in range(centres.shape[1] if counts[cell] else 0):
            work.seeds[k, cell] = work.sums[cell, k] / counts[cell]


@helper
def _split_by_seeds(centres: Doubles, work: _Work, start: int, stop: int) -> bool:
    """Fill `ends` and sort the slots by cell, unless one cell would take most of them."""
    slots, cells, ends = work.order[start:stop], work.cells, work.ends
    for cell in range(WIDTH):
        for k in range(centres.shape[1]):
            work.seeds[k, cell] = centres[slots[(2 * cell + 1) * len(slots) // (2 * WIDTH)], k]
    for _ in range(_SEED_MOVES):
        _move_seeds(centres, work, slots)
    ends[:], usable = 0, ALL
    for turn in range(2):  # in the second, the clusters of cells that are too small move
        for index in range(len(slots) if not turn or usable != ALL else 0):
            if not turn or not usable >> cells[index] & 1:
                cells[index] = _nearest_seed(work.seeds, centres[np.uint32(slots[index])], usable)
                ends[cells[index]] += 1
        for cell in range(WIDTH):
            if ends[cell] < SMALLEST_CELL:
                ends[cell], usable = 0, usable & ~(1 << cell)
    end = start
    for cell in range(WIDTH):
        if 4 * ends[cell] > 3 * len(slots):
            return False
        ends[cell], end = end, end + ends[cell]
    for index in range(len(slots)):
        work.spare[unsigned(ends[cells[index]])] = slots[index]
        ends[cells[index]] += 1
    for index in range(unsigned(start), unsigned(stop)):
        work.order[index] = work.spare[index]
    return True


@inlined
def _widest_axis(centres: Doubles, slots: Ints, sums: Doubles) -> int:
    origin, means, squares, count = centres[slots[0]], sums[0], sums[1], 0
    for k in range(len(origin)):
        means[k] = squares[k] = 0.0
    for index in range(0, len(slots), max(1, len(slots) // _AXIS_SAMPLE)):
        point, count = centres[np.uint32(slots[index])], count + 1
        for k in range(len(origin)):
            means[k] += point[k] - origin[k]
            squares[k] += (point[k] - origin[k]) * (point[k] - origin[k])
    axis, widest = 0, 0.0
    for k in range(len(origin)):
        spread = squares[k] - means[k] / count * means[k]
        axis, widest = (k, spread) if spread > widest else (axis, widest)
    return axis


@inlined
def _gather_below(keys: Doubles, slots: Ints, start: int, stop: int, pivot: float) -> int:
    """Move the keys under `pivot` to the front, without a branch. Return where they end."""
    end = unsigned(start)
    for index in range(unsigned(start), unsigned(stop)):
        key, slot = keys[index], slots[index]
        keys[index], slots[index] = keys[end], slots[end]
        keys[end], slots[end] = key, slot
        end += unsigned(key < pivot)
    return signed(end)


@inlined
def _select(keys: Doubles, slots: Ints, rank: int) -> None:
    """Rearrange so that no key before `rank` exceeds one after it."""
    start, stop, state = 0, len(slots), 1
    while start < rank < stop:
        state = (state * 48271 + stop) & 0x7FFFFFFF  # no order of rows is always unlucky
        a, b, c = keys[start], keys[start + state % (stop - start)], keys[stop - 1]
        pivot = max(min(a, b), min(max(a, b), c)) if state & 48 else b
        below = _gather_below(keys, slots, start, stop, pivot)
        if below == start:  # the pivot is the least: set its equals aside
            start = _gather_below(keys, slots, start, stop, np.nextafter(pivot, np.inf))
        elif below <= rank:
            start = below
        else:
            stop = below


@helper
def _split_by_axes(centres: Doubles, work: _Work, start: int, stop: int, unit: int) -> None:
    """Cut into equal cells of at most `unit` if 16 are enough, by halving runs of cells."""
    cells = min(WIDTH, -(-(stop - start) // unit))
    for cell in range(WIDTH):
        work.ends[cell] = start + (stop - start) * min(cell + 1, cells) // max(cells, 1)
    runs = 1
    while runs < cells:
        for run in range(runs):
            first, last = run * cells // runs, (run + 1) * cells // runs
            middle = (2 * run + 1) * cells // (2 * runs)
            if first < middle < last:
                begin = work.ends[first - 1] if first else start
                slots = work.order[begin : work.ends[last - 1]]
                axis = unsigned(_widest_axis(centres, slots, work.sums))
                for index in range(len(slots)):
                    work.keys[index] = centres[np.uint32(slots[index]), axis]
                _select(work.keys, slots, work.ends[middle - 1] - begin)
        runs *= 2


@kernel
def _grow(forest: Forest, part: int, work: _Work) -> None:
    """Make the links of a tree over the slots in `work.order`, and leave those in tree order."""
    own, tasks, waiting = forest.parts[part], work.tasks, 1
    own.end_leaf, own.end_node = own.first_leaf, own.root + 1
    tasks[0, 0], tasks[0, 1], tasks[0, 2] = own.root, 0, len(work.order)
    forest.node_links[own.root].parent = -1
    while waiting:
        waiting -= 1
        node, start, stop = tasks[waiting, 0], tasks[waiting, 1], tasks[waiting, 2]
        has_leaves, link = stop - start <= WIDTH * WIDTH, forest.node_links[node]
        if stop - start <= _MOST_BY_AXES or not _split_by_seeds(forest.centres, work, start, stop):
            _split_by_axes(
                forest.centres, work, start, stop, WIDTH if has_leaves else WIDTH * WIDTH
            )
        link.lives, link.changed = 0, 1
        for turn in range(WIDTH):
            cell = turn if has_leaves else WIDTH - 1 - turn  # so that leaves come out in order
            begin, end = work.ends[cell - 1] if cell else start, work.ends[cell]
            if begin == end:
                continue
            link.lives |= 1 << cell
            if has_leaves:
                below, forest.children[node, cell] = forest.leaf_links[own.end_leaf], ~own.end_leaf
                below.lives = below.changed = (1 << (end - begin)) - 1
                for lane in range(end - begin):
                    forest.leaf_slots[own.end_leaf, lane] = work.order[begin + lane]
                own.end_leaf += 1
            else:
                below, forest.children[node, cell] = forest.node_links[own.end_node], own.end_node
                tasks[waiting, 0], tasks[waiting, 1], tasks[waiting, 2] = own.end_node, begin, end
                own.end_node, waiting = own.end_node + 1, waiting + 1
            below.parent = node * WIDTH + cell


@kernel
def list_alive(forest: Forest, part: int, out: Ints) -> int:
    count = 0
    for leaf in range(forest.parts[part].first_leaf, forest.parts[part].end_leaf):
        for lane in range(WIDTH):
            out[count] = forest.leaf_slots[leaf, lane]
            count += forest.leaf_links[leaf].lives >> lane & 1
    return count


def alive_in(forest: Forest, part: int) -> Ints:
    own = forest.parts[part]
    slots = np.empty(WIDTH * (own["end_leaf"] - own["first_leaf"]) + 1, np.int32)
    return slots[: list_alive(forest, part, slots)]


@kernel
def _note_places(forest: Forest, part: int, is_new: bool) -> None:
    """Tell each cluster where it lies. If `is_new`, slots are in tree order: make the clusters."""
    own, slot = forest.parts[part], forest.parts[part].start
    for leaf in range(own.first_leaf, own.end_leaf):
        for lane in range(lowest_bit(~signed(forest.leaf_links[leaf].lives))):
            if is_new:
                cluster, forest.leaf_slots[leaf, lane] = forest.clusters[slot], slot
                cluster.size, cluster.partner, cluster.branch = forest.sizes[slot], -1, slot
                cluster.lightness = lightness(forest.rule, cluster.size)
                slot += 1
            forest.clusters[forest.leaf_slots[leaf, lane]].place = leaf * WIDTH + lane


def _link(forest: Forest, part: int, slots: Ints) -> None:
    count, columns = len(slots), forest.centres.shape[1]
    by_slot = np.empty(count, np.int32), np.empty(count), np.empty(count, np.uint8)
    tiles = np.empty((columns, WIDTH)), np.empty((WIDTH, columns))
    ends, tasks = np.empty(WIDTH, np.int64), np.empty((DEEPEST * WIDTH, 3), np.int64)
    _grow(forest, part, _Work(slots, *by_slot, *tiles, ends, tasks))


def plant(forest: Forest, part: int) -> None:
    """Build the first tree, from `names`, `sizes` and `centres`, and put those in tree order."""
    own = slice(forest.parts[part]["start"], forest.parts[part]["stop"])
    slots = np.arange(own.start, own.stop, dtype=np.int32)
    _link(forest, part, slots)
    forest.names[own], forest.sizes[own] = forest.names.take(slots), forest.sizes.take(slots)
    spare = forest.leaves[forest.parts[part]["first_leaf"] :]  # not yet filled
    moved = spare.reshape(-1)[: forest.centres[own].size].reshape(forest.centres[own].shape)
    forest.centres[own] = forest.centres.take(slots, axis=0, out=moved, mode="clip")
    if len(forest.groups):
        forest.groups[own], forest.shortest[own] = np.arange(own.start, own.stop), np.inf
    if len(forest.members.corners):
        forest.members.corners[own] = forest.centres[own]
    _note_places(forest, part, True)
    tidy(forest, part)


def rebuild(forest: Forest, part: int) -> None:
    _link(forest, part, alive_in(forest, part))
    _note_places(forest, part, False)
    tidy(forest, part)
