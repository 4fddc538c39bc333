"""Distances that come from the members of two clusters: the farthest pair, and the mean of all."""

from typing import NamedTuple

import numpy as np

from numahac import lanes
from numahac.arrays import Doubles, Ints, Longs, aligned_empty, signed, unsigned
from numahac.engines.voronoi.forest import Members
from numahac.engines.voronoi.tiles import squared_distances
from numahac.jit import helper, inlined, kernel
from numahac.lanes import ALL, WIDTH, load, multiply_add

_PANELS = 32
_DEEPEST = 64  # a walk that takes the smaller branch first


class Desk(NamedTuple):
    """One process's work space."""

    pairs: Ints  # branches still to compare
    walks: Longs  # for each of two walks, the branches still to visit
    shares: Doubles  # of those
    panels: Doubles  # [panel, 1 + column, lane]: some points, after their shares
    evaluations: Longs


def new_desk(members: Members) -> Desk:
    panels = aligned_empty((_PANELS, 1 + members.corners.shape[1], WIDTH), np.float64)
    panels.fill(0)
    pairs, walks = (
        np.empty((len(members.forks) + 2, 2), np.int32),
        np.empty((2, _DEEPEST), np.int64),
    )
    return Desk(pairs, walks, np.empty(walks.shape), panels, np.zeros(1, np.int64))


@inlined
def count_points(members: Members, branch: int) -> int:
    return members.forks[branch - members.slots].points if branch >= members.slots else 1


@inlined
def _corner_rows(members: Members, branch: int) -> tuple[int, int]:
    lower = branch + max(branch - members.slots, 0)
    return unsigned(lower), unsigned(lower + (branch >= members.slots))


@inlined
def add_fork(
    members: Members, step: int, first: int, second: int, shares: tuple[float, float]
) -> int:
    """Join two branches, and return the new one."""
    fork, corners = members.forks[step], members.corners
    if count_points(members, second) > count_points(members, first):
        first, second, shares = second, first, (shares[1], shares[0])
    fork.first, fork.second, (fork.first_share, fork.second_share) = first, second, shares
    fork.points, fork.extent = count_points(members, first) + count_points(members, second), 0.0
    lower, upper = _corner_rows(members, members.slots + step)
    (a, b), (c, d) = _corner_rows(members, first), _corner_rows(members, second)
    for k in range(corners.shape[1] if len(corners) > members.slots else 0):
        corners[lower, k] = min(corners[a, k], corners[c, k])
        corners[upper, k] = max(corners[b, k], corners[d, k])
        fork.extent += corners[upper, k] - corners[lower, k]
    return members.slots + step


@inlined
def _reach(members: Members, first: int, second: int) -> tuple[float, float]:
    """Bound the farthest pair of two branches, below and above. For points, the second is exact."""
    (a, b), (c, d) = _corner_rows(members, first), _corner_rows(members, second)
    corners, widest, total = members.corners, 0.0, 0.0
    for k in range(corners.shape[1]):
        span = max(corners[b, k] - corners[c, k], corners[d, k] - corners[a, k])
        widest, total = max(widest, span * span), total + span * span
    return widest, total


@inlined
def _extent(members: Members, branch: int) -> float:
    return members.forks[unsigned(branch - members.slots)].extent if branch >= members.slots else -1


@helper
def farthest(members: Members, desk: Desk, a: int, b: int, limit: float) -> float:
    """Return the largest squared distance between two branches, or any of them beyond `limit`."""
    best, upper = _reach(members, a, b)
    waiting = 0
    while best <= limit:
        if upper > best and max(a, b) >= members.slots:
            a, b = (b, a) if _extent(members, b) > _extent(members, a) else (a, b)
            fork = members.forks[unsigned(a - members.slots)]
            a, other = signed(fork.first), signed(fork.second)
            (lower, upper), (other_lower, other_upper) = (
                _reach(members, a, b),
                _reach(members, other, b),
            )
            if other_upper > upper:
                a, other, upper, other_upper = other, a, other_upper, upper
            best = max(best, lower, other_lower)
            desk.pairs[waiting, 0], desk.pairs[waiting, 1] = other, b
            waiting += other_upper > best
            desk.evaluations[0] += 2
            continue
        best = max(best, upper)
        if not waiting:
            break
        waiting -= 1
        a, b = signed(desk.pairs[waiting, 0]), signed(desk.pairs[waiting, 1])
        upper = _reach(members, a, b)[1]
    return best


@inlined
def _next_point(members: Members, desk: Desk, walk: int, waiting: int) -> tuple[int, float, int]:
    """Return a walk's next point, its share, and how many branches then wait."""
    waiting -= 1
    branch, share = desk.walks[walk, unsigned(waiting)], desk.shares[walk, unsigned(waiting)]
    while branch >= members.slots:
        fork = members.forks[unsigned(branch - members.slots)]
        desk.walks[walk, unsigned(waiting)] = fork.first
        desk.shares[walk, unsigned(waiting)] = share * fork.first_share
        branch, share, waiting = signed(fork.second), share * fork.second_share, waiting + 1
    return branch, share, waiting


@inlined
def _lay_out(members: Members, desk: Desk, waiting: int) -> tuple[int, int]:
    """Fill the panels from walk 0. Return how many points they hold, and how many branches wait."""
    count = 0
    while waiting and count < _PANELS * WIDTH:
        point, share, waiting = _next_point(members, desk, 0, waiting)
        panel, lane = desk.panels[count // WIDTH], unsigned(count % WIDTH)
        if not lane:
            lanes.store(panel, 0, lanes.every(0.0))
        panel[0, lane] = share
        for k in range(members.corners.shape[1]):
            panel[1 + k, lane] = members.corners[unsigned(point), k]
        count += 1
    return count, waiting


@helper
def add_means(members: Members, desk: Desk, own: int, others: Longs, means: Doubles) -> None:
    """Add the mean distance of a branch to each of `others`, which had best be smaller."""
    desk.walks[0, 0], desk.shares[0, 0], unread = own, 1.0, signed(1)
    while unread:
        count, unread = _lay_out(members, desk, unread)
        for index in range(len(others)):
            desk.walks[1, 0], desk.shares[1, 0], waiting = others[index], 1.0, signed(1)
            sums = lanes.every(0.0)
            while waiting:
                point, share, waiting = _next_point(members, desk, 1, waiting)
                at, row = members.corners[unsigned(point)], lanes.every(0.0)
                for number in range((count + WIDTH - 1) // WIDTH):
                    panel = desk.panels[number]
                    distances = lanes.root(squared_distances(panel, 1, len(at), at, 1))
                    row = multiply_add(distances, load(panel, 0), row)
                sums = multiply_add(row, share, sums)
            means[index] += lanes.total(sums, ALL)
            desk.evaluations[0] += count * count_points(members, others[index])


@kernel
def fill_matrix(
    members: Members, desk: Desk, branches: Longs, cells: Longs, matrix: Doubles
) -> None:
    """Measure the lower triangle from `cells[0]` to `cells[1]`, counted row by row."""
    for row in range(len(branches)):
        first = row * (row - 1) // 2
        start, stop = max(cells[0] - first, 0), min(cells[1] - first, row)
        if start < stop:
            add_means(members, desk, branches[row], branches[start:stop], matrix[row, start:stop])
