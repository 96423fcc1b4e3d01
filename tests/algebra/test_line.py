"""Laws of Hermitian expressions, against closed forms, the scalar engine and sampled matrices."""

import pickle
from functools import cache

import numpy as np
import pytest
from algebra_cases import POISSON_MOMENTS, density_error, gram, line_cases, points_of, projection, semicircles
from random_expressions import KOLMOGOROV, faults, kolmogorov, random_expression

import freeprob as fp
from freeprob.algebra import _solved, gaussian, haar_unitary, hermitian, rotated
from freeprob.algebra._table import Table

CASES = line_cases()
WITH_DENSITY = [name for name, case in CASES.items() if case.pdf]


@cache
def from_pencil(name):
    """`law()` hands some of the cases to the scalar engine, which is also their reference."""
    return _solved.solved_law(CASES[name].expression._bounded_form)


@pytest.mark.parametrize("name", [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in WITH_DENSITY])
@pytest.mark.parametrize("route", [from_pencil, lambda name: CASES[name].expression.law()], ids=["pencil", "public"])
class TestAcceptance:
    def test_density(self, route, name):
        x = points_of(CASES[name])
        assert density_error(route(name).pdf(x), CASES[name].pdf(x)) < 1e-10

    def test_the_density_begins_within_1e_8_of_each_edge(self, route, name):
        lows, highs = np.transpose(route(name).intervals())
        assert CASES[name].pdf(np.append(lows + 1e-8, highs - 1e-8)).min() > 1e-7
        assert CASES[name].pdf(np.append(lows - 1e-8, highs + 1e-8)).max() < 1e-10

    def test_atoms(self, route, name):
        expected = ([0, 2], [0.1, 0.3]) if name == "projections" else ([], [])
        np.testing.assert_allclose(route(name).atoms(), expected, rtol=0, atol=1e-8)


def test_the_anticommutator_of_free_poissons_has_the_published_moments():
    expression = CASES["free Poisson"].expression
    assert [expression.moment(k) for k in range(1, 6)] == pytest.approx(POISSON_MOMENTS, rel=1e-14)
    assert expression.law().moment(np.arange(1, 6)) == pytest.approx(POISSON_MOMENTS, rel=1e-10)


def test_the_law_has_a_cdf_and_quantiles():
    law = from_pencil("two rectangles")
    expected = fp.free_multiply(fp.MarchenkoPastur(0.5), fp.MarchenkoPastur(0.25))
    levels = np.linspace(0, 1, 21)
    assert law.ppf(levels) == pytest.approx(expected.ppf(levels), abs=1e-9)
    assert law.cdf(expected.ppf(levels)) == pytest.approx(levels, abs=1e-10)


def test_the_law_can_be_convolved_further_and_pickled():
    law = pickle.loads(pickle.dumps(CASES["quadratic"].expression.law()))
    golden = (1 + 5**0.5) / 2
    square = fp.MarchenkoPastur(1)
    x = np.linspace(-3, 7, 50)
    expected = fp.free_add(golden * square, -square / golden, fp.Uniform(0, 1))
    assert fp.free_add(law, fp.Uniform(0, 1)).pdf(x) == pytest.approx(expected.pdf(x), abs=1e-10)


@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1e-6, 0), (1, 1e6)])
def test_scale_and_shift_do_not_matter(scale, shift):
    a, b = (hermitian(scale * fp.Semicircle()) for _ in range(2))
    x = np.arange(-25, 26, 2) / 8
    found = (a @ b + b @ a + shift).law().pdf(x * scale**2 + shift) * scale**2
    assert found == pytest.approx(CASES["anticommutator"].pdf(x), abs=1e-9)


def test_distinct_variables_go_to_the_scalar_engine():
    a, b = hermitian([1, 3]), hermitian(fp.Uniform(0, 1))
    x = gaussian(1, 2)
    law = (x @ a @ x.H + 2 * b**2).law()
    assert not isinstance(law, Table)
    assert faults(x @ a @ x.H + 2 * b**2, law) == []


def test_hermitian_is_judged_by_value():
    a, u = hermitian(fp.Semicircle()), haar_unitary()
    assert (u @ a @ u.inv()).law().pdf(1) == pytest.approx(fp.Semicircle().pdf(1), abs=1e-10)
    p = hermitian([0, 1])
    assert (p @ p @ a @ p).law().atoms()[1] == pytest.approx([0.5])
    almost = hermitian(fp.Discrete([0, 1, 2], [500, 500, 1]))
    with pytest.raises(ValueError, match="needs a Hermitian"):
        (almost @ almost @ a @ almost).law()


@pytest.mark.parametrize("shape", [(3, 6), (6, 3)])
def test_there_are_as_many_singular_values_as_on_the_shorter_side(shape):
    matrix = np.random.default_rng(0).normal(size=shape)
    locations, masses = rotated(matrix).singular_values().atoms()
    assert locations == pytest.approx(np.linalg.svd(matrix, compute_uv=False)[::-1])
    assert masses == pytest.approx([1 / 3] * 3)

    noisy = rotated(matrix) + gaussian(*shape)
    values = np.linalg.svd(noisy.sample(480, seed=0), compute_uv=False)
    assert kolmogorov(noisy.singular_values(), values) < KOLMOGOROV
    assert kolmogorov(rotated(matrix).singular_values(), values) > 4 * KOLMOGOROV


