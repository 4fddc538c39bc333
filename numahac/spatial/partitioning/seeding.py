"""Five ways to choose the seeds of one node's Voronoi cells."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from numahac.arrays import Doubles, Longs
from numahac.spatial.partitioning.axes import AxisSplit, moments
from numahac.spatial.partitioning.boundaries import threshold_at
from numahac.spatial.partitioning.shape import Quota
from numahac.spatial.ruler import PointSet, Ruler

_ROUNDS = 5  # of k-means||, each drawing about as many candidates as there are seeds

# Scores points as the next seed, from their least and their total distance to the seeds so far.
Appeal = Callable[[Doubles, Doubles], Doubles]


class Seeds(NamedTuple):
    points: PointSet
    distances: Doubles  # [seed, member]


class Field(NamedTuple):
    """The points of one node."""

    ruler: Ruler
    points: PointSet
    members: Longs
    rng: np.random.Generator

    def distances(self, place: int) -> Doubles:
        return self.ruler.distances(self.points, self.members[place], self.points, self.members)

    def draw(self, odds: Doubles) -> int:
        """Return a place with those odds, or any if all are zero."""
        totals = odds.cumsum()
        if not totals[-1]:
            return int(self.rng.integers(len(odds)))
        return int(totals.searchsorted((1 - self.rng.random()) * totals[-1]))

    def take(self, places: list[int]) -> PointSet:
        return self.ruler.take(self.points, self.members[places])


def measure_seeds(ruler: Ruler, seeds: PointSet, points: PointSet, members: Longs) -> Doubles:
    distances = np.empty((len(seeds.values), len(members)))
    for seed in seeds.numbers:
        distances[seed] = ruler.distances(seeds, seed, points, members)
    return distances


def _squares(nearest: Doubles) -> Doubles:
    return np.square(nearest / (nearest.max() or 1.0))


def _any_other(nearest: Doubles, totals: Doubles) -> Doubles:
    return np.sign(nearest)


def _farthest(nearest: Doubles, totals: Doubles) -> Doubles:
    scores = np.where(nearest > 0, totals, 0)
    return (scores == scores.max()).astype(np.float64)


def _one_by_one(field: Field, count: int, first: int, appeal: Appeal) -> tuple[list[int], Doubles]:
    places, distances = [first], np.empty((count, len(field.members)))
    distances[0] = nearest = totals = field.distances(first)
    for seed in range(1, count):
        places.append(field.draw(appeal(nearest, totals)))
        distances[seed] = field.distances(places[-1])
        if seed < count - 1:
            nearest, totals = np.minimum(nearest, distances[seed]), totals + distances[seed]
    return places, distances


def _sequential(appeal: Appeal, field: Field, quota: Quota) -> Seeds:
    first = int(field.rng.integers(len(field.members)))
    places, distances = _one_by_one(field, len(quota.shares), first, appeal)
    return Seeds(field.take(places), distances)


def _scalable(field: Field, quota: Quota) -> Seeds:
    """Draw candidates in a few rounds; then run k-means++ on them, weighted by their cells."""
    count = len(quota.shares)
    places = [int(field.rng.integers(len(field.members)))]
    nearest, owners, rounds = field.distances(places[0]), np.zeros(len(field.members), np.int32), 0
    while nearest.any() and (rounds < _ROUNDS or len(places) < count):
        odds = _squares(nearest)
        drawn = field.rng.random(len(odds)) * (odds.sum() / count) < odds
        for place in np.flatnonzero(drawn).tolist():
            if nearest[place]:
                distances = field.distances(place)
                np.maximum(owners, (distances < nearest) * np.int32(len(places)), out=owners)
                np.minimum(nearest, distances, out=nearest)
                places.append(place)
        rounds += 1
    weights = np.bincount(owners, minlength=len(places)).astype(np.float64)
    candidates = field._replace(members=field.members[places])
    chosen, _ = _one_by_one(
        candidates, count, candidates.draw(weights), lambda least, _: weights * _squares(least)
    )
    seeds = candidates.take(chosen)
    return Seeds(seeds, measure_seeds(field.ruler, seeds, field.points, field.members))


def _around_median(field: Field, quota: Quota) -> Seeds:
    """Line seeds up through the mean, along the widest axis, so that they meet at its quantiles.

    Two seeds meet exactly there. More meet there on average.
    """
    points, count = field.points, len(field.members)
    means, variances = moments(points, field.members)
    axis = int(variances.argmax())
    (values,), ranks = AxisSplit(axis).sides(points, field.members), quota.ranks(count)
    edges = [values.min(), *(threshold_at(values, rank) for rank in ranks), values.max()]
    bounds = np.clip(edges, edges[0], edges[-1])
    positions = (bounds[:-1] + bounds[1:]) / 2
    positions += np.mean(bounds[1:-1] - (positions[:-1] + positions[1:]) / 2)
    rows = np.tile(means, (len(positions), 1))
    rows[:, axis] = positions
    seeds = field.ruler.wrap(rows)
    return Seeds(seeds, measure_seeds(field.ruler, seeds, points, field.members))


SEEDINGS: dict[str, Callable[[Field, Quota], Seeds]] = {
    "random": functools.partial(_sequential, _any_other),
    "gnat": functools.partial(_sequential, _farthest),
    "kmeans++": functools.partial(_sequential, lambda nearest, _: _squares(nearest)),
    "kmeans||": _scalable,
    "median": _around_median,
}
