"""The 1/d term, against recorded values, counted words, exact moments and simulations."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

import freeprob as fp
from freeprob.models._finite_size import Response, orthogonal_term

POISSON = fp.FreePoisson


def term(nu, n, ell, gamma, d=64, **options):
    return d * (fp.effective_dimension(nu, n, ell, gamma, d=d, **options) - fp.effective_dimension(nu, n, ell, gamma))


@pytest.mark.parametrize(
    ("nu", "n", "ell", "gamma", "b", "digits"),
    [
        (POISSON(1), 256, 1, 0.01, -0.2841840136, 1e-9),
        (POISSON(1), 4, 4, 0.01, -0.3753686591, 1e-9),
        (POISSON(1), 2, 8, 0.01, -0.5130744809, 1e-9),
        (POISSON(0.5), 1, 3, 0.7, -0.0634399704, 1e-9),
        (POISSON(2), 4, 4, 0.1, -0.333248, 5e-7),
        ([1], 2, 2, 0.05, -0.432613, 5e-7),
        ([0, 1, 3, 10], 3, 3, 0.5, -0.217543, 5e-7),
    ],
)
def test_values_from_a_separate_implementation(nu, n, ell, gamma, b, digits):
    assert term(nu, n, ell, gamma) == pytest.approx(b, abs=digits)


def test_a_fixed_spectrum_matches_the_formula_differentiated_in_mpmath():
    from mpmath import mp

    points, n, ell = [0, 1, 3, 10], 3, 3

    def share(kappa):
        return sum(t / (t + kappa) for t in points) / 4

    def stiffness(kappa, ell):
        y = share(kappa)
        return y * (1 - y) / (sum(t * kappa / (t + kappa) ** 2 for t in points) / 4) + ell * y * (n - 1) / (n - y)

    def log_term(kappa):
        y = share(kappa)
        squares = (n - 1) * mp.log(1 - 2 * y / n) - (2 * n - 1) * mp.log(1 - y / n) + mp.log(1 - y)
        return (ell * squares + mp.log(stiffness(kappa, ell) / stiffness(kappa, 0))) / 2

    for gamma in (1e-6, 0.5, 1e4):
        with mp.workdps(40):
            kappa = mp.mpf(fp.effective_ridge(points, n, ell, gamma))
            y = share(kappa)
            exact = y * (1 - y) / stiffness(kappa, ell) * mp.diff(log_term, kappa) / mp.diff(share, kappa)
        assert fp.models.finite_size(points, n, ell, gamma).prediction == pytest.approx(float(exact), abs=1e-10)


def squares_among_words(n, ell, k):
    """The share of the words of (BᵀB)ᵏ that reduce to a conjugate of a square other than 1, times nˡᵏ."""
    words = Counter({(): 1})
    for sign in ([-1] * ell + [1] * ell) * k:
        longer = Counter()
        for word, number in words.items():
            for letter in range(sign, sign * (n + 1), sign):
                longer[word[:-1] if word[-1:] == (-letter,) else (*word, letter)] += number
        words = longer
    cores = ((fp.Word(word).cyclic_reduction().letters, number) for word, number in words.items())
    found = sum(number for core, number in cores if core and core[: len(core) // 2] == core[len(core) // 2 :])
    return Fraction(found, n ** (ell * k))


@pytest.mark.parametrize(("n", "ell", "order"), [(2, 1, 6), (2, 2, 4), (2, 3, 3), (3, 2, 3)])
def test_the_series_counts_the_words_that_are_squares(n, ell, order):
    counts = [squares_among_words(n, ell, k) for k in range(1, order + 1)]
    _, y = sympy.field("y", sympy.QQ)
    inverse_gamma = y / (1 - y) * ((1 - y / n) / (1 - y)) ** ell  # for X = I
    exact = orthogonal_term(Response(y, 1 - y, 1, 0, 0), sympy.QQ(1, n), ell)
    counted = -sum(sympy.QQ(c.numerator, c.denominator) * (-inverse_gamma) ** k for k, c in enumerate(counts, 1))
    assert min(power for (power,) in (exact - counted).numer.monoms()) == order + 1

    gamma = 300.0
    series = [-float(c) * (-gamma) ** -k for k, c in enumerate(counts, 1)]
    assert term([1], n, ell, gamma) == pytest.approx(sum(series), abs=abs(series[-1]) / 10 + 1e-12)


@pytest.mark.parametrize(("ensemble", "from_generators"), [("orthogonal", 2 / 3), ("unitary", 0), ("gaussian", 1)])
def test_the_second_moment_of_gaussian_data(ensemble, from_generators):
    """For real X with p = cd, E Tr (XXᵀ)² = d(c + c²) + c. A real factor A adds c² times the same term of AAᵀ,
    and by Weingarten's formula the product of the two variances. For AAᵀ, that term and the variance are both 1 − 1/n.
    """
    model = fp.models.finite_size(POISSON(2), 3, 1, 1e6, ensemble)
    assert -model.prediction * 1e12 == pytest.approx(2 + (4 + 2) * from_generators, rel=1e-3)


def test_it_describes_the_data_that_are_really_drawn():
    setting = 3, 2, 0.2
    for law, drawn, d in [
        (POISSON(0.69), POISSON(0.68), 25),
        (fp.MarchenkoPastur(3), POISSON(0.32, 3), 25),
        (fp.Uniform(0, 1), (np.arange(25) + 0.5) / 25, 25),
        ([1, 2, 9], [1] * 8 + [2] * 9 + [9] * 8, 25),
        ([1, 2, 9], fp.Discrete([1, 2, 9], [33333, 33334, 33333]), 10**5),
    ]:
        expected = fp.effective_dimension(drawn, *setting) + fp.models.finite_size(drawn, *setting).prediction / d
        assert fp.effective_dimension(law, *setting, d=d) == pytest.approx(expected, rel=1e-13)
    assert term(fp.Uniform(0, 1), *setting, d=10**7) == pytest.approx(
        term(fp.Uniform(0, 1), *setting, d=4096), abs=1e-4
    )


def test_broadcasting_and_the_cases_without_randomness():
    table = fp.effective_dimension(POISSON(1.5), 2, [0, 3], [[0.1], [1]], c=1.5, d=[[[15]], [[64]]])
    assert table.shape == (2, 2, 2)
    assert table[0, 1, 1] == pytest.approx(fp.effective_dimension(POISSON(1.5), 2, 3, 1, d=15) / 1.5)
    assert_allclose(term([1, 4], [1, 5], [7, 0], 1e-9, d=2), 0, atol=1e-15)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"nu": [1], "n": 256, "ell": 1, "gamma": 1e-4},
            "gamma = 0.0001 hides too few eigenvalues; it needs about d ≥ 202",
        ),
        ({"ell": 0, "gamma": 1e-4}, "hides too few"),
        ({"d": 8}, "words are too long; it needs about d ≥ 16"),
        ({"d": 8, "nu": [1], "gamma": 1e-30}, "hides too few"),
        ({"ell": 16, "gamma": 10}, "words are too long"),  # where the simulated excess has the other sign
        ({"nu": [1], "ell": 32, "gamma": 100}, "words are too long"),
        ({"nu": [0] * 2 + [1] * 62, "ell": 2, "gamma": 1e-6}, "hides too few"),
        ({"d": 0}, "d must be a whole number of at least 1"),
        ({"d": [64, 2.5]}, "d must be a whole number of at least 1"),
        ({"nu": POISSON(0.001)}, "too small"),
        ({"ensemble": "permutation"}, "not known for the ensemble 'permutation'"),
        ({"ensemble": fp.ensembles.hadamard(4)}, "not known for the ensemble 'hadamard-4'"),
        ({"dps": 30}, "dps does not go with d"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(ValueError, match=message):
        fp.effective_dimension(**{"nu": POISSON(1), "n": 2, "ell": 8, "gamma": 0.01, "d": 64} | change)


@pytest.mark.long
def test_the_verdict_at_the_longest_words_rejects_a_term_a_quarter_off():
    model = fp.models.finite_size(POISSON(1), 2, 8, 0.01)
    verdict = fp.verify(model)
    assert verdict
    assert not verdict.against(0.75 * model.prediction)
    assert not verdict.against(1.25 * model.prediction)


@pytest.mark.long
@pytest.mark.parametrize(
    ("nu", "ensemble"),
    [([0, 1, 3, 10], "unitary"), (POISSON(0.5), "unitary"), (POISSON(2), "unitary"), ([1, 3], "gaussian")],
)
def test_other_ensembles_have_their_own_term_and_not_the_orthogonal_one(nu, ensemble):
    verdict = fp.verify(fp.models.finite_size(nu, 2, 2, [0.1, 1], ensemble), trials=4096)
    assert verdict
    assert not verdict.against(fp.models.finite_size(nu, 2, 2, [0.1, 1]))


def test_without_projection_the_ensemble_does_not_matter():
    assert fp.effective_dimension([1], 2, 0, 1, d=64, ensemble="permutation") == 0.5


@pytest.mark.parametrize(("nu", "share"), [(POISSON(0.3), 0.3), ([0, 0, 1], 1 / 3), (POISSON(1), 1e-310)])
def test_the_ends_of_the_range_of_shares_are_refused(nu, share):
    with pytest.raises(ValueError, match="share must be above"):
        fp.models.ridge_for_dimension(nu, 2, 2, share)
