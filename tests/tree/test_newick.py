import io
import itertools
import re

import numpy as np
import pytest
from Bio import Phylo
from scipy.cluster import hierarchy

from numahac import leaf_order, to_newick
from tests import trees


def read(text):
    return Phylo.read(io.StringIO(text), "newick")


def names_read_back(names):
    Z = trees.chain(len(names))
    leaves = read(to_newick(Z, names)).get_terminals()
    return [leaves[place].name for place in leaf_order(Z).argsort()]


def test_lengths_are_halved_heights():
    Z = trees.of_column([0, 1, 5], "average")
    assert to_newick(Z, ["a", "b", "c"]) == "(c:2.25,(a:0.5,b:0.5):1.75);"
    assert to_newick(Z) == "(2:2.25,(0:0.5,1:0.5):1.75);"
    assert to_newick(trees.LONE_POINT, ["a"]) == "a;"


@pytest.mark.parametrize("method", ["average", "centroid"])
def test_the_path_between_leaves_is_their_merge_height(method):
    Z = trees.of_random_points(25, method, seed=2)
    assert hierarchy.is_monotonic(Z) == (method == "average")
    tree = read(to_newick(Z))
    paths = [tree.distance(str(a), str(b)) for a, b in itertools.combinations(range(25), 2)]
    np.testing.assert_allclose(paths, hierarchy.cophenet(Z), rtol=1e-13)


def test_lengths_of_every_size_keep_their_digits():
    tens = 10.0 ** np.arange(-320, 308)
    mixed = tens * np.random.default_rng(0).uniform(1, 8, len(tens))
    for length in [0.0, 5e-324, *tens, *np.nextafter(tens, 0), *mixed]:
        text = to_newick([[0, 1, 2 * length, 2]])
        written = re.fullmatch(r"\(0:(\d+(\.\d*[1-9])?(e[-+]\d+)?),1:\1\);", text)[1]
        assert float(written) == pytest.approx(length, rel=1e-13, abs=0)


def test_biopython_reads_names_back_unchanged():
    names = ["", " ", " a ", "a_b", "O'Neil", "5'", "a''b", '"q"', "(a,b):1;", "[&x]", "1e5"]
    names += ["tab\t", "é 名\N{NO-BREAK SPACE}🌳", "a\\b c", "a_b\\", "a b\\\\", "=1+1", "$x$"]
    assert names_read_back(names) == names


def test_every_short_name_is_read_back_or_refused():
    for letters in itertools.product("a _\\';", repeat=3):
        names = ["x y", "a" + "".join(letters), "z z"]
        try:
            assert names_read_back(names) == names
        except ValueError:
            assert names[1].endswith("\\") or "\\'" in names[1]


@pytest.mark.parametrize(("name", "cause"), [("a\nb", "line break"), ("a b\\", "backslash")])
def test_a_name_that_would_spoil_the_file_is_refused(name, cause):
    with pytest.raises(ValueError, match=cause):
        to_newick(trees.chain(2), ["a", name])


def test_a_leading_apostrophe_is_written_by_the_standard_with_a_warning():
    with pytest.warns(UserWarning, match="Biopython drops"):
        assert to_newick(trees.chain(2), ["'t Hooft", "b"]) == "('''t Hooft':0.5,b:0.5);"


@pytest.mark.parametrize("Z", trees.DEEP.values(), ids=trees.DEEP)
def test_deep_trees(Z):
    text = to_newick(Z)
    assert list(map(int, re.findall(r"[(,](\d+):", text))) == leaf_order(Z).tolist()
    assert len(read(text).root.clades) == 2
