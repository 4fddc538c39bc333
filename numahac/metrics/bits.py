"""Rows of zeros and ones, packed into bits.

A packed row is float64 like any other, so it is hashed, copied and sent by the same code. Its first
value counts its ones. Each other is a number from 1 to 2 whose 52 fraction bits are the data.
"""

from typing import Any

import numpy as np

from numahac.arrays import Doubles
from numahac.jit import inlined
from numahac.metrics.table import DIFFERING_BITS, Formula, Metric

_BITS = 52
_ONE = np.float64(1).view(np.uint64)
_PIECE = 1 << 20

# With x the columns that differ, t those that are both 1, and n all columns, a distance is
# (a x + b (n - t)) / (c x + d t + e n). These are a to e.
_FORMULAS = {
    "hamming": (1, 0, 0, 0, 1),
    "jaccard": (1, 0, 1, 1, 0),
    "dice": (1, 0, 1, 2, 0),
    "rogerstanimoto": (2, 0, 1, 0, 1),
    "russellrao": (0, 1, 0, 0, 1),
    "sokalsneath": (2, 0, 2, 1, 0),
}
_UNDEFINED_ON_EMPTY_ROWS = ("dice", "sokalsneath")


@inlined
def bit_distance(formula: Formula, differing: float, ones: float) -> float:
    """Return the distance of two rows that have `ones` between them. 0 / 0 is 0."""
    a, b, c, d, e, columns = formula
    both = (ones - differing) / 2
    return (a * differing + b * (columns - both)) / max(c * differing + d * both + e * columns, 1.0)


def with_formula(metric: Metric, columns: int) -> Metric | None:
    """Return the metric as it applies to bits, if it has a formula."""
    if metric.name not in _FORMULAS or metric.parameters or metric.function:
        return None
    a, b, c, d, e = map(float, _FORMULAS[metric.name])
    formula = (a, b, c, d, e, float(columns))
    return Metric(metric.name, DIFFERING_BITS, zero_on_duplicates=not b, formula=formula)


def refuse_empty_rows(ones: np.ndarray[Any, Any], metric: Metric) -> None:
    empty = np.flatnonzero(ones == 0)
    if metric.name in _UNDEFINED_ON_EMPTY_ROWS and len(empty) > 1:
        rows = f"rows {empty[0]} and {empty[1]}"
        raise ValueError(f"{rows} are all zeros, so their {metric.name} distance is undefined")


def pack_bits(rows: np.ndarray[Any, Any], metric: Metric) -> tuple[Doubles, Metric] | None:
    """Return the packed rows and their metric, if the metric has a formula and all are 0 or 1."""
    columns = rows.shape[1]
    if (on_bits := with_formula(metric, columns)) is None:
        return None
    words, step = -(-columns // _BITS), max(1, _PIECE // columns)
    packed = np.empty((len(rows), 1 + words))
    for start in range(0, len(rows), step):
        piece = rows[start : start + step]
        flat = np.zeros((len(piece), words * _BITS), bool)
        flat[:, :columns] = piece == 1
        if (flat[:, :columns] != piece).any():
            return None
        spread = np.zeros((len(piece), words, 64), bool)
        spread[:, :, :_BITS] = flat.reshape(len(piece), words, _BITS)
        fractions = np.packbits(spread, bitorder="little").view("<u8").reshape(len(piece), words)
        packed[start : start + step, 0] = np.count_nonzero(flat, axis=1)
        packed[start : start + step, 1:] = (fractions | _ONE).view(np.float64)
    refuse_empty_rows(packed[:, 0], metric)
    return packed, on_bits
