"""Find the nearest of some clusters of one leaf, in one walk of the forest.

Tiles only exclude. What they let through is judged by `distance`, and ties fall by `name ^ own
name`, or among points by their coordinates, so a partner does not depend on the shape of any tree.
"""

import math
from typing import NamedTuple

import numpy as np

from numahac import lanes
from numahac.arrays import Doubles, Longs, aligned_empty, signed, unsigned
from numahac.engines.voronoi import members
from numahac.engines.voronoi.building import DEEPEST
from numahac.engines.voronoi.forest import (
    CENTRES,
    COORDINATES,
    FARTHEST_PAIR,
    GROUP,
    LIGHTNESS,
    MIXED,
    POINTS,
    ROUND,
    SPREAD,
    Forest,
)
from numahac.engines.voronoi.members import Desk, count_points, new_desk
from numahac.engines.voronoi.tiles import comes_first, common_group, squared_distances
from numahac.jit import helper, inlined, kernel
from numahac.lanes import WIDTH, Lanes, greatest, higher, least, load, multiply_add
from numahac.simd import doubles_at, fetch_and_add, lowest_bit

# A tile's centres are rounded, by e < 2**-52 |centre| for a pair, so its distances D may be long:
# but (D - e)² >= D² / (1 + t) - e² / t.
_GROWTH = 1 + 2.0**-12
_SLACK = 2.0 ** (-104 + 14)
_GROWTH_FOR_POINTS = 1 + 2.0**-34  # they are not rounded: this covers only the order of sums

_CLAIM, _CLAIMS = 8, 64  # leaves at a time; claims between two returns to Python

_LIMIT, _BASE, _BEST = range(3)  # rows of `Scout.queries`
_NODE, _TO_VISIT, _ACTIVE = range(3)  # columns of `Scout.trail`


class Scout(NamedTuple):
    """One process's work space."""

    queries: Doubles
    partners: Longs
    box: Doubles  # around the queries
    trail: Longs  # the nodes on the way down
    bounds: Doubles  # of their lanes
    visits: Longs  # tiles read in each part
    mean: Doubles
    branch: Longs
    desk: Desk


def new_scout(forest: Forest) -> Scout:
    queries, bounds = (aligned_empty((rows, WIDTH), np.float64) for rows in (3, DEEPEST))
    queries.fill(0)
    return Scout(
        queries,
        np.empty(WIDTH, np.int64),
        np.empty((2, forest.centres.shape[1])),
        np.empty((DEEPEST, 3), np.int64),
        bounds,
        np.zeros(len(forest.parts), np.int64),
        np.empty(1),
        np.empty(1, np.int64),
        new_desk(forest.members),
    )


@inlined
def _growth(forest: Forest) -> float:
    return _GROWTH_FOR_POINTS if forest.kind == POINTS else _GROWTH


@inlined
def distance(forest: Forest, scout: Scout, x: int, y: int, limit: float) -> float:
    """Return the distance of two clusters. Beyond `limit`, it may fall short."""
    first, second = forest.clusters[unsigned(x)], forest.clusters[unsigned(y)]
    a, b = signed(first.branch), signed(second.branch)
    if forest.kind == CENTRES or max(a, b) < forest.members.slots:
        own, other = forest.centres[unsigned(x)], forest.centres[unsigned(y)]
        own_low, other_low = forest.lows[np.uint32(first.low)], forest.lows[np.uint32(second.low)]
        total = 0.0
        for k in range(len(own)):
            step = (other[k] - own[k]) + (other_low[k] - own_low[k])
            total += step * step
        return (total + (first.spread + second.spread)) / (first.lightness + second.lightness)
    if forest.kind == FARTHEST_PAIR:
        return members.farthest(forest.members, scout.desk, a, b, limit)
    ranks = count_points(forest.members, a), forest.names[x]
    a, b = (a, b) if ranks > (count_points(forest.members, b), forest.names[y]) else (b, a)
    scout.mean[0], scout.branch[0] = 0.0, b
    members.add_means(forest.members, scout.desk, a, scout.branch, scout.mean)
    return scout.mean[0] * scout.mean[0]


