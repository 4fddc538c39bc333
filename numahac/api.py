"""The public functions: check the input, choose a plan, carry it out."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from numahac.arrays import Doubles
from numahac.execute import Stopwatch, execute
from numahac.inputs import check_job
from numahac.metrics.choice import MetricLike
from numahac.options import check_options
from numahac.plan import Plan, make_plan
from numahac.results import Result
from numahac.runtime.topology import Topology


def linkage(
    y: ArrayLike,
    method: str = "single",
    metric: MetricLike = None,
    *,
    metric_params: Mapping[str, Any] | None = None,
    engine: str = "auto",
    topology: Topology | None = None,
    workers: int | None = None,
    handshake: str = "unidirectional",
    placement: str = "local",
    memory_limit: float | str | None = None,
    weights: ArrayLike | None = None,
) -> Doubles:
    """Cluster points hierarchically, exactly, and return SciPy's linkage matrix.

    Parameters
    ----------
    y : array_like
        Of shape (n, d): a row of real numbers for each point. Of shape (n (n - 1) / 2,), or
        (n, n) with ``metric="precomputed"``: distances. It is never changed.
    method : str
        "single", "complete", "average", "weighted", "centroid", "median" or "ward".
    metric : str or callable, optional
        Any name that `scipy.spatial.distance.pdist` takes; "manhattan", "l1", "l2" or
        "precomputed"; or a function of two rows, plain or compiled with numba. The default is
        Euclidean, which centroid, median and Ward require.
    metric_params : dict, optional
        The metric's keyword arguments, such as ``{"p": 3}`` for "minkowski".
    engine : {"auto", "neighbors", "matrix"}
        "matrix" stores all distances; "neighbors" stores none.
    topology : Topology, optional
        Run on exactly these pinned processes, however small the input.
    workers : int, optional
        Run on this many pinned processes; 1 means in the calling process. By default, a job
        that is long enough gets one for each available CPU. Not together with `topology`.
    handshake : {"unidirectional", "bidirectional"}
        The schedule of the first all-pairs pass over the team.
    placement : {"local", "central"}
        Where a team keeps a stored matrix: each tile with the process that computed it, or all
        with the first. The second is the naive layout, for comparison.
    memory_limit : int or str, optional
        Bytes, or text such as "2GB". A job that needs more is refused before it starts. The
        default is three quarters of the memory of the machine or its cgroup.
    weights : array_like of shape (n,), optional
        Finite and positive. A whole number gives the heights of a row repeated that often.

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
        If a worker process dies.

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
        metric_params=metric_params,
        engine=engine,
        topology=topology,
        workers=workers,
        handshake=handshake,
        placement=placement,
        memory_limit=memory_limit,
        weights=weights,
    ).Z


def run(
    y: ArrayLike,
    method: str = "single",
    metric: MetricLike = None,
    *,
    metric_params: Mapping[str, Any] | None = None,
    engine: str = "auto",
    topology: Topology | None = None,
    workers: int | None = None,
    handshake: str = "unidirectional",
    placement: str = "local",
    memory_limit: float | str | None = None,
    weights: ArrayLike | None = None,
) -> Result:
    """Do what `linkage` does, and return `.Z` together with `.plan` and `.stats`.

    Examples
    --------
    >>> result = run([[0.0], [1.0], [5.0]], "ward")
    >>> result.Z.shape, result.plan.engine, len(result.stats.workers)
    ((2, 4), 'matrix', 1)
    """
    watch = Stopwatch()
    options = check_options(engine, topology, workers, handshake, placement, memory_limit)
    job = check_job(y, method, metric, metric_params, weights, options.memory_limit)
    return execute(job, make_plan(job, options), watch)


def explain(
    y: ArrayLike,
    method: str = "single",
    metric: MetricLike = None,
    *,
    metric_params: Mapping[str, Any] | None = None,
    engine: str = "auto",
    topology: Topology | None = None,
    workers: int | None = None,
    handshake: str = "unidirectional",
    placement: str = "local",
    memory_limit: float | str | None = None,
    weights: ArrayLike | None = None,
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
    options = check_options(engine, topology, workers, handshake, placement, memory_limit)
    return make_plan(
        check_job(y, method, metric, metric_params, weights, options.memory_limit), options
    )
