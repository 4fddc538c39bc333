import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import numahac
from numahac.metrics.precomputed import cell_of
from numahac.metrics.stored import Grid, address_of, in_place, read_cross, read_upper_halves
from numahac.runtime.mapped import file_behind
from tests import oracle

CONDENSED = pdist(np.random.default_rng(0).integers(999, size=(1500, 3)), "cityblock")
SQUARE = squareform(CONDENSED)


@pytest.mark.parametrize("count", [40, 1500])
@pytest.mark.parametrize("method", ["single", "average", "ward"])
def test_every_form_gives_the_same_tree(method, count):
    square = SQUARE[:count, :count]
    condensed = squareform(square)
    noisy = square + np.tril(np.full_like(square, 1e-9))
    forms = [condensed.astype("f4"), condensed.astype(int), square, square.astype("f4").T, noisy]
    expected = numahac.linkage(condensed, method)
    for form in forms:
        before = form.copy()
        np.testing.assert_array_equal(numahac.linkage(form, method, "precomputed"), expected)
        np.testing.assert_array_equal(form, before)


def mapped(path, values, mode="r"):
    np.save(path, values)
    return np.load(path, mmap_mode=mode)


@pytest.mark.parametrize("values", [CONDENSED, CONDENSED.astype("f4"), SQUARE, SQUARE.T])
def test_a_read_only_file_is_read_in_place(values, tmp_path):
    expected = numahac.linkage(CONDENSED)
    y = mapped(tmp_path / "d.npy", values)
    tracemalloc.start()
    result = numahac.run(y, "single", "precomputed")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.nbytes * 0.8
    assert result.plan.storage == "in place"
    np.testing.assert_array_equal(result.Z, expected)


@pytest.mark.usefixtures("no_leaks")
def test_a_team_maps_a_file_only_if_it_would_see_the_same_values(tmp_path, layout):
    def storage(y):
        result = numahac.run(y, "average", topology=layout(1, 2))
        np.testing.assert_array_equal(result.Z, numahac.linkage(np.array(y), "average", workers=1))
        return result.plan.storage == "in place"

    tail = mapped(tmp_path / "a b.npy", np.concatenate([np.ones(777), CONDENSED]))[777:]
    assert storage(tail)
    private = mapped(tmp_path / "b.npy", CONDENSED, "c")
    private[:9] = 0
    assert not storage(private)
    (tmp_path / "a b.npy").unlink()
    np.save(tmp_path / "a b.npy", np.ones(len(CONDENSED) + 777))
    assert not storage(tail)
    assert file_behind(CONDENSED) is None


def changed(array, place, value):
    array = array.copy()
    array[place] = value
    return array


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (changed(CONDENSED, 1500, np.nan), r"y\[1500\], of rows 1 and 3, is nan"),
        (changed(CONDENSED, -1, -0.5), "of rows 1498 and 1499, is -0.5"),
        (changed(CONDENSED, 9, np.inf).astype("f4"), r"y\[9\].* is inf"),
        (changed(SQUARE, (700, 3), np.inf), r"y\[700, 3\] is inf"),
        (np.asfortranarray(changed(SQUARE, (700, 3), -1)), r"y\[700, 3\] is -1"),
        (changed(SQUARE, (900, 300), 0.5), r"y\[900, 300\] is 0.5, .* symmetric"),
        (changed(SQUARE, (8, 8), 1), r"y\[8, 8\] is 1.0, .* zero diagonal"),
        (CONDENSED[:4], "not a condensed distance matrix"),
        (SQUARE[:4], r"square or condensed, not of shape \(4, 1500\)"),
    ],
)
def test_a_bad_cell_is_named(y, message):
    with pytest.raises(ValueError, match=message):
        numahac.linkage(y, metric="precomputed")


def test_distances_cannot_go_to_the_neighbors_engine():
    with pytest.raises(ValueError, match="needs points"):
        numahac.linkage(CONDENSED, engine="neighbors")


def test_offsets_beyond_32_bits(tmp_path):
    """The file is sparse: only the pages that are read take room."""
    count = 100_000
    y = np.memmap(tmp_path / "huge", np.float32, "w+", shape=count * (count - 1) // 2)
    y[-1], y[-3] = 7, 5
    assert cell_of(len(y) - 3, count) == (count - 3, count - 2)
    out = np.zeros((2, count))
    read_upper_halves(in_place(y, count, 0.0), np.array([count - 3, count - 2]), out)
    assert out[:, -2:].tolist() == [[5, 0], [0, 7]]
    grid, tile = Grid.over(count), np.arange(256.0**2).reshape(256, 256)
    last = grid.bands - 1
    assert grid.offset(last, last) + grid.tile_bytes == grid.nbytes > 2**35
    stored = grid.stored(np.array(address_of(tile) - grid.offset(last, last)), 0.0)
    read_cross(stored, np.array([count - 1]), np.array([count - 2]), out)
    assert out[0, 0] == tile[(count - 2) % 256, (count - 1) % 256]


def test_one_huge_distance_excuses_nothing():
    with pytest.raises(ValueError, match=r"y\[5\].* is -9"):
        numahac.linkage(changed(CONDENSED, [5, 6], [-9, 1e9]))
    with pytest.raises(ValueError, match="symmetric"):
        numahac.linkage(
            changed(SQUARE, ([0, 1, 2], [1, 0, 3]), [1e12, 1e12, 1]), metric="precomputed"
        )


@pytest.mark.usefixtures("never_small")
def test_the_largest_float_is_a_distance_only_where_it_cannot_overflow():
    y = np.nan_to_num(np.where(np.random.default_rng(0).random(4950) < 0.99, np.inf, 1.0))
    for method in "single", "complete":
        oracle.check_on_matrix(numahac.linkage(y, method), squareform(y), method)
    for method in "average", "weighted", "ward", "centroid":
        with pytest.raises(ValueError, match="float64"):
            numahac.linkage(y, method)
    oracle.check_on_matrix(numahac.linkage(y / 2, "average"), squareform(y / 2), "average")
