"""Metrics that are a sum over columns, or a ratio of two, but that no engine can bound.

One row meets all others at once, a column at a time, so a distance has the same bits in any tile.
"""

import math
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles
from numahac.jit import inlined, kernel, vectorized
from numahac.metrics.table import Metric

_CANBERRA, _BRAYCURTIS, _HAMMING, _SEUCLIDEAN, _MAHALANOBIS = range(5)
_KINDS = {  # by name and parameters
    ("canberra",): _CANBERRA,
    ("braycurtis",): _BRAYCURTIS,
    ("hamming",): _HAMMING,
    ("seuclidean", "V"): _SEUCLIDEAN,
    ("mahalanobis", "VI"): _MAHALANOBIS,
}
_TINY = 5e-324
_DOUBT = 2.0**-8  # rows closer than this share of their size lose digits in the images' difference


class _Side(NamedTuple):
    """Rows, transposed."""

    values: Doubles
    images: Doubles  # under the inverse covariance
    reach: Doubles  # the weighted sum of a row's magnitudes


class _Form(NamedTuple):
    kind: int
    weights: Doubles
    inverse: Doubles
    gap: Doubles  # work space


def is_columnwise(metric: Metric) -> bool:
    return not metric.function and (metric.name, *(metric.parameters or ())) in _KINDS


@kernel
def _describe(form: _Form, side: _Side) -> None:
    for k in range(len(form.inverse)):
        image, own, weight = side.images[k], side.values[k], form.weights[k]
        for j in range(len(own)):
            side.reach[j] += abs(own[j]) * weight
        for other in range(len(form.inverse)):
            factor, column = form.inverse[k, other], side.values[other]
            for j in range(len(image)):
                image[j] += factor * column[j]


@vectorized
def _directly(form: _Form, left: Doubles, i: int, right: Doubles, j: int) -> float:
    gap, total = form.gap, 0.0
    for k in range(len(gap)):
        gap[k] = left[k, i] - right[k, j]
    for k in range(len(gap)):
        image, row = 0.0, form.inverse[k]
        for other in range(len(gap)):
            image += row[other] * gap[other]
        total += image * gap[k]
    return total


@inlined
def _add_column(
    form: _Form, left: _Side, i: int, right: _Side, k: int, sums: Doubles, sizes: Doubles
) -> None:
    own, others, weight = left.values[k, i], right.values[k], form.weights[k]
    if form.kind == _CANBERRA:
        for j in range(len(others)):
            sums[j] += abs(own - others[j]) / max(abs(own) + abs(others[j]), _TINY)
    elif form.kind == _BRAYCURTIS:
        for j in range(len(others)):
            sums[j] += abs(own - others[j])
            sizes[j] += abs(own + others[j])
    elif form.kind == _HAMMING:
        for j in range(len(others)):
            sums[j] += 1.0 if own != others[j] else 0.0
    elif form.kind == _SEUCLIDEAN:
        for j in range(len(others)):
            sums[j] += ((own - others[j]) * weight) ** 2
    else:
        image, images = left.images[k, i], right.images[k]
        for j in range(len(others)):
            sums[j] += (own - others[j]) * (image - images[j])
            sizes[j] += abs(own - others[j]) * weight


@kernel
def _measure(form: _Form, left: _Side, right: _Side, sizes: Doubles, out: Doubles) -> None:
    for i in range(len(out)):
        sums = out[i]
        for j in range(len(sums)):
            sums[j], sizes[j] = 0.0, len(left.values) * (form.kind == _HAMMING)
        for k in range(len(left.values)):
            _add_column(form, left, i, right, k, sums, sizes)
        for j in range(len(sums) if form.kind == _MAHALANOBIS else 0):
            if not sizes[j] > _DOUBT * (left.reach[i] + right.reach[j]):
                sums[j] = _directly(form, left.values, i, right.values, j)
        for j in range(len(sums) if form.kind in (_BRAYCURTIS, _HAMMING) else 0):
            sums[j] /= sizes[j]
        for j in range(len(sums) if form.kind in (_SEUCLIDEAN, _MAHALANOBIS) else 0):
            sums[j] = math.sqrt(sums[j])


def _side(form: _Form, rows: Doubles) -> _Side:
    side = _Side(rows.T.copy(), np.zeros((len(form.inverse), len(rows))), np.zeros(len(rows)))
    _describe(form, side)
    return side


def measure_columnwise(metric: Metric, left: Doubles, right: Doubles) -> Doubles:
    parameters = metric.parameters or {}
    inverse = np.array(parameters.get("VI", np.empty((0, 0))), np.float64, order="C")
    with np.errstate(all="ignore"):  # a bad variance gives a distance that is refused
        weights = np.asarray(parameters.get("V", np.ones(left.shape[1])), np.float64) ** -0.5
    weights = np.sqrt(abs(inverse.diagonal())) if len(inverse) else weights
    form = _Form(_KINDS[metric.name, *parameters], weights, inverse, np.empty(len(inverse)))
    out = np.empty((len(left), len(right)))
    _measure(form, _side(form, left), _side(form, right), np.empty(len(right)), out)
    return out
