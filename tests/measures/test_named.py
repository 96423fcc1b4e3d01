"""Every continuous law against mpmath quadrature of a density written out here."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import freeprob as fp


def poisson(rate, jump):
    low, high = (jump * (1 + sign * mp.sqrt(rate)) ** 2 for sign in (-1, 1))
    return lambda x: mp.sqrt(abs((x - low) * (high - x))) / (2 * mp.pi * jump * x), low, high, max(1 - rate, 0)


# law, density, ends, mass at 0
CASES = [
    (fp.FreePoisson(0.25, 3), *poisson(0.25, 3)),
    (fp.FreePoisson(1), *poisson(1, 1)),
    (fp.MarchenkoPastur(0.25, 2), *poisson(4, 0.5)),
    (fp.Semicircle(3, 0.25), lambda x: 2 * mp.sqrt(1 - (x - 3) ** 2) / mp.pi, 2, 4, 0),
    (fp.Uniform(-1, 3), lambda x: mp.mpf(0.25), -1, 3, 0),
    (fp.from_density(lambda x: 0.5 / np.sqrt(x), (0, 1)), lambda x: 0.5 / mp.sqrt(x), 0, 1, 0),
    (fp.as_law(stats.beta(2, 3)), lambda x: 12 * x * (1 - x) ** 2, 0, 1, 0),
]
cases = pytest.mark.parametrize("case", CASES, ids=lambda case: repr(case[0]))


def expectation(case, function, up_to=None):
    _, density, low, high, zero = case
    with mp.workdps(32):
        pieces = mp.linspace(low, high if up_to is None else up_to, 9)
        return complex(mp.quad(lambda t: density(t) * function(t), pieces) + zero * function(0))


@cases
def test_distribution(case):
    law, density, low, high, _ = case
    x = float(low) + float(high - low) * np.array([0.01, 0.4, 0.97])
    assert_allclose(law.intervals(), [(float(low), float(high))], rtol=1e-15)
    assert_allclose(law.pdf(x), [float(density(point)) for point in x], rtol=1e-13)
    assert_allclose(law.cdf(x), [expectation(case, lambda t: 1, point) for point in x], atol=1e-13)
    assert_allclose(law.ppf(law.cdf(x)), x, rtol=1e-11)
    assert_allclose(law.moment([1, 2, 7]), [expectation(case, lambda t, k=k: t**k) for k in (1, 2, 7)], rtol=1e-13)
    assert_allclose(law.var(), expectation(case, lambda t: (t - law.mean()) ** 2), rtol=1e-13)


@cases
def test_cauchy_and_psi(case):
    for z in (-1.5, 40.0, 1 + 0.5j, 0.5 - 0.7j, -1e9, 1e9j):
        assert_allclose(case[0].cauchy(z), expectation(case, lambda t, z=z: 1 / (z - t)), rtol=1e-13)
        assert_allclose(case[0].psi(1 / z), expectation(case, lambda t, z=z: t / (z - t)), rtol=1e-13)


@cases
def test_boundary_value_of_cauchy_is_the_density(case):
    x = np.linspace(*case[0].intervals()[0], 9)[1:-1]
    assert_allclose(-case[0].cauchy(x + 0j).imag / np.pi, case[0].pdf(x), rtol=1e-12)


@cases
def test_inverse_transforms(case):
    law = case[0]
    z = np.array([-0.1, -1e-9, 0.01, 0.02 + 0.03j, 0.02 - 0.03j])
    assert_allclose(law.cauchy(law.r_transform(z) + 1 / z), z, rtol=1e-12)
    z = z if law.support()[0] >= 0 else z[:3].real
    assert_allclose(law.psi(law.chi(z)), z, rtol=1e-12)
    assert_allclose([law.r_transform(0), 1 / law.s_transform(0)], law.mean(), rtol=1e-14)
    assert_allclose(law.r_transform(1e-3), np.polyval(law.free_cumulant(np.arange(9, 0, -1)), 1e-3), rtol=1e-12)


@cases
def test_s_and_r_invert_the_integrals(case):
    """Each argument is a quadrature of the density at a chosen point, so the right value needs no inversion."""
    for w in (-30.0, 50.0):
        g, psi = (expectation(case, lambda t, k=k, w=w: t**k / (w - t)).real for k in (0, 1))
        assert_allclose(case[0].r_transform(g), w - 1 / g, rtol=1e-11)
        assert_allclose(case[0].s_transform(psi), (1 + psi) / (psi * w), rtol=1e-12)


def test_the_atom_at_zero_counts():
    law = fp.MarchenkoPastur(2)
    assert_allclose(law.cdf([-1e-300, 0, 0.1, 1]), [0, 0.5, 0.5, 0.6591549431], atol=1e-10)
    assert_allclose(law.pdf(1), 1 / (2 * np.pi))
    assert abs(np.mean(law.rvs(10_000, rng=0) == 0) - 0.5) < 0.02


def test_hard_edge():
    law = fp.MarchenkoPastur(1)
    assert law.pdf([-1, 0, 4, 5]).tolist() == [0, np.inf, 0, 0]
    assert_allclose(law.cdf(1), 1 / 3 + 3**0.5 / (2 * np.pi), rtol=1e-14)


def test_branches():
    assert_allclose(fp.Semicircle().cauchy(-3), -0.3819660113, atol=1e-10)
    assert_allclose(fp.MarchenkoPastur(0.5).cauchy(-1), -0.5615528128, atol=1e-10)
    z = 1e12 * np.exp(2j * np.pi * np.arange(16) / 16)
    for law, *_ in CASES:
        assert_allclose(z * law.cauchy(z), 1, rtol=1e-10)


def test_samples_follow_the_law_and_not_its_neighbour():
    samples = fp.Semicircle().rvs(20_000, rng=1)
    assert stats.kstest(samples, stats.semicircular(scale=2).cdf).pvalue > 0.01
    assert stats.kstest(samples, stats.semicircular(scale=2.2).cdf).pvalue < 1e-4


def test_marchenko_pastur_is_the_spectrum_of_a_sample_covariance():
    data = np.random.default_rng(0).standard_normal((1200, 300))
    spectrum = np.linalg.eigvalsh(data.T @ data / 1200)
    assert stats.kstest(spectrum, fp.MarchenkoPastur(0.25).cdf).statistic < 0.015
    assert stats.kstest(spectrum, fp.MarchenkoPastur(0.35).cdf).statistic > 0.04


def test_laws_are_immutable_and_print_as_their_call():
    law = fp.MarchenkoPastur(0.5, 2)
    assert repr(law) == "MarchenkoPastur(ratio=0.5, scale=2.0)"
    assert type(law.pdf(1)) is float
    with pytest.raises(AttributeError, match="immutable"):
        law.ratio = 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fp.FreePoisson(0), "rate must be positive"),
        (lambda: fp.Semicircle(variance=np.nan), "variance must be a number"),
        (lambda: fp.Uniform(1, 1), "positive, finite width"),
        (lambda: fp.Semicircle().cauchy(0.5), "off the support"),
        (lambda: fp.MarchenkoPastur(2).cauchy(0j), "off the atoms"),
        (lambda: fp.Semicircle().s_transform(0.1), "non-zero mean"),
        (lambda: fp.Uniform(0, 1).chi(-1.5), "where this law's transform exists"),
        (lambda: fp.as_law(stats.beta(2, 1.2)).cauchy(1), "off the density's edges"),
        (lambda: fp.as_law(stats.beta(2, 2)).free_cumulant(60), "at most 20"),
        (lambda: fp.Semicircle().ppf(1.5), r"q must be in \[0, 1\]"),
        (lambda: fp.Semicircle().moment(1.5), "whole number"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
