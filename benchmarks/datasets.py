"""Benchmark data: real sets from a folder of NAME.npz files (key X), or generated stand-ins."""

from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from numahac.arrays import Doubles

SHAPES = {
    "letter": (20_000, 16),
    "genes_bladder": (22_283, 57),
    "kdd04_bio": (145_751, 74),
    "emb_wordllama": (32_000, 256),
    "mnist": (60_000, 784),
    "geonames_cities": (234_908, 2),
    "shuttle": (58_000, 9),
    "covtype": (581_012, 54),
    "fingerprints_caco": (3_796, 5_401),
    "skin": (245_057, 3),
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


def documents(rows: int, topical: float) -> csr_array:
    """Return TF-IDF rows of about 100 terms in 400,000, by Zipf's law.

    A share of each document's words is `topical`. Without topics, long documents are hubs.
    """
    rng, terms = np.random.default_rng(rows), 400_000
    owners = np.arange(rows).repeat(rng.lognormal(4.65, 0.5, rows).astype(int) + 3)
    words = np.exp(rng.uniform(0, np.log(terms), len(owners))).astype(int)
    shifts = rng.integers(terms, size=300)[rng.integers(300, size=rows)]
    words = (words + shifts[owners] * (rng.random(len(words)) < topical)) % terms
    X = csr_array((np.ones(len(words)), (owners, words)), shape=(rows, terms))
    X.data *= 1 + np.log(rows / np.bincount(X.indices)[X.indices])
    return X


def load(name: str, folder: Path | None) -> Doubles | csr_array:
    """Return a set in float64. "NAME:k" is its first k rows; "RxC" is generated."""
    stem, _, prefix = name.partition(":")
    if stem == "bits":
        return (np.random.default_rng(0).random((10_000, 1024)) < 0.05).astype(np.float64)
    if stem == "uniform":
        return np.random.default_rng(0).random((int(prefix), 2))
    if stem in ("documents", "hub_documents"):
        return documents(int(prefix or 50_000), 0.4 if stem == "documents" else 0.0)
    if stem not in SHAPES and stem.replace("x", "", 1).isdigit():
        return generate(*map(int, stem.split("x")))
    if folder is None:
        rows, columns = SHAPES[stem]
        X = generate(int(prefix or rows), columns)
        return (2 * X.std(axis=0) < X) * 1.0 if stem == "fingerprints_caco" else X
    X = np.load(folder / f"{stem}.npz")["X"]
    return np.array(X[: int(prefix or len(X))], np.float64, order="C")
