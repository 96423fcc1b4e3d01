"""Spikes, against closed forms and against data with known directions."""

import warnings

import numpy as np
import pytest
from scipy.linalg import eigvalsh_tridiagonal, toeplitz
from scipy.stats import ks_1samp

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


@pytest.mark.parametrize("count", [0, 1])
def test_among_a_few_unequal_features_only_a_large_spike_counts(count):
    with pytest.warns(infer.FitWarning, match="too few eigenvalues"):
        assert infer.spikes(drawn(np.append(np.geomspace(1, 10, 8), [1e3] * count), 500)).count == count


@pytest.mark.parametrize(("n", "p", "count", "size"), [(50, 2000, 10, 500), (500, 100, 17, 50), (1000, 20, 7, 50)])
def test_many_strong_factors(n, p, count, size):
    found = infer.spikes(drawn(np.repeat([size, 1], [count, p - count]), n))
    assert (found.count, found.white) == (count, True)
    assert found.noise_variance == pytest.approx(1, abs=0.03)


def test_a_huge_spike_does_not_round_the_noise_away():
    found = infer.spikes(drawn(np.append([1e20, 1e18], np.ones(50)), 200))
    assert (found.count, found.noise_variance) == (2, pytest.approx(1, abs=0.03))


def test_the_distance_is_to_the_fitted_noise():
    values = np.linalg.eigvalsh(np.cov(drawn(NOISES["three levels"], 300).T))
    expected = fp.free_multiply(infer.population(eigenvalues=values, n=299).law, fp.MarchenkoPastur(100 / 299))
    distance = infer.spikes(eigenvalues=values, n=299).distance
    assert distance == pytest.approx(ks_1samp(values, expected.cdf).statistic, abs=0.002)


@pytest.mark.parametrize("sizes", [(), (9, 4)])
def test_the_leading_eigenvalues_are_enough(sizes):
    samples = drawn(np.append(sizes, np.ones(100 - len(sizes))), 200)
    values = np.linalg.eigvalsh(np.cov(samples.T))
    found = infer.spikes(eigenvalues=values[-20:], n=199, p=100, trace=values.sum())
    assert found.count == len(sizes)
    assert found.noise_variance == pytest.approx(0.99, abs=0.01)
    assert found.sizes == pytest.approx(infer.spikes(samples).sizes, rel=0.005)


@pytest.mark.parametrize(
    ("noise", "count", "given"), [("three levels", 0, 20), ("white", 20, 20), ("Toeplitz", 15, 25)]
)
def test_leading_eigenvalues_that_show_too_little_of_the_noise(noise, count, given):
    values = np.linalg.eigvalsh(np.cov(drawn(np.append([200] * count, NOISES[noise]), 400).T))
    with pytest.warns(infer.FitWarning, match="Give them all"):
        found = infer.spikes(eigenvalues=values[-given:], n=399, p=values.size, trace=values.sum())
    assert (found.count, found.white, found.distance) == (count, False, None)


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
