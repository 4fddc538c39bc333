import math
import pickle
import tracemalloc

import numpy as np
import pytest

import numahac
from numahac.spatial.partitioning.grid import Grid
from numahac.spatial.partitioning.seeding import SEEDINGS, Field
from numahac.spatial.partitioning.shape import Quota
from numahac.spatial.ruler import first_points
from tests import shapes
from tests.spatial.spaces import all_distances, compiled_taxicab, dna, edit_distance, taxicab

WAYS = [("kd", "gnat"), ("grid", "gnat"), *(("voronoi", seeds) for seeds in SEEDINGS)]
each_way = pytest.mark.parametrize(("method", "seeds"), WAYS)


def constant(rng, n):
    return np.ones((n, 3))


def mostly_one_point(rng, n):
    return rng.normal(size=(n, 2)) * (rng.random((n, 1)) < 0.1)


def plane(rng, n):
    return rng.random((n, 2))


def check_guarantee(result, distances, eps):
    crossing = (distances <= eps) & (result.labels[:, None] != result.labels)
    assert result.affected[crossing.any(axis=1)].all()


def check_balance(result):
    count, parts = len(result.labels), len(result.sizes)
    assert result.sizes.tolist() == np.bincount(result.labels, minlength=parts).tolist()
    assert result.sizes.max() <= max(math.ceil(count / parts), 1.05 * count / parts)
    assert result.sizes.min() >= min(count // parts, 0.95 * count / parts)
    assert result.bias == pytest.approx(result.sizes.max() / result.sizes.mean())


@each_way
@pytest.mark.parametrize("shape", [*shapes.SHAPES, constant, mostly_one_point, plane])
def test_balance_guarantee_and_assign_hold_on_hard_shapes(shape, method, seeds):
    rng = np.random.default_rng(0)
    X = shape(rng, 300)
    distances = all_distances(X, X)
    for parts, fanout, rank in (2, None, 0), (7, None, 2), (13, [4, 2], 9), (6, 6, 1):
        eps = np.median(np.sort(distances)[:, rank])
        options = {"seeds": seeds, "fanout": fanout}
        result = numahac.partition(X, parts, method, eps=eps, **options)
        check_balance(result)
        check_guarantee(result, distances, eps)
        tied = numahac.partition(X, parts, method, **options)
        assert (tied.labels == result.labels).all()
        assigned = result.assign(X)
        assert (assigned <= result.labels).all()
        assert tied.affected[assigned != result.labels].all()
        free = numahac.partition(X, parts, method, eps=eps, balance=False, **options)
        check_guarantee(free, distances, eps)
        assert (free.assign(X) == free.labels).all()


@pytest.mark.parametrize("fanout", [2, 5])
@pytest.mark.parametrize(
    ("method", "metric", "parameters"),
    [
        *(("voronoi", name, None) for name in ("cosine", "correlation", "canberra", "seuclidean")),
        *(("voronoi", name, None) for name in ("mahalanobis", "jensenshannon", "hamming")),
        ("voronoi", taxicab, None),
        ("voronoi", compiled_taxicab, None),
        *(
            (m, name, None)
            for m in ("voronoi", "kd", "grid")
            for name in ("cityblock", "chebyshev")
        ),
        *((method, "minkowski", {"p": 3}) for method in ("voronoi", "kd", "grid")),
    ],
)
def test_the_guarantee_holds_under_other_metrics(method, metric, parameters, fanout):
    X = np.random.default_rng(1).integers(1, 30, size=(400, 3)).astype(np.float32)
    X[:, 0] += 0.5
    given = {"seuclidean": {"V": X.var(0, float, ddof=1)}, "mahalanobis": {"VI": None}}
    given["mahalanobis"]["VI"] = np.linalg.inv(np.cov(X.T))
    distances = all_distances(X, X, metric, parameters or given.get(metric))
    eps = np.quantile(distances, 0.004)
    options = {"metric": metric, "metric_params": parameters, "fanout": fanout}
    result = numahac.partition(X, 5, method, eps=eps, **options)
    check_balance(result)
    check_guarantee(result, distances, eps)
    assert metric == "hamming" or not result.affected.all()
    assert (result.assign(X) == result.labels)[~result.affected].all()


@pytest.mark.parametrize("seeds", ["random", "gnat", "kmeans++", "kmeans||"])
def test_objects_are_partitioned_under_a_callable(seeds):
    strings = dna(np.random.default_rng(0), 50)
    result = numahac.partition(strings, 3, seeds=seeds, metric=edit_distance, eps=1)
    check_balance(result)
    check_guarantee(result, all_distances(strings, strings, edit_distance), 1)
    assert (result.assign(strings) <= result.labels).all()


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_cells_and_affected_points_follow_the_nearest_seeds(metric):
    X, eps = plane(np.random.default_rng(2), 2000), 0.02
    result = numahac.partition(X, 6, fanout=6, eps=eps, balance=False, metric=metric)
    seeds = result._forks[6].split.seeds.values
    distances = all_distances(X, seeds, metric)
    assert (result.labels == distances.argmin(axis=1)).all()
    own = distances.min(axis=1, keepdims=True)
    if metric == "euclidean":
        spans = all_distances(seeds, seeds)[result.labels]
        bounds = (distances**2 - own**2) / np.where(spans, 2 * spans, 1)
    else:
        bounds = (distances - own) / 2
    bounds[np.arange(len(X)), result.labels] = np.inf
    assert (result.affected == (bounds.min(axis=1) <= eps)).all()


@each_way
def test_on_a_line_only_points_near_a_change_of_part_are_affected(method, seeds):
    X, eps = np.arange(1000.0)[:, None], 5.25
    result = numahac.partition(X, 7, method, seeds=seeds, eps=eps)
    changes = np.flatnonzero(np.diff(result.labels)) + 0.5
    assert len(changes) == 6
    gaps = abs(X - changes).min(axis=1)
    assert result.affected[gaps <= eps - 0.5].all()
    assert not result.affected[gaps > eps + 0.5].any()


def test_kd_cuts_the_widest_axis_at_its_median():
    X = np.random.default_rng(3).normal(size=(1000, 4)) * [1, 2.5, 3, 1] + 1e9
    result = numahac.partition(X, 4, "kd", eps=0.1)
    expected, affected = np.zeros(1000, int), np.zeros(1000, bool)
    for weight in 2, 1:
        for half in [expected == label for label in np.unique(expected)]:
            values = X[half, X[half].var(axis=0).argmax()]
            expected[half] += weight * (values > np.median(values))
            affected[half] |= abs(values - np.median(values)) <= 0.1
    assert (result.labels == expected).all()
    assert (result.affected == affected).all()
    assert (numahac.partition(X, 4, seeds="median").labels == expected).all()


@pytest.mark.parametrize("fanout", [2, 5])
def test_the_grid_finds_exact_quantiles_from_its_counts(fanout):
    X = np.random.default_rng(4).standard_cauchy((999, 1))
    grid, kd = (numahac.partition(X, 10, name, fanout=fanout, eps=0.1) for name in ("grid", "kd"))
    assert (grid.labels == kd.labels).all()
    assert (grid.affected == kd.affected).all()


@pytest.mark.parametrize("columns", [2, 1024])
def test_the_grid_holds_just_its_occupied_cells(columns):
    rng = np.random.default_rng(5)
    X = rng.random((150, columns))[rng.integers(150, size=400)]
    grid = Grid(first_points(X, None, None)[1], 4)
    lows, densities, last = grid.lattice
    cells = np.minimum((X - lows) * densities, last).astype(int)
    assert grid.occupied == len(np.unique(cells, axis=0))
    assert (cells[grid.cells.samples[grid.cells.of_point]] == cells).all()


def choose_seeds(seeding, X, count, state):
    ruler, points = first_points(X, None, None)
    field = Field(ruler, points, points.numbers, np.random.default_rng(state))
    return SEEDINGS[seeding](
        field, Quota.of(np.ones(count, int), len(X), count, True)
    ).points.values


def test_gnat_takes_the_point_farthest_from_the_seeds_in_sum():
    X = plane(np.random.default_rng(6), 200)
    distances = all_distances(choose_seeds("gnat", X, 5, 0), X)
    for seed in range(1, 5):
        totals = distances[:seed].sum(axis=0) * distances[:seed].all(axis=0)
        assert distances[seed, totals.argmax()] == 0


@pytest.mark.parametrize("seeding", ["kmeans++", "kmeans||"])
def test_kmeans_seeds_find_small_far_groups(seeding):
    groups = np.repeat(np.arange(4), [500, 5, 5, 5])
    X = plane(np.random.default_rng(7), len(groups)) + 1000 * groups[:, None]
    for state in range(5):
        assert sorted(choose_seeds(seeding, X, 4, state)[:, 0] // 1000) == [0, 1, 2, 3]


def test_balance_leaves_a_boundary_that_already_fits_in_its_gap():
    groups = np.repeat([0, 1], [510, 490])
    X = plane(np.random.default_rng(8), 1000) + 100 * groups[:, None]
    result = numahac.partition(X, 2, eps=10)
    assert sorted(result.sizes) == [490, 510]
    assert not result.affected.any()


def test_a_wide_balanced_fan_out_keeps_its_parts_compact():
    X = plane(np.random.default_rng(9), 20_000)
    labels = numahac.partition(X, 16, fanout=16).labels
    assert max(X[labels == part].var(axis=0).sum() for part in range(16)) < 2 / 6 / 16


@each_way
def test_assign_gives_split_duplicates_their_lowest_part(method, seeds):
    X = np.repeat([[0.0], [1.0], [5.0]], [10, 70, 20], axis=0)
    result = numahac.partition(X, 5, method, seeds=seeds)
    assert result.assign([[1.0]]) == result.labels[10:80].min()
    assert result.affected[10:80].all()


@each_way
def test_new_points_keep_the_guarantee_against_old_ones(method, seeds):
    rng = np.random.default_rng(10)
    X, new = plane(rng, 500), plane(rng, 500)
    result = pickle.loads(pickle.dumps(numahac.partition(X, 6, method, seeds=seeds, eps=0.03)))
    crossing = (all_distances(X, new) <= 0.03) & (result.labels[:, None] != result.assign(new))
    assert crossing.any()
    assert result.affected[crossing.any(axis=1)].all()
    assert result.assign(new[:0]).shape == (0,)
    assert set(result.assign(new * 1e140)) <= set(range(6))


@pytest.mark.parametrize(
    ("parts", "fanout", "tree"),
    [
        (1, None, ()),
        (3, None, ((1, 2), (0, 3))),
        (4, 9, ((0, 1, 2, 3),)),
        (6, [3, 2], ((0, 1), (2, 3), (4, 5), (6, 7, 8))),
        (6, [2, 3], ((0, 1, 2), (3, 4, 5), (6, 7))),
    ],
)
def test_the_tree_follows_the_fan_outs(parts, fanout, tree):
    assert numahac.partition(np.eye(9), parts, fanout=fanout).tree == tree


@each_way
@pytest.mark.parametrize("fanout", [2, 4])
@pytest.mark.parametrize("count", [1, 3, 11, 12])
def test_parts_may_outnumber_points(method, seeds, count, fanout):
    X = plane(np.random.default_rng(11), count)
    result = numahac.partition(X, 11, method, seeds=seeds, fanout=fanout)
    check_balance(result)
    assert (result.assign(X) == result.labels).all()


@each_way
def test_the_result_depends_on_the_values_and_the_state_alone(method, seeds):
    X = plane(np.random.default_rng(12), 500).astype(np.float32)

    def outcome(points, eps=0.01, state=0):
        result = numahac.partition(points, 5, method, seeds=seeds, eps=eps, random_state=state)
        return result.labels.tolist(), result.affected.tolist(), result.assign(points).tolist()

    assert outcome(X) == outcome(np.asfortranarray(X, float)) == outcome(X.tolist())
    for scale in 2.0**-700, 2.0**700:
        assert outcome(X.astype(float) * scale, 0.01 * scale) == outcome(X)
    assert (outcome(X, state=1) != outcome(X)) == (method == "voronoi" and seeds != "median")


@each_way
def test_float32_is_not_copied(method, seeds):
    X = np.random.default_rng(13).random((4000, 512), np.float32)
    numahac.partition(X[:9], 4, method, seeds=seeds)
    tracemalloc.start()
    numahac.partition(X, 4, method, seeds=seeds).assign(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


@pytest.mark.parametrize(
    ("options", "fault", "words"),
    [
        ({"parts": 0}, ValueError, "parts must be at least 1"),
        ({"parts": 2.0}, TypeError, "parts must be a whole number"),
        ({"parts": 10**9}, ValueError, "only 3 points"),
        ({"method": "ball"}, ValueError, "method must be one of"),
        ({"seeds": "kmeans"}, ValueError, "seeds must be one of"),
        ({"fanout": [2, 1]}, ValueError, "fanout must be at least 2"),
        ({"fanout": []}, ValueError, "at least one level"),
        ({"eps": math.nan}, ValueError, "eps must be finite"),
        ({"eps": "1"}, TypeError, "eps must be a number"),
        ({"balance": "no"}, TypeError, "balance must be True or False"),
        ({"random_state": None}, TypeError, "random_state must be a whole number"),
        ({"metric": "sqeuclidean"}, ValueError, "sqeuclidean is not a true metric"),
        ({"metric": "cosine", "method": "kd"}, ValueError, "'kd' needs a Minkowski metric"),
        ({"metric": taxicab, "seeds": "median"}, ValueError, "'median' needs a Minkowski metric"),
        ({"X": np.empty((0, 2))}, ValueError, "X is empty"),
        ({"X": [1.0, 2.0]}, ValueError, "one row for each point"),
        ({"X": [[1.0], [math.inf]]}, ValueError, "row 1 holds inf"),
        ({"X": [[1, 1], [0, 0]], "metric": "cosine"}, ValueError, "row 1 is all zeros"),
    ],
)
def test_bad_input_is_named(options, fault, words):
    with pytest.raises(fault, match=words):
        numahac.partition(**{"X": np.eye(3), "parts": 2} | options)


def test_assign_refuses_other_columns():
    with pytest.raises(ValueError, match="new_points has 2 columns, but X has 3"):
        numahac.partition(np.eye(3), 2).assign(np.eye(2))
