"""Distance matrices, labelled and PHYLIP."""

import numpy as np
import pytest

SQUARE = [[0, 1, 5], [1, 0, 4], [5, 4, 0]]
LABELLED = ",a,b,c\na,0,1,5\nb,1,0,4\nc,5,4,0\n"

FORMS = {
    "labelled": (LABELLED, "a,b,c"),
    "tabs": (LABELLED.replace(",", "\t"), "a,b,c"),
    "a short header": (LABELLED[1:], "a,b,c"),
    "R's mended names": (LABELLED.replace(",a,b,c", ",X.a,X.b,X.c"), "a,b,c"),
    "columns in another order": (",c,b,a\na,5,1,0\nb,4,0,1\nc,0,4,5\n", "a,b,c"),
    "names stored in two ways": (
        ",c,b\u00a0b,a\u0308\nä,5,1,0\nb b,4,0,1\nc,0,4,5\n",
        "ä,b b,c",
    ),
    "names last, and a remark": ("a,b,c,n,r\n0,1,5,a,x\n1,0,4,b,x\n5,4,0,c,x\n", "a,b,c"),
    "header only": ("a,b,c\n0,1,5\n1,0,4\n5,4,0\n", "a,b,c"),
    "row names only": (LABELLED[7:], "a,b,c"),
    "no names": ("0,1,5\n1,0,4\n5,4,0\n", "1,2,3"),
    "numbers for names": ("id,7,3,5\n7,0,1,5\n3,1,0,4\n5,5,4,0\n", "7,3,5"),
    "lower triangle": (",a,b,c\na,,,\nb,1,,\nc,5,4,\n", "a,b,c"),
    "upper triangle": (",a,b,c\na,0,1,5\nb,,0,4\nc,,,0\n", "a,b,c"),
    "PHYLIP": ("\t3\na\t0\t1\t5\nb\t1\t0\t4\nc\t5\t4\t0\n", "a,b,c"),
    "PHYLIP lower": ("3\r\na\r\nb 1\r\n\r\nc 5 4\r\n", "a,b,c"),
    "PHYLIP lower with diagonal": ("3\na 0\nb 1 0\nc 5 4 0\n", "a,b,c"),
    "PHYLIP upper": ("3\na 1 5\nb 4\nc\n", "a,b,c"),
    "PHYLIP wrapped": ("  3\na 0 1\n  5\nb 1 0\n  4\nc 5 4\n  0\n", "a,b,c"),
    "PHYLIP strict": (
        "3\nabcdefghij0 1 5\nE. coli   1 0 4\nc         5 4 0\n",
        "abcdefghij,E. coli,c",
    ),
    "PHYLIP numbered": ("3\nPlot 1\nPlot 2    1\nPlot 3    5 4\n", "Plot 1,Plot 2,Plot 3"),
}


@pytest.mark.parametrize(("content", "names"), FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_distances(read, content, names):
    data = read(content)
    assert (data.values.tolist(), data.names, data.features) == (SQUARE, names.split(","), None)


def test_a_first_row_that_counts_is_neither_header_nor_row_numbers(read):
    steps = abs(np.subtract.outer(range(8), range(8)))
    data = read("".join(",".join(map(str, row)) + "\n" for row in steps))
    assert (data.values.tolist(), data.features) == (steps.tolist(), None)


def test_a_square_table_of_features_is_points(read):
    assert read("n,x,y\na,1,2\nb,7,3\n").features == ["x", "y"]
    assert read(LABELLED, distances=False).features == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (",a,b\na,1,.5\nb,.5,1\n", "same names, but it is not symmetric, zero on the diagonal"),
        (LABELLED.replace("0,4\n", "0,NA\n"), "line 3, column 'c', holds 'NA'"),
        (LABELLED.replace("0,1,5", "0,1,"), "line 2, column 'c', is empty"),
        (LABELLED[:-8], "2 rows and 3 columns.*--metric"),
        (LABELLED + "Total,6,5,9\n", "4 rows and 3 columns.*--skip-footer"),
        (LABELLED.replace("a,0", "a,inf"), "line 2, column 'a', holds 'inf'"),
        ("3\na 0 1 5\nb 1 0\nc 5 4 0\n", "line 3 has 2 distances, not 3"),
        ("3\na 0 1 5\nb 1 0 x\nc 5 4 0\n", "line 3.*'x'"),
        ("4\na 0 1 5\nb 1 0 4\nc 5 4 0\n", "promises 4 rows but has 3"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)
