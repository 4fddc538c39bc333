"""How the spatial structures measure: `metrics`, for sets of points that come and go.

A ruler reads any number of point sets in the same way, so that they can be measured against each
other. Its distances obey the triangle inequality: for cosine and correlation they are chords
between unit vectors.
"""

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numba.extending import is_jitted

from numahac.arrays import Doubles, Longs
from numahac.coerce import as_floats
from numahac.jit import inlined
from numahac.metrics.bits import pack_bits
from numahac.metrics.choice import MetricLike, look_up, with_estimates
from numahac.metrics.points import MAGNITUDE, NO_POINTS, Points, prepare, read_rows
from numahac.metrics.probe import Probe, measuring_probe, read_pair
from numahac.metrics.table import AS_GIVEN, SUM_OF_SQUARES, Metric
from numahac.metrics.untuned import measure_untuned
from numahac.spatial import admission
from numahac.spatial.sources import (
    LONGEST,
    Request,
    ask_all,
    compiled_callback,
    measure_from,
    new_request,
    python_callback,
    take_evaluations,
)

_VERBATIM = Metric("verbatim")  # having no tile, it has rows read as they are
_ORDINARY_BITS = 300  # values from 2**-300 to 2**300 are squared without scaling
_MOST_BITS = 480
_CELLS_A_CALL = 1 << 18  # bounds the float64 copy that SciPy gets
_TARGETS_A_CALL = 32  # a call of SciPy costs far more than a few distances too many


class PointSet(NamedTuple):
    values: Any  # an array of rows, or a list of objects
    points: Points  # the rows, for `read_row`
    numbers: Longs  # 0, 1, 2, ...
    labels: Longs  # what messages call the points


class _Probed(NamedTuple):
    """A tuned metric. The probes share their scratch, where the asker's row stays."""

    askers: Probe
    targets: Probe
    unit: float


@measure_from.of(_Probed)
@inlined
def _probe(source: _Probed, asker: int, is_new: bool, request: Request, count: int) -> None:
    if is_new:
        read_pair(source.askers, asker, asker, True)
    for at in range(count):
        value = read_pair(source.targets, asker, request.wanted[at], False)
        request.found[at] = value * source.unit


def _numbered(values: Any, points: Points) -> PointSet:
    numbers = np.arange(len(values))
    return PointSet(values, points, numbers, numbers)


def verbatim_set(values: Any) -> PointSet:
    """View values as they are, and as they may later be overwritten."""
    points = NO_POINTS if isinstance(values, list) else prepare(values, _VERBATIM).points
    return _numbered(values, points)


def first_points(
    X: Any, metric: MetricLike, parameters: Mapping[str, Any] | None, most: int | None = None
) -> tuple["Ruler", PointSet]:
    """Check the first `most` points and their metric, and fix what depends on the points."""
    named = look_up(metric, parameters)
    if not named.function:
        admission.demand_triangle(named.name, named.parameters)
    given = admission.as_points(X, "X", named.function is not None)[:most]
    ruler = Ruler(named, given)
    points = ruler.admit(given, "X")
    if not ruler.metric.fold and not named.function:
        admission.demand_estimable(named.name, named.parameters, len(given))
        ruler.metric = with_estimates(named, points.values)
    return ruler, points


class Gauge:
    """Measures sets of points that are already in the form that `metric` reads."""

    def __init__(self, metric: Metric, columns: int | None) -> None:
        self.metric, self.columns = metric, columns
        self.name, self.function = metric.name, metric.function
        self.evaluations = 0
        self._is_compiled = is_jitted(self.function) and columns and not metric.parameters
        self._unit = 1.0

    @property
    def batch(self) -> int:
        """How many distances a search should ask for at once."""
        return 1 if self.metric.fold or self.function else _TARGETS_A_CALL

    def distances(self, askers: PointSet, asker: int, targets: PointSet, wanted: Longs) -> Doubles:
        request = new_request(wanted)
        with self.source(askers, targets, request) as source:
            ask_all(source, int(asker), request)
        return request.found

    @contextlib.contextmanager
    def source(self, askers: PointSet, targets: PointSet, request: Request) -> Iterator[Any]:
        """Lend a source to kernels, and afterwards raise whatever stopped them."""
        faults: list[BaseException] = []
        metric = self.metric

        def answer(asker: int, count: int) -> None:
            self._answer(askers.values[asker], targets.values, request, count)

        source: Any
        if metric.fold:
            sides: list[Any] = [
                measuring_probe(metric, side.points, side.numbers) for side in (askers, targets)
            ]
            source = _Probed(sides[0], sides[1]._replace(scratch=sides[0].scratch), self._unit)
        elif self.function and self._is_compiled:
            source, _kept = compiled_callback(self.function, askers.values, targets.values)
        else:
            source, _kept = python_callback(answer, faults)
        try:
            yield source
        finally:
            spent = take_evaluations(request)  # apart, so that threads lose no count
            self.evaluations += spent
        if faults:
            raise faults.pop()
        _, asker, refused = request.tally[0].item()
        if refused >= 0:
            if self._is_compiled:
                answer(asker, refused + 1)  # an exception in compiled code is raised this time
            first, second = askers.labels[asker], targets.labels[request.wanted[refused]]
            raise ValueError(
                f"the {self.name} distance between points {first} and {second} "
                f"is {request.found[refused]}; it must be from 0 to {LONGEST:.0e}"
            )

    def _answer(self, own: Any, others: Any, request: Request, count: int) -> None:
        if self.function is None:
            step = 1 + _CELLS_A_CALL // len(own)
            for start in range(0, count, step):
                piece = slice(start, min(count, start + step))
                rows = others[request.wanted[piece]].astype(np.float64, copy=False)
                found = measure_untuned(self.metric, own[None].astype(np.float64), rows)
                request.found[piece] = found[0] * self._unit
            return
        parameters = self.metric.parameters or {}
        for at, target in enumerate(request.wanted[:count].tolist()):
            pair = own, others[target]
            if self.columns:  # copies, which the function may change
                pair = own.astype(np.float64), pair[1].astype(np.float64)
            request.found[at] = float(self.function(*pair, **parameters))


