"""Laws of free convolution, on random inputs at scales from 1e-9 to 1e9. Each side is solved numerically.

`-m long --hypothesis-profile thorough` runs 2,000 cases, and `--hypothesis-show-statistics` counts those refused.
"""

from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import event, given, reject
from hypothesis import strategies as st
from quadrature import expectation

import freeprob as fp
from freeprob.testing import laws

pytestmark = pytest.mark.long
MOST_REFUSED = 0.025  # one of a default run's 40 cases
scales = st.floats(-9, 9).map(lambda exponent: 10.0**exponent)
signed, positive = laws(), laws(nonnegative=True)
powers = st.sampled_from([2, 1.5, 3]) | st.floats(1.01, 6)


@st.composite
def terms(draw, count, first_factor=signed):
    """An operation and its terms. The factors of a product have unrelated scales."""
    if draw(st.booleans()):
        first = draw(first_factor)
        return fp.free_multiply, [law * draw(scales) for law in [first, *(draw(positive) for _ in range(count - 1))]]
    scale = draw(scales)
    return fp.free_add, [draw(signed) * scale * draw(st.sampled_from([1, 1, 0.03])) for _ in range(count)]


results = st.one_of(
    terms(2).map(lambda pair: pair[0](*pair[1])),
    st.builds(lambda mu, t, scale: fp.free_add_power(mu * scale, t), signed, powers, scales),
    st.builds(lambda mu, t, scale: fp.free_multiply_power(mu, t) * scale, positive, powers, scales),
    st.builds(lambda a, b, c, scale: fp.free_multiply(fp.free_add(a, b), c * scale), signed, signed, positive, scales),
    st.builds(lambda a, b, c, s: fp.free_add(fp.free_multiply(a, b * s), c * s), signed, positive, signed, scales),
)


OUTCOMES = Counter()


@contextmanager
def unless_refused():
    try:
        yield
    except fp.ConvergenceError:
        OUTCOMES["refused"] += 1
        event("refused")
        reject()
    OUTCOMES["answered"] += 1


@pytest.fixture(autouse=True)
def refusals_are_rare():
    """A solver that refused every hard case would otherwise pass."""
    OUTCOMES.clear()
    yield
    assert OUTCOMES["refused"] <= MOST_REFUSED * OUTCOMES["answered"]


def grid(law):
    low, high = law.support()
    return low + (high - low) * (np.linspace(-0.05, 1.05, 60) + np.pi / 1e4), high - low


def assert_same(first, second):
    x, width = grid(first)
    np.testing.assert_allclose(first.pdf(x) * width, second.pdf(x) * width, rtol=1e-8, atol=1e-10)
    np.testing.assert_allclose(first.cdf(x), second.cdf(x), atol=1e-10)
    np.testing.assert_allclose(first.intervals(), second.intervals(), atol=1e-9 * width)
    np.testing.assert_allclose(first.atoms(), second.atoms(), rtol=1e-12, atol=1e-14 * min(width, 1))


@given(results)
def test_the_density_and_atoms_have_mass_one_and_the_exact_moments(law):
    with unless_refused():
        radius, orders = np.abs(law.support()).max(), np.arange(5)
        moments = expectation(law, lambda x: (x / radius) ** orders[:, None])
        x, _ = grid(law)
        inside = np.searchsorted(np.ravel(law.intervals()), x) % 2 == 1
        assert np.array_equal(law.pdf(x) > 0, inside)
        around = np.sort(np.append(x, law.atoms()[0] + radius * np.array([[-1e-9], [0], [1e-9]])))
        assert np.diff(law.cdf(around)).min() > -1e-9
    np.testing.assert_allclose(moments, law.moment(orders) / radius**orders, atol=1e-8)


@given(terms(2, positive))  # a signed factor always goes first, so its order would test nothing
def test_commutativity(pair):
    operation, (a, b) = pair
    with unless_refused():
        assert_same(operation(a, b), operation(b, a))


@given(terms(3))
def test_associativity(triple):
    operation, (a, b, c) = triple
    with unless_refused():  # the terms are reordered, since brackets alone would be flattened to the same equations
        assert_same(operation(operation(a, b), c), operation(operation(c, a), b))


@given(signed, signed, scales)
def test_cumulants_and_r_transforms_add(a, b, scale):
    a, b, orders = a * scale, b * scale, np.arange(1, 7)
    radius = 2 * (np.abs(a.support()).max() + np.abs(b.support()).max())
    z = np.exp(2j * np.pi * (np.arange(64) + 0.5) / 64) / (4 * radius)
    with unless_refused():
        r = fp.free_add(a, b).r_transform(z)
    np.testing.assert_allclose(r, a.r_transform(z) + b.r_transform(z), atol=1e-13 * radius)
    coefficients = (r * z ** (1 - orders[:, None])).mean(axis=1).real
    expected = a.free_cumulant(orders) + b.free_cumulant(orders)
    assert coefficients / radius**orders == pytest.approx(expected / radius**orders, abs=1e-11)


@given(positive, positive, scales, scales, st.floats(0.01, 0.99))
def test_s_transforms_multiply(a, b, first, second, depth):
    a, b = a * first, b * second
    z = -depth * (1 - max(a.cdf(0), b.cdf(0)))
    with unless_refused():
        assert fp.free_multiply(a, b).s_transform(z) == pytest.approx(a.s_transform(z) * b.s_transform(z), rel=1e-10)
