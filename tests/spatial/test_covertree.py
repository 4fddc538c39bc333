import math
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from numahac import CoverTree
from numahac.spatial.covertree import holding
from numahac.spatial.covertree.nodes import ABSENT, NONE, ORPHAN, ROOT, TWIN
from tests import shapes
from tests.spatial.spaces import all_distances, compiled_taxicab, dna, edit_distance, taxicab

SLACK = 1 + 1e-9
both_kinds = pytest.mark.parametrize("strict", [False, True])


@pytest.fixture
def never_rebuilt(monkeypatch):
    """Leave all the work to insertion and removal."""
    monkeypatch.setattr(holding, "LEAST_CHANGES", math.inf)


def follow(nodes, first, link, end):
    while first != end:
        yield int(first)
        first = nodes[link][first]


def check_invariants(tree, rows, distances):
    """`rows` maps each index to its row and column in `distances`."""
    (nodes, base, strict), labels = tree._held.tree, tree._held.store.labels
    present = np.flatnonzero(nodes["parent"] != ABSENT)
    assert sorted(labels[present]) == sorted(rows)
    assert len(tree) == len(rows)
    assert nodes["child"][ORPHAN] == NONE
    row = {node: rows[labels[node]] for node in present}
    reached, seen = list(follow(nodes, nodes["child"][ROOT], "next_sibling", NONE)), []
    assert len(reached) == min(len(rows), 1)
    for node in reached:
        twins = list(follow(nodes, nodes["next_twin"][node], "next_twin", node))
        assert (nodes["parent"][twins] == TWIN).all()
        assert not distances[row[node], [row[twin] for twin in twins]].any()
        seen += [node, *twins]
        children = list(follow(nodes, nodes["child"][node], "next_sibling", NONE))
        reached += children
        levels, gaps = nodes["level"][children], distances[row[node], [row[c] for c in children]]
        # Nesting: a parent is in every level from its own down, so also in that above its child.
        assert (nodes["parent"][children] == node).all()
        assert (levels < nodes["level"][node]).all()
        assert (gaps <= base ** (levels + 1.0) * SLACK).all()  # covering
        check_separation(tree, [node, *children], row, distances)
        branch = node
        while (above := nodes["parent"][branch]) != ROOT:
            near, far = nodes["near"][branch], nodes["far"][branch]
            assert near - 1e-12 * far <= distances[row[above], row[node]] <= far * SLACK
            branch = above
    assert sorted(seen) == present.tolist()
    if strict:
        check_separation(tree, reached, row, distances)


def check_separation(tree, members, row, distances):
    nodes, base, _ = tree._held.tree
    levels, places = nodes["level"][members], [row[node] for node in members]
    first, second = np.triu_indices(len(members), 1)
    shared = np.minimum(levels[first], levels[second])
    assert (distances[np.ix_(places, places)][first, second] * SLACK > base**shared).all()


def check_queries(tree, rows, queries, distances, k, absolute=0.0):
    found, indices = tree.query(queries, k)
    expected = np.sort(distances[:, list(rows.values())])[:, :k]
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=absolute)
    own = np.take_along_axis(distances, np.vectorize(rows.get)(indices), axis=1)
    np.testing.assert_allclose(found, own, rtol=1e-10, atol=absolute)
    assert all(len(set(each)) == k for each in indices.tolist())


