from fractions import Fraction

import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import freeprob as fp
from freeprob import exact

z, n, ell, c = sympy.symbols("z n ell c")


@given(st.lists(st.fractions(-5, 5, max_denominator=9), min_size=1, max_size=6).filter(lambda m: m[0]))
def test_series_invert_their_defining_functions(moments):
    order = len(moments)
    assert exact.moments_from_cumulants(exact.cumulants_from_moments(moments)) == moments
    assert exact.moments_from_r(exact.r_series(moments, z), z, order) == moments
    s = exact.s_series(moments, z)
    assert exact.moments_from_s(s, z, order) == moments
    chi = sympy.Poly(z * s.removeO(), z) * sympy.Poly(sum((-z) ** k for k in range(order)), z)
    assert sympy.Poly([*moments[::-1], 0], z).compose(chi).rem(sympy.Poly(z ** (order + 1))).as_expr() == z


def test_symbols_roots_and_high_orders():
    assert exact.s_series([c, c + c**2], z) == 1 / c - z / c**2 + sympy.O(z**2)
    assert exact.moments_from_cumulants([sympy.sqrt(2), 1]) == [sympy.sqrt(2), 3]
    assert exact.moments_from_cumulants([1] * 60)[-1] == sympy.catalan(60)
    assert exact.moments_from_r((sympy.sqrt(1 + 4 * z**2) - 1) / (2 * z), z, 4) == [0, 1, 0, 1]


def test_the_kernels_moments_follow_from_chi_and_match_the_numerical_law():
    moments = [exact.frp_kernel_moment(k, n, ell, c) for k in range(1, 7)]
    inverted = exact.moments_from_s(exact.frp_chi(z, n, 3, c) * (1 + z) / z, z, 4)
    assert [sympy.cancel(a.subs(ell, 3) - b) for a, b in zip(moments, inverted, strict=False)] == [0] * 4
    values = [float(moment.subs({n: 4, ell: 4, c: Fraction(1, 2)})) for moment in moments]
    assert values == pytest.approx(fp.frp_kernel_law(fp.FreePoisson(0.5), 4, 4).moment(range(1, 7)), rel=1e-13)
    share = fp.effective_dimension(fp.FreePoisson(2), 2, 8, 0.01)
    assert float(exact.frp_chi(z, 2, 8, 2).subs(z, -share)) == pytest.approx(-100, rel=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: exact.cumulants_from_moments([0.5]), "must be exact"),
        (lambda: exact.cumulants_from_moments(["1 + 1"]), "must be a whole number"),
        (lambda: exact.moments_from_cumulants([]), "non-empty"),
        (lambda: exact.s_series([0, 1], z), "non-zero mean"),
        (lambda: exact.moments_from_s(1 + z + sympy.O(z**2), z, 3), "fixes 2 moments"),
        (lambda: exact.moments_from_s(1 / sympy.sqrt(z), z, 3), "power series"),
        (lambda: exact.frp_kernel_moment(2, 0, ell, c), "n must be a whole number"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_series_combines_with_formulas():
    s = exact.s_series([1, 2, 5], z)
    assert exact.moments_from_s(s / (1 + z), z, 3) == [1, 3, 12]
    assert exact.moments_from_s(s**ell, z, 2) == [1, ell + 1]
    with pytest.raises(ValueError, match="a series in c"):
        exact.moments_from_s(s, c, 2)
