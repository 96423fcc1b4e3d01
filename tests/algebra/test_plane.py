"""Brown measures, against closed forms."""

import numpy as np
import pytest
from algebra_cases import density_error, plane_cases, semicircles

import freeprob as fp
from freeprob.algebra import gaussian, haar_unitary, hermitian, rotated

CASES = plane_cases()
AXIS = np.linspace(-2, 2, 32)
GRID = (AXIS + 1j * AXIS[:, None]).ravel()
RAY = np.exp(0.3j)


@pytest.mark.long
@pytest.mark.parametrize("name", CASES)
def test_acceptance(name):
    expression, inside, pdf = CASES[name]
    measure = expression.brown_measure()
    assert density_error(measure.pdf(GRID), pdf(GRID) * inside(GRID) / np.pi) < 1e-6
    assert measure.atoms()[0].size == 0

    border = measure.boundary()[:, None] + 1e-4 * np.exp(2j * np.pi * np.arange(8) / 8)
    assert len(border) > 50
    assert (inside(border).any(axis=1) & ~inside(border).all(axis=1)).all()


def test_the_density_is_sharp_beside_its_border_and_a_pole():
    measure = (gaussian() @ gaussian()).brown_measure()
    radii = np.array([1e-5, 1e-3, 1 - 1e-3, 1 - 1e-6])
    assert measure.pdf(radii * RAY) == pytest.approx(1 / (2 * np.pi * radii), rel=1e-6)
    assert measure.pdf([(1 + 1e-6) * RAY, 1e300, 0]).tolist() == [0, 0, np.inf]
    assert measure.contains([0, 1e-12, 0.5j, 1.001]).tolist() == [True, True, True, False]


def test_an_atom_is_reported_beside_the_density():
    """A truncated unitary (Życzkowski and Sommers)."""
    measure = (hermitian([0, 1]) @ haar_unitary() + 2j).brown_measure()
    np.testing.assert_allclose(measure.atoms(), ([2j], [0.5]), rtol=0, atol=1e-8)
    radii = np.array([1e-3, 0.03, 0.7])
    assert measure.pdf(2j + radii * RAY) == pytest.approx(0.5 / np.pi / (1 - radii**2) ** 2, abs=1e-6)
    assert measure.contains([2j, 2j + 1e-15, 0]).tolist() == [True, True, False]
    with pytest.raises(fp.ConvergenceError, match="too near a singular point"):
        measure.pdf(2j + 1e-9)


@pytest.mark.slow
def test_a_nilpotent_is_one_atom():
    p = hermitian([0, 1])
    measure = (p @ gaussian() @ (1 - p)).brown_measure()
    np.testing.assert_allclose(measure.atoms(), ([0], [1]))
    assert measure.pdf(0.1) == 0


@pytest.mark.long
def test_a_turned_matrix_fills_a_single_ring():
    """Its radii are the harmonic and the ordinary root mean square of the singular values (Haagerup and Larsen)."""
    radii = np.abs(rotated(np.diag([1, 2])).brown_measure().boundary())
    assert np.unique(radii.round(4)) == pytest.approx([1.6**0.5, 2.5**0.5], abs=1e-4)


@pytest.mark.slow
def test_the_hole_of_a_ring_is_empty():
    measure = rotated(np.random.default_rng(0).normal(size=(50, 50)) / 50**0.5).brown_measure()
    assert measure.contains([0, 0.03, 0.5]).tolist() == [False, False, True]


@pytest.mark.slow
def test_faint_noise_makes_a_disc_of_each_eigenvalue():
    measure = (hermitian([-1, 1]) + 0.03 * gaussian()).brown_measure()
    assert measure.pdf([-1, 0, 1]) == pytest.approx(np.array([1, 0, 1]) / (np.pi * 0.03**2), rel=1e-3)


def test_an_inverse_moves_the_density_by_its_jacobian():
    measure = (gaussian() + 2).inv().brown_measure()
    z = 1 / (2 + 0.9 * RAY ** np.arange(10))
    assert measure.pdf(z) == pytest.approx(np.abs(z) ** -4 / np.pi, rel=1e-6)


@pytest.mark.long
@pytest.mark.parametrize(
    "expression",
    [
        haar_unitary(),
        hermitian([0, 1]) + 1j * hermitian([0, 1]),
        (1 + 1j) * semicircles(1)[0],
        (p := hermitian([0] * 19 + [1])) @ (5 + (1 + 1j) * p @ semicircles(1)[0]) @ p + (1 - p) @ gaussian() @ (1 - p),
    ],
    ids=["a circle", "a hyperbola", "a slanted line", "a light segment beside a disc"],
)
def test_mass_on_a_curve_is_refused(expression):
    with pytest.raises(fp.ConvergenceError, match="lies on a curve"):
        expression.brown_measure()


@pytest.mark.slow
def test_the_plot_shows_the_eigenvalues_and_the_atom(tmp_path):
    expression = gaussian(2, 1) @ gaussian(1, 2)
    eigenvalues = np.linalg.eigvals(expression.sample(40, seed=0))
    axes = expression.brown_measure().plot(tmp_path / "plane.png", eigenvalues=eigenvalues).axes[0]
    lines = {line.get_label(): line.get_xydata() @ [1, 1j] for line in axes.lines}
    assert lines["eigenvalues"] == pytest.approx(eigenvalues)
    assert lines["atoms, with masses"] == pytest.approx([0])
    assert (tmp_path / "plane.png").stat().st_size
