import numpy as np
import pytest
from matplotlib.figure import Figure

import numahac

GOOD = [[0, 1, 1, 2], [2, 3, 4, 3]]
USERS = {
    "cut": lambda Z: numahac.cut(Z, 1),
    "order": numahac.leaf_order,
    "newick": numahac.to_newick,
    "plot": lambda Z: numahac.plot_dendrogram(Z, ax=Figure().subplots()),
}


@pytest.mark.parametrize("use", USERS.values(), ids=USERS)
@pytest.mark.parametrize(
    ("Z", "message"),
    [
        ([0, 1, 1, 2], r"shape \(n - 1, 4\), not \(4,\)"),
        (np.zeros((3, 3)), r"not \(3, 3\)"),
        ([[0, 1, 1, 2], [2, 4, 4, 3]], "row 1 of Z joins cluster 4, but only clusters 0 to 3"),
        ([[0, -1, 1, 2]], "row 0 of Z joins cluster -1"),
        ([[0, 0.5, 1, 2]], "row 0 of Z joins cluster 0.5"),
        ([[0, np.nan, 1, 2]], "row 0 of Z joins cluster nan"),
        ([[0, 1, 1, 2], [1, 3, 4, 3]], "row 1 of Z joins cluster 1 a second time"),
        ([[1, 1, 1, 2]], "row 0 of Z joins cluster 1 a second time"),
        ([[0, 1, 1, 2], [2, 3, -4, 3]], "row 1 of Z has height -4"),
        ([[0, 1, np.inf, 2]], "row 0 of Z has height inf"),
    ],
)
def test_a_bad_matrix_is_refused(use, Z, message):
    with pytest.raises(ValueError, match=message):
        use(Z)


@pytest.mark.parametrize("kind", [np.int32, np.float32, np.float64])
def test_any_type_and_order_is_read_and_left_alone(kind):
    Z = np.asfortranarray(GOOD, kind)
    Z.flags.writeable = False
    assert numahac.cut(Z, 2).tolist() == [0, 0, 1]


@pytest.mark.parametrize("use", [numahac.to_newick, numahac.plot_dendrogram])
def test_bad_names_are_refused(use):
    with pytest.raises(ValueError, match="2 names, but Z has 3 points"):
        use(GOOD, ["a", "b"])
    for names in "abc", {"a", "b", "c"}, {0: "a", 1: "b", 2: "c"}, 3:
        with pytest.raises(TypeError, match="names must be a sequence"):
            use(GOOD, names)