def churn(pool, rng, steps, *arguments, **options):
    """Yield a tree and its rows after each of a mix of insertions and removals."""

    def pick(chosen):
        return [pool[each] for each in chosen] if isinstance(pool, list) else pool[chosen]

    rows = {index: index for index in range(len(pool) // 2)}
    tree = CoverTree(pick(list(rows)), *arguments, **options)
    yield tree, rows
    for step in range(steps):
        count = rng.choice([1, 4, len(pool) // 4])
        if step % 2:
            chosen = rng.integers(len(pool), size=count)
            rows |= zip(tree.insert(pick(chosen)).tolist(), chosen, strict=True)
        else:
            root = tree._held.store.labels[tree._held.tree.nodes["child"][ROOT]]
            gone = {root, *rng.choice(list(rows), min(count, len(rows) // 2)).tolist()}
            tree.remove(list(gone))
            rows = {index: row for index, row in rows.items() if index not in gone}
        yield tree, rows


@both_kinds
@pytest.mark.usefixtures("never_rebuilt")
@pytest.mark.parametrize("base", [1.3, 2])
@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_invariants_and_queries_hold_through_any_changes(shape, base, strict):
    rng = np.random.default_rng(0)
    X = shape(rng, 160)
    distances = all_distances(X, X)
    for tree, rows in churn(X, rng, 14, base=base, strict=strict):
        check_invariants(tree, rows, distances)
        check_queries(tree, rows, X, distances, min(len(rows), rng.choice([1, 3, 20])))


@both_kinds
def test_rebuilding_keeps_indices_and_frees_memory(strict):
    rng = np.random.default_rng(1)
    X = shapes.duplicates(rng, 400)[:, :2]
    distances = all_distances(X, X)
    for tree, rows in churn(X, rng, 60, strict=strict):
        check_invariants(tree, rows, distances)
        check_queries(tree, rows, X[:30], distances[:30], 5)
        assert len(tree._held.tree.nodes) <= 2 * len(rows) + 2 * holding.LEAST_CHANGES


@both_kinds
@pytest.mark.usefixtures("never_rebuilt")
def test_edit_distance_on_dna(strict):
    rng = np.random.default_rng(2)
    strings = dna(rng, 60)
    distances = all_distances(strings, strings, edit_distance)
    for tree, rows in churn(strings, rng, 8, edit_distance, strict=strict):
        check_invariants(tree, rows, distances)
        check_queries(tree, rows, strings[::6], distances[::6], 3)


@pytest.mark.parametrize(
    ("metric", "parameters", "kind"),
    [
        *((name, None, np.float32) for name in ("cityblock", "chebyshev", "cosine", "correlation")),
        *((name, None, np.int16) for name in ("canberra", "hamming", "jaccard", "jensenshannon")),
        *((name, None, bool) for name in ("hamming", "jaccard", "rogerstanimoto", "sokalsneath")),
        ("jaccard", {"w": np.arange(1.0, 9)}, bool),
        ("minkowski", {"p": 3}, float),
        ("euclidean", {"w": np.arange(8.0)}, float),
        ("seuclidean", {"V": np.arange(1.0, 9)}, float),
        ("mahalanobis", {"VI": np.eye(8) + 0.5}, float),
        (taxicab, None, np.uint8),
        (compiled_taxicab, None, np.float32),
        (compiled_taxicab, None, float),
    ],
)
def test_every_true_metric_agrees_with_brute_force(metric, parameters, kind):
    rng = np.random.default_rng(3)
    X = np.maximum(rng.integers(-4, 9, size=(150, 8)), np.eye(8)[0]).astype(kind)
    distances = all_distances(X, X, metric, parameters)
    for tree, rows in churn(X, rng, 6, metric, metric_params=parameters):
        check_queries(tree, rows, X[::5], distances[::5], 4, absolute=1e-15)


def test_estimated_parameters_come_from_the_first_points():
    X, Q = np.random.default_rng(4).normal(size=(2, 50, 3))
    distances = all_distances(Q * 5, X, "seuclidean", {"V": X.var(axis=0, ddof=1)})
    check_queries(CoverTree(X, "seuclidean"), dict(enumerate(range(50))), Q * 5, distances, 2)


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
@pytest.mark.parametrize(("metric", "parameters"), [("euclidean", None), ("minkowski", {"p": 3})])
def test_extreme_scales_lose_nothing(scale, metric, parameters):
    X, Q = np.random.default_rng(5).normal(size=(2, 50, 3))
    tree = CoverTree(X * scale, metric, metric_params=parameters)
    distances = all_distances(Q, X, metric, parameters) * scale
    check_queries(tree, dict(enumerate(range(50))), Q * scale, distances, 2)


@both_kinds
@pytest.mark.usefixtures("never_rebuilt")
def test_a_deep_tree_needs_no_recursion(strict):
    X = 1.31 ** np.arange(-2400.0, 0)[:, None]
    tree = CoverTree(X[-1:], "cityblock", strict=strict)
    for row in X[-2::-1]:
        tree.insert([row])
    tree.remove(np.arange(0, 2400, 2))
    assert tree.query(X[:2])[1].tolist() == [[2399], [2399]]
    assert CoverTree(X, "cityblock", strict=strict).query(X)[1][:, 0].tolist() == [*range(2400)]


@both_kinds
@pytest.mark.usefixtures("never_rebuilt")
def test_duplicates_cost_one_evaluation_each(strict):
    tree = CoverTree(np.ones((20_000, 2)), strict=strict)
    tree.insert(np.ones((20_000, 2)))
    tree.remove(np.arange(39_998))
    distances, indices = tree.query([[1, 2]], 2)
    assert (distances.tolist(), indices.tolist()) == ([[1, 1]], [[39_998, 39_999]])
    assert tree.evaluations == 40_000


@both_kinds
def test_a_tree_may_be_empty(strict):
    for empty, metric, points in (np.empty((0, 1)), None, [[3], [4]]), ([], edit_distance, "AC"):
        tree = CoverTree(empty, metric, strict=strict)
        for first in 0, 2:
            assert tree.insert(list(points)).tolist() == [first, first + 1]
            assert tree.query(list(points))[1].tolist() == [[first], [first + 1]]
            assert tree.query(empty)[0].shape == (0, 1)
            tree.remove([first + 1, first])
            tree.remove([])
            assert (len(tree), len(tree.insert(empty))) == (0, 0)


def test_every_call_is_counted_and_most_are_saved():
    calls = []

    def counted(u, v, power):
        calls.append(None)
        return abs(u - v) ** power

    rng = np.random.default_rng(6)
    points = (rng.random(3000) + 1j * rng.random(3000)).tolist()
    tree = CoverTree(points, counted, metric_params={"power": 1})
    assert tree.evaluations == len(calls) < 20 * 3000
    for change in (
        lambda: tree.query(points[:300], 2),
        lambda: tree.remove(range(300)),
        lambda: tree.insert(points[:300]),
    ):
        before = len(calls)
        change()
        assert before < tree.evaluations == len(calls) < before + 80 * 300


def test_compiled_and_python_distances_take_the_same_steps():
    X = np.random.default_rng(7).integers(50, size=(300, 3))
    outcomes = []
    for metric in "cityblock", taxicab, compiled_taxicab:
        tree = CoverTree(X[:250], metric)
        tree.insert(X[250:])
        tree.remove(range(10))
        outcomes.append((tree.query(X, 3)[1].tolist(), tree.evaluations))
    assert outcomes[0] == outcomes[1] == outcomes[2]


def test_queries_change_nothing_and_may_run_at_once():
    X = np.random.default_rng(8).normal(size=(3000, 5))
    given = X.copy()
    tree = pickle.loads(pickle.dumps(CoverTree(given)))
    tree.insert(-X[:9])
    given[:] = 0
    arrays = tree._held.tree.nodes, tree._held.store.values
    before = [array.tobytes() for array in arrays]
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda Q: tree.query(Q)[1], np.split(np.r_[X, -X[:9]], 3)))
    assert np.concatenate(found)[:, 0].tolist() == [*range(3009)]
    assert before == [array.tobytes() for array in arrays]


@both_kinds
@pytest.mark.parametrize("count", [5, 70])
@pytest.mark.parametrize("fault", [ZeroDivisionError, KeyboardInterrupt])
def test_a_metric_that_raises_leaves_a_sound_tree(strict, count, fault):
    allowed = math.inf

    def failing(u, v):
        nonlocal allowed
        if (allowed := allowed - 1) < 0:
            raise fault
        return taxicab(u, v)

    X = np.random.default_rng(9).random((200, 2))
    tree, rows = CoverTree(X[:130], failing, strict=strict), dict(enumerate(range(130)))
    for change, argument in (tree.insert, X[-count:]), (tree.remove, range(count)), (tree.query, X):
        allowed = 12
        with pytest.raises(fault):
            change(argument)
    allowed, rows = math.inf, {index: index for index in rows if index >= count}
    check_queries(tree, rows, X, all_distances(X, X, taxicab), 2)
    check_invariants(tree, rows, all_distances(X, X, taxicab))


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
def test_a_signal_is_raised_wherever_it_arrives():
    def interrupt(*_):
        raise KeyboardInterrupt

    def query_until_interrupted():
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.002)
        while True:
            tree.query(points, 20)

    points = list(range(2000))
    tree, previous = CoverTree(points, lambda u, v: abs(u - v)), signal.getsignal(signal.SIGVTALRM)
    tree.query([0])
    signal.signal(signal.SIGVTALRM, interrupt)
    try:
        for _ in range(40):
            with pytest.raises(KeyboardInterrupt):
                query_until_interrupted()
    finally:
        signal.signal(signal.SIGVTALRM, previous)


def test_a_compiled_metric_raises_its_own_exception():
    with pytest.raises(ZeroDivisionError):
        CoverTree([[1.0], [0.0]], numba.njit(lambda u, v: abs(1 / u[0] - 1 / v[0])))


@pytest.mark.parametrize("value", [-1.0, math.nan, math.inf])
def test_what_is_no_distance_is_named(value):
    with pytest.raises(ValueError, match=f"between points 0 and 2 is {value}"):
        CoverTree(list("abc"), lambda u, v: value if "c" in (u, v) else 1)


@pytest.mark.parametrize("name", ["sqeuclidean", "braycurtis", "dice", "russellrao", "yule"])
def test_a_metric_without_the_triangle_inequality_is_refused_by_name(name):
    with pytest.raises(ValueError, match=f"{name} is not a true metric"):
        CoverTree(np.eye(3), name)


@pytest.mark.parametrize(
    ("act", "fault", "words"),
    [
        (lambda _: CoverTree([[1]], "pnorm", metric_params={"p": 0.5}), ValueError, "p=0.5 is not"),
        (lambda _: CoverTree([[1]], "precomputed"), ValueError, "cannot be 'precomputed'"),
        (lambda _: CoverTree([[1]], "mahalanobis"), ValueError, "two or more points"),
        (lambda _: CoverTree([[1, 2]], "sokalsneath"), ValueError, "holds 2 in column 1"),
        (lambda _: CoverTree(["AC", "GT"]), TypeError, "not a real number"),
        (lambda _: CoverTree("ACGT", edit_distance), TypeError, "not a str"),
        (lambda _: CoverTree([[1]], base=1), ValueError, "base must be from 1.05 to 16"),
        (lambda _: CoverTree([[1]], strict=1), TypeError, "strict must be True or False"),
        (lambda tree: tree.query([[0, 0]], 3), ValueError, "k is 3, but the tree holds 2"),
        (lambda tree: tree.query([[0, 0]], 0), ValueError, "k must be at least 1"),
        (lambda tree: tree.query([0, 0]), ValueError, "Q must have one row for each point"),
        (lambda tree: tree.query([[0, 1e200]]), ValueError, "row 0 of Q is so large"),
        (lambda tree: tree.insert([[0, 0, 0]]), ValueError, "points has 3 columns"),
        (lambda tree: tree.insert([[0, 0], [0, math.nan]]), ValueError, "row 1 holds nan"),
        (lambda tree: tree.remove([0, 1]), KeyError, "point 1 is not in the tree"),
        (lambda tree: tree.remove([0, 3]), KeyError, "point 3 is not in the tree"),
        (lambda tree: tree.remove(-1), KeyError, "point -1 is not in the tree"),
        (lambda tree: tree.remove([2, 2]), ValueError, "index 2 is given more than once"),
        (lambda tree: tree.remove([True]), TypeError, "indices must be whole numbers"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(act, fault, words):
    tree = CoverTree([[0, 0], [1, 1], [2, 2]])
    tree.remove(1)
    with pytest.raises(fault, match=words):
        act(tree)
    assert (len(tree), tree.query([[0, 0]], 2)[1].tolist()) == (2, [[0, 2]])
