"""Data of many kinds and of any size, for the sweep."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from sklearn.datasets import load_sample_image

from numahac.arrays import Doubles


def _gaussian(columns: int) -> Callable[[Generator, int], Doubles]:
    return lambda rng, rows: rng.standard_normal((rows, columns))


def _heavy_tails(rng: Generator, rows: int) -> Doubles:
    return rng.standard_t(1.5, (rows, 20))


def _lattice(rng: Generator, rows: int) -> Doubles:
    side = int(rows ** (1 / 4)) + 1
    return np.array(np.unravel_index(np.arange(rows), [side] * 4), float).T + np.arange(1, 5) / 7


def _near_duplicates(rng: Generator, rows: int) -> Doubles:
    originals = rng.standard_normal((rows // 50 + 1, 32))
    return rng.choice(originals, rows) + 1e-7 * rng.standard_normal((rows, 32))


def _far_groups(rng: Generator, rows: int) -> Doubles:
    return 1e6 * rng.choice(rng.standard_normal((8, 32)), rows) + rng.standard_normal((rows, 32))


def _sorted(rng: Generator, rows: int) -> Doubles:
    X = rng.standard_normal((rows, 16)) * [30, *[1] * 15]
    return X[X[:, 0].argsort()]


def _chain(rng: Generator, rows: int) -> Doubles:
    """Gaps grow along a line, by 1e30 in all. A little noise gives each row its own direction."""
    directions = rng.standard_normal(8) + 1e-6 * rng.standard_normal((rows, 8))
    return np.geomspace(1, 1e30, rows)[:, None] * directions


def _patches(rng: Generator, rows: int) -> Doubles:
    """Return 5 x 5 patches of a photograph that scikit-learn ships (danielbuechele, CC BY 2.0)."""
    windows = sliding_window_view(load_sample_image("china.jpg"), (5, 5, 3)).reshape(-1, 75)
    return rng.choice(windows[windows.std(axis=1) > 0], rows, replace=False).astype(float)


DENSE = {
    "gaussian8": _gaussian(8),
    "gaussian20": _gaussian(20),
    "gaussian200": _gaussian(200),
    "heavy_tails": _heavy_tails,
    "lattice": _lattice,
    "near_duplicates": _near_duplicates,
    "far_groups": _far_groups,
    "sorted": _sorted,
    "chain": _chain,
    "patches": _patches,
}
