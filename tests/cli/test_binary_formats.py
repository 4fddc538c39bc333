"""Excel, Parquet and NumPy files."""

import datetime
import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.sparse

X = np.random.default_rng(0).normal(size=(6, 3))
NAMES = list("abcdef")


def test_a_workbook_with_a_cover_a_title_and_margins(read):
    book = openpyxl.Workbook()
    book.active.append(["Report", 2024])
    sheet = book.create_sheet("data")
    for row in [None, "Results"], [], [None, "name", "x", "y", "z", "day"]:
        sheet.append(row)
    for name, row in zip(NAMES, X, strict=True):
        sheet.append([None, name, *row, datetime.date(2024, 1, 2)])
    book.save("in.xlsx")
    data = read(name="in.xlsx")
    assert data[:3] == (pytest.approx(X, rel=1e-15), NAMES, ["x", "y", "z"])
    assert "sheet 'data'; --sheet chooses from 'Sheet'" in data.notes[0].text
    assert read(name="in.xlsx", sheet="Sheet").values.tolist() == [[2024]]
    with pytest.raises(ValueError, match="no sheet is called 'z'; there are 'Sheet', 'data'"):
        read(name="in.xlsx", sheet="z")
    sheet["D6"] = "#DIV/0!"
    book.save("in.xlsx")
    with pytest.raises(ValueError, match="line 6, column 'y', holds '#DIV/0!'"):
        read(name="in.xlsx")


def test_parquet_keeps_its_index_and_its_precision(read):
    frame = pd.DataFrame(X.astype("f4"), [70, 3, 15, 9, 4, 8], ["x", "y", "z"])
    frame["kind"] = pd.Categorical(list("uuuvvv"))
    frame["extra"] = [{"a": 1}] * 6
    frame.to_parquet("in.parquet")
    data = read(name="in.parquet")
    assert (data.values.dtype, data.values.tolist()) == ("f4", X.astype("f4").tolist())
    assert data.names == list(map(str, frame.index))
    assert [text.split()[0] for topic, text in data.notes if topic == "left out"] == [
        "'extra'",
        "'kind'",
    ]
    frame.loc[15, "y"] = None
    frame.to_parquet("in.parquet")
    with pytest.raises(ValueError, match="row 3, column 'y', is empty"):
        read(name="in.parquet")


def test_parquet_lists_are_features(read):
    pd.DataFrame({"text": NAMES, "vector": list(X), "score": X[:, 0]}).to_parquet("in.parquet")
    data = read(name="in.parquet", columns=["vector"])
    assert (data.values.tolist(), data.names) == (X.tolist(), NAMES)
    pd.DataFrame({"vector": [[1, 2], [3]]}).to_parquet("in.parquet")
    with pytest.raises(ValueError, match="row 2, column 'vector', has 1 value"):
        read(name="in.parquet")


def test_npy_is_mapped(read):
    np.save("in.npy", X)
    values = read(name="in.npy").values
    assert isinstance(values, np.memmap)
    assert (values == X).all()
    assert (read(name="in.npy", columns=["1", "3"]).values == X[:, [0, 2]]).all()


def test_row_numbers_in_an_array_are_left_out(read):
    np.save("in.npy", np.column_stack([range(6), X]))
    assert (read(name="in.npy").values == X).all()


def test_distances_in_an_array(read):
    np.save("in.npy", [[0, 2], [2, 0]])
    assert read(name="in.npy").features is None
    np.save("in.npy", [1, 5, 4])
    with pytest.raises(ValueError, match=r"--distances.*--metric"):
        read(name="in.npy")
    assert read(name="in.npy", distances=True)[1:3] == (["1", "2", "3"], None)
    assert read(name="in.npy", distances=False).values.tolist() == [[1], [5], [4]]


def test_npz(read):
    for arrays in {"only": X}, {"y": range(6), "X": X}:
        np.savez("in.npz", **arrays)
        assert (read(name="in.npz").values == X).all()
    np.savez("in.npz", a=X, b=2 * X)
    with pytest.raises(ValueError, match="--key: 'a', 'b'"):
        read(name="in.npz")
    assert (read(name="in.npz", sheet="b").values == 2 * X).all()


def test_a_sparse_matrix_stays_sparse(read):
    scipy.sparse.save_npz("in.npz", scipy.sparse.coo_array(X * (X > 0)))
    assert (read(name="in.npz").values.toarray() == X * (X > 0)).all()


def test_nothing_is_unpickled(read, folder):
    class Trace:
        def __reduce__(self):
            return open, ("unpickled", "w")

    np.save("a.npy", np.array([Trace()]))
    np.savez("b.npz", X=np.array([Trace()]))
    (folder / "c.npy").write_bytes(pickle.dumps(Trace()))
    for name in "a.npy", "b.npz", "c.npy":
        with pytest.raises(ValueError, match="pickle"):
            read(name=name)
    assert not (folder / "unpickled").exists()


@pytest.mark.parametrize("suffix", ["npy", "npz", "xlsx", "parquet", "gz", "csv"])
def test_a_missing_or_damaged_file_is_named(read, folder, suffix):
    name = f"in.{suffix}"
    with pytest.raises(ValueError, match=f"{name}: No such file"):
        read(name=name)
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("note", "text")
    other = (folder / "other.zip").read_bytes()
    for content in b"", other, other[:50], b"words":
        with pytest.raises(ValueError, match=name):
            read(content, name)
