"""Trials that share their generators under signs, and their control variates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import freeprob as fp
from freeprob._montecarlo.tally import Tally

GAMMA = [1e-2, 0.3, 10]


@pytest.mark.long
@pytest.mark.parametrize(
    ("nu", "ensemble"),
    [(fp.FreePoisson(1), "orthogonal"), ([1, 4], "unitary"), (fp.FreePoisson(0.5), "gaussian"), ([1, 4], "hadamard-2")],
)
def test_the_mean_is_that_of_independent_trials_even_at_a_tiny_size(nu, ensemble):
    """At d = 4 a wrong mean of a control, or a wrong sign pattern, would be many errors away."""
    setting, options = (nu, [[2], [3], [8]], [[3], [2], [1]], GAMMA), {"d": 4, "trials": 20_000}
    ours = fp.simulate(fp.models.effective_dimension(*setting, ensemble=ensemble), **options)
    plain = fp.simulate_effective_dimension(*setting, ensemble=ensemble, **options)
    errors = np.hypot(ours.stderr, plain.stderr)
    assert np.max(abs(ours.mean - plain.mean) / errors) < 3.5
    assert np.max(abs(1.02 * ours.mean - plain.mean) / errors) > 7


@pytest.mark.long
@pytest.mark.parametrize("trials", [16, 150])
def test_the_error_bars_are_honest_and_smaller(trials):
    model = fp.models.effective_dimension(fp.FreePoisson(1), [[2], [16]], [[4], [2]], GAMMA)
    runs = [fp.simulate(model, 8, trials=trials, seed=seed) for seed in range(200)]
    spread = np.var([run.mean for run in runs], axis=0, ddof=1)
    reported = np.mean([run.stderr**2 for run in runs], axis=0)
    assert_allclose(spread / reported, 1, atol=0.3)
    plain = fp.simulate_effective_dimension(fp.FreePoisson(1), 2, 4, GAMMA, d=8, trials=4000)
    assert np.all(reported[0] * trials < 0.8 * plain.stderr**2 * 4000)


@pytest.mark.parametrize("rows", [40, 43])
def test_the_standard_error_is_that_of_the_groups_however_the_rows_arrive(rows):
    values = np.random.default_rng(0).normal(size=(rows, 2)) + np.arange(rows)[:, None] // 4
    tally = Tally(4)
    for chunk in np.split(values, [1, 3, 17]):
        tally.add(chunk)
    sums = np.add.reduceat(values - values.mean(axis=0), np.arange(0, rows, 4))
    expected = np.sqrt((sums**2).sum(axis=0) * len(sums) / (len(sums) - 1)) / rows
    assert_allclose(tally.mean_and_stderr(), [values.mean(axis=0), expected])
    assert np.all(expected > 1.5 * values.std(axis=0) / rows**0.5)


@pytest.mark.long
def test_a_verdict_counts_groups_and_not_trials():
    model = fp.models.effective_dimension(fp.FreePoisson(1), [1, 64], 1, 0.3)
    alone, shared = fp.verify(model, sizes=[4, 6, 8], trials=512).freedom
    assert shared <= 7 + 10 + 15 < 511 <= alone


def test_a_word_of_length_zero_leaves_the_data_alone():
    plain = np.mean([1 / 1.3, 4 / 4.3])
    assert fp.effective_dimension([1, 4], 5, 0, 0.3) == pytest.approx(plain)
    assert fp.effective_dimension([1, 4], 5, 0, "0.3", dps=20, ensemble="gaussian") == pytest.approx(plain)
    assert fp.effective_dimension([1, 4], 2, 0, 0.3, ensemble="hadamard-1") == pytest.approx(plain)
    assert fp.jax_effective_dimension([1.0, 4.0], 5, 0, 0.3) == pytest.approx(plain)
    assert fp.simulate(fp.models.effective_dimension([1, 4], 5, 0, 0.3), 4).mean == pytest.approx(plain)
    assert fp.simulate_effective_dimension([1, 4], 5, 0, 0.3, d=4).mean == pytest.approx(plain)
    assert fp.frp_kernel_law([1, 4], 5, 0).atoms()[0].tolist() == [1, 4]
    assert fp.exact.frp_kernel_moment(3, 5, 0, 1) == 5
