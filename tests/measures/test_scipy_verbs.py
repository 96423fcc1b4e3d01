"""sf, isf, logpdf, expect, interval and random_state, against SciPy's own and against mpmath."""

import math

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

import freeprob as fp

MP = fp.MarchenkoPastur
TWINS = {
    "a named law": (fp.Semicircle(), stats.beta(1.5, 1.5, -2, 4)),
    "a hard edge": (MP(1), stats.beta(0.5, 1.5, 0, 4)),
    "a mirror image": (-MP(1), stats.beta(1.5, 0.5, -4, 4)),
    "a density": (fp.as_law(stats.beta(3, 6)), stats.beta(3, 6)),
    "a free sum": (fp.free_add(fp.Semicircle(0, 0.25), fp.Semicircle(0, 0.75)), stats.beta(1.5, 1.5, -2, 4)),
    "a free product": (fp.free_multiply(fp.Wachter(1, 2), fp.FreePoisson(3)), stats.beta(0.5, 1.5, 0, 4)),
    "a square": (fp.Uniform(-1, 1) ** 2, stats.beta(0.5, 1)),
    "a mixture": (fp.mixture([fp.Uniform(0, 1), fp.Uniform(1, 4)], [1, 3]), stats.uniform(0, 4)),
}
twins = pytest.mark.parametrize(("law", "twin"), TWINS.values(), ids=TWINS)


@twins
def test_each_verb_is_scipys(law, twin):
    x = np.linspace(-5, 5, 40).reshape(4, 10)
    q = np.array([0, 1e-7, 0.1, 0.5, 0.9, 1])
    assert law.sf(x) == pytest.approx(twin.sf(x), abs=1e-13)
    np.testing.assert_allclose(law.logpdf(x), twin.logpdf(x), atol=1e-11)
    assert law.isf(q) == pytest.approx(twin.isf(q), abs=1e-11)
    np.testing.assert_allclose(law.interval([0, 0.9, 1]), twin.interval([0, 0.9, 1]), atol=1e-11)
    lb, ub = twin.ppf([0.2, 0.7])
    for options in ({}, {"func": math.cos}, {"func": np.exp, "lb": lb}, {"lb": lb, "ub": ub, "conditional": True}):
        assert law.expect(**options) == pytest.approx(twin.expect(**options), abs=1e-8)


@twins
def test_both_tails_keep_their_relative_accuracy(law, twin):
    low, high = twin.support()
    a, b = twin.args[:2] if twin.dist.name == "beta" else (1, 1)
    for end, sign, tail, inverse, shape in ((low, 1, law.cdf, law.ppf, (a, b)), (high, -1, law.sf, law.isf, (b, a))):
        distance = 2.0 ** -np.array([8, 14, 20, 26] if end else [8, 20, 60, 120, 200])
        exact = special.betainc(*shape, distance / (high - low))
        blur = 1e-10 + 1e-14 * abs(end) / distance  # a convolution's edge is itself rounded
        assert np.all(np.abs(tail(end + sign * distance) / exact - 1) < blur)
        assert np.all(np.abs(sign * (inverse(exact) - end) / distance - 1) < 10 * blur)


def test_the_tail_of_a_density_that_falls_faster_than_any_power():
    twin = stats.truncnorm(-30, 30)
    x = np.array([4.5, 8, 15, 25, 29])
    assert fp.as_law(twin).sf(x) == pytest.approx(twin.sf(x), rel=1e-9, abs=0)
    assert fp.as_law(twin).isf(1e-100) == pytest.approx(stats.norm.isf(1e-100), rel=1e-12)


def test_the_last_floats_before_a_pole():
    twin = stats.beta(0.3, 0.3)
    assert fp.as_law(twin).sf(1 - 1e-14) == pytest.approx(twin.sf(1 - 1e-14), rel=1e-9)


def test_a_hard_edge_of_a_power():
    assert fp.FussCatalan(2).cdf(1e-36) == pytest.approx(3 * 3**0.5 / (2 * np.pi) * 1e-12, rel=1e-10, abs=0)


def test_atoms_count_as_in_scipy():
    twin = stats.binom(60, 0.3)
    law = fp.as_law(twin)
    k = np.arange(-1, 61)
    assert law.sf(k) == pytest.approx(twin.sf(k), rel=1e-12, abs=0)
    assert law.isf(law.sf(k[5:-1])).tolist() == k[5:-1].tolist()
    assert law.interval(0.9) == twin.interval(0.9)
    assert law.expect(np.square, lb=10, ub=20) == pytest.approx(twin.expect(np.square, lb=10, ub=20), rel=1e-13)


def test_expectations_of_rough_functions():
    assert MP(1).expect(np.log) == pytest.approx(-1, abs=1e-14)
    assert MP(1).expect(lambda x: x**-0.45) == pytest.approx(4**-0.45 * special.beta(0.05, 1.5) * 2 / np.pi, rel=1e-12)
    assert fp.Semicircle().expect(lambda x: math.log(abs(x))) == pytest.approx(-0.5, abs=1e-13)
    assert fp.Semicircle().expect(lambda x: x > 0.3) == pytest.approx(fp.Semicircle().sf(0.3), abs=1e-12)
    assert fp.free_add([-1, 1], [-1, 1]).expect(np.exp) == pytest.approx(float(mp.besseli(0, 2)), rel=1e-13)
    assert MP(2).expect(lambda x: x == 0) == 0.5
    assert MP(4).expect() == pytest.approx(1, abs=1e-14)  # two of its cuts nearly coincide at 2
    assert fp.Uniform(0, 4).expect(lambda x: (x > 0.3) & (x < 0.31)) == pytest.approx(0.0025, abs=1e-12)
    assert fp.Arcsine(0, 1).expect(lambda x: np.log(1 - x)) == pytest.approx(-math.log(4), abs=1e-10)
    assert fp.Uniform(0, 1).expect(np.log, ub=1e-50, conditional=True) == pytest.approx(math.log(1e-50) - 1)
    assert 2 - 1e-13 <= fp.Semicircle().expect(lb=2 - 1e-13, conditional=True) <= 2


def test_random_state_is_another_name_for_rng():
    law = fp.Uniform(0, 1)
    assert law.rvs(3, random_state=5).tolist() == law.rvs(3, rng=5).tolist()
    legacy = law.rvs(size=2, random_state=np.random.RandomState(1))
    assert legacy == pytest.approx(stats.uniform.rvs(size=2, random_state=np.random.RandomState(1)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MP(1).expect(lambda x: 1 / x), "not integrable at 0"),
        (lambda: fp.Semicircle().expect(lambda x: 1 / abs(x - 0.3)), "too singular near 0.3"),
        (lambda: fp.Semicircle().expect(np.sqrt), "NaN at -"),
        (lambda: MP(1).expect(lb=5, conditional=True), "no mass between"),
        (lambda: MP(1).expect(lb=2, ub=1), "ub must be at least lb"),
        (lambda: MP(1).expect(3), "func must be callable"),
        (lambda: MP(1).interval(95), "confidence must be in"),
        (lambda: MP(1).isf(-0.1), "q must be in"),
        (lambda: MP(1).rvs(2, 0, random_state=0), "not both"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((ValueError, TypeError, fp.ConvergenceError), match=message):
        call()
