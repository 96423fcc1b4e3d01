"""Powers, inverses, absolute values and users' functions of laws, and laws from a Cauchy transform."""

import cmath
import math
import pickle

import numpy as np
import pytest
from scipy import special, stats

import freeprob as fp

MP = fp.MarchenkoPastur
SEMICIRCLE = fp.Semicircle()


def poisson_transform(ratio):
    low, high = MP(ratio).intervals()[0]
    return lambda z: (z + ratio - 1 - np.sqrt(z - low) * np.sqrt(z - high)) / (2 * ratio * z)


def arcsine_transform(z):
    return 1 / (cmath.sqrt(z - 1) * cmath.sqrt(z - 3))


WITH_INNER_ATOM = fp.mixture([fp.PointMass(0.5), SEMICIRCLE])
SAME = {
    "a square": (lambda: SEMICIRCLE**2, MP(1)),
    "the square of a sum": (lambda: fp.free_add(SEMICIRCLE, SEMICIRCLE) ** 2, MP(1, 2)),
    "a root, squared": (lambda: (MP(2) ** 0.5) ** 2, MP(2)),
    "singular values": (lambda: MP(1) ** 0.5, abs(SEMICIRCLE)),
    "a user's root": (lambda: MP(1).map(math.sqrt), abs(SEMICIRCLE)),
    "a user's square": (lambda: SEMICIRCLE.map(np.square), MP(1)),
    "overlapping halves": (lambda: abs(fp.Uniform(-1, 3)), fp.mixture([fp.Uniform(0, 1), fp.Uniform(0, 3)], [1, 3])),
    "an odd power": (lambda: (-(fp.Uniform(0, 1) ** (1 / 3))) ** 3, fp.Uniform(-1, 0)),
    "a falling function": (lambda: fp.Uniform(0, np.pi).map(np.cos), fp.Arcsine(-1, 1)),
    "a steep function": (lambda: fp.Arcsine(-1, 1).map(np.arccos), fp.Uniform(0, np.pi)),
    "an exponential": (lambda: fp.Uniform(-9, 0).map(np.exp), fp.as_law(stats.loguniform(math.exp(-9), 1))),
    "a Fisher matrix": (
        lambda: 1 - 1 / (1 + fp.free_multiply(fp.FreePoisson(2), 1 / fp.FreePoisson(3))),
        fp.Wachter(2, 3),
    ),
    "a transform": (lambda: fp.from_cauchy(poisson_transform(0.5), MP(0.5).intervals()), MP(0.5)),
    "with a hard edge": (lambda: fp.from_cauchy(poisson_transform(1), (0, 4)), MP(1)),
    "with an atom": (lambda: fp.from_cauchy(poisson_transform(2), MP(2).intervals(), atoms=[0]), MP(2)),
    "with its mass": (lambda: fp.from_cauchy(MP(2).cauchy, MP(2).intervals(), atoms=MP(2).atoms()), MP(2)),
    "with an inner atom": (lambda: fp.from_cauchy(WITH_INNER_ATOM.cauchy, (-2, 2), atoms=0.5), WITH_INNER_ATOM),
    "for single numbers": (lambda: fp.from_cauchy(arcsine_transform, (1, 3)), fp.Arcsine(1, 3)),
}


@pytest.mark.parametrize(("build", "named"), SAME.values(), ids=SAME)
def test_it_is_a_full_law(build, named):
    law = build()
    x = np.linspace(*named.support(), 22)[1:-1] + 1e-3
    np.testing.assert_allclose(law.atoms(), named.atoms(), atol=1e-13)
    np.testing.assert_allclose(law.intervals(), named.intervals(), atol=1e-13)
    arguments = {"pdf": x, "cdf": x, "sf": x, "ppf": [0.01, 0.3, 0.99], "cauchy": x + 1e-4j, "moment": [1, 2, 5]}
    for method, argument in arguments.items():
        expected = getattr(named, method)(argument)
        assert getattr(law, method)(argument) == pytest.approx(expected, rel=1e-10, abs=1e-11), method
    assert law.expect(np.cos) == pytest.approx(named.expect(np.cos), abs=1e-11)
    mine, theirs = (fp.free_add(term, fp.Semicircle(0, 0.1)) for term in (law, named))
    assert mine.pdf(x) == pytest.approx(theirs.pdf(x), abs=1e-10)
    np.testing.assert_allclose(mine.intervals(), theirs.intervals(), atol=1e-10)


def test_the_inverse_wishart_law_has_its_known_moments():
    assert (2 / MP(0.9)).moment([1, 2]) == pytest.approx([2 / 0.1, 4 / 0.1**3], rel=1e-13)


@pytest.mark.parametrize(
    ("law", "mean"),
    [
        (lambda: (fp.Uniform(1, 2) - 1) ** 0.125, 8 / 9),
        (lambda: fp.Uniform(0, 1) ** 0.004, 1 / 1.004),
        (lambda: MP(1) ** 0.03, 4**0.03 * special.beta(0.53, 1.5) * 2 / np.pi),
        (lambda: (fp.Uniform(1, 2) - 1).map(lambda x: np.log(x + 1e-15)), -1),
        (lambda: MP(1).map(lambda x: np.log(1 + x)), 2 * math.log((1 + 5**0.5) / 2) - (5**0.5 - 1) ** 2 / 4),
        (lambda: fp.Arcsine(0, 1).map(lambda x: np.exp(x) - 1), math.exp(0.5) * np.i0(0.5) - 1),
    ],
)
def test_functions_that_are_steep_or_cancel_at_an_edge(law, mean):
    assert law().mean() == pytest.approx(mean, abs=1e-10)


