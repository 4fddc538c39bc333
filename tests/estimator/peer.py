"""Compare a fit with scikit-learn's."""

import numpy as np
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

import numahac


def assert_same_fit(X, **parameters):
    ours = numahac.AgglomerativeClustering(**parameters).fit(X)
    theirs = cluster.AgglomerativeClustering(**parameters).fit(X)
    fitted = {name for name in vars(theirs) if name.endswith("_")}
    assert {name for name in vars(ours) if name.endswith("_")} == fitted | {"linkage_matrix_"}
    if ours.linkage == "single":  # scikit-learn leaves each pair of children in any order
        assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
        theirs.children_.sort(axis=1)
        fitted.remove("labels_")
    for name in fitted:
        found, expected = getattr(ours, name), getattr(theirs, name)
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-14, err_msg=name)
