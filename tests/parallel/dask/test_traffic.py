import numpy as np
import pytest

from benchmarks import dask_traffic


@pytest.mark.parametrize(("points", "columns"), [(6000, 20), (3000, 800)])
def test_traffic_follows_the_documented_formulas(client, points, columns):
    X = np.random.default_rng(0).normal(size=(points, columns)) / np.arange(1, columns + 1)
    result, scans = dask_traffic.count(client, X, "ward", engine="neighbors")
    predicted = dask_traffic.predict(points, columns, 3, scans)
    assert result.stats.remote_bytes == pytest.approx(predicted.bytes, rel=0.1)
    assert result.stats.round_trips == pytest.approx(predicted.round_trips, abs=20)
    assert result.stats.messages == pytest.approx(2 * 3 * result.stats.round_trips, abs=6)
