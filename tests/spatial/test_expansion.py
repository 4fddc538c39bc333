import numpy as np
import pytest

from numahac import expansion_constant
from tests import shapes
from tests.spatial.spaces import all_distances, compiled_taxicab, dna, edit_distance


def by_definition(distances):
    return [max((row <= 2 * r).sum() / (row <= r).sum() for r in row) for row in distances]


@pytest.mark.parametrize("shape", [shapes.gaussian, shapes.duplicates, shapes.lattice])
@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", compiled_taxicab])
def test_constants_follow_the_definition(shape, metric):
    X = shape(np.random.default_rng(0), 90)
    expected = by_definition(all_distances(X[:60], X[:60], metric))
    constants, maximum, mean = expansion_constant(X, metric, 60)
    assert constants.tolist() == expected
    assert (maximum, mean) == (max(expected), np.mean(expected))


def test_cosine_is_taken_between_unit_vectors():
    X = shapes.gaussian(np.random.default_rng(1), 60)
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    assert expansion_constant(X, "cosine").constants.tolist() == by_definition(
        all_distances(unit, unit)
    )


def test_objects_are_taken():
    strings = dna(np.random.default_rng(2), 30)
    expected = by_definition(all_distances(strings, strings, edit_distance))
    assert expansion_constant(strings, edit_distance, None).constants.tolist() == expected


def test_rounding_does_not_break_the_ties_of_a_lattice():
    line = np.arange(40.0)[:, None]
    assert (expansion_constant(line / 10).constants == expansion_constant(line).constants).all()


def test_the_constant_grows_with_the_intrinsic_dimension():
    rng = np.random.default_rng(3)
    sets = (rng.random((500, rank)) @ rng.normal(size=(rank, 30)) for rank in (1, 4, 16))
    low, middle, high = (expansion_constant(X).mean for X in sets)
    assert 2 * low < middle < high / 2


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="sample must be at least 1"):
        expansion_constant(np.eye(3), sample=0)
    with pytest.raises(ValueError, match="X is empty"):
        expansion_constant(np.empty((0, 3)))
    with pytest.raises(ValueError, match="braycurtis is not a true metric"):
        expansion_constant(np.eye(3), "braycurtis")


def test_a_value_that_would_be_rounded_is_named():
    with pytest.raises(ValueError, match=r"X\[1, 0\] is 9007199254740993"):
        expansion_constant([[0], [2**53 + 1]])
