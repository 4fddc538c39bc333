"""Build a whole tree from the top, with separation among siblings.

A group is a node and the points that will lie below it. While some point is beyond the next level's
cover of the node and of its new children, the farthest becomes another child, and takes the points
that are nearest to it. Each child's points, and those left to the node, are then a group.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from numahac.arrays import Longs, Records, record, signed
from numahac.jit import helper, kernel
from numahac.spatial.covertree.nodes import (
    NONE,
    ROOT,
    TOP_LEVEL,
    Tree,
    add_twin,
    attach,
    cover_at,
    level_below,
    widen,
)
from numahac.spatial.sources import Request, ask, is_long, new_request

_MEMBER = record(to_node=np.float64, to_centre=np.float64, point=np.int32, cell=np.int32)
_CELL = record(to_newest=np.float64, centre=np.int32, size=np.int32, end=np.int32)
_GROUP = record(node=np.int32, start=np.int32, end=np.int32)


class Site(NamedTuple):
    """The state of a build."""

    points: Longs
    members: Records  # each group is a run of these
    spare: Records
    cells: Records  # of the group in hand; the first is its node's own
    groups: Records  # a stack
    places: Longs  # of the cells or members that are being measured
    request: Request


def _new_site(points: Longs) -> Site:
    count = len(points)
    members, spare = np.empty(count, _MEMBER), np.empty(count, _MEMBER)
    request = new_request(np.empty(count, np.int64))
    cells, groups = np.empty(count, _CELL), np.empty(count, _GROUP)
    return Site(points, members, spare, cells, groups, np.empty(count, np.int64), request)


@helper
def _farthest(members: Records) -> int:
    place, largest = 0, -1.0
    for at in range(len(members)):
        if members[at].to_centre > largest:
            place, largest = at, members[at].to_centre
    return place


@helper
def _open_cell(source: Any, site: Site, members: Records, cell: int, to_node: float) -> bool:
    """Move to a new cell the members that are nearer to its centre than to their own."""
    cells, request, places = site.cells, site.request, site.places
    centre, count = signed(cells[cell].centre), signed(0)
    cells[0].to_newest = to_node
    for other in range(1, cell):
        cells[other].to_newest = 0
        if cells[other].size > 1:  # one distance cannot save more than one for each member
            places[count], request.wanted[count] = other, cells[other].centre
            count += 1
    if not ask(source, centre, True, request, count):
        return False
    for at in range(count):
        cells[places[at]].to_newest = request.found[at]
    count = signed(0)
    for at in range(len(members)):
        member = members[at]
        bound = max(cells[member.cell].to_newest - member.to_centre, abs(member.to_node - to_node))
        places[count], request.wanted[count] = at, member.point
        count += bound < member.to_centre
    if not ask(source, centre, False, request, count):
        return False
    for at in range(count):
        member = members[places[at]]
        if request.found[at] < member.to_centre:
            cells[member.cell].size -= 1
            cells[cell].size += 1
            member.cell, member.to_centre = cell, request.found[at]
    return True


@helper
def _regroup(tree: Tree, site: Site, start: int, end: int, cells: Records, size: int) -> int:
    """Sort members by cell, push a group for each that has any, and return the stack's size."""
    place = start
    for cell in cells:
        cell.end = place
        if cell.size:
            group, size = site.groups[size], size + 1
            group.node, group.start, group.end = cell.centre, place, place + cell.size
        place += cell.size
    for member in site.members[start:end]:
        cell = cells[member.cell]
        if member.cell:
            widen(tree, cell.centre, member.to_node, member.to_node)
        member.cell, member.to_node = 0, member.to_centre
        site.spare[cell.end] = member
        cell.end += 1
    for at in range(start, end):
        site.members[at] = site.spare[at]
    return size


@helper
def _split_group(tree: Tree, source: Any, site: Site, size: int) -> int:
    """Replace the top group. Return the stack's new size, or `NONE` if the source failed."""
    group, cells = site.groups[size - 1], site.cells
    node, start, end = signed(group.node), signed(group.start), signed(group.end)
    members = site.members[start:end]
    chosen = members[_farthest(members)]
    if not chosen.to_centre:
        for member in members:
            add_twin(tree, signed(member.point), node)
        return size - 1
    level = level_below(tree, chosen.to_centre)
    cover, count = cover_at(tree, level), signed(1)
    cells[0].centre, cells[0].size = node, len(members)
    while len(members) and chosen.to_centre > cover:
        to_node = chosen.to_node
        attach(tree, signed(chosen.point), node, level, to_node)
        cells[chosen.cell].size -= 1
        cells[count].centre, cells[count].size = chosen.point, 0
        end -= 1
        chosen.to_node, chosen.to_centre = members[-1].to_node, members[-1].to_centre
        chosen.point, chosen.cell = members[-1].point, members[-1].cell
        members = site.members[start:end]
        if not _open_cell(source, site, members, count, to_node):
            return NONE
        chosen, count = site.members[start + _farthest(members)], count + 1
    return _regroup(tree, site, start, end, cells[:count], size - 1)


@kernel
def _build(tree: Tree, source: Any, site: Site, size: int) -> int:
    """Go on from a stack of `size` groups, until the call has grown long. Return the new size.

    An empty tree starts with its first point as the root, and a group of all the others.
    """
    if tree.nodes[ROOT].child == NONE:
        root, request, count = site.points[0], site.request, len(site.members) - 1
        attach(tree, root, ROOT, TOP_LEVEL, 0.0)
        for at in range(count):
            request.wanted[at] = site.points[at + 1]
        if not count or not ask(source, root, True, request, count):
            return 0
        for at in range(count):
            member = site.members[at]
            member.to_node = member.to_centre = request.found[at]
            member.point, member.cell = site.points[at + 1], 0
        site.groups[0].node, site.groups[0].start, site.groups[0].end = root, 0, count
    while size > 0 and not is_long(site.request):
        size = _split_group(tree, source, site, size)
    return size


def build(
    tree: Tree, points: Longs, lend: Callable[[Request], AbstractContextManager[Any]]
) -> None:
    """Fill an empty tree with one or more nodes. `lend` gives the source for a request."""
    site, groups = _new_site(points), 1
    while groups:
        with lend(site.request) as source:
            groups = _build(tree, source, site, groups)
