"""Turn a user's linkage matrix and names into checked values, or into an error naming the cause.

A node is a point (0 to n - 1) or the cluster that a merge makes (n + its row). Children come before
their parent, so one pass up or down the rows does the work of a recursion.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from numahac.arrays import Doubles, Longs
from numahac.coerce import as_numbers, as_objects


class Tree(NamedTuple):
    children: Longs  # the two nodes that each merge joins
    heights: Doubles

    @property
    def points(self) -> int:
        return len(self.heights) + 1


def check_tree(Z: ArrayLike) -> Tree:
    """Sizes follow from the first two columns, so the last one is not used."""
    matrix = as_numbers(Z, "Z")
    if matrix.ndim != 2 or matrix.shape[1] != 4:
        raise ValueError(f"Z must be a linkage matrix, of shape (n - 1, 4), not {matrix.shape}")
    heights = matrix[:, 2].astype(np.float64)
    bad = np.flatnonzero(~(np.isfinite(heights) & (heights >= 0)))
    if len(bad):
        found = f"row {bad[0]} of Z has height {heights[bad[0]]}"
        raise ValueError(f"{found}; heights must be finite and not negative")
    return Tree(_check_children(np.ascontiguousarray(matrix[:, :2], np.float64)), heights)


def _check_children(given: Doubles) -> Longs:
    made = np.arange(len(given) + 1, 2 * len(given) + 1)[:, None]
    exists = (given >= 0) & (given < made) & (given == np.floor(given))
    if not exists.all():
        row, side = np.argwhere(~exists)[0]
        raise ValueError(
            f"row {row} of Z joins cluster {given[row, side]:.15g}, "
            f"but only clusters 0 to {made[row, 0] - 1} exist by then"
        )
    children = given.astype(np.int64)
    repeated = np.flatnonzero(np.bincount(children.ravel()) > 1)
    if len(repeated):
        row = np.argwhere(children == repeated[0])[1, 0]
        raise ValueError(f"row {row} of Z joins cluster {repeated[0]} a second time")
    return children


def check_names(names: Iterable[object], points: int) -> list[str]:
    texts = list(map(str, as_objects(names, "names")))
    if len(texts) != points:
        raise ValueError(f"there are {len(texts):,} names, but Z has {points:,} points")
    return texts
