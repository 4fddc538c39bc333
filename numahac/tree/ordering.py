"""Flip a tree's merges so that neighbouring leaves have the least sum of distances.

This is the dynamic programme of Bar-Joseph, Gifford and Jaakkola, with no pruning. The cost of
leaves u and w is that of the best order, from u to w, of the smallest cluster that holds both.
If that cluster joins L and R, the order runs from u to some m in the other half of L, steps to some
k in R, and ends at w in the other half of R. So the costs of a merge are two min-plus products.

One matrix, indexed by the leaves' places, holds distances above its diagonal and costs below.
"""

import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs, spread_rows, unsigned
from numahac.background import checkpoint
from numahac.jit import helper, inlined, kernel
from numahac.tree.checked import Tree
from numahac.tree.leaves import Runs

_ENDS = 128  # leaves u that share each panel, to pay for copying it
_DEPTH, _WIDTH = 8, 256  # of a panel, which stays in the level-1 cache
_BATCH = 2**30  # sums, roughly, between chances for Python to see an interrupt
_COSTS, _DISTANCES = np.True_, np.False_  # as plain constants, each would compile its own product
WORK_ROWS = 2 * _ENDS

Run = tuple[int, int]  # the first place, and the one after the last


class _Work(NamedTuple):
    children: Longs
    runs: Runs
    matrix: Doubles
    panel: Doubles
    costs: Doubles  # for each u: to every m, and later to every w
    stepped: Doubles  # for each u: to every k


@kernel
def place_strip(top: int, strip: Doubles, places: Longs, matrix: Doubles) -> None:
    """Enter the distances of the rows from `top` to all later rows."""
    for i in range(top, top + len(strip)):
        for j in range(i + 1, len(places)):
            matrix[min(places[i], places[j]), max(places[i], places[j])] = strip[i - top, j]


@inlined
def _cost(matrix: Doubles, u: int, w: int) -> float:
    return matrix[max(u, w), min(u, w)]


@inlined
def _relax(row: Doubles, own: Doubles, panel: Doubles) -> None:
    for j in range(unsigned(len(row))):
        best = row[j]
        for k in range(_DEPTH):
            total = own[k] + panel[k, j]
            best = total if total < best else best
        row[j] = best


@helper
def _multiply(
    work: _Work, left: Doubles, inner: Run, columns: Run, is_cost: np.bool_, out: Doubles
) -> None:
    """Set `out` to the min-plus product of `left` with a block of costs or of distances."""
    matrix, panel, own = work.matrix, work.panel, work.panel[_DEPTH]
    is_transposed = is_cost and inner[0] < columns[0]
    for start in range(columns[0], columns[1], _WIDTH):
        end = min(start + _WIDTH, columns[1])
        for i in range(len(out)):
            for j in range(start, end):
                out[i, unsigned(j)] = math.inf
        for top in range(inner[0], inner[1], _DEPTH):
            depth = min(_DEPTH, inner[1] - top)
            for k in range(depth):
                m, row = top + k, panel[k]
                for j in range(unsigned(start), unsigned(end)):
                    row[j - unsigned(start)] = matrix[j, m] if is_transposed else matrix[m, j]
            for i in range(len(out)):
                for k in range(_DEPTH):  # a total that is infinite, or NaN, is never the least
                    own[k] = left[i, top + k] if k < depth else math.inf
                _relax(out[i, start:end], own, panel)


@inlined
def _halves(work: _Work, node: int) -> tuple[Run, Run]:
    """A leaf is both of its halves."""
    starts, sizes, points = work.runs.starts, work.runs.sizes, len(work.matrix)
    a = node if node < points else work.children[node - points, 0]
    b = node if node < points else work.children[node - points, 1]
    return (starts[a], starts[a] + sizes[a]), (starts[b], starts[b] + sizes[b])


@inlined
def _own_and_other(work: _Work, node: int, place: int) -> tuple[Run, Run]:
    first, second = _halves(work, node)
    return (first, second) if place < first[1] else (second, first)