def test_a_circular_plus_a_bernoulli_avoids_the_false_roots():
    """|x + a|² has the law of |x + u|², and that of its symmetrised root is semicircle ⊞ ±1."""
    law = (gaussian() + hermitian([-1, 1])).singular_values()
    x = np.linspace(0.01, 2.8, 300)
    assert law.pdf(x) == pytest.approx(2 * fp.free_add(fp.Semicircle(), [-1, 1]).pdf(x), abs=1e-10)


def test_masses_that_are_no_simple_fractions():
    first, second = 2**-0.5, np.pi / 5
    p, q = hermitian(projection(first)), hermitian(projection(second))
    expected = [0, 2], [first - second, first + second - 1]
    np.testing.assert_allclose((p @ q + q @ p).law().atoms(), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("ridge", [1, 1e-3])
def test_a_ridge_estimator_is_a_function_of_the_singular_values(ridge):
    matrix = np.random.default_rng(0).normal(size=(100, 200))
    w, x = rotated(matrix), gaussian()
    values = np.linalg.svdvals(matrix)
    found = ((w @ w.H + ridge).inv() @ w).singular_values()
    assert found.atoms()[0] == pytest.approx(np.sort(values / (values**2 + ridge)), rel=1e-12)

    y = np.linspace(0.01, 0.99, 50) / (2 * ridge**0.5)
    roots = (1 + np.array([[-1], [1]]) * (1 - 4 * y**2 * ridge) ** 0.5) / (2 * y)
    slopes = (ridge - roots**2) / (roots**2 + ridge) ** 2
    expected = (2 * fp.Semicircle().pdf(roots) / np.abs(slopes)).sum(axis=0)
    assert ((x @ x.H + ridge).inv() @ x).singular_values().pdf(y) == pytest.approx(expected, rel=1e-10)


def test_other_functions_of_one_variable():
    a, x = hermitian(fp.Semicircle()), gaussian(1, 4)
    np.testing.assert_allclose((x.H @ (x @ x.H).inv() @ x).law().atoms(), ([0, 1], [0.75, 0.25]))
    assert (a**3 - 3 * a).law().support() == pytest.approx((-2, 2), abs=1e-14)
    assert (a + 1e-9 * (a @ a + 1e-12).inv()).law().support()[1] == pytest.approx(1000)
    assert rotated(np.diag([1e-4, 1, 2])).inv().singular_values().atoms()[0] == pytest.approx([0.5, 1, 1e4])


def test_a_square_variable_beside_its_adjoint_is_no_function_of_one_matrix():
    x = gaussian()
    expected = fp.free_add(fp.FreePoisson(1), fp.FreePoisson(1))
    assert (x @ x.H + x.H @ x).law().pdf([1, 3]) == pytest.approx(expected.pdf([1, 3]), abs=1e-10)


def test_a_residual_layer_whose_small_side_has_a_false_root():
    layer = rotated(np.random.default_rng(6).normal(size=(100, 100)) / 10) + 1
    assert kolmogorov(layer.singular_values(), np.linalg.svdvals(layer.sample(400, seed=0))) < KOLMOGOROV


@pytest.mark.slow
@pytest.mark.parametrize("values", [[1, 1, 1, 1e4], [0, 1, 1, 1e4]])
def test_a_tiny_bulk_never_passes_for_an_atom(values):
    k = hermitian(values)
    with pytest.raises(fp.ConvergenceError, match="float64"):
        (k @ gaussian() @ k).singular_values()


def test_a_pencil_of_another_expression_is_caught(monkeypatch):
    a, b = semicircles(2)
    line = _solved.Line
    monkeypatch.setattr(_solved, "Line", lambda form, margin: line(form * (1 + 1e-6), margin))
    with pytest.raises(fp.ConvergenceError, match=r"cannot solve `a @ b \+ b @ a`.*moment of order 2"):
        (a @ b + b @ a).law()


def test_a_lost_atom_is_caught(monkeypatch):
    p, a = hermitian([0, 0, 0, 1]), hermitian(fp.Semicircle())
    assert (p @ a + a @ p).law().atoms()[1] == pytest.approx([0.5])
    monkeypatch.setattr(_solved, "atom_candidates", lambda form: np.empty(0, complex))
    with pytest.raises(fp.ConvergenceError):
        (p @ a + a @ p - p @ a @ p).law()


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(10, 40))])
def test_random_expressions(seed):
    expression = random_expression(seed)
    assert faults(expression, expression.law()) == []


def test_the_judge_of_random_expressions_rejects_a_wrong_law():
    expression = gram(gaussian(1, 2) + gaussian(1, 2))
    assert any("moment" in fault for fault in faults(expression, expression.law() * (1 + 1e-6)))
    assert any("Kolmogorov" in fault for fault in faults(expression, expression.law() * 1.15))
