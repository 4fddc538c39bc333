"""Benchmark data: real sets from a folder of NAME.npz files (key X), or generated stand-ins."""

from pathlib import Path

import numpy as np

from numahac.arrays import Doubles

SHAPES = {
    "letter": (20_000, 16),
    "genes_bladder": (22_283, 57),
    "kdd04_bio": (145_751, 74),
    "emb_wordllama": (32_000, 256),
    "mnist": (60_000, 784),
}


def generate(rows: int, columns: int) -> Doubles:
    """Return groups of unequal spread, in columns of falling importance."""
    rng = np.random.default_rng(rows + columns)
    groups = rng.integers(40, size=rows)
    X = rng.standard_normal((rows, columns))
    X *= rng.uniform(0.3, 1.5, 40)[groups, None]
    X += rng.standard_normal((40, columns))[groups]
    X /= np.sqrt(np.arange(1, columns + 1))
    return X


def load(name: str, folder: Path | None) -> Doubles:
    """Return a set as C-ordered float64. "NAME:k" is its first k rows; "RxC" is generated."""
    stem, _, prefix = name.partition(":")
    if stem == "bits":
        return (np.random.default_rng(0).random((10_000, 1024)) < 0.05).astype(np.float64)
    if stem not in SHAPES and stem.replace("x", "", 1).isdigit():
        return generate(*map(int, stem.split("x")))
    if folder is None:
        rows, columns = SHAPES[stem]
        return generate(int(prefix or rows), columns)
    X = np.load(folder / f"{stem}.npz")["X"]
    return np.array(X[: int(prefix or len(X))], np.float64, order="C")
