from collections import Counter
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from scipy.stats import chisquare

import freeprob as fp
from freeprob.testing import words

KEY = jax.random.key(0)
# Sanov's matrices generate a free group, so they tell any two words apart.
SANOV = {1: [[1, 2], [0, 1]], -1: [[1, -2], [0, 1]], 2: [[1, 0], [2, 1]], -2: [[1, 0], [-2, 1]]}


def sanov(letters):
    return reduce(np.matmul, [np.array(SANOV[k]) for k in letters], np.eye(2, dtype=int))


@given(words(), words(), words())
def test_group_operations_match_a_faithful_representation(u, v, w):
    assert np.array_equal(sanov((v * w).letters), sanov(v.letters + w.letters))
    assert np.array_equal(sanov((v**-2).letters) @ sanov(v.letters * 2), np.eye(2))
    assert (v * w * v.inverse()).cyclic_reduction().letters in {
        (core := w.cyclic_reduction().letters)[k:] + core[:k] for k in range(len(w) + 1)
    }
    assert (u * v).distance(u * w) == v.distance(w) <= v.distance(u) + u.distance(w)
    assert eval(repr(w), {"Word": fp.Word}) == w == fp.Word(str(w))


def test_enumeration():
    assert len(set(fp.positive_words(4, 4))) == 256
    assert Counter(map(len, set(fp.cayley_ball(3, 3)))) == {0: 1, 1: 6, 2: 30, 3: 150}
    assert repr(fp.Word([27, -1])) == "Word([27, -1])"


@pytest.mark.parametrize("listing", [fp.positive_words, fp.cayley_ball])
def test_sampling_is_uniform(listing):
    drawn = Counter(listing(2, 3, size=5000, rng=0))
    assert drawn.keys() == set(listing(2, 3))
    assert chisquare(list(drawn.values())).pvalue > 0.01
    assert chisquare(list((drawn + Counter(listing(2, 3)[:4] * 100)).values())).pvalue < 0.01


@pytest.mark.parametrize("ensemble", ["orthogonal", "unitary", "permutation"])
def test_evaluation_is_the_product_of_the_letters(ensemble):
    generators, ball = np.asarray(fp.sample_generators(KEY, 2, 5, ensemble)), fp.cayley_ball(2, 3)
    matrix = {k: np.linalg.matrix_power(generators[abs(k) - 1], np.sign(k)) for k in (1, 2, -1, -2)}
    products = np.array([reduce(np.matmul, map(matrix.get, word.letters), np.eye(5)) for word in ball])
    np.testing.assert_allclose(fp.evaluate_words(generators, ball), products, atol=1e-5)
    np.testing.assert_allclose(fp.evaluate_words(generators, ball[-1], columns=2), products[-1, :, :2], atol=1e-5)
    gram = np.einsum("vij,wij->vw", products.conj(), products) / 5
    np.testing.assert_allclose(fp.word_gram(generators, ball), gram, atol=1e-5)


def test_evaluation_traces_over_generators_and_letters():
    generators, letters = fp.haar_orthogonal(KEY, 6, (3, 2)), jnp.array([[1, -2, 0], [2, 2, 1], [0, 3, 1]])
    batched = jax.jit(jax.vmap(lambda u, word: fp.evaluate_words(u, word, 2)))
    result = batched(generators, letters)
    np.testing.assert_allclose(result[0], (generators[0, 0] @ generators[0, 1].T)[:, :2], atol=1e-2)
    assert np.isnan(result[2]).all()
    assert "HIGHEST" in batched.lower(generators, letters).as_text()


def test_eight_haar_matrices_stay_orthogonal_in_float32():
    q = np.asarray(fp.evaluate_words(fp.sample_generators(KEY, 8, 1024), "abcdefgh", columns=64), float)
    assert abs(q.T @ q - np.eye(64)).max() < 1e-5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fp.Word("a^2"), "letters a to z"),
        (lambda: fp.Word([0, 1]), "numbered from 1"),
        (lambda: fp.Word([1.5]), "whole numbers"),
        (lambda: fp.Word("ab") ** 10**9, "exponent must be at most"),
        (lambda: fp.positive_words(10, 100), "pass size"),
        (lambda: fp.cayley_ball(2, 40), "pass size"),
        (lambda: fp.evaluate_words(np.ones((2, 3, 3)), "abc"), "generator 3"),
        (lambda: fp.evaluate_words(np.eye(3), "a"), "shape"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
