"""Turn a log of merges into SciPy's linkage matrix."""

import numpy as np

from numahac.arrays import Doubles, Ints, Longs, signed
from numahac.jit import inlined, kernel
from numahac.unionfind import find

_UNFINISHED = float(np.finfo(np.float64).max)


@inlined
def _join(matrix: Doubles, parents: Ints, step: int, a: int, b: int, height: float) -> None:
    count = len(matrix) + 1
    a, b = find(parents, a), find(parents, b)
    parents[a] = parents[b] = count + step
    size_a = matrix[a - count, 3] if a >= count else 1.0
    size_b = matrix[b - count, 3] if b >= count else 1.0
    matrix[step, 0], matrix[step, 1] = min(a, b), max(a, b)
    matrix[step, 2], matrix[step, 3] = height, size_a + size_b


@kernel
def _label(
    pairs: Longs, heights: Doubles, rows: Longs, slots: Longs, parents: Ints, matrix: Doubles
) -> None:
    step = signed(0)
    for row in range(len(slots)):
        if rows[slots[row]] != row:
            _join(matrix, parents, step, rows[slots[row]], row, 0.0)
            step += 1
    for merge in range(len(pairs)):
        a, b = rows[pairs[merge, 0]], rows[pairs[merge, 1]]
        _join(matrix, parents, step + merge, a, b, heights[merge])
    step += len(pairs)
    for slot in range(len(rows) if step < len(matrix) else 0):
        if find(parents, rows[slot]) != find(parents, rows[0]):
            _join(matrix, parents, step, rows[slot], rows[0], _UNFINISHED)
            step += 1


def linkage_matrix(pairs: Longs, heights: Doubles, rows: Longs, slots: Longs) -> Doubles:
    """Join the rows of each slot at height 0, then the `pairs` of slots at their `heights`.

    `rows` has the row that stands for each slot, and `slots` the slot of each row. If there are
    too few pairs, what is left is joined above every real height.
    """
    matrix = np.empty((len(slots) - 1, 4))
    _label(pairs, heights, rows, slots, np.arange(2 * len(slots) - 1, dtype=np.int32), matrix)
    return matrix
