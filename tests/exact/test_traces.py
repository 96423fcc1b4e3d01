from fractions import Fraction
from functools import reduce
from itertools import permutations, product

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import freeprob as fp
from freeprob.testing import words

d = sympy.Symbol("d")


@pytest.mark.parametrize(
    ("ensemble", "values"),
    [
        ("orthogonal", {"": 1, "aa": 1 / d, "abab": 1 / d, "abAB": d**-2, "aabb": d**-2, "abaB": d**-2, "aaa": 0}),
        ("unitary", {"aa": 0, "abAB": d**-2, "aaabAAAB": 3 / d**2}),
        ("permutation", {"abAB": 1 / (d - 1), "aab": 1 / d, "aaaaaa": 4 / d}),
    ],
)
def test_known_values(ensemble, values):
    for word, value in values.items():
        assert fp.expected_trace(word, d, ensemble) == value
        assert fp.expected_trace(word, 9, ensemble) == sympy.sympify(value).subs(d, 9)


def test_small_sizes_where_the_rational_function_fails():
    assert [fp.expected_trace("a" * 6, size, "permutation") * size for size in range(1, 7)] == [1, 2, 3, 3, 3, 4]
    assert [fp.expected_trace("aaabAAAB", size, "unitary") * size**2 for size in range(1, 5)] == [1, 2, 3, 3]


def test_the_mixing_matrix_has_a_known_second_moment():
    pairs = product(fp.positive_words(2, 2), repeat=2)
    assert sum(fp.expected_trace(v.inverse() * w, d) for v, w in pairs) / 4 == 1 + d**-2


def mean_trace(word, group):
    """Over all pairs of elements of a finite group of orthogonal matrices."""
    letters = {1: group[:, None], 2: group[None]}
    letters |= {-k: matrices.mT for k, matrices in letters.items()}
    return np.trace(reduce(np.matmul, map(letters.get, word.letters)), axis1=2, axis2=3).mean() / group.shape[-1]


@pytest.mark.parametrize("size", [3, 4])
@given(words(min_length=1, max_length=10))
def test_permutations_match_the_sum_over_the_whole_group(size, word):
    exact = fp.expected_trace(word, size, "permutation")
    assert isinstance(exact, Fraction)
    assert exact == pytest.approx(mean_trace(word, np.eye(size)[list(permutations(range(size)))]), abs=1e-14)


@given(words(min_length=1, max_length=4), words(min_length=1, max_length=4))
def test_rotations_of_the_plane_match_a_fine_dihedral_group(v, w):
    angles = 2 * np.pi * np.arange(11) / 11  # exact for polynomials of degree up to 10
    cos, sin = np.cos(angles), np.sin(angles)
    group = np.moveaxis(np.concatenate([[[cos, -sin], [sin, cos]], [[cos, sin], [sin, -cos]]], axis=-1), -1, 0)
    for word in (v**2, v * w * v.inverse() * w):
        if 0 < len(word) <= 8:
            assert fp.expected_trace(word, 2) == pytest.approx(mean_trace(word, group), abs=1e-13)


@pytest.mark.slow
@pytest.mark.parametrize(("ensemble", "size"), [("orthogonal", 3), ("unitary", 3), ("permutation", 4)])
@settings(max_examples=3)
@given(st.lists(st.tuples(*[words(min_length=1, max_length=2)] * 2), min_size=10, max_size=10))
def test_simulation_agrees_and_tells_sizes_apart(ensemble, size, pairs):
    # Most words have mean 0 on the continuous groups, but commutators do not.
    chosen = ["aabbAABB", *(v * w * v.inverse() * w.inverse() for v, w in pairs), *(v * w**2 * v for v, w in pairs)]
    estimate = fp.simulate_expected_trace(chosen, size, ensemble, trials=8000)
    right, wrong = (
        np.array([fp.expected_trace(word, k, ensemble) for word in chosen], float) for k in (size, size + 2)
    )
    assert (abs(estimate.mean - right) <= 4 * estimate.stderr + 1e-12).all()
    assert (abs(estimate.mean - wrong) > 4 * estimate.stderr + 1e-12).any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("ab" * 7, 3), "12 letters"), (("a" * 11, 3), "10 of one"), (("a", 0), "d must be"), (("a", 3, "O"), "ensemble")],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        fp.expected_trace(*arguments)
