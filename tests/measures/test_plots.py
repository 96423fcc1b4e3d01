"""What `plot_law` chooses by default."""

import numpy as np
import pytest

import freeprob as fp

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(2, 384, 384)) / 384**0.5
BULK = fp.MarchenkoPastur(0.5).ppf((np.arange(381) + 0.5) / 381)


def squares(matrix):
    return np.linalg.svd(matrix, compute_uv=False) ** 2


def on_screen(axes, x):
    """As shares of the axis."""
    return (axes.transScale + axes.transLimits).transform(np.column_stack([x, np.zeros(len(x))]))[:, 0]


def test_a_product_over_many_decades_fills_its_axes():
    values = squares(A @ B)
    (axes,) = fp.plot_law(fp.free_multiply(squares(A), squares(B)), eigenvalues=values).axes
    assert axes.get_xscale() == "log"
    assert axes.patches[0].get_data().values.max() > axes.get_ylim()[1] / 2


def test_hundreds_of_eigenvalues_are_a_histogram_and_a_heavy_atom_keeps_its_stem():
    density, atoms = fp.plot_law(np.append(BULK, np.zeros(127))).axes
    heights, bins, _ = density.patches[0].get_data()
    assert 10 <= heights.size <= 40
    assert heights @ np.diff(bins) == pytest.approx(0.75)
    np.testing.assert_array_equal(atoms.lines[0].get_data(), [[0], [0.25]])


@pytest.mark.parametrize("spikes", [[20, 60, 300], [-500, 40, 900]])
def test_a_bulk_and_its_far_spikes_are_both_visible(spikes):
    (axes,) = fp.plot_law(np.append(BULK, spikes)).axes
    assert np.ptp(on_screen(axes, BULK)) > 0.1
    marks = axes.collections[0].get_offsets()[:, 0]
    assert marks.tolist() == spikes
    assert np.all(np.abs(on_screen(axes, marks) - 0.5) < 0.5)
    assert np.ptp(on_screen(fp.plot_law(np.append(BULK, spikes), log=False).axes[0], BULK)) < 0.01


def test_a_pole_is_cut_off_on_a_linear_axis():
    (axes,) = fp.plot_law(fp.MarchenkoPastur(1)).axes
    assert axes.get_xscale() == "linear"
    assert 1 < axes.get_ylim()[1] < 5


def test_a_few_stems_over_many_decades_are_spread_out():
    assert fp.plot_law(np.logspace(-8, 0, 20)).axes[0].get_xscale() == "log"


@pytest.mark.parametrize("count", [1, 100])
def test_one_repeated_value_off_the_stems(count):
    density, _ = fp.plot_law([0, 1], eigenvalues=[0, 1, *[1.01] * count]).axes
    heights, bins, _ = density.patches[0].get_data()
    assert heights @ np.diff(bins) == pytest.approx(count / (count + 2))
