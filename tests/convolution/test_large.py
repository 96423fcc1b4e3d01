"""Large spectra, and the cdf and quantiles that need no edges."""

import numpy as np
import pytest
from eight_jobs import JOBS, covariance_job
from scipy.optimize import brentq

import freeprob as fp
from freeprob._convolution import solved
from freeprob._shared import progress

MP = fp.MarchenkoPastur


@pytest.fixture
def without_edges(monkeypatch):
    monkeypatch.setattr(solved, "find_support", lambda *_: pytest.fail("it searched for the edges"))


def silverstein(spectrum, ratio, x):
    """ω above the axis with x = ω(1 + ratio·mean(t/(ω − t))), by Newton's method from far above."""
    omega = x + 1j * x
    for z in np.append(x + 1j * x * 0.7 ** np.arange(40), [x] * 5):
        shares = spectrum / (omega - spectrum)
        omega -= (omega * (1 + ratio * shares.mean()) - z) / (1 - ratio * np.mean(shares**2))
    return omega


@pytest.mark.usefixtures("without_edges")
def test_the_median_of_a_power_law_needs_no_edges():
    spectrum = np.arange(1.0, 20_001) ** -2
    law = fp.free_multiply(spectrum, MP(0.5))

    def cdf(x):
        """From the imaginary part of the log-determinant's closed form."""
        omega = silverstein(spectrum, 0.5, x)
        return 1 - (np.angle(omega - spectrum).mean() + np.angle(omega) + 2 * (x / omega).imag) / np.pi

    median = law.median()
    assert median == pytest.approx(brentq(lambda x: cdf(x) - 0.5, 5e-9, 2e-8, xtol=1e-24), rel=1e-12, abs=0)
    assert law.pdf(median) == pytest.approx(-2 / np.pi * (1 / silverstein(spectrum, 0.5, median)).imag, rel=1e-12)


@pytest.mark.usefixtures("without_edges")
def test_the_cdf_is_flat_in_gaps_and_exact_outside_without_edges():
    law = 2 * JOBS["f"].build()
    x = np.linspace(0, 30, 301)
    levels = law.cdf(x)
    place = np.searchsorted(2 * JOBS["f"].edges(), x)
    assert [np.unique(levels[place == k]).size for k in (2, 4)] == [1, 1]
    assert law.cdf([3, 10]) == pytest.approx([1 / 3, 2 / 3], abs=1e-14)
    assert set(levels[place == 0]) | set(law.sf(x[place == 6])) == {0}
    assert set(levels[place == 6]) == {1}
    assert np.diff(levels).min() == 0


def test_a_level_that_spans_a_gap_gives_its_left_end():
    assert JOBS["f"].build().ppf([1 / 3, 2 / 3]) == pytest.approx(JOBS["f"].edges()[[1, 3]], abs=1e-13)


def test_every_edge_of_a_power_law_is_found():
    job = covariance_job("", np.arange(1.0, 501) ** -2, 0.5)
    assert len(job.edges()) > 30
    assert np.ravel(job.build().intervals()) == pytest.approx(job.edges(), rel=1e-12, abs=0)


def test_a_gap_beside_a_fold_is_not_explained_away():
    job = covariance_job("", [1.0, 1.001, 2.0, 2.00002], 1e-7)
    assert np.ravel(job.build().intervals()) == pytest.approx(job.edges(), abs=1e-11)
    assert len(job.edges()) == 6


def test_a_long_computation_shows_progress_once(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    law = JOBS["d"].build()
    law.pdf(np.linspace(0.5, 2, 20_000))
    assert "Solving: 33%" in capsys.readouterr().err
    law.ppf(np.linspace(0.1, 0.9, 40_000))
    assert {line.partition(":")[0] for line in capsys.readouterr().err.splitlines()} == {"Finding quantiles"}
    law.intervals()
    assert "Finding edges" in capsys.readouterr().err
