"""Laws of free convolution, on random inputs at scales from 1e-9 to 1e9. Each side is solved numerically.

`-m long --hypothesis-profile thorough` runs 20,000 cases, and `--hypothesis-show-statistics` counts those refused.
"""

from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import event, given, reject, settings
from hypothesis import strategies as st
from quadrature import expectation

import freeprob as fp
from freeprob.testing import laws

pytestmark = pytest.mark.long
MOST_REFUSED = 0.001  # of the cases, or one case if that is more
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


@st.composite
def spectra(draw):
    """Enough atoms for a tree: with ties, tiny weights, or up to 12 decades."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    size = round(10 ** draw(st.floats(2.7, 4.3)))
    points = draw(
        st.sampled_from(
            [
                lambda: rng.lognormal(0, rng.uniform(0.1, 3), size),
                lambda: 10 ** rng.uniform(-12, 0, size),
                lambda: np.arange(1.0, size + 1) ** -rng.uniform(0.2, 2.5),
                lambda: rng.exponential(1, size).round(3),
                lambda: np.append(rng.uniform(1, 2, size), rng.uniform(5, 500, 3)),
            ]
        )
    )()
    return points * draw(scales), 10 ** rng.uniform(draw(st.sampled_from([0, 0, -3, -30])), 0, points.size)


# A map, the same function of numbers, and whether the law must first be moved clear of 0.
maps = st.sampled_from(
    [
        (abs, np.abs, False),
        (lambda law: law**2, np.square, False),
        (lambda law: law**3, lambda x: x**3, False),
        (lambda law: abs(law) ** 0.5, lambda x: np.abs(x) ** 0.5, False),
        (lambda law: law.map(np.arctan), np.arctan, False),
        (lambda law: law.map(lambda x: np.exp(-x)), lambda x: np.exp(-x), False),
        (lambda law: 1 / law, np.reciprocal, True),
        (lambda law: law**-0.7, lambda x: x**-0.7, True),
        (lambda law: law.map(np.log), np.log, True),
    ]
)
OUTCOMES = Counter()


def cases(share):
    """Of the profile's number. A cheap test takes more, and the shares average 1."""
    return settings(max_examples=round(share * settings().max_examples))


@contextmanager
def unless_refused():
    try:
        yield
    except fp.ConvergenceError:
        OUTCOMES["refused"] += 1
        event("refused")
        reject()
    OUTCOMES["answered"] += 1


@pytest.fixture(autouse=True, scope="module")
def refusals_are_rare():
    """A solver that refused every hard case would otherwise pass."""
    OUTCOMES.clear()
    yield
    assert OUTCOMES["refused"] <= max(1, MOST_REFUSED * OUTCOMES["answered"])


def grid(law):
    low, high = law.support()
    return low + (high - low) * (np.linspace(-0.05, 1.05, 60) + np.pi / 1e4), high - low


def assert_same(first, second):
    x, width = grid(first)
    np.testing.assert_allclose(first.pdf(x) * width, second.pdf(x) * width, rtol=1e-8, atol=1e-10)
    np.testing.assert_allclose(first.cdf(x), second.cdf(x), atol=1e-10)
    np.testing.assert_allclose(first.intervals(), second.intervals(), atol=1e-9 * width)
    np.testing.assert_allclose(first.atoms(), second.atoms(), rtol=1e-12, atol=1e-14 * min(width, 1))


@cases(0.5)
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


@cases(2)
@given(terms(2, positive))  # a signed factor always goes first, so its order would test nothing
def test_commutativity(pair):
    operation, (a, b) = pair
    with unless_refused():
        assert_same(operation(a, b), operation(b, a))


@cases(1.2)
@given(terms(3))
def test_associativity(triple):
    operation, (a, b, c) = triple
    with unless_refused():  # the terms are reordered, since brackets alone would be flattened to the same equations
        assert_same(operation(operation(a, b), c), operation(operation(c, a), b))


@cases(0.6)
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


@cases(1.9)
@given(positive, positive, scales, scales, st.floats(0.01, 0.99))
def test_s_transforms_multiply(a, b, first, second, depth):
    a, b = a * first, b * second
    z = -depth * (1 - max(a.cdf(0), b.cdf(0)))
    with unless_refused():
        assert fp.free_multiply(a, b).s_transform(z) == pytest.approx(a.s_transform(z) * b.s_transform(z), rel=1e-10)


@cases(0.4)
@given(results, st.lists(st.floats(0.001, 0.999), min_size=3, max_size=3))
def test_quantiles_invert_the_cdf_from_either_side(law, levels):
    q = np.array([1e-8, *levels])
    with unless_refused():
        lower, upper = law.ppf(q), law.isf(q)
        blur = 1e-11 * np.abs(law.support()).max()
        assert np.all(law.cdf(lower - blur) <= q * (1 + 1e-8))
        assert np.all(law.cdf(lower + blur) >= q * (1 - 1e-8))
        assert np.all(law.sf(upper - blur) >= q * (1 - 1e-8))
        assert np.all(law.sf(upper + blur) <= q * (1 + 1e-8))


@cases(0.8)
@given(signed | results, maps, positive, st.booleans())
def test_a_function_of_a_law_is_a_law_that_convolves(law, mapping, other, multiply):
    apply, function, clear_of_zero = mapping
    orders = np.arange(1, 4)
    with unless_refused():
        law = law / np.abs(law.support()).max()
        source = law + 1.25 if clear_of_zero else law
        image = apply(source)
        radius = np.abs(image.support()).max()
        inner_edges = [end for arc in source._arcs for end in (arc.low, arc.high)]
        exact = expectation(source, lambda x: (function(x) / radius) ** orders[:, None], inner_edges)
        np.testing.assert_allclose(image.moment(orders) / radius**orders, exact, atol=1e-8)
        result = (fp.free_multiply if multiply else fp.free_add)(image / radius, other)
        # Cauchy's formula turns the solver's transform into moments, which the cumulants give as well.
        z = 4 * (1 + other.support()[1]) * np.exp(2j * np.pi * (np.arange(32) + 0.5) / 32)
        found = (result.cauchy(z) * z ** (1 + orders[:, None])).mean(axis=1).real
        assert found == pytest.approx(result.moment(orders), abs=1e-12 * abs(z[0]) ** 3)
        x, _ = grid(result)
        assert np.array_equal(result.pdf(x) > 0, np.searchsorted(np.ravel(result.intervals()), x) % 2 == 1)


@cases(0.6)
@given(spectra(), st.floats(0.05, 4))
def test_a_large_spectrum_solves_silversteins_equation(spectrum, ratio):
    population = fp.Discrete(*spectrum)
    t, masses = population.atoms()
    law = fp.free_multiply(population, fp.MarchenkoPastur(ratio))
    kernel = law.atoms()[1].sum()
    q = kernel + (1 - kernel) * np.array([0.123457, 0.530001, 0.930001])
    with unless_refused():
        x = law.ppf(q)
        z = np.append(x * (1 + 1e-12j), np.geomspace(x[0], 3 * t[-1], 20) * (1 + 1e-3j))
        omega = 1 / (ratio * law.cauchy(z) + (1 - ratio) / z)
    shares = t / (omega[:, None] - t)
    assert omega * (1 + ratio * shares @ masses) == pytest.approx(z, rel=1e-8, abs=0)
    angle = np.angle(omega[:, None] - t) @ masses + ((1 - ratio) * np.angle(omega) + (z / omega).imag) / ratio
    assert 1 - angle[:3] / np.pi == pytest.approx(q, abs=1e-9)
