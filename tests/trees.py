"""Linkage matrices for the tests of what is done with a finished tree."""

import numpy as np
from scipy.cluster import hierarchy


def of_column(values, method):
    return hierarchy.linkage(np.array(values, float)[:, None], method)


def of_random_points(count, method, seed=0):
    return hierarchy.linkage(np.random.default_rng(seed).normal(size=(count, 3)), method)


def chain(count):
    """Each merge adds one point, so the tree is as deep as a tree can be."""
    rows = np.arange(count - 1.0)
    Z = np.column_stack([rows + 1, count + rows - 1, rows + 1, rows + 2])
    Z[0, :2] = 0, 1
    return Z


LONE_POINT = np.empty((0, 4))

DEEP = {
    "identical": hierarchy.linkage(np.ones((1500, 2)), "single"),
    "squares": of_column(np.arange(1500) ** 2, "single"),
}
