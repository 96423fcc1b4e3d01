"""Convolutions whose answers are known by another route."""

from fractions import Fraction

import numpy as np
import pytest
import sympy
from eight_jobs import JOBS, covariance_job
from quadrature import expectation
from scipy import stats

import freeprob as fp

CASES = JOBS | {f"1…{m}": covariance_job("", np.arange(1.0, m + 1), 0.5) for m in (3, 6, 12, 50)}
MP, Z = fp.MarchenkoPastur, sympy.Symbol("z")


@pytest.mark.parametrize("job", CASES.values(), ids=CASES)
def test_density_edges_and_atoms(job):
    law, x = job.build(), job.grid()
    exact = job.density(x)
    assert np.max(abs(law.pdf(x) - exact) / np.maximum(exact, 1)) <= 1e-10
    assert np.ravel(law.intervals()) == pytest.approx(job.edges(), abs=1e-9)
    assert dict(zip(*law.atoms(), strict=True)) == pytest.approx(job.atoms, abs=1e-12)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter(unit):
    job = JOBS["f"]
    law, x = fp.free_multiply(np.array([1, 3, 10]) * unit, MP(0.1)), job.grid()
    assert law.pdf(x * unit) * unit == pytest.approx(job.density(x), abs=1e-10)
    assert np.ravel(law.intervals()) / unit == pytest.approx(job.edges(), abs=1e-9)


def test_a_density_that_diverges_at_zero():
    law = fp.free_multiply(MP(1), MP(1))
    assert law.pdf([-0.1, 0, 0.03, 2]) == pytest.approx([0, np.inf, 2.5582862256, 0.0938604826], abs=1e-10)
    assert law.pdf(1e-45) == pytest.approx(3**0.5 / (2 * np.pi) * 1e30, rel=1e-10)


def test_a_factor_of_mean_zero():
    law = fp.free_multiply(fp.Semicircle(), MP(1))
    assert law.moment([1, 2, 4, 6]) == pytest.approx([0, 1, 4, 22])
    assert expectation(law, lambda x: x ** np.array([[0], [1], [2], [4], [6]])) == pytest.approx(
        [1, 0, 1, 4, 22], abs=1e-8
    )


@pytest.mark.parametrize(
    ("result", "named"),
    [
        (fp.free_add(fp.FreePoisson(0.25, 2), fp.FreePoisson(0.5, 2)), fp.FreePoisson(0.75, 2)),
        (fp.free_add(fp.Semicircle(1, 2), fp.Semicircle(-3, 0.5), fp.PointMass(4)), fp.Semicircle(2, 2.5)),
        (fp.free_add_power(fp.FreePoisson(0.2), 7.5), fp.FreePoisson(1.5)),
        (fp.free_add_power([-1, 1], 1.5), fp.KestenMcKay(1.5)),
        (fp.free_add([-1, 1], fp.Arcsine(-2, 2)), fp.KestenMcKay(3)),
        (fp.free_compress([0, 0, 1], 0.25), fp.Wachter(4 / 3, 8 / 3)),
        (fp.free_multiply(fp.Wachter(2, 3), fp.FreePoisson(5)), fp.FreePoisson(2)),
        (fp.free_multiply(-fp.Wachter(0.5, 3), fp.FreePoisson(3.5)), -fp.FreePoisson(0.5)),
        (fp.free_add(fp.from_density(fp.Semicircle().pdf, (-2, 2)), fp.Semicircle()), fp.Semicircle(0, 2)),
        (fp.FussCatalan(1), MP(1)),
    ],
    ids=lambda law: repr(law)[:40],
)
def test_a_result_is_a_full_law(result, named):
    x, q = np.linspace(*named.support(), 51)[1:-1] + 1e-3, np.linspace(0, 1, 21)
    z = np.append(x + 0.1j, [30j, -1e12, 50])
    np.testing.assert_allclose(result.atoms(), named.atoms(), atol=1e-14)
    np.testing.assert_allclose(result.intervals(), named.intervals(), atol=1e-11)
    for method, argument in {
        "pdf": x,
        "cdf": x,
        "ppf": q,
        "cauchy": z,
        "psi": 1 / z,
        "r_transform": [-0.01, 0.01],
    }.items():
        assert getattr(result, method)(argument) == pytest.approx(getattr(named, method)(argument), abs=1e-10), method
    assert result.free_cumulant(range(1, 9)) == pytest.approx(named.free_cumulant(range(1, 9)), rel=1e-9, abs=1e-10)
    assert result.rvs(5, rng=0) == pytest.approx(named.rvs(5, rng=0), abs=1e-9)
    if named.support()[0] >= 0:
        assert result.s_transform(-0.1) == pytest.approx(named.s_transform(-0.1), rel=1e-11)
        assert fp.effective_dimension(result, 4, 4, 0.01) == pytest.approx(fp.effective_dimension(named, 4, 4, 0.01))