@inlined
def _meet(forest: Forest, scout: Scout, home: int, active: int, leaf: int) -> int:
    """Try a leaf's clusters as partners of the `active` lanes of `home`. Count those lanes."""
    own, tile, queries = forest.leaves[unsigned(home)], forest.leaves[unsigned(leaf)], scout.queries
    lives, columns, count = (
        signed(forest.leaf_links[unsigned(leaf)].lives),
        len(own) - COORDINATES,
        0,
    )
    while active:
        lane = unsigned(lowest_bit(active))
        active, count = active & (active - 1), count + 1
        point = doubles_at(signed(own.ctypes.data) + 8 * (COORDINATES * WIDTH + signed(lane)), 1)
        sums = squared_distances(tile, COORDINATES, columns, point, WIDTH)
        sums = sums + (load(tile, SPREAD) + queries[_BASE, lane])
        weights = load(tile, LIGHTNESS) + own[LIGHTNESS, lane]
        marks = (sums <= weights * queries[_LIMIT, lane]) & lives
        marks &= ~(load(tile, GROUP) == own[GROUP, lane])
        if not marks:
            continue
        bounds, x = sums / weights, signed(forest.leaf_slots[unsigned(home), lane])
        while marks:
            bound, best = least(bounds, marks), queries[_BEST, lane]
            at = lowest_bit((bounds == bound) & marks)
            y, rival = signed(forest.leaf_slots[unsigned(leaf), unsigned(at)]), scout.partners[lane]
            found = bound if forest.kind == POINTS else distance(forest, scout, x, y, best)
            if found < best or (found == best and _is_preferred(forest, x, y, rival)):
                scout.partners[lane], queries[_BEST, lane] = y, found
                queries[_LIMIT, lane] = found * _growth(forest)
            marks &= (bounds <= queries[_LIMIT, lane]) & ~(1 << at)
    return count


@inlined
def _is_preferred(forest: Forest, x: int, y: int, rival: int) -> bool:
    names = forest.names
    if rival >= 0 and forest.kind == POINTS:
        return comes_first(forest, y, rival)
    return rival < 0 or names[x] ^ names[y] < names[x] ^ names[rival]


@inlined
def _may_gain(scout: Scout, own: Doubles, node: Doubles, lane: int) -> int:
    """Return the lanes of `own` whose partner may lie under one lane of a node."""
    columns, sums = len(own) - COORDINATES, load(scout.queries, _BASE) + node[SPREAD, lane]
    for k in range(unsigned(COORDINATES), unsigned(len(own))):
        at = load(own, k)
        gap = higher(higher(node[k, lane] - at, at - node[k + unsigned(columns), lane]), 0.0)
        sums = multiply_add(gap, gap, sums)
    limits = load(scout.queries, _LIMIT) * (load(own, LIGHTNESS) + node[LIGHTNESS, lane])
    return (sums <= limits) & ~(load(own, GROUP) == node[GROUP, lane])


@inlined
def _bound_lanes(box: Doubles, node: Doubles, base: float, lightness: float) -> Lanes:
    columns, sums = box.shape[1], load(node, SPREAD) + base
    for k in range(columns):
        below = load(node, COORDINATES + k) - box[1, k]
        gap = higher(higher(below, box[0, k] - load(node, COORDINATES + columns + k)), 0.0)
        sums = multiply_add(gap, gap, sums)
    return sums / (load(node, LIGHTNESS) + lightness)