def test_atoms_take_any_function_and_merge():
    law = fp.Discrete([-2, -1, 1, 3])
    np.testing.assert_array_equal(abs(law).atoms(), [[1, 2, 3], [0.5, 0.25, 0.25]])
    np.testing.assert_array_equal(law.map(np.sign).atoms(), [[-1, 1], [0.5, 0.5]])
    assert (1 / law).support() == (-1, 1)
    assert (1 / fp.Discrete([-0.5, 2.0])).support() == (-2, 0.5)
    assert (law**0).support() == (1, 1)
    assert (fp.Discrete([-1e-17, 4]) ** 0.5).support() == (0, 2)


def test_an_inverse_may_jump_across_a_gap_at_zero():
    law = 1 / fp.mixture([fp.Uniform(-2, -1), fp.Uniform(2, 4)])
    assert law.intervals() == [(-1, -0.5), (0.25, 0.5)]
    assert law.mean() == pytest.approx(-math.log(2) / 4, rel=1e-14)


def test_a_used_law_can_be_pickled():
    law = fp.free_add(MP(0.5).map(np.log), abs(SEMICIRCLE))
    before = law.sf(law.isf(1e-9))
    assert pickle.loads(pickle.dumps(law)).sf(law.isf(1e-9)) == before


@pytest.mark.long
def test_matrices_follow_the_function():
    law = fp.free_multiply(fp.free_add([1, 3], [0, 2]) ** 2, [1, 2]).map(np.sqrt)
    verdict = fp.verify(fp.models.spectrum(law), progress=False)
    assert verdict
    assert (fp.sample_eigenvalues(fp.free_multiply(MP(2), MP(1)) ** 0.1, d=32) == 0).mean() == 0.5
    assert not verdict.against(fp.free_multiply(fp.free_add([1, 3], [0, 2]), np.sqrt([1, 2])))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: 1 / MP(1), "unbounded, since the law touches 0"),
        (lambda: MP(2) ** -0.5, "unbounded, since the law touches 0"),
        (lambda: 1 / SEMICIRCLE, "unbounded, since the law touches 0"),
        (lambda: 1 / fp.Discrete([1e-17, 2e-17, 1, 2]), "unbounded, since the law touches 0"),
        (lambda: SEMICIRCLE**0.5, "complex, since the law reaches -2"),
        (lambda: SEMICIRCLE**1j, "real numbers"),
        (lambda: SEMICIRCLE**SEMICIRCLE, "must be a number"),
        (lambda: SEMICIRCLE / MP(0.5), r"free_multiply\(a, 1 / b\)"),
        (lambda: MP(0.5) ** 1000, "infinite at"),
        (lambda: MP(1).map(np.log), "unbounded: the function is infinite at 0"),
        (lambda: MP(2).map(np.log), "unbounded: the function is infinite at 0"),
        (lambda: SEMICIRCLE.map(np.log), "NaN at -2"),
        (lambda: SEMICIRCLE.map(np.emath.sqrt), "must be real"),
        (lambda: SEMICIRCLE.map(np.sin), "must be monotone"),
        (lambda: SEMICIRCLE.map(lambda x: np.maximum(x, -1)), "constant near"),
        (lambda: SEMICIRCLE.map(lambda x: x + (x > 0.3)), "jumps near 0.3"),
        (lambda: SEMICIRCLE.map(lambda x: x + np.sign(x)), "jumps near 0"),
        (lambda: fp.from_cauchy(SEMICIRCLE.cauchy, (-3, 3)), r"positive only on \[\[-2.0, 2.0\]\]"),
        (lambda: SEMICIRCLE.map(lambda x: x + (x > 1)), "jumps near 1"),
        (lambda: SEMICIRCLE.map("log"), "must be callable"),
        (lambda: fp.from_cauchy(lambda z: -SEMICIRCLE.cauchy(z), (-2, 2)), "Stieltjes transform"),
        (lambda: fp.from_cauchy(lambda z: (z - np.sqrt(z * z - 4)) / 2, (-2, 2)), "check the branch"),
        (lambda: fp.from_cauchy(lambda z: 2 * SEMICIRCLE.cauchy(z), (-2, 2)), "mass 2, not 1"),
        (lambda: fp.from_cauchy(lambda z: SEMICIRCLE.cauchy(z) + 1e-6, (-2, 2)), "no Cauchy transform"),
        (lambda: fp.from_cauchy(SEMICIRCLE.cauchy, (-2, 1.99)), "no Cauchy transform"),
        (lambda: fp.from_cauchy(MP(2).cauchy, MP(2).intervals()), "mass 0.5, not 1"),
        (lambda: fp.from_cauchy(MP(2).cauchy, MP(2).intervals(), ([0], [0.4])), "has the residues"),
        (lambda: fp.from_cauchy(lambda z: 1 / (z + 1j), (-9, 9)), "no Cauchy transform"),
        (lambda: fp.from_cauchy(lambda z: 1 / z, []), "give the law's support"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_transform_of_atoms_alone():
    law = fp.from_cauchy(lambda z: 0.2 / (z + 1) + 0.8 / (3 * z - 1) * 3, [], atoms=[-1, 1 / 3, 5])
    np.testing.assert_allclose(law.atoms(), [[-1, 1 / 3], [0.2, 0.8]], rtol=1e-13)