@pytest.mark.parametrize("step", [1e-2, 1e-6])
def test_a_narrow_gap_is_found(step):
    law = fp.free_add([-1, 1], [-1 - step, 1 + step])
    assert np.ravel(law.intervals()) == pytest.approx([-2 - step, -step, step, 2 + step], abs=1e-12)
    assert law.pdf(step / 2) == 0


def test_a_fractional_power_has_the_fuss_catalan_edge_and_moments():
    law, k = fp.free_multiply_power(MP(1), 2.5), np.arange(5)
    exact = [float(sympy.binomial(sympy.Rational(7, 2) * j, j)) / (2.5 * j + 1) for j in k]
    assert law.support() == pytest.approx((0, 3.5**3.5 / 2.5**2.5), abs=1e-10)
    assert expectation(law, lambda x: x ** k[:, None]) == pytest.approx(exact, rel=1e-9)
    assert law.moment(k) == pytest.approx(exact, rel=1e-14)


@pytest.mark.slow
@pytest.mark.long
def test_fifty_factors_match_exact_algebra():
    ratios = [Fraction(k, 51) for k in range(1, 51)]
    law = fp.free_multiply(*(MP(float(ratio)) for ratio in ratios))
    s = sympy.prod(sympy.Poly([(-ratio) ** k for k in (3, 2, 1, 0)], Z) for ratio in ratios).as_expr()
    exact = np.array(fp.exact.moments_from_s(s, Z, 4), float)
    assert law.moment([1, 2, 3, 4]) == pytest.approx(exact, rel=1e-13)
    ratio = expectation(law, lambda x: x ** np.arange(5)[:, None] / np.append(1, exact)[:, None])
    assert ratio == pytest.approx(1, abs=1e-9)


def test_three_levels_match_exact_algebra():
    law = fp.free_add(fp.free_multiply(fp.free_add([1, 2, 5], fp.Uniform(0, 1)), [1, 3]), fp.Uniform(-1, 1))
    orders, exact = range(1, 7), fp.exact

    def add(first, second):
        return exact.moments_from_r(exact.r_series(first, Z) + exact.r_series(second, Z), Z, 6)

    inner = add([Fraction(1 + 2**k + 5**k, 3) for k in orders], [Fraction(1, k + 1) for k in orders])
    s = exact.s_series(inner, Z) * exact.s_series([Fraction(1 + 3**k, 2) for k in orders], Z)
    moments = np.array(add(exact.moments_from_s(s, Z, 6), [Fraction(1 - k % 2, k + 1) for k in orders]), float)
    assert law.moment(orders) == pytest.approx(moments, rel=1e-13)
    assert expectation(law, lambda x: x ** np.array(orders)[:, None] / moments[:, None]) == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize(("n", "ell"), [(256, 1), (16, 2), (4, 4), (2, 8)])
@pytest.mark.parametrize("nu", [fp.FreePoisson(1), fp.PointMass(1), fp.Discrete([0, 0, 1, 3, 10])], ids=repr)
def test_the_kernel_law_gives_the_effective_dimension(nu, n, ell):
    gamma = np.geomspace(1e-4, 1e-1, 10)
    integral = expectation(fp.frp_kernel_law(nu, n, ell), lambda t: t / (t + gamma[:, None]))
    assert integral == pytest.approx(fp.effective_dimension(nu, n, ell, gamma), abs=1e-8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fp.free_multiply(fp.Semicircle(), [-1, 2]), "at most one factor"),
        (lambda: fp.free_add_power([0, 1], 0.5), "t must be at least 1"),
        (lambda: fp.free_multiply_power([-1, 2], 2), "needs a law on"),
        (lambda: fp.free_compress([0, 1], 1.5), "fraction must be between"),
        (lambda: fp.free_add(*(fp.Uniform(0, k) for k in range(1, 202))), "200 terms"),
        (lambda: fp.free_add(), "at least one law"),
        (lambda: fp.free_add([MP(1), MP(2)]), "separate arguments"),
        (lambda: MP(1) + MP(2), "use free_add"),
        (lambda: fp.effective_dimension(fp.FussCatalan(2), 2, 2, 1, dps=30), "float64 only"),
    ],
)
def test_undefined_operations_are_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_law_too_fine_for_float64_is_refused():
    with pytest.raises(fp.ConvergenceError):
        fp.free_add([0, 1e20], fp.Semicircle()).intervals()


