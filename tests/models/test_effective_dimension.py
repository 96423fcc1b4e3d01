import itertools
import subprocess
import sys

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import freeprob as fp

DECADES = [0.0, *np.geomspace(1e-6, 1e6, 7).tolist()]
GAMMAS = [1e-12, 1e-5, 0.3, 1e4, 1e12]
WORDS = [(1, 3), (2, 1), (2, 8), (2, 1000), (10**6, 1), (10**6, 1000)]


def bisect(increasing, low, high, steps):
    low, high = mp.mpf(low), mp.mpf(high)
    for _ in range(steps):
        middle = (low + high) / 2
        low, high = (middle, high) if increasing(middle) < 0 else (low, middle)
    return low


def from_chi(rate, n, ell, gamma, steps=100):
    """The theorem as stated, χ(−y) = −1/γ, with S(z) = 1/(z + rate). It never meets κ or G."""

    def equation(logit):
        y = min(rate, 1) / (1 + mp.exp(-logit))
        return mp.log(y / (1 - y) * ((1 - y / n) / (1 - y)) ** ell / (rate - y) * gamma)

    with mp.workdps(90):
        return min(rate, 1) / (1 + mp.exp(-bisect(equation, -80, 80, steps)))


def from_sums(points, n, ell, gamma, steps=100):
    """The theorem for a spectrum, with the argument u = χ_ν(−y) of ψ_ν as the unknown."""

    def minus_psi(log_u):
        return mp.fsum(t / (t + mp.exp(-log_u)) for t in points) / len(points)

    def equation(log_u):
        y = minus_psi(log_u)
        return log_u + ell * mp.log((1 - y / n) / (1 - y)) + mp.log(gamma)

    with mp.workdps(90):
        return minus_psi(bisect(equation, -80, 80, steps))


@pytest.mark.parametrize(
    ("nu", "n", "ell", "gamma", "value"),
    [
        (fp.FreePoisson(1), 256, 1, 1e-2, 0.80019257138663347),
        (fp.FreePoisson(1), 16, 2, 1e-2, 0.71571880927253045),
        (fp.FreePoisson(1), 4, 4, 1e-2, 0.61699134298930878),
        (fp.FreePoisson(1), 2, 8, 1e-2, 0.53854856458041439),
        (fp.FreePoisson(1), 2, 8, 1e-8, 0.90296712216996666),
        (fp.FreePoisson(1), 2, 8, 1e3, 0.00099404952202187506),
        (fp.FreePoisson(1), 2, 32, 0.1, 0.18976492935962171),
        (fp.FreePoisson(1), 1, 5, 1, (3 - 5**0.5) / 2),
        (fp.FreePoisson(0.25), 4, 4, 1e-4, 0.24991868329753979),
        (fp.PointMass(1), 2, 1, 1, 1 - 3**-0.5),
        ([0, 0, 1, 3, 10], 4, 4, 0.5, 0.35426668766004926),
    ],
)
def test_reference_values(nu, n, ell, gamma, value):
    assert_allclose(fp.effective_dimension(nu, n, ell, gamma), value, rtol=1e-14)


@pytest.mark.parametrize("rate", [0.001, 0.25, 0.999999, 1, 1.000001, 4, 1000])
def test_free_poisson_to_twelve_digits(rate):
    for (n, ell), gamma in itertools.product(WORDS, GAMMAS):
        exact = float(from_chi(rate, n, ell, gamma))
        assert_allclose(fp.effective_dimension(fp.FreePoisson(rate), n, ell, gamma), exact, rtol=1e-12)


@pytest.mark.parametrize("points", [DECADES, DECADES[1:], [1e-12, 1.0]])
def test_spectra_over_twelve_decades_to_twelve_digits(points):
    for (n, ell), gamma in itertools.product(WORDS, GAMMAS):
        exact = float(from_sums(points, n, ell, gamma))
        assert_allclose(fp.effective_dimension(points, n, ell, gamma), exact, rtol=1e-12)


