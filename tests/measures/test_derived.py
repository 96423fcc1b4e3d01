"""Wachter's family, affine maps and mixtures, against quadrature of their densities."""

import numpy as np
import pytest
from quadrature import expectation
from scipy import stats
from scipy.integrate import quad

import freeprob as fp

LAWS = [
    fp.Wachter(2, 3),
    fp.Wachter(0.75, 0.5),
    fp.Wachter(1, 4),
    fp.Arcsine(1, 4),
    fp.KestenMcKay(3),
    fp.KestenMcKay(1.5),
    3 - 2 * fp.MarchenkoPastur(2),
    fp.mixture([fp.Uniform(0, 2), fp.MarchenkoPastur(4), [-1, 5]], [1, 2, 3]),
]


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_moments_transforms_and_cdf_agree_with_the_density(law):
    k, z = np.arange(6), np.array([0.3 + 0.5j, -17, 12, 2 - 1j])
    assert law.moment(k) == pytest.approx(expectation(law, lambda x: x ** k[:, None], [1, 2]), rel=1e-9, abs=1e-9)
    assert law.cauchy(z) == pytest.approx(expectation(law, lambda x: 1 / (z[:, None] - x), [1, 2]), abs=1e-10)
    assert law.cauchy(law.r_transform(0.02) + 50) == pytest.approx(0.02, rel=1e-12)
    low, high = np.array([[0.9, 0.1], [0.6, 0.4]]) @ law.intervals()[0]
    assert law.cdf(high) - law.cdf(low) == pytest.approx(quad(law.pdf, low, high)[0], abs=1e-8)
    assert law.ppf(law.cdf(high)) == pytest.approx(high, abs=1e-10)


def test_wachter_is_the_law_of_two_wishart_matrices():
    rng = np.random.default_rng(0)
    first, second = (stats.wishart.rvs(df, np.eye(300), random_state=rng) for df in (600, 900))
    values = np.linalg.eigvals(np.linalg.solve(first + second, first)).real
    assert stats.kstest(values, fp.Wachter(2, 3).cdf).statistic < 0.015
    assert stats.kstest(values, fp.Wachter(2, 3.5).cdf).statistic > 0.03


def test_arcsine_matches_scipy():
    x = np.linspace(1.01, 3.99, 9)
    assert fp.Arcsine(1, 4).cdf(x) == pytest.approx(stats.arcsine(1, 3).cdf(x), abs=1e-14)


@pytest.mark.parametrize(
    "law", [fp.Wachter(2, 0.5), fp.Arcsine(1, 4), fp.mixture([fp.Uniform(0, 2), [0, 5]])], ids=repr
)
def test_more_digits_agree_with_float64(law):
    assert float(fp.effective_dimension(law, 4, 4, 0.1, dps=30)) == pytest.approx(
        fp.effective_dimension(law, 4, 4, 0.1), rel=1e-13
    )
