"""The public functions: check the input, choose a plan, carry it out."""

from collections.abc import Mapping
from typing import Any, TypedDict, Unpack

from numpy.typing import ArrayLike

from numahac import threads
from numahac.arrays import Doubles, Longs
from numahac.execute import Stopwatch, execute
from numahac.inputs import Job, check_job, is_large
from numahac.metrics.choice import MetricLike
from numahac.options import check_options
from numahac.plan import Plan, make_plan
from numahac.progress import Progress, check_progress, showing
from numahac.results import Result
from numahac.routes.route import Goal
from numahac.runtime.topology import Topology
from numahac.tree.cuts import check_count, check_height, check_one_cut, cut


class Keywords(TypedDict, total=False):
    """The keywords of `linkage`."""

    metric_params: Mapping[str, Any] | None
    engine: str
    topology: Topology | None
    workers: int | None
    client: Any
    handshake: str
    placement: str
    partition: str
    memory_limit: float | str | None
    weights: ArrayLike | None
    progress: Progress


def linkage(
    y: ArrayLike,
    method: str = "single",
    metric: MetricLike = None,
    optimal_ordering: bool = False,
    *,
    metric_params: Mapping[str, Any] | None = None,
    engine: str = "auto",
    topology: Topology | None = None,
    workers: int | None = None,
    client: Any = None,
    handshake: str = "unidirectional",
    placement: str = "local",
    partition: str = "auto",
    memory_limit: float | str | None = None,
    weights: ArrayLike | None = None,
    progress: Progress = None,
) -> Doubles:
    """Cluster points hierarchically, exactly, and return SciPy's linkage matrix.

    Parameters
    ----------
    y : array_like
        Of shape (n, d), dense or sparse: a row of real numbers for each point. Of shape
        (n (n - 1) / 2,), or (n, n) with ``metric="precomputed"``: distances. With a callable
        metric, also a sequence of other objects, such as strings. A `dask.array` is computed into
        this process. It is never changed.
    method : str
        "single", "complete", "average", "weighted", "centroid", "median" or "ward".
    metric : str or callable, optional
        Any name that `scipy.spatial.distance.pdist` takes; "manhattan", "l1", "l2" or
        "precomputed"; or a function of two rows, plain or compiled with numba. The default is
        Euclidean, which centroid, median and Ward require.
    optimal_ordering : bool
        Order the leaves so that neighbours are as close as the tree allows. Up to 25,000 points.
    metric_params : dict, optional
        The metric's keyword arguments, such as ``{"p": 3}`` for "minkowski".
    engine : {"auto", "neighbors", "voronoi", "covertree", "matrix"}
        "matrix" stores all distances; "neighbors" scans all clusters; the others walk trees.
    topology : Topology, optional
        Run on exactly these pinned processes, however small the input.
    workers : int, optional
        Run on this many pinned processes; 1 means one thread of this one. By default, a job
        that is long enough gets one for each available CPU, and a shorter one up to four threads.
        Not together with `topology`.
    client : distributed.Client, optional
        Run on the workers of this Dask cluster, with the same result. Not together with
        `workers` or `topology`.
    handshake : {"unidirectional", "bidirectional"}
        The schedule of the first all-pairs pass over the team.
    placement : {"local", "central"}
        Where a team keeps a stored matrix: each tile with the process that computed it, or all
        with the first. The second is the naive layout, for comparison.
    partition : {"auto", "voronoi", "kd", "grid", "block"}
        How points are dealt to the trees of a team's processes. It never changes the result.
    memory_limit : int or str, optional
        Bytes, or text such as "2GB". A job that needs more is refused before it starts. The
        default is three quarters of the memory of the machine or its cgroup.
    weights : array_like of shape (n,), optional
        Finite and positive. A whole number gives the heights of a row repeated that often.
    progress : bool or callable, optional
        By default, a bar appears after two seconds in a terminal or a notebook. A callable is
        given the share of the work that is done, from 0 to 1.

    Returns
    -------
    Z : ndarray of shape (n - 1, 4)
        Row i joins clusters ``Z[i, 0]`` and ``Z[i, 1]`` at height ``Z[i, 2]`` into cluster
        ``n + i``, which holds ``Z[i, 3]`` rows of `y`.

    Raises
    ------
    ValueError, TypeError
        For bad input, before any clustering starts.
    WorkerError
        If a worker process dies; on Dask, if too few workers are left.

    Examples
    --------
    >>> linkage([[0.0], [1.0], [5.0]], "centroid")
    array([[0. , 1. , 1. , 2. ],
           [2. , 3. , 4.5, 3. ]])
    """
    return run(
        y,
        method,
        metric,
        optimal_ordering,
        metric_params=metric_params,
        engine=engine,
        topology=topology,
        workers=workers,
        client=client,
        handshake=handshake,
        placement=placement,
        partition=partition,
        memory_limit=memory_limit,
        weights=weights,
        progress=progress,
    ).Z


