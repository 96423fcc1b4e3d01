"""Sampled matrices, the verdict on a law, and its plot."""

import numpy as np
import pytest
from scipy.stats import ortho_group

import freeprob as fp

MP = fp.MarchenkoPastur
SUM = fp.free_add([-1, 1], fp.Uniform(-1, 1))
PROJECTIONS = fp.free_multiply(fp.Discrete([0, 1], [0.3, 0.7]), fp.Discrete([0, 1], [0.4, 0.6]))


@pytest.mark.long
@pytest.mark.parametrize(
    "law",
    [
        fp.free_multiply(fp.Semicircle(), MP(1)),
        fp.free_add(fp.mixture([fp.FussCatalan(3), 1 - 2 * SUM]), [0, 1]),
        fp.free_add_power([0, 1], 3.3),
    ],
    ids=["signed product", "mixture", "fractional power"],
)
def test_a_true_law_passes_and_one_stretched_by_five_percent_fails(law):
    verdict = fp.verify_law(law, sizes=[40, 60, 100], trials=200)
    assert verdict.passed
    assert not verdict.against(1.05 * law)


def test_compression_is_the_corner_of_a_matrix():
    rows = ortho_group.rvs(600, random_state=0)[:240]
    values = np.linalg.eigvalsh(rows * np.repeat([0, 1, 5], 200) @ rows.T)
    ranks = (np.arange(240) + 0.5) / 240
    assert abs(fp.free_compress([0, 1, 5], 0.4).cdf(values) - ranks).max() < 0.015
    assert abs(fp.free_compress([0, 1, 5], 0.5).cdf(values) - ranks).max() > 0.03


def test_samples_have_the_atoms_and_depend_on_the_seed_alone():
    values = fp.sample_eigenvalues(PROJECTIONS, 40, trials=50)
    assert [np.isclose(values, atom, atol=1e-12, rtol=0).mean() for atom in (0, 1)] == [0.4, 0.3]
    assert fp.sample_eigenvalues(PROJECTIONS, 40, trials=7, memory=2e5) == pytest.approx(values[:7], abs=1e-13)
    assert abs(fp.sample_eigenvalues(PROJECTIONS, 40, seed=1) - values[0]).max() > 1e-3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fp.sample_eigenvalues(fp.FussCatalan(1.5), 8), "fractional multiplicative power"),
        (lambda: fp.sample_eigenvalues(SUM, 10**6), "memory budget"),
        (lambda: fp.sample_eigenvalues(SUM, 100, trials=10**9), "half of memory"),
        (lambda: fp.verify_law(MP(1)), "holds no free convolution"),
        (lambda: fp.verify_law(SUM, width=0), "width must be positive"),
        (lambda: fp.verify_law(fp.free_add(fp.Discrete([0, 9], [999, 1]), MP(1)), sizes=[8, 16, 32]), "too small"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_plot_shows_density_atoms_and_histogram(tmp_path):
    values = fp.sample_eigenvalues(PROJECTIONS, 40, trials=50)
    density, atoms = fp.plot_law(PROJECTIONS, tmp_path / "law.png", eigenvalues=values).axes
    x, y = density.lines[0].get_data()
    heights, bins, _ = density.patches[0].get_data()
    assert [np.trapezoid(y, x), heights @ np.diff(bins)] == pytest.approx([0.3, 0.3], abs=1e-3)
    np.testing.assert_allclose([line.get_ydata() for line in atoms.lines], [[0.4, 0.3]] * 2)
    assert (tmp_path / "law.png").read_bytes().startswith(b"\x89PNG")
