"""The verdict's statistics, on samplers whose means are known at every size and are no polynomials in 1/d."""

import numpy as np
import pytest
from scipy.linalg import eigvalsh_tridiagonal

import freeprob as fp

SIZES = [16, 32, 64, 128]


def inverse_variances(values):
    """1/s² from d/2 normals each. It is skewed, and its mean is d/(d − 4) = 1 + 4/d + 16/d² + …."""
    return fp.Model(np.ones(values), lambda rng, d: d / 2 / rng.chisquare(d / 2, values))


def test_the_level_holds_over_many_comparisons_and_an_error_is_caught():
    verdicts = [fp.verify(inverse_variances(20), sizes=SIZES, trials=16, level=0.1, seed=seed) for seed in range(100)]
    assert np.mean([verdict.pvalue < 0.1 for verdict in verdicts]) <= 0.1
    assert all(verdict.against(1.5).pvalue < 0.1 for verdict in verdicts)


def test_the_fit_recovers_the_limit_and_the_bias_and_its_error_covers_both_noise_and_truncation():
    verdict = fp.verify(inverse_variances(4000), sizes=SIZES, trials=64)
    assert verdict.means[-1].mean() == pytest.approx(128 / 124, abs=1e-3)
    assert verdict.extrapolated.mean() == pytest.approx(1, abs=4e-3)
    assert verdict.bias.mean() == pytest.approx(4, abs=0.4)
    assert verdict.error.min() < 1.05 * verdict.extrapolated.std() < 1.05 * verdict.error.mean()


def test_without_noise_the_error_still_covers_the_terms_left_out():
    verdict = fp.verify(fp.Model(np.e, lambda rng, d: (1 + 1 / d) ** d), sizes=SIZES, trials=8)
    assert 1e-6 < abs(verdict.extrapolated - np.e) < verdict.error < 1e-3
    assert not verdict.against(2.72)


def test_a_slower_rate_is_fitted_in_its_own_series():
    def gap(rng, d):
        return 2 - 1.2 * d ** (-1 / 3) + 1e-4 * rng.normal()

    assert not fp.verify(fp.Model(2, gap), trials=32)
    verdict = fp.verify(fp.Model(2, gap, rate=1 / 3), trials=32)
    assert (verdict.passed, verdict.bias) == (True, pytest.approx(-1.2, abs=0.02))


@pytest.mark.parametrize(
    ("prediction", "last_line"),
    [
        (0, "PASSED: 1 of 1 agree within ±0."),
        ([1, 1, 1], "FAILED: 0 of 3 agree"),
        ([[0, 0], [0, 1j]], "FAILED: 3 of 4 agree"),
    ],
)
def test_the_table_and_the_plot_show_the_outcome(prediction, last_line, tmp_path):
    verdict = fp.verify(fp.Model(prediction, lambda rng, d: rng.normal(size=np.shape(prediction)) / d), trials=32)
    assert last_line in str(verdict)
    assert "A smaller error goes unseen" in str(verdict)
    assert last_line[:6] in verdict.plot(tmp_path / "verdict.png").get_suptitle().upper()
    assert (tmp_path / "verdict.png").read_bytes().startswith(b"\x89PNG")


def test_a_loose_verdict_is_inconclusive_and_says_what_to_raise():
    model = fp.Model(1, lambda rng, d: 1 + rng.normal())
    verdict = fp.verify(model, trials=8)
    assert (verdict.passed, verdict.conclusive, verdict.pvalue > verdict.level) == (False, False, True)
    assert "INCONCLUSIVE" in str(verdict)
    assert str(verdict).endswith("Raise trials.")
    assert (verdict.against(50).passed, verdict.against(50).conclusive) == (False, True)
    with pytest.raises(AssertionError, match="are inconclusive"):
        fp.testing.assert_verified(model, trials=8)
    assert fp.verify(model)
    assert "Raise sizes" in str(fp.verify(fp.Model(1, lambda rng, d: 1 + 9000 / d**2), trials=8))


@pytest.mark.parametrize(
    "sample",
    [lambda rng, d: rng.normal(), lambda rng, d: 1 / d + 9 / d**2, lambda rng, d: 0, lambda rng, d: 50 / d**3],
    ids=["noisy", "without noise", "exactly", "falling fast"],
)
def test_a_true_claim_of_zero_passes(sample):
    verdict = fp.verify(fp.Model(0, sample))
    assert (verdict.passed, verdict.conclusive, verdict.against(0.5).passed) == (True, True, False)


@pytest.mark.parametrize("bias", [lambda d: -(d ** (-2 / 3)), lambda d: 1 / np.log(d), lambda d: 0.01 * (d % 3)])
def test_means_that_do_not_follow_the_series_are_inconclusive(bias):
    verdict = fp.verify(fp.Model(2, lambda rng, d: 2 + bias(d) + 1e-4 * rng.normal()), trials=32)
    assert (verdict.passed, verdict.conclusive, verdict.against(100).conclusive) == (False, False, True)
    assert "The fit is poor" in str(verdict)


@pytest.mark.long
def test_the_largest_eigenvalue_of_a_goe_converges_at_its_own_rate():
    def largest(rng, d):  # of Dumitriu and Edelman's tridiagonal matrix, which has a GOE's eigenvalues
        beside = rng.chisquare(np.arange(d - 1, 0, -1)) ** 0.5
        return eigvalsh_tridiagonal(2**0.5 * rng.normal(size=d), beside, "i", (d - 1, d - 1))[0] / d**0.5

    verdict = fp.verify(fp.Model(2, largest, rate=2 / 3))
    assert (verdict.passed, verdict.against(2.1).passed) == (True, False)
    assert "The fit is poor" in str(fp.verify(fp.Model(2, largest), sizes=[4, 8, 16, 32, 64, 512], trials=512))


def test_a_failure_while_the_means_drift_points_to_the_rate():
    model = fp.Model(0, lambda rng, d: abs(rng.normal(size=d).mean()))
    assert "give Model(rate=)" in str(fp.verify(model))
    assert fp.verify(fp.Model(0, model.sample, rate=1 / 2))
    assert "rate" not in str(fp.verify(fp.Model(0.6, lambda rng, d: rng.random(d).mean())))


def test_rows_are_records():
    verdict = fp.verify(fp.Model([1, 3], lambda rng, d: [1, 2]), trials=8)
    assert [(row["index"], row["extrapolated"], row["agrees"]) for row in verdict.rows] == [(0, 1, True), (1, 2, False)]
