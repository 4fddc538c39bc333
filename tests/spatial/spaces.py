"""Metrics and objects for the tests of the spatial structures, with slow, obvious distances."""

import numba
import numpy as np
from scipy.spatial.distance import cdist


def edit_distance(first, second):
    row = list(range(len(second) + 1))
    for i, letter in enumerate(first, 1):
        above, row = row, [i]
        for j, other in enumerate(second, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (letter != other)))
    return row[-1]


def dna(rng, count):
    """Return strings of which each is an earlier one with up to two letters changed."""
    strings = ["ACGTTGCA"]
    while len(strings) < count:
        string = strings[rng.integers(len(strings))]
        for _ in range(rng.integers(3)):
            at, dropped = rng.integers(len(string) + 1), rng.integers(2)
            string = string[:at] + rng.choice(["A", "C", "G", "T", ""]) + string[at + dropped :]
        strings.append(string)
    return strings


def taxicab(u, v):
    return np.abs(u - v).sum()


@numba.njit
def compiled_taxicab(u, v):
    total = 0.0
    for k in range(len(u)):
        total += abs(u[k] - v[k])
    return total


def all_distances(left, right, metric="euclidean", parameters=None):
    if isinstance(left, list):
        return np.array([[metric(u, v) for v in right] for u in left], float)
    metric = "cityblock" if metric in (taxicab, compiled_taxicab) else metric
    return cdist(np.array(left, float), np.array(right, float), metric, **(parameters or {}))
