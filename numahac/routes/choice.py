"""Choose an engine. It follows from the input and the memory limit alone."""

from numahac.inputs import Job
from numahac.linkages import INVERTING, SINGLE
from numahac.metrics.columnwise import is_columnwise
from numahac.metrics.sparse import SparsePoints
from numahac.routes.centres import ByCentres
from numahac.routes.pairs import MOST_SMALL, MOST_SQUARE, ByPairs, pair_seconds
from numahac.routes.route import Route, Spread
from numahac.routes.voronoi import ByVoronoi, suits_trees

PARTITIONED = ("voronoi", "covertree")

_FEW_COLUMNS = 16
_MOST_INVERTING = 3200  # points whose square is quicker than centroid's many small scans

# In seconds of work for one core.
_WORTH_STORING = 8e-9  # a distance that takes longer is better stored than measured again
_SMALL_MATRIX, _INVERTING_MATRIX = 0.003, 0.08  # to fill
_SERIAL_COST = 1.4  # the choice must ignore the team, but most machines have one


def route_for(job: Job, engine: str) -> Route:
    """Return the route of an engine, or refuse a job that it cannot do."""
    if job.matrix is not None and engine != "matrix":
        raise ValueError(f'engine="{engine}" needs points, but y holds distances')
    if engine == "voronoi":
        if not suits_trees(job):
            raise ValueError(
                'engine="voronoi" needs dense rows, and a metric among '
                "euclidean, sqeuclidean, cosine and correlation"
            )
        return ByVoronoi(job)
    if engine == "neighbors" and job.has_centres:
        return ByCentres(job)
    if engine == "covertree":
        from numahac.routes.covertree import by_cover_tree  # no other job should wait for it

        return by_cover_tree(job)
    return ByPairs(job, stores=engine == "matrix")


def choose_engine(job: Job, asked: str, room: int) -> tuple[str, str, Route]:
    """Return the engine, the reason for it and its route, given the room that the input leaves."""
    if asked != "auto":
        return asked, "it was asked for", route_for(job, asked)
    if job.matrix is not None:
        return "matrix", "the distances are given", route_for(job, "matrix")
    flat, why = _choose_flat(job, room)
    rival = route_for(job, flat)
    if len(job.sizes) > MOST_SMALL and suits_trees(job):
        tree = ByVoronoi(job)
        shared, serial = tree.forecast
        needs, rival_needs = (route.footprint(room, Spread()).total for route in (tree, rival))
        seconds = rival.seconds_alone() if isinstance(rival, ByPairs) else rival.seconds()
        if shared + _SERIAL_COST * serial < seconds and needs <= max(room, rival_needs):
            why = "a sample shows few intrinsic dimensions, so trees prune most pairs"
            return "voronoi", why, tree
    return flat, why, rival


def _choose_flat(job: Job, room: int) -> tuple[str, str]:
    slots, each, matrix = len(job.sizes), pair_seconds(job), ByPairs(job, stores=True)
    is_small, footprint = slots <= MOST_SMALL, matrix.footprint(room, Spread())
    is_square = matrix.is_square(footprint.row_bytes)
    if job.has_centres:
        is_few = is_square and slots <= _MOST_INVERTING and job.columns > _FEW_COLUMNS
        allowed = (
            _INVERTING_MATRIX if job.rule in INVERTING and is_few else _SMALL_MATRIX * is_small
        )
        if slots * slots * each > allowed:
            return "neighbors", "this linkage needs no distance matrix"
    elif not (is_small or is_square):
        if job.by_sketches:
            return "neighbors", "it measures each pair about once, and needs no distance matrix"
        # A scan of sparse rows costs much the same for one query as for many, so hubs are slow.
        fears_hubs = isinstance(job.points, SparsePoints) and footprint.total <= room / 2
        is_cheap = job.metric.fold and each < _WORTH_STORING and not fears_hubs
        if is_cheap or (job.rule == SINGLE and (job.metric.fold or is_columnwise(job.metric))):
            return "neighbors", "measuring some distances again is quicker than storing all"
    if footprint.total > room:
        return "neighbors", "the matrix would not fit in the memory limit"
    return "matrix", "it is small" if slots <= MOST_SQUARE else "each distance is worth storing"