def test_the_transform_is_right_beside_two_equal_atoms():
    law, z = fp.free_multiply(fp.Wachter(0.5, 3), fp.FreePoisson(3.5)), -np.geomspace(1e-60, 1e-10, 11)
    assert law.cauchy(z) == pytest.approx(fp.FreePoisson(0.5).cauchy(z), rel=1e-12)


def test_an_atom_inside_the_support_of_a_signed_product():
    law = fp.free_multiply([-1, 1], [0, 1])  # half an atom at 0, and half an arcsine law
    assert law.cdf([-1e-12, 0, 1e-12]) == pytest.approx([0.25, 0.75, 0.75], abs=1e-10)
    assert law.pdf([0, 1e-9]) == pytest.approx(1 / (2 * np.pi), abs=1e-10)
    assert law.ppf([0.5, 0.9]) == pytest.approx([0, np.sin(0.3 * np.pi)], abs=1e-10)


@pytest.mark.parametrize("factor", [MP(0.5), MP(1.5), [0, 1, 2], fp.free_add([0, 1], [0, 1])], ids=repr)
def test_signed_products_with_coinciding_features(factor):
    law, k = fp.free_multiply([-1, 0, 1], factor), np.arange(5)
    assert expectation(law, lambda x: x ** k[:, None]) == pytest.approx(law.moment(k), abs=1e-8)
    assert law.cdf(0) == pytest.approx(2 / 3, abs=1e-7)


def test_a_shifted_factor_that_touches_zero():
    shifted = fp.free_multiply(fp.Semicircle(), 2 * fp.Semicircle() + 4)
    assert shifted.support() == pytest.approx(fp.free_multiply(fp.Semicircle(), fp.Semicircle(4, 4)).support())


def test_a_light_negative_part_beside_a_pole_is_found():
    factors = [4774.131583273286 * fp.Semicircle() + 9449.82746379867, 100 * fp.Semicircle() + 267.0103092783505, MP(1)]
    law = fp.free_multiply(*factors)
    assert law.cdf(0) == pytest.approx(factors[0].cdf(0), rel=1e-9)  # Sylvester's law of inertia
    assert law.pdf(law.support()[0] * np.array([1.001, 0.999])).astype(bool).tolist() == [False, True]


def test_a_cusp_has_density_zero():
    law = fp.free_add(fp.Semicircle(), [-1, 1])
    assert law.pdf(1e-9) == pytest.approx(1e-3 * 3**0.5 / (2 * np.pi), abs=1e-9)
    assert law.pdf(0) < law.pdf(1e-12)  # x itself is only good to about 1e-13


def test_compression_keeps_atoms_in_place():
    assert fp.free_compress(fp.Discrete([0, 3, 5], [1, 18, 1]), 0.59).atoms()[0].tolist() == [3]


def test_quantiles_of_a_skewed_population():
    law, q = fp.free_multiply(stats.beta(1, 8), MP(0.5)), np.linspace(0.01, 0.99, 50)
    assert law.cdf(law.ppf(q)) == pytest.approx(q, abs=1e-11)


def test_a_negative_result_is_not_taken_for_a_signed_one():
    positive = fp.free_add(fp.Uniform(0, 1), fp.Semicircle(1.8))
    law = fp.free_multiply(fp.Semicircle(0.5), fp.free_add(fp.Uniform(-1, 0), fp.Semicircle(-1.8)))
    assert law.pdf([-2, 1]) == pytest.approx(fp.free_multiply(fp.Semicircle(0.5), positive).pdf([2, -1]))


@pytest.mark.parametrize(
    "factors",
    [
        ([0, 1, 1, 4], fp.free_multiply_power(stats.binom(3, 0.3), 2)),
        (fp.mixture([MP(1.5), MP(1, 0.5)], [20, 1]), fp.mixture([MP(1.5), MP(1, 0.5)], [20, 1])),
        (MP(3), MP(3, 2)),
    ],
    ids=["unequal", "equal, with hard edges", "equal"],
)
def test_products_of_factors_with_atoms_at_zero(factors):
    law = fp.free_multiply(*factors)
    k = np.arange(4)
    assert expectation(law, lambda x: x ** k[:, None]) == pytest.approx(law.moment(k), rel=1e-8)
