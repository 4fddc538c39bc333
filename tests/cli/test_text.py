"""One table, in the forms in which people save it."""

import gzip

import numpy as np
import pytest

CLEAN = "town,area,rain\nAlton,1.5,20\nBrest,-2.25,31\nCádiz,8,17\nDover,0.5,64\n"
NAMES = ["Alton", "Brest", "Cádiz", "Dover"]
VALUES = [[1.5, 20], [-2.25, 31], [8, 17], [0.5, 64]]
BODY = CLEAN.partition("\n")[2]
QUOTED = "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines())

FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": "  " + CLEAN.replace(",", "    ").replace("\n", " \n  "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": QUOTED.replace(".", ","),
    "quoted": QUOTED,
    "quoted after a space": QUOTED.replace(",", ", "),
    "spaces around cells": CLEAN.replace(",", " , "),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("Brest", "\n   \n,,\nBrest") + ",,\n\n",
    "title": "Weather, by town\n\n" + CLEAN,
    "padded title": "Weather,,\nExported,2024-05-01,\n,,\n" + CLEAN,
    "comments": "# made by a program\n# version 2\n" + CLEAN,
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "groups above the names": ",Measures,\n" + CLEAN,
    "separator at each end": CLEAN.replace("\n", ",\n"),
    "separator after the data only": "town,area,rain\n" + BODY.replace("\n", ",\n"),
    "R's write.csv": '"","area","rain"\n' + BODY,
    "R's write.table": '"area" "rain"\n' + BODY.replace(",", " "),
    "typographic minus": CLEAN.replace("-", "−"),
    "exponents": CLEAN.replace("20", "2.0E+01"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_table(read, content):
    assert read(content)[:3] == (pytest.approx(np.array(VALUES)), NAMES, ["area", "rain"])


def test_gzip(read):
    packed = gzip.compress(CLEAN.encode())
    assert read(packed, "IN.CSV.GZ").values.tolist() == VALUES
    with pytest.raises(ValueError, match=r"in\.gz: Truncated"):
        read(packed[:-20], "in.gz")
    with pytest.raises(ValueError, match=r"application/gzip, not text.*named \.gz"):
        read(packed)


def test_a_long_file_is_exact_and_its_late_faults_are_placed(read, monkeypatch):
    monkeypatch.setattr("numahac.cli.reading.text._BLOCK_BYTES", 10_000)
    monkeypatch.setattr("numahac.cli.reading.text._ENCODING_BYTES", 10_000)
    X = np.random.default_rng(0).normal(size=(3000, 2))
    content = "name,x,y\n\n" + "".join(f'"a\n{i}",{x},{y}\n' for i, (x, y) in enumerate(X))
    data = read(content + "é,1,2\n")
    assert (data.values[:-1] == X).all()
    assert data.names[-2:] == ["a\n2999", "é"]
    with pytest.raises(ValueError, match="line 6003, column 'y', holds 'x'"):
        read(content + "z,1,x\n")
    with pytest.raises(ValueError, match="line 6003, from 'z', has 2 fields where other rows"):
        read(content + "z,1\n")
    with pytest.raises(ValueError, match="--encoding"):
        read((content + "é,1,2\n").encode("cp1252"))


@pytest.mark.parametrize(
    ("content", "features", "first"),
    [
        ("1,5\n7,2\n3,3\n", "1 2", [1, 5]),
        ("4\n9\n2\n", "1", [4]),
        ("a,1,5\nb,7,2\nc,3,3\n", "2 3", [1, 5]),
        ("1,5;2,5\n3,5;4,5\n5,1;0,1\n", "1 2", [1.5, 2.5]),
        ("# x y\n1.0e+00 2.0e+00\n3.0e+00 -4.0e+00\n", "x y", [1, 2]),
        ("# saved by me today\n1.0 2.0\n3.0 -4.0\n", "1 2", [1, 2]),
        ("mean\n1.5\n2.5\n", "mean", [1.5]),
        ("country,2019,2020\na,5,3\nb,7,9\nc,2,2\n", "2019 2020", [5, 3]),
        ("id,10,20,40\n4,5,3,1\n9,7,9,1\n", "10 20 40", [5, 3, 1]),
        (",0,1\n0,.5,.1\n1,.2,.9\n2,3,4\n", "0 1", [0.5, 0.1]),
        ("0,1,2\n" + "0.5,0.1,0.3\n0.2,0.9,0.3\n" * 3, "0 1 2", [0.5, 0.1, 0.3]),
        ("#OTU ID\ts1\ts2\n#1\t1\t2\nb\t4\t9\nc\t4\t9\n", "s1 s2", [1, 2]),
        ('n,x\na,"1,234"\nb,"2,500.5"\n', "x", [1234]),
        ("n;x;y\na;1.234;1,5\nb;2.500;2\nc;3;4\n", "x y", [1234, 1.5]),
        ("n;x\na;1 234\nb;987\n", "x", [1234]),
        ("n,a,b\nx,TRUE,false\ny,False,false\nz,true,true\n", "a b", [1, 0]),
    ],
)
def test_headers_and_notations(read, content, features, first):
    data = read(content)
    assert (data.features, data.values[0].tolist()) == (features.split(), first)


@pytest.mark.parametrize(
    ("content", "message", "flags", "first"),
    [
        ("n;x\na;1.234\nb;987\n", "'1.234' may have.*--decimal", {"decimal": ","}, [1234]),
        ('n,x\na,"1,234"\nb,9\n', "'1,234' may have.*--decimal", {"decimal": ","}, [1.234]),
        ("x\n1,5\n2,25\n7,1\n", "--delimiter ';'", {"delimiter": ";"}, [1.5]),
        ("n,1,2,3\na,5,1,9\nb,7,3,1\n", "--header-rows 1", {"header_rows": 1}, [5, 1, 9]),
        ("1,2,3\n5,1,9\n", "--header-rows 0", {"header_rows": 0}, [1, 2, 3]),
        ("t,a,b\n,km,mm\n" + BODY, "line 2.*--header-rows", {"header_rows": 2}, VALUES[0]),
        ("a,b,c\n" + CLEAN, "line 2.*no numbers", {"skip_rows": 1}, VALUES[0]),
        (CLEAN + "Source: us\n", "line 6.*--skip-footer", {"skip_footer": 1}, VALUES[0]),
        (CLEAN + "Total,1,2\n", "line 6 looks like a summary", {"skip_footer": 0}, VALUES[0]),
        (CLEAN + "Summe,7.75,132\n", "line 6 looks like a summary", {"skip_footer": 1}, VALUES[0]),
    ],
)
def test_doubt_names_a_flag_that_settles_it(read, content, message, flags, first):
    with pytest.raises(ValueError, match=message):
        read(content)
    data = read(content, **flags)
    assert data.values[0].tolist() == first
    if "skip_footer" in flags:
        assert len(data.names) == 5 - flags["skip_footer"]


def test_a_named_encoding_is_used(read):
    assert read("n,x\nОмск,1\nb,5\n".encode("cp1251"), encoding="cp1251").names[0] == "Омск"


@pytest.mark.parametrize("cell", ["NA", "nan", "inf", "#DIV/0!", "about 3", "12%", "(4)"])
def test_a_bad_cell_is_named(read, cell):
    with pytest.raises(ValueError, match="line 4, column 'rain', holds") as caught:
        read(CLEAN.replace("Brest", "\nBrest").replace("31", cell))
    assert repr(cell) in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it has no rows"),
        ("a,b", "no rows of data"),
        (CLEAN.replace("31", ""), "line 3, column 'rain', is empty"),
        (BODY.replace("20", "NA"), "line 1, column 3, holds 'NA'"),
        (BODY.replace("20", "2o"), "line 1 may be a header or data.*correct '2o'"),
        ("n,x,y\na,NA,1\nb,NA,2\nc,NA,7\nd,4,7\n", r"line 2, column 'x'.*2 more bad cells"),
        ("n,x,y\na,$1,1\nb,$5,2\nc,$2,7\n", "column 'x', holds '\\$1'.*plain numbers"),
        (CLEAN.replace("31", "31,5"), "line 3, from 'Brest', has 4 fields where other rows have 3"),
        ("a,b\nx,y\nz,w\n", r"no column is a feature: 'a', 'b' \(text\)"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)
