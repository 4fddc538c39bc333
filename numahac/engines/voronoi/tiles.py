"""Keep the tiles true and tight as their clusters change."""

import numpy as np

from numahac import lanes
from numahac.arrays import Doubles, Record, signed, unsigned
from numahac.engines.voronoi.forest import (
    COORDINATES,
    GROUP,
    LIGHTNESS,
    MEAN_OF_PAIRS,
    MIXED,
    SPREAD,
    Forest,
)
from numahac.jit import helper, inlined, kernel
from numahac.lanes import WIDTH, Lanes, greatest, least, load, multiply_add
from numahac.simd import lowest_bit


@inlined
def squared_distances(tile: Doubles, start: int, columns: int, point: Doubles, step: int) -> Lanes:
    """Measure each lane of `tile`, from row `start`, against every `step`-th value of `point`."""
    even = odd = lanes.every(0.0)
    for k in range(0, columns - 1, 2):
        first = load(tile, start + k) - point[unsigned(k * step)]
        second = load(tile, start + k + 1) - point[unsigned((k + 1) * step)]
        even, odd = multiply_add(first, first, even), multiply_add(second, second, odd)
    if columns & 1:
        last = load(tile, start + columns - 1) - point[unsigned((columns - 1) * step)]
        even = multiply_add(last, last, even)
    return even + odd


@inlined
def common_group(tile: Doubles, mask: int, otherwise: float) -> float:
    group = tile[GROUP, unsigned(lowest_bit(mask))]
    return group if (load(tile, GROUP) == group) & mask == mask else otherwise


@inlined
def comes_first(forest: Forest, x: int, y: int) -> bool:
    """Order points by their coordinates. Ties that fall one way join a lattice in few rounds."""
    own, other = forest.centres[unsigned(x)], forest.centres[unsigned(y)]
    for k in range(len(own)):
        if own[k] != other[k]:
            return own[k] < other[k]
    return forest.names[x] < forest.names[y]


@inlined
def _set(tile: Doubles, row: int, lane: int, value: float) -> bool:
    differs, tile[unsigned(row), lane] = tile[unsigned(row), lane] != value, value
    return differs


@inlined
def _describe(forest: Forest, tile: Doubles, lives: int, parent: int) -> None:
    """Write a tile's lane in its parent, and mark the parent if that changes it."""
    node, lane = unsigned(parent) // unsigned(WIDTH), unsigned(parent) % unsigned(WIDTH)
    link, above, columns = forest.node_links[node], forest.nodes[node], forest.centres.shape[1]
    if not lives:
        link.lives, link.changed = link.lives & ~(1 << signed(lane)), 1
        return
    differs = _set(above, LIGHTNESS, lane, greatest(load(tile, LIGHTNESS), lives))
    differs |= _set(above, SPREAD, lane, least(load(tile, SPREAD), lives))
    differs |= _set(above, GROUP, lane, common_group(tile, lives, MIXED))
    upper = len(tile) - columns
    for k in range(columns):
        differs |= _set(above, COORDINATES + k, lane, least(load(tile, COORDINATES + k), lives))
        differs |= _set(
            above, COORDINATES + columns + k, lane, greatest(load(tile, upper + k), lives)
        )
    link.changed |= differs


@inlined
def _pass_group_up(forest: Forest, tile: Doubles, link: Record) -> None:
    group = common_group(tile, signed(link.lives), MIXED)
    forest.nodes[link.parent // WIDTH, GROUP, link.parent % WIDTH] = group


@helper
def tidy_leaf(forest: Forest, leaf: int) -> None:
    link, tile = forest.leaf_links[leaf], forest.leaves[leaf]
    lanes_left, link.changed = signed(link.changed & link.lives), 0
    while lanes_left:
        lane = unsigned(lowest_bit(lanes_left))
        lanes_left &= lanes_left - 1
        slot = np.uint32(forest.leaf_slots[leaf, lane])
        cluster, centre = forest.clusters[slot], forest.centres[slot]
        tile[LIGHTNESS, lane] = cluster.lightness
        tile[SPREAD, lane] = 0.0 if forest.kind == MEAN_OF_PAIRS else cluster.spread
        tile[GROUP, lane] = slot
        for k in range(len(centre)):
            tile[COORDINATES + k, lane] = centre[k]
    _describe(forest, tile, signed(link.lives), signed(link.parent))


@helper
def _tidy_node(forest: Forest, node: int) -> None:
    link = forest.node_links[node]
    link.changed = 0
    if link.parent >= 0:
        _describe(forest, forest.nodes[node], signed(link.lives), signed(link.parent))


@inlined
def tidy_path(forest: Forest, leaf: int) -> None:
    tidy_leaf(forest, leaf)
    parent = signed(forest.leaf_links[leaf].parent)
    while parent >= 0 and forest.node_links[parent // WIDTH].changed:
        _tidy_node(forest, parent // WIDTH)
        parent = signed(forest.node_links[parent // WIDTH].parent)


@kernel
def regroup(forest: Forest, part: int) -> None:
    """Bring only the groups of a part's tree up to date."""
    own = forest.parts[part]
    for leaf in range(own.first_leaf, own.end_leaf):
        link, tile = forest.leaf_links[leaf], forest.leaves[leaf]
        for lane in range(WIDTH):  # a lane that is not in use has slot 0
            tile[GROUP, lane] = forest.groups[np.uint32(forest.leaf_slots[leaf, lane])]
        _pass_group_up(forest, tile, link)
    for node in range(own.end_node - 1, own.root, -1):
        _pass_group_up(forest, forest.nodes[node], forest.node_links[node])


@kernel
def tidy(forest: Forest, part: int) -> None:
    own = forest.parts[part]
    for leaf in range(own.first_leaf, own.end_leaf):
        if forest.leaf_links[leaf].changed:
            tidy_leaf(forest, leaf)
    for node in range(own.end_node - 1, own.root - 1, -1):  # children come after their parent
        if forest.node_links[node].changed:
            _tidy_node(forest, node)