_DEFAULTS = linkage.__kwdefaults__ or {}


def run(
    y: ArrayLike,
    method: str = "single",
    metric: MetricLike = None,
    optimal_ordering: bool = False,
    **keywords: Unpack[Keywords],
) -> Result:
    """Do what `linkage` does, and return `.Z` together with `.plan` and `.stats`.

    Examples
    --------
    >>> result = run([[0.0], [1.0], [5.0]], "ward")
    >>> result.Z.shape, result.plan.engine, len(result.stats.workers)
    ((2, 4), 'matrix', 1)
    """
    watch = Stopwatch()
    job, plan = _prepare(y, method, metric, optimal_ordering, keywords)
    with showing(keywords.get("progress")):
        return execute(job, plan, watch, Goal())


def cluster(
    y: ArrayLike,
    method: str = "single",
    metric: MetricLike = None,
    *,
    n_clusters: int | None = None,
    height: float | None = None,
    **keywords: Unpack[Keywords],
) -> Longs:
    """Return the labels of ``cut(linkage(...), ...)``, and stop merging once they are known.

    Give one of `n_clusters` and `height`, as for `cut`. The other arguments are those of `linkage`.

    Examples
    --------
    >>> cluster([[0.0], [1.0], [5.0]], "average", n_clusters=2)
    array([0, 0, 1])
    """
    check_one_cut(n_clusters, height)
    job, plan = _prepare(y, method, metric, False, keywords)
    if height is None:
        goal = Goal(clusters=check_count(n_clusters, plan.points))
    else:
        goal = Goal(height=check_height(height))
    with showing(keywords.get("progress")):
        return cut(execute(job, plan, Stopwatch(), goal).Z, n_clusters, height)


def explain(
    y: ArrayLike,
    method: str = "single",
    metric: MetricLike = None,
    optimal_ordering: bool = False,
    **keywords: Unpack[Keywords],
) -> Plan:
    """Check the arguments of `linkage`, and return the plan that it would follow now.

    Examples
    --------
    >>> print(explain([[0.0], [1.0], [5.0]], "ward", memory_limit="1GB"))  # doctest: +ELLIPSIS
    ward linkage, euclidean: 3 x 1
      engine     matrix: it is small
      processes  none: the job is small
      matrix     2.05 kB in private memory
      memory     ... of 1 GB allowed
    """
    return _prepare(y, method, metric, optimal_ordering, keywords)[1]


def _prepare(
    y: ArrayLike, method: str, metric: MetricLike, optimal_ordering: bool, keywords: Keywords
) -> tuple[Job, Plan]:
    rest: dict[str, Any] = {**_DEFAULTS, **keywords}
    for name in rest.keys() - Keywords.__optional_keys__:
        raise TypeError(f"there is no keyword {name!r}; see numahac.linkage")
    check_progress(rest.pop("progress"))
    parameters, weights = rest.pop("metric_params"), rest.pop("weights")
    options = check_options(optimal_ordering, **rest)

    def prepare() -> tuple[Job, Plan]:
        job = check_job(
            y, method, metric, parameters, weights, options.memory_limit, rest["client"]
        )
        return job, make_plan(job, options)

    if is_large(y, metric):
        return threads.run(prepare, options.threads)
    return prepare()
