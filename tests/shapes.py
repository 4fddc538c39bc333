"""Seeded point sets, each hard in its own way. All suit cosine and correlation too."""

import itertools

import numpy as np
import pytest

import numahac


def least_memory(*arguments, **options):
    """Return the limit that the refusal of a smaller one names."""
    with pytest.raises(ValueError, match=r"\d+ bytes") as refusal:
        numahac.explain(*arguments, memory_limit=1, **options)
    return int(str(refusal.value).split("(")[1].split()[0])


def gaussian(rng, n):
    return rng.normal(size=(n, 7))


def wide(rng, n):
    return rng.normal(size=(n, 131)).astype(np.float32)


def lattice(rng, n):
    grid = np.array(list(itertools.product(range(4), repeat=5)), float) + np.arange(5) * 10
    return grid[rng.permutation(len(grid))[:n]]


def simplex(rng, n):
    """Every distance is the same."""
    return np.eye(min(n, 90) + 1)[:-1] + 0.0


def bits(rng, n):
    return np.column_stack([rng.integers(2, size=(n, 11)), np.full(n, 2)])


def duplicates(rng, n):
    return gaussian(rng, n)[rng.integers(n // 5 + 1, size=n)]


def near_duplicates(rng, n):
    return gaussian(rng, 3)[rng.integers(3, size=n)] + 1e-11 * gaussian(rng, n)


def far_groups(rng, n):
    return 1e-3 * gaussian(rng, n) + rng.choice([-1e6, 1e6], size=(n, 1)) * np.arange(1, 8)


def huge_offset(rng, n):
    return gaussian(rng, n) + 1e12


def chain(rng, n):
    """Only one merge is possible at a time."""
    steps = 1.5 ** np.arange(min(n, 300))
    return np.column_stack([steps, np.ones_like(steps), -steps / 2])


def hub(rng, n):
    """A core that swallows the other points one by one."""
    return 3 * np.arange(60) / 60 + rng.normal(size=(n, 60)) * rng.uniform(0.1, 1, size=(n, 1))


def heavy_tails(rng, n):
    return rng.standard_cauchy(size=(n, 4)) ** 3


def many_scales(rng, n):
    return gaussian(rng, n) * 10.0 ** rng.integers(-60, 60, size=(n, 1))


SHAPES = [
    gaussian,
    wide,
    lattice,
    simplex,
    bits,
    duplicates,
    near_duplicates,
    far_groups,
    huge_offset,
    chain,
    hub,
    heavy_tails,
    many_scales,
]

METHODS = ["single", "complete", "average", "weighted", "centroid", "median", "ward"]

PAIRWISE_CASES = [
    *itertools.product(("complete", "average", "weighted"), ("euclidean", "cityblock")),
    ("single", "cityblock"),
    ("complete", "cosine"),
    ("average", "chebyshev"),
]
CENTRE_CASES = [
    *((method, "euclidean") for method in ("ward", "centroid", "median", "single")),
    *itertools.product(("single", "average", "weighted"), ("sqeuclidean", "cosine", "correlation")),
]