@pytest.mark.parametrize(("n", "ell", "gamma"), [(2, 8, 0.01), (10**6, 1000, 1e-12), (3, 1, 1e12)])
def test_fifty_digits(n, ell, gamma):
    for nu, exact in (
        (fp.FreePoisson(0.25), from_chi(0.25, n, ell, gamma, 220)),
        (fp.FreePoisson(4), from_chi(4, n, ell, gamma, 220)),
        (DECADES, from_sums(DECADES, n, ell, gamma, 220)),
    ):
        with mp.workdps(60):
            assert abs(fp.effective_dimension(nu, n, ell, gamma, dps=50) / exact - 1) < 1e-48


def test_a_density_agrees_with_its_named_law_at_any_precision():
    named, given = fp.Uniform(0, 2), fp.from_density(lambda x: 0.5, (0, 2))
    assert_allclose(*(fp.effective_dimension(nu, 2, 8, GAMMAS) for nu in (named, stats.uniform(0, 2))), rtol=1e-12)
    first, second = (fp.effective_dimension(nu, 2, 8, "0.01", dps=25) for nu in (named, given))
    assert abs(first - second) < 1e-24


@given(st.lists(st.floats(1e-3, 1e3), min_size=1, max_size=6), st.integers(1, 50), st.integers(1, 50))
def test_ridge_units_and_depth(points, n, ell):
    points, share = np.array(points), fp.effective_dimension(points, n, ell, 0.1)
    assert_allclose(np.mean(points / (points + fp.effective_ridge(points, n, ell, 0.1))), share, rtol=1e-13)
    for unit in (1e-9, 1e9):
        assert_allclose(fp.effective_dimension(points * unit, n, ell, 0.1 * unit), share, rtol=1e-12)
    assert fp.effective_dimension(points, n + 1, ell + 1, 0.1) < share


def test_broadcasting_and_c():
    nu = fp.FreePoisson(4)
    table = fp.effective_dimension(nu, [[2], [4]], [[8], [4]], [0.01, 0.1, 1], c=4)
    single = fp.effective_dimension(nu, 4, 4, 0.01)
    assert (table.shape, type(single)) == ((2, 3), float)
    assert_allclose(table[1, 0], single / 4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gamma": 0}, "gamma must be positive"),
        ({"gamma": [1, np.nan]}, "gamma must be a number"),
        ({"n": 0}, "n must be a whole number"),
        ({"ell": 2.5}, "ell must be a whole number"),
        ({"nu": [1, -0.1]}, "negative"),
        ({"nu": []}, "non-empty"),
        ({"nu": [1, np.inf]}, "finite"),
        ({"nu": [0, 0]}, "all zero"),
        ({"nu": stats.expon()}, "bounded"),
        ({"nu": np.eye(3)}, "from_data"),
        ({"nu": [1e-14, 1], "gamma": 1e-20, "n": 1, "c": 0.5}, "rank is at most p"),
        ({"c": 0.5}, "rank is at most p"),
        ({"n": [2, 3], "gamma": [1, 2, 3]}, "do not broadcast"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(ValueError, match=message):
        fp.effective_dimension(**{"nu": fp.FreePoisson(1), "n": 2, "ell": 8, "gamma": 0.01} | change)


def test_a_prediction_loads_no_heavy_package():
    program = (
        "import sys, freeprob as fp; from freeprob._cli.main import main; main(['predict', '--d', '64']);"
        "fp.effective_dimension([1, 2], 2, 8, 0.01, dps=20);"
        "print([name for name in ('jax', 'sympy', 'matplotlib', 'numpy') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).endswith("['numpy']\n")


@pytest.mark.parametrize("nu", [fp.FreePoisson(1), fp.FreePoisson(0.5), fp.Uniform(0, 1), DECADES])
def test_the_ridge_for_a_share_gives_that_share(nu):
    shares = np.array([1e-12, 0.3, 0.999999]) * (1 - fp.as_law(nu).cdf(0))
    n, ell = np.array([[2, 0], [1, 3], [2, 8], [256, 1]]).T[:, :, None]
    gamma = fp.models.ridge_for_dimension(nu, n, ell, shares)
    assert_allclose(fp.effective_dimension(nu, n, ell, gamma) / shares, 1, rtol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], 2, 2, 0.5), "share must be above 0 and below 0.5"),
        (([1], 2, 2, 0), "above 0 and below 1"),
        (([1], 2, 2, 40), "above 0 and below 1"),
        (([1], 2, 1000, 0.9), "below the range of float64"),
    ],
)
def test_a_share_out_of_reach_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        fp.models.ridge_for_dimension(*arguments)
