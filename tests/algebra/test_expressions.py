"""Building, printing and sampling expressions, their exact moments, and bad input."""

from math import comb

import numpy as np
import pytest

import freeprob as fp
from freeprob.algebra import gaussian, haar_unitary, hermitian, rotated

VARIABLES = {
    "a": hermitian(fp.Semicircle(), name="a"),
    "b": hermitian([1, 3], name="b"),
    "u": haar_unitary(name="u"),
    "x": gaussian(1, 2, name="x"),
    "y": gaussian(3, 1, name="y"),
}
a, b, u, x, y = VARIABLES.values()


def typed(text):
    return eval(text, {"fp": fp, "np": np, **VARIABLES})


@pytest.mark.parametrize(
    "text",
    [
        "a @ x @ x.H + x @ x.H @ a - 2j * (u - u.H) + (a + 4).inv() + a**2",
        "a - (b - u)",
        "a @ (b @ u)",
        "(-a)**2 - -a**2",
        "(a @ b).H / 3 + b**-2",
        "1 - 0.5 * a",
    ],
)
def test_an_expression_prints_as_it_was_typed(text):
    assert repr(typed(text)) == text


def test_unnamed_variables_get_distinct_names():
    assert repr(hermitian([1, 2]) @ a @ gaussian() @ x) == "b @ a @ y @ x"


def test_sizes_follow_from_where_a_variable_stands():
    assert (x @ b @ x.H).sample(6).shape == (6, 6)
    assert (x @ u @ y).sample(6).shape == (6, 4)
    assert gaussian(500).sample(4).shape == (4, 4)
    assert sum([gaussian(1, 0.1 * 3), gaussian(10, 3)]).sample(10).shape == (10, 3)
    assert (x @ b @ x.H).moment(2) == pytest.approx(2**2 + 5 / 2)


def test_a_sample_uses_one_matrix_for_each_variable():
    matrix = (u @ b @ b.inv() @ u.H + 2j).sample(8, seed=1)
    assert matrix == pytest.approx((1 + 2j) * np.eye(8))
    assert np.linalg.eigvalsh(b.sample(4, seed=0)) == pytest.approx([1, 1, 3, 3])
    assert np.array_equal((a @ x).sample(5, seed=3), (a @ x).sample(5, seed=3))


def test_a_rotated_matrix_keeps_its_singular_values():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(4, 6)) + 1j * rng.normal(size=(4, 6))
    assert np.linalg.svdvals(rotated(matrix).sample(4, seed=0)) == pytest.approx(np.linalg.svdvals(matrix))


def test_exact_moments():
    assert [(u + u.H).moment(2 * k) for k in range(6)] == [comb(2 * k, k) for k in range(6)]
    product = gaussian() @ gaussian()
    assert [(product @ product.H).moment(k) for k in range(6)] == [comb(3 * k, k) / (2 * k + 1) for k in range(6)]
    assert (a + 1j * b).moment(2) == pytest.approx(1 - 5)
    assert (a @ b).moment(2) == pytest.approx(4)


def test_the_moment_of_a_rational_expression():
    assert ((a + 3).inv() @ b).moment(1) == pytest.approx(2 * fp.Semicircle().cauchy(3).real, rel=1e-10)


@pytest.mark.long
@pytest.mark.parametrize("text", ["a @ b + b @ a", "y @ u + y.H.H @ b"])
def test_the_model_passes_and_rejects_a_wrong_law(text):
    model = typed(text).model()
    verdict = fp.verify(model, seed=0)
    assert verdict.passed
    assert not verdict.against(1.05 * model.prediction).passed


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("a + (x + y)", ValueError, r"shapes in `x \+ y` do not fit: `x` has .* 1:2, but `y` has .* 3:1"),
        ("x @ x", ValueError, r"`x` would have to be 2 times as large on the right of @"),
        ("x + 1", ValueError, "the number 1 stands for a multiple of the identity"),
        ("a @ x @ a", ValueError, "`a` would have to be 2 times"),
        ("x.inv()", ValueError, r"`x.inv\(\)` needs a square matrix"),
        ("x.law()", ValueError, "take singular_values"),
        ("x.brown_measure()", ValueError, "needs a square matrix"),
        ("(a @ b).law()", ValueError, "`a @ b` is not one; take singular_values.*brown_measure"),
        ("a.brown_measure()", ValueError, "is Hermitian.*take law"),
        ("(b + (a + 1).inv()).law()", ValueError, r"`\(a \+ 1\).inv\(\)` would be unbounded"),
        ("((x.H @ x)**-1).law()", ValueError, "would be unbounded"),
        ("(u + 1).inv().singular_values()", ValueError, "would be unbounded"),
        ("(b - 1).inv().sample(4)", ValueError, "the inverse of `b - 1` does not exist"),
        ("(b * 0.1 - 0.3).inv().law()", ValueError, "would be unbounded"),
        ("(1e-170 * x).singular_values()", ValueError, "too small for float64"),
        ("x.T", AttributeError, r"write \.H"),
        ("fp.free_add(a, b)", TypeError, r"the expression `a`; take its law\(\)"),
        ("fp.verify(a)", TypeError, r"an expression's model\(\)"),
        ("fp.algebra.gaussian(name=3)", TypeError, "name must be a string"),
        ("a * b", TypeError, r"`a \* b` would multiply entry by entry.*write @"),
        ("a / b", TypeError, r"\.inv\(\)"),
        ("2 @ a", TypeError, r"write \*"),
        ("a**0.5", ValueError, "whole number"),
        ("a + fp.Semicircle()", TypeError, r"hermitian\(law\)"),
        ("fp.Semicircle() + a", TypeError, r"hermitian\(law\)"),
        ("fp.Semicircle() * a", TypeError, r"hermitian\(law\)"),
        ("np.eye(2) @ a", TypeError, r"rotated\(matrix\)"),
        ("a + np.nan", ValueError, "must be a number, got nan"),
        ("a**129", ValueError, "may use variables 128 times"),
        ("((a @ b)**20 @ a + b).law()", ValueError, "unknowns, and the limit is 800"),
        ("fp.algebra.hermitian(a)", TypeError, "already an expression"),
        ("fp.algebra.hermitian(np.eye(3))", ValueError, "eigvalsh"),
        ("fp.algebra.rotated(fp.Semicircle())", TypeError, r"hermitian\(law\)"),
        ("fp.algebra.rotated([1, 2])", ValueError, "2-D"),
        ("fp.algebra.gaussian(0, 1)", ValueError, "rows"),
        ("a.sample(10**6)", ValueError, "at d = 1000000"),
        ("y.sample(1)", ValueError, "d = 1 is too small"),
    ],
)
def test_bad_input(text, error, message):
    with pytest.raises(error, match=message):
        typed(text)
