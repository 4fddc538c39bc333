"""Give a job's tree the optimal leaf order."""

import numpy as np

from numahac.arrays import Doubles
from numahac.distances import STRIP_ROWS, Pairs
from numahac.inputs import Job
from numahac.sizes import format_size
from numahac.tree.checked import check_tree
from numahac.tree.leaves import lay_out
from numahac.tree.ordering import WORK_ROWS, find_flips, place_strip

MOST_POINTS = 25_000
_BOOKKEEPING = 200  # bytes for each point, in arrays over the nodes


def check_size(points: int, memory_limit: int) -> int:
    """Return the bytes that `reorder` needs, or refuse."""
    if points > MOST_POINTS:
        raise ValueError(
            f"optimal_ordering takes cubic time, so it is limited to {MOST_POINTS:,} points; "
            f"y has {points:,}"
        )
    needed = points * (8 * (points + WORK_ROWS + STRIP_ROWS) + _BOOKKEEPING)
    if needed > memory_limit:
        raise ValueError(
            f"optimal_ordering of {points:,} points takes {format_size(needed)}, "
            f"but the memory limit is {format_size(memory_limit)}"
        )
    return needed


def reorder(Z: Doubles, job: Job) -> Doubles:
    """Return a copy of `Z` in which the first two columns are swapped in some rows."""
    tree, ordered = check_tree(Z), Z.copy()
    if tree.points < 3:
        return ordered
    runs, matrix = lay_out(tree), np.zeros((tree.points, tree.points))
    for top, strip in Pairs(job).strips():
        place_strip(top, strip, runs.starts[: tree.points], matrix)
    if matrix.max() > np.finfo(np.float64).max / tree.points:
        matrix /= 2 ** tree.points.bit_length()  # so that no sum overflows
    flips = find_flips(tree, runs, matrix)
    ordered[flips, :2] = Z[flips, 1::-1]
    return ordered
