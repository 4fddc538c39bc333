"""Flip a tree's merges so that neighbouring leaves have the least sum of distances.

This is the dynamic programme of Bar-Joseph, Gifford and Jaakkola, with no pruning. The cost of
leaves u and w is that of the best order, from u to w, of the smallest cluster that holds both.
If that cluster joins L and R, the order runs from u to some m in the other half of L, steps to some
k in R, and ends at w in the other half of R. So the costs of a merge are two min-plus products.

One matrix, indexed by the leaves' places, holds distances above its diagonal and costs below.
"""

import math
from typing import NamedTuple

from numahac.arrays import Doubles, Longs, spread_rows, unsigned
from numahac.jit import helper, inlined, kernel
from numahac.tree.checked import Tree
from numahac.tree.leaves import Runs

_ENDS = 128  # leaves u that share each panel, to pay for copying it
_DEPTH, _WIDTH = 8, 256  # of a panel, which stays in the level-1 cache
WORK_ROWS = 2 * _ENDS

Run = tuple[int, int]  # the first place, and the one after the last


class _Work(NamedTuple):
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
    work: _Work, left: Doubles, inner: Run, columns: Run, is_cost: bool, out: Doubles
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
            for k in range(_DEPTH):
                m = min(top + k, inner[1] - 1)  # a repeated row does not change a minimum
                for j in range(unsigned(start), unsigned(end)):
                    panel[k, j - unsigned(start)] = matrix[j, m] if is_transposed else matrix[m, j]
            for i in range(len(out)):
                for k in range(_DEPTH):
                    own[k] = left[i, min(top + k, inner[1] - 1)]
                _relax(out[i, start:end], own, panel)


@kernel
def _find_costs(work: _Work, ends: Run, inner: Run, first: Run, second: Run) -> None:
    """Fill the costs from `ends`, through `inner`, to both halves of the cluster on the right."""
    count = ends[1] - ends[0]
    costs, stepped = work.costs[:count], work.stepped[:count]
    for i in range(count):
        for m in range(inner[0], inner[1]):
            costs[i, m] = _cost(work.matrix, ends[0] + i, m)
    _multiply(work, costs, inner, (first[0], second[1]), False, stepped)
    _multiply(work, stepped, first, second, True, costs)
    _multiply(work, stepped, second, first, True, costs)
    for w in range(first[0], second[1]):
        for i in range(count):
            work.matrix[w, ends[0] + i] = costs[i, w]


@kernel
def _best_step(matrix: Doubles, u: int, inner: Run, other: Run, w: int, onward: Doubles) -> Run:
    """Return the m and k of the best order from u to w."""
    for k in range(other[0], other[1]):
        onward[k] = _cost(matrix, k, w)
    least, step = math.inf, (inner[0], other[0])
    for m in range(inner[0], inner[1]):
        so_far = _cost(matrix, u, m)
        for k in range(other[0], other[1]):
            if so_far + matrix[m, k] + onward[k] < least:
                least, step = so_far + matrix[m, k] + onward[k], (m, k)
    return step


def _opposite(halves: tuple[Run, Run], place: int) -> Run:
    return halves[1] if place < halves[0][1] else halves[0]


def find_flips(tree: Tree, runs: Runs, matrix: Doubles) -> list[int]:
    """Return the rows whose children must swap. `matrix` must be zero on its diagonal."""
    points, children = tree.points, tree.children.tolist()
    spans = list(zip(runs.starts.tolist(), (runs.starts + runs.sizes).tolist(), strict=True))
    halves = [(span, span) for span in spans[:points]]  # a leaf is its own other half
    halves += [(spans[left], spans[right]) for left, right in children]
    rows = spread_rows(WORK_ROWS, points)
    work = _Work(matrix, spread_rows(_DEPTH + 1, _WIDTH), rows[:_ENDS], rows[_ENDS:])
    for left, right in children:
        for start, end in set(halves[left]):
            for top in range(start, end, _ENDS):
                ends = top, min(top + _ENDS, end)
                _find_costs(work, ends, _opposite(halves[left], top), *halves[right])
    middle = halves[-1][0][1]
    last = middle + int(matrix[middle:, :middle].min(axis=1).argmin())
    extremes = {len(spans) - 1: (int(matrix[last, :middle].argmin()), last)}
    flips = []
    for row, (left, right) in reversed(list(enumerate(children))):
        first, last = extremes.pop(points + row)
        u, w = sorted((first, last))
        inner, other = _opposite(halves[left], u), _opposite(halves[right], w)
        m, k = _best_step(matrix, u, inner, other, w, rows[0])
        if first == u:
            extremes[left], extremes[right] = (u, m), (k, w)
        else:
            extremes[right], extremes[left] = (w, k), (m, u)
            flips.append(row)
    return flips
