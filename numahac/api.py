"""The public functions: check the input, choose a plan, carry it out."""

from numpy.typing import ArrayLike

from numahac.arrays import Doubles
from numahac.execute import Stopwatch, execute
from numahac.inputs import check_job
from numahac.plan import Plan, check_options, make_plan
from numahac.results import Result
from numahac.runtime.topology import Topology


def linkage(
    y: ArrayLike,
    method: str = "single",
    metric: str | None = None,
    *,
    engine: str = "auto",
    topology: Topology | None = None,
    workers: int | None = None,
    handshake: str = "unidirectional",
    memory_limit: float | str | None = None,
    weights: ArrayLike | None = None,
) -> Doubles:
    """Cluster points hierarchically, exactly, and return SciPy's linkage matrix.

    Parameters
    ----------
    y : array_like of shape (n, d)
        One row of real numbers for each point. It is never changed.
    method : str
        "single", "average", "weighted", "centroid", "median" or "ward".
    metric : str, optional
        "euclidean" (the default), "sqeuclidean", "cosine" or "correlation". Ward, centroid and
        median need the first, and average and weighted one of the others.
    engine : {"auto", "neighbors"}
    topology : Topology, optional
        Run on exactly these pinned processes, however small the input.
    workers : int, optional
        Run on this many pinned processes; 1 means in the calling process. By default, a job
        that is long enough gets one for each available CPU. Not together with `topology`.
    handshake : {"unidirectional"}
        The schedule of the first all-pairs pass over the regions.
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
        engine=engine,
        topology=topology,
        workers=workers,
        handshake=handshake,
        memory_limit=memory_limit,
        weights=weights,
    ).Z


def run(
    y: ArrayLike,
    method: str = "single",
    metric: str | None = None,
    *,
    engine: str = "auto",
    topology: Topology | None = None,
    workers: int | None = None,
    handshake: str = "unidirectional",
    memory_limit: float | str | None = None,
    weights: ArrayLike | None = None,
) -> Result:
    """Do what `linkage` does, and return `.Z` together with `.plan` and `.stats`.

    Examples
    --------
    >>> result = run([[0.0], [1.0], [5.0]], "ward")
    >>> result.Z.shape, result.plan.engine, len(result.stats.workers)
    ((2, 4), 'neighbors', 1)
    """
    watch = Stopwatch()
    options = check_options(engine, topology, workers, handshake, memory_limit)
    job = check_job(y, method, metric, weights)
    return execute(job, make_plan(job, options), watch)


def explain(
    y: ArrayLike,
    method: str = "single",
    metric: str | None = None,
    *,
    engine: str = "auto",
    topology: Topology | None = None,
    workers: int | None = None,
    handshake: str = "unidirectional",
    memory_limit: float | str | None = None,
    weights: ArrayLike | None = None,
) -> Plan:
    """Check the arguments of `linkage`, and return the plan that it would follow now.

    Examples
    --------
    >>> print(explain([[0.0], [1.0], [5.0]], "ward", memory_limit="1GB"))  # doctest: +ELLIPSIS
    ward linkage, euclidean: 3 x 1
      engine     neighbors: this linkage needs no distance matrix
      processes  none: the job is small
      memory     ... of 1 GB allowed
    """
    options = check_options(engine, topology, workers, handshake, memory_limit)
    return make_plan(check_job(y, method, metric, weights), options)
