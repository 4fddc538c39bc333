"""Boundaries between the cells of seeds.

A point's cost at a seed is its distance, squared if Euclidean, less the seed's credit. A child's
key is the cost at its seed less the least cost at a later one. With zero credits and thresholds,
the children are the Voronoi cells. Euclidean boundaries stay flat whatever these are.
"""

from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs
from numahac.spatial.partitioning.boundaries import Cut, CutFinder, Mask, threshold_at
from numahac.spatial.partitioning.seeding import SEEDINGS, Field, measure_seeds
from numahac.spatial.partitioning.shape import Quota
from numahac.spatial.ruler import PointSet, Ruler
from numahac.spatial.sources import ROUNDING

_SAMPLED_COSTS = 1 << 20
_LEAST_A_CELL, _MOST_A_CELL = 16, 256  # sampled points
_CREDIT_ROUNDS = 40
_FARTHEST = 1e150  # times a node's size; a new point's square must be finite
_UNDERFLOW = 1e-300


class VoronoiSplit(NamedTuple):
    ruler: Ruler
    seeds: PointSet
    size: float  # the unit of distance: the farthest that a seed is from a member
    credits: Doubles

    def sides(self, points: PointSet, members: Longs) -> "VoronoiSides":
        distances = measure_seeds(self.ruler, self.seeds, points, members)
        np.minimum(distances, self.size * _FARTHEST, out=distances)
        return VoronoiSides(self, self.as_costs(distances))

    def as_costs(self, distances: Doubles) -> Doubles:
        """Convert in place, and leave the credits out."""
        distances /= self.size
        return np.square(distances, out=distances) if self.ruler.is_euclidean else distances

    def slopes(self, child: int) -> Doubles:
        """Return how fast the difference of costs with each later seed can change with distance."""
        later = self.seeds.numbers[child + 1 :]
        if not self.ruler.is_euclidean:
            return np.full(len(later), 2.0)
        return 2 * self.ruler.distances(self.seeds, child, self.seeds, later) / self.size


class VoronoiSides:
    def __init__(self, split: VoronoiSplit, costs: Doubles) -> None:
        costs -= split.credits[:, None]
        self.split, self.costs = split, costs
        self.least_later = costs[1:].copy()
        for seed in reversed(range(len(costs) - 2)):
            np.minimum(costs[seed + 1], self.least_later[seed + 1], out=self.least_later[seed])

    def keys(self, child: int, rest: Longs) -> Doubles:
        keys = self.costs[child] - self.least_later[child]
        return keys[rest] if child else keys

    def near(self, child: int, rest: Longs, keys: Doubles, threshold: float, eps: float) -> Mask:
        """The boundary has a face for each later seed. Only a few points need them all tried."""
        credits = self.split.credits
        reaches = self.split.slopes(child) * min(eps / self.split.size, _FARTHEST)
        reaches = reaches * (1 + ROUNDING) + _UNDERFLOW
        near = abs(keys - threshold) <= reaches.max() + 4 * ROUNDING * (1 + abs(credits).max())
        places = rest.compress(near)
        own = self.costs[child, places]
        within_all, close_to_one = np.ones(len(places), bool), np.zeros(len(places), bool)
        for seed, reach in enumerate(reaches, child + 1):
            other = self.costs[seed, places]
            excess = own - other - threshold
            doubt = abs(own) + abs(other) + abs(credits[child]) + abs(credits[seed])
            within_all &= excess <= reach + ROUNDING * doubt
            close_to_one |= -excess <= reach + ROUNDING * doubt
        near[near] = within_all & close_to_one
        return near


def _inwards(ruler: Ruler, seeds: PointSet, distances: Doubles) -> tuple[PointSet, Doubles]:
    """Order seeds towards the last, so that every cell has a later neighbour to trade with."""
    order = np.argsort(
        -ruler.distances(seeds, len(distances) - 1, seeds, seeds.numbers), stable=True
    )
    return ruler.take(seeds, order), distances[order]


def _even_credits(costs: Doubles, quota: Quota, rng: np.random.Generator) -> Doubles:
    """Return credits under which a sample falls into the cells in about the right shares.

    Thresholds alone would also give the sizes, but the last children would get scattered remains.
    """
    count, members = costs.shape
    credits, shares = np.zeros(count), quota.shares
    sizes = np.bincount(costs.argmin(axis=0), minlength=count)
    if ((quota.least * shares <= sizes) & (sizes <= quota.most * shares)).all():
        return credits
    sample = count * min(max(_SAMPLED_COSTS // count**2, _LEAST_A_CELL), _MOST_A_CELL)
    if members > sample:
        costs = costs.take(rng.integers(members, size=sample), axis=1)
    ranks = costs.shape[1] * shares // shares.sum()
    for _ in range(_CREDIT_ROUNDS):
        net = costs - credits[:, None]
        best, second = np.partition(net, 1, axis=0)[:2]
        margins = net - np.where(net == best, second, best)
        # Each margin at its rank is the credit that would be right if no other changed.
        credits += np.partition(margins, np.unique(ranks), axis=1)[np.arange(count), ranks] / 2
        credits -= np.median(credits)
    return credits


def split_voronoi(
    seeding: str, field: Field, quota: Quota
) -> tuple[VoronoiSplit, VoronoiSides, CutFinder]:
    seeds, distances = SEEDINGS[seeding](field, quota)
    if len(distances) > 2:
        seeds, distances = _inwards(field.ruler, seeds, distances)
    size = float(distances.max()) or 1.0
    split = VoronoiSplit(field.ruler, seeds, size, np.zeros(len(distances)))
    costs = split.as_costs(distances)
    if quota.balance and len(costs) > 2:
        split = split._replace(credits=_even_credits(costs, quota, field.rng))

    def cut(child: int, keys: Doubles) -> Cut:
        if not quota.balance or quota.allows(child, int(np.count_nonzero(keys <= 0)), len(keys)):
            return Cut(0.0, len(keys))  # a boundary that may stay is the likelier to lie in a gap
        due = quota.fair_size(child, len(keys))
        return Cut(threshold_at(keys, due), due)

    return split, VoronoiSides(split, costs), cut