@helper
def _find_costs(work: _Work, ends: Run, inner: Run, right: int) -> None:
    """Fill the costs from `ends`, through `inner`, to all of the cluster on the right."""
    count, (first, second) = ends[1] - ends[0], _halves(work, right)
    costs, stepped = work.costs[:count], work.stepped[:count]
    for i in range(count):
        for m in range(inner[0], inner[1]):
            costs[i, m] = _cost(work.matrix, ends[0] + i, m)
    _multiply(work, costs, inner, (first[0], second[1]), _DISTANCES, stepped)
    _multiply(work, stepped, first, second, _COSTS, costs)
    _multiply(work, stepped, second, first, _COSTS, costs)
    for w in range(first[0], second[1]):
        for i in range(count):
            work.matrix[w, ends[0] + i] = costs[i, w]


@kernel
def _find_more_costs(work: _Work, row: int, done: int) -> tuple[int, int]:
    """Go on from a merge of whose left leaves some are `done`. Return where to go on from."""
    spent = 0
    while row < len(work.children) and spent < _BATCH:
        left, right = work.children[row, 0], work.children[row, 1]
        top = work.runs.starts[left] + done
        own, inner = _own_and_other(work, left, top)
        count = min(_ENDS, own[1] - top)
        _find_costs(work, (top, top + count), inner, right)
        spent += count * work.runs.sizes[right] * (work.runs.sizes[left] + work.runs.sizes[right])
        done += count
        if done == work.runs.sizes[left]:
            row, done = row + 1, 0
    return row, done


@inlined
def _best_step(work: _Work, u: int, inner: Run, other: Run, w: int) -> tuple[int, int]:
    """Return the m and k of the best order from u to w."""
    matrix, onward = work.matrix, work.costs[0]
    for k in range(other[0], other[1]):
        onward[k] = _cost(matrix, k, w)
    least, step = math.inf, (inner[0], other[0])
    for m in range(inner[0], inner[1]):
        so_far = _cost(matrix, u, m)
        for k in range(other[0], other[1]):
            if so_far + matrix[m, k] + onward[k] < least:
                least, step = so_far + matrix[m, k] + onward[k], (m, k)
    return step


@kernel
def _trace_back(work: _Work, firsts: Longs, lasts: Longs) -> None:
    """Given the leaves that come first and last in the root, find those of every node."""
    for node in range(len(firsts) - 1, len(work.children), -1):
        row = node - len(work.matrix)
        left, right = work.children[row, 0], work.children[row, 1]
        u, w = min(firsts[node], lasts[node]), max(firsts[node], lasts[node])
        inner, other = _own_and_other(work, left, u)[1], _own_and_other(work, right, w)[1]
        m, k = _best_step(work, u, inner, other, w)
        starts, ends = (firsts, lasts) if firsts[node] == u else (lasts, firsts)
        starts[left], ends[left], starts[right], ends[right] = u, m, k, w


def find_flips(tree: Tree, runs: Runs, matrix: Doubles) -> Longs:
    """Return the rows whose children must swap. `matrix` must be zero on its diagonal."""
    panel, rows = spread_rows(_DEPTH + 1, _WIDTH), spread_rows(WORK_ROWS, tree.points)
    work = _Work(tree.children, runs, matrix, panel, rows[:_ENDS], rows[_ENDS:])
    row = done = 0
    while row < len(tree.children):
        checkpoint()
        row, done = _find_more_costs(work, row, done)
    middle = runs.starts[tree.children[-1, 1]]
    firsts, lasts = np.empty((2, len(runs.starts)), np.int64)
    lasts[-1] = middle + matrix[middle:, :middle].min(axis=1).argmin()
    firsts[-1] = matrix[lasts[-1], :middle].argmin()
    _trace_back(work, firsts, lasts)
    return np.flatnonzero(firsts[tree.points :] > lasts[tree.points :])