class Ruler(Gauge):
    """A true metric for points of one kind. It holds none of them."""

    def __init__(self, named: Metric, first: Any) -> None:
        self.is_angular, self.is_euclidean = named.form != AS_GIVEN, named.fold == SUM_OF_SQUARES
        columns = None if isinstance(first, list) else first.shape[1]
        super().__init__(named._replace(rooted=self.is_euclidean), columns)
        self.is_minkowski = not self.function and admission.is_minkowski(
            self.name, named.parameters
        )
        self._unpacked = self.metric
        self._needs_bits = not self.function and admission.needs_bits(self.name, first)
        self._shift = 0  # values are multiplied by 2**shift
        if self.is_minkowski and first.size and first.dtype.kind == "f" and first.itemsize > 4:
            bits = math.frexp(max(first.max(), -first.min()))[1]
            self._shift = -min(max(bits, -1000), 1000) if abs(bits) > _ORDINARY_BITS else 0
        self._unit = math.ldexp(1.0, -MAGNITUDE if self.is_angular else -self._shift)

    def reported(self, distances: Doubles) -> Doubles:
        """Convert the ruler's distances to the metric's."""
        return distances**2 / 2 if self.is_angular else distances

    def widened(self, distance: float) -> float:
        """Convert a distance of the metric to one that the ruler is sure not to exceed."""
        return math.sqrt(2 * (distance + 1e-15)) if self.is_angular else distance

    def in_coordinates(self, distance: float) -> float:
        """Convert a Minkowski distance to the unit of a set's values."""
        return distance / self._unit

    def read(self, given: Any, name: str) -> PointSet:
        """Check further points."""
        return self.admit(admission.as_points_like(given, name, self.columns), name)

    def admit(self, given: Any, name: str) -> PointSet:
        """Check the values of points whose shape is right."""
        if isinstance(given, list):
            return verbatim_set(given)
        if self._needs_bits:
            given = admission.as_bits(given, name, self.name)
            given, self.metric = pack_bits(given, self._unpacked) or (given, self.metric)
        rows = as_floats(given, name) if given.size else np.empty(given.shape)
        if self.is_minkowski and rows.size and (rows.itemsize > 4 or self._shift):
            admission.demand_below(rows, name, _MOST_BITS - self._shift)
            rows = np.ldexp(rows, self._shift, dtype=np.float64) if self._shift else rows
        return self.wrap(rows)

    def wrap(self, values: Any) -> PointSet:
        """Make a set of values that are in the form of another set's."""
        if self.is_angular:
            return _numbered(values, prepare(values, self.metric).points)
        return verbatim_set(values)

    def take(self, points: PointSet, chosen: Longs) -> PointSet:
        values = points.values
        return self.wrap(values[chosen] if self.columns else [values[each] for each in chosen])

    def new_store(self, like: PointSet, capacity: int) -> PointSet:
        """Return a set for `copy` to write to."""
        if not self.columns:
            return verbatim_set([None] * capacity)
        return verbatim_set(np.zeros((capacity, like.values.shape[1])))

    def copy(self, source: PointSet, chosen: Longs, values: Any, start: int) -> None:
        """Write some points into the values of a store, as they are measured."""
        place = slice(start, start + len(chosen))
        if self.columns:
            read_rows(source.points, chosen, values[place])
        else:
            values[place] = [source.values[each] for each in chosen]
