"""Spikes, against closed forms and against data with known directions."""

import warnings

import numpy as np
import pytest
from scipy.linalg import eigvalsh_tridiagonal, toeplitz

import freeprob as fp
from freeprob import infer
from freeprob.infer._edge import FOLLOWERS, gap_quantile, gap_ratios, tracy_widom

NOISES = {
    "white": np.ones(100),
    "three levels": np.repeat([10.0, 3, 1], [40, 40, 20]),
    "Toeplitz": np.linalg.eigvalsh(toeplitz(0.7 ** np.arange(100))),
}


def drawn(variances, n, seed=0):
    return np.random.default_rng(seed).normal(size=(n, len(variances))) * np.sqrt(variances)


def quietly(samples, **options):
    with warnings.catch_warnings(action="ignore", category=infer.FitWarning):
        return infer.spikes(samples, **options)


def test_published_tracy_widom_quantiles():
    assert [tracy_widom(level) for level in (0.01, 0.05, 0.5)] == pytest.approx([2.0234, 0.9793, -1.2686], abs=1e-4)


@pytest.mark.slow
def test_the_gap_has_its_level_at_a_simulated_edge():
    rng = np.random.default_rng(1)
    ratios = []
    for _ in range(4000):  # the corner of a tridiagonal GOE matrix of size 200 (Dumitriu and Edelman)
        values = eigvalsh_tridiagonal(rng.normal(size=140) * 2**0.5, np.sqrt(rng.chisquare(199 - np.arange(139))))
        ratios.append(gap_ratios(values[::-1][: FOLLOWERS + 1])[0])
    for level in (0.3, 0.05, 0.01):
        allowed = pytest.approx(level, abs=3 * (level / 4000) ** 0.5)
        assert np.mean(np.array(ratios) > gap_quantile(level)) == allowed
        assert np.mean(np.array(ratios) > 0.8 * gap_quantile(level)) != allowed


def test_the_closed_form_over_white_noise():
    bulk = fp.MarchenkoPastur(0.5).ppf((np.arange(1999) + 0.5) / 1999)
    found = infer.spikes(eigenvalues=np.append(bulk, 3.75), n=4000)
    assert (found.count, found.white) == (1, True)
    assert [*found.sizes, *found.overlaps, found.noise_variance] == pytest.approx([3, 0.7, 1], rel=1e-3)


@pytest.mark.parametrize("n", [300, 50])
@pytest.mark.parametrize("noise", NOISES)
def test_sizes_and_overlaps_are_the_true_ones(noise, n):
    variances = NOISES[noise]
    sizes = variances.max() * np.array([24, 8])
    results = []
    for seed in range(12):
        samples = drawn(np.append(sizes, variances), n, seed)
        found = quietly(samples)
        directions = np.linalg.svd(samples - samples.mean(axis=0))[2][:2]
        assert (found.count, found.white) == (2, noise == "white")
        realised = samples[:, :2].var(axis=0, ddof=1)
        overlaps = np.sum(directions[:, :2] ** 2, axis=1)
        results.append([*found.sizes / realised, *found.overlaps / overlaps, found.noise_variance / variances.mean()])
    assert np.mean(results, axis=0) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("noise", [pytest.param(name, marks=pytest.mark.long) for name in NOISES])
def test_noise_alone_seldom_gives_a_spike_or_a_warning(noise):
    results = [quietly(drawn(NOISES[noise], 150, seed)) for seed in range(500)]
    assert np.mean([found.count > 0 for found in results]) <= (0.02 if noise == "white" else 0.05)
    assert np.mean([bool(found.warnings) for found in results]) <= 0.1


def test_the_level_is_the_rate_of_false_spikes():
    counts = [quietly(drawn(np.ones(60), 120, seed), level=0.2).count for seed in range(300)]
    assert 0.1 < np.mean(np.array(counts) > 0) < 0.25


@pytest.mark.slow
def test_student_entries_give_no_spike_without_a_warning():
    results = [quietly(np.random.default_rng(seed).standard_t(5, (100, 100))) for seed in range(200)]
    assert np.mean([found.count > 0 and not found.warnings for found in results]) <= 0.05
    assert np.mean([found.count > 0 for found in results]) > 0.05


@pytest.mark.slow
def test_a_spike_of_3_is_found_and_one_below_the_threshold_is_not():
    def rate(size):
        return np.mean([quietly(drawn(np.append(size, np.ones(399)), 400, seed)).count == 1 for seed in range(40)])

    assert rate(3) >= 0.9 > 0.1 >= rate(1.5)


@pytest.mark.parametrize("power", [1, 2])
def test_a_power_law_is_not_noise_plus_spikes(power):
    with pytest.warns(infer.FitWarning, match="not noise plus spikes"):
        assert not infer.spikes(drawn(np.arange(1, 201.0) ** -power, 400)).white


def test_a_few_unequal_features_cannot_be_judged():
    with pytest.warns(infer.FitWarning, match="too few to test"):
        infer.spikes(drawn(np.geomspace(1, 100, 6), 500))


@pytest.mark.parametrize("sizes", [(), (9, 4)])
def test_the_leading_eigenvalues_are_enough(sizes):
    samples = drawn(np.append(sizes, np.ones(100 - len(sizes))), 200)
    values = np.linalg.eigvalsh(np.cov(samples.T))
    found = infer.spikes(eigenvalues=values[-20:], n=199, p=100, trace=values.sum())
    assert found.count == len(sizes)
    assert found.noise_variance == pytest.approx(0.99, abs=0.01)
    assert found.sizes == pytest.approx(infer.spikes(samples).sizes, rel=0.005)


def test_leading_eigenvalues_of_coloured_noise_are_no_spikes():
    values = np.linalg.eigvalsh(np.cov(drawn(NOISES["three levels"], 200).T))
    found = infer.spikes(eigenvalues=values[-20:], n=199, p=100, trace=values.sum())
    assert (found.count, found.white, found.distance) == (0, False, None)
    with pytest.warns(infer.FitWarning, match="Give more eigenvalues"):
        infer.spikes(eigenvalues=values[-3:], n=199, p=100, trace=values.sum())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"p": 50, "trace": 4}, "trace must be the sum of all p eigenvalues, from 5 to 101"),
        ({"p": 50, "trace": 200}, "trace must be the sum"),
        ({"trace": 50}, "give p="),
        ({"level": 0}, "level must be between"),
        ({"level": 0.95}, "level must be between"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        infer.spikes(eigenvalues=[3, 2], n=100, **arguments)
