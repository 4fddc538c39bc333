from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import numahac

X = np.random.default_rng(0).integers(100, size=(60, 4)).astype(float)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"x" + array.tobytes(), offset=1).reshape(array.shape)


FORMS = {
    "lists": X.tolist(),
    "tuples": tuple(map(tuple, X)),
    "decimals": [[Decimal(value) for value in row] for row in X],
    "fortran": np.asfortranarray(X),
    "strided": np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": read_only(X),
    "unaligned": unaligned(X),
    "unmasked": np.ma.array(X),
    "frame": pd.DataFrame(X),
    "mixed frame": pd.DataFrame(X).astype({0: "Int64", 1: "float32", 2: "uint8"}),
    **{kind: X.astype(kind) for kind in ("i1", "u2", "i4", "u8", "f2", "f4", ">f8", "g", "O")},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("method", "metric"), [("ward", None), ("average", "correlation")])
def test_every_form_gives_the_same_tree_and_is_left_alone(form, method, metric):
    Z = numahac.linkage(FORMS[form], method, metric)
    np.testing.assert_array_equal(Z, numahac.linkage(X.copy(), method, metric))
    np.testing.assert_array_equal(np.asarray(FORMS[form], dtype=float), X)


def test_booleans_are_zeros_and_ones():
    np.testing.assert_array_equal(numahac.linkage(X > 50), numahac.linkage((X > 50) * 1.0))


def test_a_writable_array_stays_writable():
    numahac.linkage(X)
    assert X.flags.writeable


def test_read_only_memmap(tmp_path):
    np.save(tmp_path / "x.npy", X)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    np.testing.assert_array_equal(numahac.linkage(mapped, "ward"), numahac.linkage(X, "ward"))


SQUARE = [[0, 1, 5], [1, 0, 4], [5, 4, 0]]
THREE = [[0], [1], [5]]


@pytest.mark.parametrize("call", [numahac.linkage, numahac.explain])
@pytest.mark.parametrize(
    ("y", "options", "fault", "message"),
    [
        ([[0], [np.nan], [1]], {}, ValueError, "row 1 holds nan in column 0"),
        (
            np.float32([[0, 0], [1, 1], [2, -np.inf]]),
            {},
            ValueError,
            "row 2 holds -inf in column 1",
        ),
        ([[1, 0], [0, 0], [0, 1]], {"metric": "cosine"}, ValueError, "row 1 is all zeros"),
        ([[1, 0, 2], [0.1] * 3], {"metric": "correlation"}, ValueError, "row 1 is constant"),
        (SQUARE, {}, ValueError, "looks like a distance matrix.*precomputed"),
        ([[1, 2], [3]], {}, ValueError, "row 1 of y has 1 values, but row 0 has 2"),
        ([[1, 2], [3, "4"]], {}, TypeError, "row 1 of y holds '4' in column 1"),
        ([[1, 2], [None, 4]], {}, TypeError, "row 1 of y holds None in column 0"),
        (
            pd.DataFrame({"a": [1, 2], "name": ["x", "y"]}),
            {},
            TypeError,
            "row 0 .* 'x' in column 1",
        ),
        (pd.DataFrame({"a": [1, None], "b": [1, 2]}, dtype="Int64"), {}, TypeError, "row 1 .*NA"),
        (np.ma.masked_equal(THREE, 5), {}, ValueError, "row 2 of y has a masked value"),
        ([[1j], [2]], {}, TypeError, "complex"),
        (np.zeros((2, 2), "datetime64[s]"), {}, TypeError, "datetime"),
        (None, {}, TypeError, "NoneType"),
        ("data.csv", {}, TypeError, "not a str"),
        (np.zeros((0, 3)), {}, ValueError, "empty"),
        ([], {}, ValueError, "empty"),
        (np.zeros((3, 0)), {}, ValueError, "empty"),
        (np.zeros((2, 2, 2)), {}, ValueError, r"shape \(2, 2, 2\)"),
        (np.broadcast_to(0.0, (2**30, 1)), {}, ValueError, "the limit is"),
        ([[0], [1e200]], {"metric": "sqeuclidean"}, ValueError, "row 1 .* overflow"),
        ([[0], [1], [1e305]], {}, ValueError, "row 2 .* and row 1"),
        ([3, 1, 1e300], {"method": "ward"}, ValueError, r"y\[0\].* square it"),
        ([[2**60], [2**60 + 1]], {}, ValueError, r"y\[1, 0\] .* float64 cannot hold"),
        ([[1], [10**400]], {}, ValueError, "row 1 .* beyond float64"),
        (np.broadcast_to(1, (10**6, 10**6 + 1)), {}, ValueError, "converted .* 8.00 TB"),
        (THREE, {"method": "wards"}, ValueError, "method must be one of .*'wards'"),
        (THREE, {"method": 3}, TypeError, "method must be one of"),
        (THREE, {"metric": "euclidian"}, ValueError, "metric must be one of"),
        (THREE, {"method": "ward", "metric": "cosine"}, ValueError, "normalise the rows"),
        (THREE, {"engine": "fast"}, ValueError, "engine must be one of"),
        (THREE, {"handshake": "firm"}, ValueError, "handshake must be one of"),
        (THREE, {"weights": [1, 1]}, ValueError, r"shape \(3,\)"),
        (THREE, {"weights": [1, 0, 1]}, ValueError, "weight of row 1 is 0"),
        (THREE, {"weights": [1, 1, np.inf]}, ValueError, "weight of row 2 is inf"),
        (THREE, {"weights": [np.nan, 1, 1]}, ValueError, "weight of row 0 is nan"),
        (THREE, {"weights": [1, 1e40, 2]}, ValueError, "row 1 is more than .* row 0"),
        (THREE, {"workers": 0}, ValueError, "workers must be at least 1"),
        (THREE, {"workers": 1.5}, TypeError, "workers must be a whole number"),
        (THREE, {"topology": [[0]]}, TypeError, "numahac.Topology"),
        (THREE, {"memory_limit": "lots"}, ValueError, "memory_limit must be"),
        (THREE, {"memory_limit": -1}, ValueError, "memory_limit must be"),
        (THREE, {"memory_limit": "1kB"}, ValueError, "needs .* but the memory limit is 1 kB"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, y, options, fault, message):
    with pytest.raises(fault, match=message):
        call(y, **options)


def test_naming_a_metric_reads_a_square_as_points():
    assert numahac.linkage(SQUARE, metric="euclidean")[0, 2] == pytest.approx(3**0.5)
