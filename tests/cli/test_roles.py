"""Which columns are features, and which names."""

import pytest

X = [3, 9, 4, 4, 1, 8, 2, 7, 7, 5, 0, 6]
WORDS = [f"w{i}" for i in range(12)]
COUNT = list(range(1, 13))
CODES = [907, 15, 333, 48, 512, 61, 700, 82, 99, 104, 211, 12]


def table(columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("columns", "names", "note"),
    [
        ({"Customer": COUNT, "x": X}, COUNT, "'Customer' (counts the rows"),
        ({"CustomerID": CODES, "x": X}, CODES, "'CustomerID' (an ID"),
        ({"x": X, "sample_id": CODES}, CODES, "'sample_id' (an ID"),
        ({"": CODES, "x": X}, CODES, "column 1"),
        ({"": COUNT, "name": WORDS, "x": X}, WORDS, "'1' (row labels)"),
        ({"Unnamed: 0": CODES, "x": X}, CODES, "an ID"),
        ({"sex": "MF" * 6, "name": WORDS, "x": X}, WORDS, "'sex' (text)"),
        ({"day": [f"2024-01-{i}" for i in COUNT], "n": WORDS, "x": X}, WORDS, "'day' (text)"),
        ({"x": X, "Order date": [45000 + i for i in CODES]}, COUNT, "'Order date' (dates)"),
        ({"DATE": [20240101 + i for i in X], "x": X}, COUNT, "'DATE' (dates)"),
        ({"x": X, "target": [0, 1] * 6}, COUNT, "'target' (class numbers)"),
        ({"x": X, "grade": ["good", "average"] * 6}, COUNT, "'grade' (text)"),
        ({"x": X, "unused": [""] * 12}, COUNT, "'unused' (empty)"),
        ({"id": [f"{i:04}" for i in CODES], "x": X}, [f"{i:04}" for i in CODES], "an ID"),
        ({"n": ["NA", "None", *WORDS[2:]], "x": X}, ["NA", "None", *WORDS[2:]], "column 'n'"),
    ],
)
def test_only_features_are_clustered(read, columns, names, note):
    data = read(table(columns))
    assert (data.features, data.values[:, 0].tolist()) == (["x"], X)
    assert data.names == list(map(str, names))
    assert any(note in text for _, text in data.notes)


def test_measurements_that_resemble_ids_are_features(read):
    columns = {"price": CODES, "lipid": CODES, "ID": [x + 0.5 for x in X], "price index": CODES}
    assert read(table(columns)).features == list(columns)


def test_measurements_that_resemble_dates_are_features(read):
    columns = {"sales to date": CODES, "candidate": [45000 + i for i in CODES]}
    assert read(table(columns)).features == list(columns)


def test_an_infinity_in_the_first_column_is_named(read):
    with pytest.raises(ValueError, match="line 13, column 'x', holds 'inf'"):
        read(table({"x": [*X[1:], "inf"], "y": X}))


@pytest.mark.parametrize(
    "first", [{"n": sorted(CODES)}, {"n": COUNT[::-1]}, {"userid": CODES}], ids=str
)
def test_a_possible_id_needs_a_flag(read, first):
    content, [name] = table(first | {"x": X}), first
    with pytest.raises(ValueError, match=f"--name-column '{name}'.*--columns 1-2"):
        read(content)
    assert read(content, name_column=name).features == ["x"]
    assert read(content, columns=["1-2"]).features == [name, "x"]


def test_choosing_columns(read):
    content = table({"n": WORDS, "id": COUNT, "a": X, '"b,c"': CODES, "3": X})
    assert read(content, columns=["id,a"]).features == ["id", "a"]
    assert read(content, columns=["b,c", "3"]).features == ["b,c", "3"]
    assert read(content, columns=["3-4"]).names == WORDS
    assert read(content, exclude=["a"]).features == ["b,c", "3"]
    assert read(content, name_column="b,c").names == list(map(str, CODES))
    with pytest.raises(ValueError, match="no column is called 'z'; there are 'n', 'id'"):
        read(content, columns=["z"])
    with pytest.raises(ValueError, match="line 2, column 'n', holds 'w0'"):
        read(content, columns=["n", "a"])
