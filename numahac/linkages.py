"""The linkages, as formulas that know nothing of storage.

Ward, centroid and median work on squared heights; Ward's is halved, to the rise in variance.
"""

from numahac.jit import inlined

SINGLE, COMPLETE, AVERAGE, WEIGHTED, CENTROID, MEDIAN, WARD = range(7)

RULES = {
    "single": SINGLE,
    "complete": COMPLETE,
    "average": AVERAGE,
    "weighted": WEIGHTED,
    "centroid": CENTROID,
    "median": MEDIAN,
    "ward": WARD,
}

GEOMETRIC = (CENTROID, MEDIAN, WARD)  # defined under the Euclidean metric only
INVERTING = (CENTROID, MEDIAN)  # a new cluster can be nearer than either parent was


@inlined
def shares(rule: int, size_a: float, size_b: float) -> tuple[float, float]:
    """Return how much each parent counts in the merged cluster."""
    if rule == WEIGHTED or rule == MEDIAN:
        return 0.5, 0.5
    return size_a / (size_a + size_b), size_b / (size_a + size_b)


@inlined
def merged_distance(
    rule: int, to_a: float, to_b: float, between: float, size_a: float, size_b: float, size: float
) -> float:
    """Return the distance of a cluster of `size` to the union of a and b (Lance-Williams)."""
    if rule == WARD:
        pulled = (size_a + size) * to_a + (size_b + size) * to_b - size * between
        return pulled / (size_a + size_b + size)
    share_a, share_b = shares(rule, size_a, size_b)
    return mixed_distance(rule, to_a, to_b, between, share_a, share_b)


@inlined
def mixed_distance(
    rule: int, to_a: float, to_b: float, between: float, share_a: float, share_b: float
) -> float:
    """Return the same from the parents' shares, under any linkage but Ward's."""
    if rule == SINGLE:
        return min(to_a, to_b)
    if rule == COMPLETE:
        return max(to_a, to_b)
    from_b = share_b * to_b
    return share_a * to_a + (from_b - share_a * share_b * between if inverts(rule) else from_b)


@inlined
def merged_spread(stay: float, move: float, own: float, other: float, apart: float) -> float:
    """Return a union's mean squared distance to its centre. Its parents' are `apart`, squared."""
    return stay * own + move * other + stay * move * apart


@inlined
def inverts(rule: int) -> bool:
    return rule == CENTROID or rule == MEDIAN


@inlined
def lightness(rule: int, size: float) -> float:
    """Return a cluster's term in the divisor of a distance between centres."""
    return 1 / size if rule == WARD else 0.5


@inlined
def two_sum(a: float, b: float) -> tuple[float, float]:
    """Return a sum and what rounding took from it (Knuth), for centres that keep their digits."""
    total = a + b
    taken = total - a
    return total, (a - (total - taken)) + (b - taken)
