import threading
import time

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import numahac
from numahac import api, background, plan, threads
from numahac.options import Options
from numahac.routes import centres, pairs, voronoi


@pytest.fixture
def on_threads(monkeypatch):
    """Return a function that runs even a small job on so many threads, and on no team."""
    for route in centres, pairs, voronoi:
        monkeypatch.setattr(route, "_WORTH_THREADS", 0)
    monkeypatch.setattr(threads, "_VALUES_IN_A_SPAN", 500)
    monkeypatch.setattr(api, "is_large", lambda *_: True)
    monkeypatch.setattr(plan, "_choose_team", lambda *_: (None, ""))

    def run(count, *arguments, **keywords):
        monkeypatch.setattr(Options, "threads", count)
        result = numahac.run(*arguments, **keywords)
        assert result.plan.threads == count
        return result.Z

    return run


def test_all_hands_work_at_once_and_values_keep_their_order():
    meeting, before = threading.Barrier(3, timeout=30), threading.active_count()

    def work(item):
        if item < 3:
            meeting.wait()
        return -item

    assert threads.run(lambda: threads.share(work, range(50)), 3) == list(range(0, -50, -1))
    assert [t for t in threading.enumerate()[before:] if not isinstance(t, background._Task)] == []


def test_the_earliest_fault_is_raised_though_a_later_one_comes_first():
    started, has_failed = [], threading.Event()

    def work(item):
        started.append(item)
        if item == 0:
            assert has_failed.wait(30)
            time.sleep(0.01)
        has_failed.set()
        raise ValueError(item)

    with pytest.raises(ValueError, match=r"^0$"):
        threads.run(lambda: threads.share(work, range(50)), 2)
    assert sorted(started) == [0, 1]


def test_work_is_done_where_the_system_has_no_more_threads(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    def work():
        monkeypatch.setattr(threading.Thread, "start", refuse)
        return threads.share(abs, [-1, -2, -3])

    assert threads.run(work, 3) == [1, 2, 3]


@pytest.mark.usefixtures("never_small")
@pytest.mark.parametrize("method", ["single", "complete", "average", "centroid", "ward"])
@pytest.mark.parametrize("engine", ["neighbors", "voronoi", "matrix", "given"])
@pytest.mark.parametrize("is_tied", [False, True])
def test_threads_do_not_change_a_bit(on_threads, method, engine, is_tied):
    rng = np.random.default_rng(0)
    X = 8 * rng.normal(size=(40, 4))[rng.integers(40, size=2100)] + rng.normal(size=(2100, 4))
    X = X.round() if is_tied else X
    y, keywords = (pdist(X), {}) if engine == "given" else (X, {"engine": engine})
    expected = numahac.linkage(y, method, workers=1, **keywords)
    for count in 2, 3:
        assert on_threads(count, y, method, **keywords).tobytes() == expected.tobytes()


def test_threads_name_the_first_bad_value(on_threads):
    X = np.random.default_rng(0).normal(size=(900, 5))
    square = squareform(pdist(X))
    X[[300, 800], 2], square[[300, 600], [301, 601]] = np.nan, 99
    with pytest.raises(ValueError, match="row 300 holds nan in column 2"):
        on_threads(3, X)
    with pytest.raises(ValueError, match=r"y\[300, 301\] is 99"):
        on_threads(3, square, "single", "precomputed")


def test_a_job_gets_fewer_threads_rather_than_a_refusal(monkeypatch):
    monkeypatch.setattr(Options, "threads", 4)
    monkeypatch.setattr(plan, "_choose_team", lambda *_: (None, ""))
    X = np.random.default_rng(0).normal(size=(9000, 30))
    roomy = numahac.explain(X, "ward")
    assert roomy.threads == 4
    assert numahac.explain(X, "ward", memory_limit=roomy.memory - 1).threads == 3


def test_one_worker_and_a_callable_get_one_thread():
    X = np.random.default_rng(0).normal(size=(9000, 30))
    assert numahac.explain(X, "ward", workers=1).threads == 1
    assert numahac.explain(X, "average", lambda a, b: 0.0).threads == 1
