"""The verdict's statistics, on made-up simulations whose limit is known."""

import numpy as np
import pytest

from freeprob._verification.verdict import judge

SIZES = [16, 32, 64, 128]


def verdict_on(rng, prediction, values=20):
    d, stderrs = np.array(SIZES)[:, None], np.full((4, values), 1e-3)
    means = 0.5 - 0.6 / d + 2 / d**2 + stderrs * rng.standard_normal(stderrs.shape)
    parameters, trials = {"x": np.arange(values)}, np.full(stderrs.shape, 500)
    return judge("y", parameters, np.full(values, prediction), SIZES, trials, means, stderrs, 0.0, 0.1)


def test_the_level_holds_over_many_comparisons_and_an_error_is_caught():
    rng = np.random.default_rng(0)
    assert np.mean([not verdict_on(rng, 0.5) for _ in range(500)]) <= 0.1
    assert not any(verdict_on(rng, 0.51) for _ in range(50))


def test_the_fit_recovers_the_limit_and_the_bias():
    verdict = verdict_on(np.random.default_rng(1), 0.5, values=4000)
    assert verdict.extrapolated.mean() == pytest.approx(0.5, abs=1e-4)
    assert verdict.bias.mean() == pytest.approx(-0.6, abs=0.01)
    assert verdict.error.min() == pytest.approx(verdict.extrapolated.std(), rel=0.05)  # where truncation adds nothing


def test_the_table_and_the_plot_show_the_outcome(tmp_path):
    verdict = verdict_on(np.random.default_rng(0), 0.6, values=3)
    assert "FAILED: 0 of 3 agree" in str(verdict)
    assert "FAILED" in verdict.plot(tmp_path / "verdict.png").get_suptitle()
    assert (tmp_path / "verdict.png").read_bytes().startswith(b"\x89PNG")