@inlined
def _walk(forest: Forest, scout: Scout, home: int, wanted: int, part: int) -> int:
    """Visit a part's tree, nearest first. Return how many tiles that read."""
    own, trail, queries = forest.leaves[unsigned(home)], scout.trail, scout.queries
    base, lightness = least(load(queries, _BASE), wanted), greatest(load(own, LIGHTNESS), wanted)
    group = common_group(own, wanted, MIXED - 1)
    child, active, depth, visits = forest.parts[part].root, wanted, -1, 0
    while True:
        if child >= 0:
            depth, visits, tile = depth + 1, visits + 1, forest.nodes[unsigned(child)]
            lanes.store(scout.bounds, depth, _bound_lanes(scout.box, tile, base, lightness))
            step = trail[unsigned(depth)]
            step[_NODE], step[_ACTIVE] = child, active
            step[_TO_VISIT] = forest.node_links[unsigned(child)].lives & ~(
                load(tile, GROUP) == group
            )
        else:
            visits += _meet(forest, scout, home, active, ~child)
        active = 0
        while not active:
            step, bounds = trail[unsigned(depth)], load(scout.bounds, depth)
            left = step[_TO_VISIT] & (bounds <= greatest(load(queries, _LIMIT), step[_ACTIVE]))
            if not left:
                depth -= 1
                if depth < 0:
                    return visits
                continue
            lane = lowest_bit((bounds == least(bounds, left)) & left)
            step[_TO_VISIT], node = left & ~(1 << lane), unsigned(step[_NODE])
            child = signed(forest.children[node, unsigned(lane)])
            if child != ~home:
                visits += 1
                active = step[_ACTIVE] & _may_gain(scout, own, forest.nodes[node], unsigned(lane))


@helper
def search_leaf(forest: Forest, scout: Scout, part: int, home: int, wanted: int) -> None:
    """Find the partners of the `wanted` lanes. Under POINTS, only within their group's shortest."""
    own, queries, squares = forest.leaves[home], scout.queries, lanes.every(0.0)
    for k in range(len(own) - COORDINATES):
        at = load(own, COORDINATES + k)
        squares = multiply_add(at, at, squares)
        scout.box[0, k], scout.box[1, k] = least(at, wanted), greatest(at, wanted)
    slack = 0.0 if forest.kind == POINTS else _SLACK
    lanes.store(queries, _BASE, load(own, SPREAD) - squares * slack)
    lanes.store(queries, _BEST, lanes.every(math.inf))
    for lane in range(WIDTH):
        scout.partners[lane] = -1
        if forest.kind == POINTS and wanted >> lane & 1:
            queries[_BEST, lane] = forest.shortest[np.uint32(own[GROUP, lane])]
    lanes.store(queries, _LIMIT, load(queries, _BEST) * _growth(forest))
    scout.visits[part] += _meet(forest, scout, home, wanted, home)
    for turn in range(len(forest.parts)):
        other = part + turn - (len(forest.parts) if part + turn >= len(forest.parts) else 0)
        scout.visits[other] += _walk(forest, scout, home, wanted, other)
    while wanted:
        lane = lowest_bit(wanted)
        wanted &= wanted - 1
        cluster = forest.clusters[np.uint32(forest.leaf_slots[home, lane])]
        cluster.partner, cluster.gap = scout.partners[lane], queries[_BEST, lane]
        # Owners may overwrite each other here, but only with the length of another edge.
        if forest.kind == POINTS and cluster.gap < forest.shortest[np.uint32(own[GROUP, lane])]:
            forest.shortest[np.uint32(own[GROUP, lane])] = cluster.gap


@inlined
def _is_outdated(forest: Forest, x: int) -> bool:
    cluster = forest.clusters[x]
    partner, is_lost = np.uint32(max(cluster.partner, 0)), cluster.partner < 0
    if forest.kind == POINTS:
        is_inside = forest.groups[partner] == forest.groups[x]
        return (is_lost | is_inside) & (cluster.gap <= forest.shortest[np.uint32(forest.groups[x])])
    return is_lost | (forest.clusters[partner].stamp == forest.tally[ROUND])


@kernel
def search(forest: Forest, scout: Scout, part: int) -> bool:
    """Claim some of a part's leaves, and renew the partners there. Say whether more are left."""
    own = forest.parts[part]
    for _ in range(_CLAIMS):
        start = own.first_leaf + fetch_and_add(forest.cursors[part], 0, _CLAIM)
        for leaf in range(start, min(start + _CLAIM, own.end_leaf)):
            wanted, lives = 0, signed(forest.leaf_links[leaf].lives)
            while lives:
                lane = lowest_bit(lives)
                lives &= lives - 1
                wanted |= _is_outdated(forest, unsigned(forest.leaf_slots[leaf, lane])) << lane
            if wanted:
                search_leaf(forest, scout, part, leaf, wanted)
        if start + _CLAIM >= own.end_leaf:
            return False
    return True
