"""The estimated population, against the one that the samples were drawn from."""

import pickle
import warnings

import numpy as np
import pytest
from sklearn.datasets import load_digits

import freeprob as fp
from freeprob import infer
from freeprob.infer._forward import Forward

LEVELS = np.repeat([10.0, 3, 1], [80, 80, 40])
QUANTILES = (np.arange(200) + 0.5) / 200


def drawn(variances, n, seed=0):
    return np.random.default_rng(seed).normal(size=(n, len(variances))) * np.sqrt(variances)


def wasserstein(values, truth):
    return np.abs(np.sort(values) - np.sort(truth)).mean() / np.mean(truth)


def dimension(values, ridges):
    return np.sum(values / (values + np.reshape(ridges, (-1, 1))), axis=1)


@pytest.mark.parametrize("n", [600, 200, 100])
def test_the_forward_map_is_the_free_product(n):
    law = fp.free_multiply(LEVELS, fp.MarchenkoPastur(200 / n))
    expected = law.ppf(QUANTILES[-min(n, 200) :])
    assert wasserstein(Forward(LEVELS[::-1], n).eigenvalues, expected) < 0.002
    assert wasserstein(Forward(1.02 * LEVELS[::-1], n).eigenvalues, expected) > 0.01


def test_a_noiseless_spectrum_gives_its_population():
    values = fp.free_multiply(LEVELS, fp.MarchenkoPastur(1 / 3)).ppf(QUANTILES)
    assert wasserstein(infer.population(eigenvalues=values, n=600).eigenvalues, LEVELS) < 0.003


def test_the_dimension_of_white_noise():
    fit = infer.population(eigenvalues=fp.MarchenkoPastur(0.5).ppf(QUANTILES), n=400)
    assert fit.effective_dimension(1) == pytest.approx(100, rel=1e-4)
    assert fit.effective_dimension([[0.25], [3]]) == pytest.approx(np.array([[160], [50]]), rel=1e-3)


@pytest.mark.parametrize("n", [600, 201, 200, 100])
@pytest.mark.parametrize(
    "truth", [np.geomspace(30, 1, 200), np.append([20, 8, 4], np.ones(197))], ids=["smooth", "spiked"]
)
def test_it_is_near_the_truth_where_the_sample_is_not(truth, n):
    samples = drawn(truth, n) + 5
    fit = infer.population(samples)
    values, vectors = np.linalg.eigh(np.cov(samples.T))
    others = [infer.population(drawn(truth, n, seed)) for seed in (1, 2, 3)]
    assert np.mean([wasserstein(each.eigenvalues, truth) for each in (fit, *others)]) < wasserstein(values, truth) / 3
    assert fit.eigenvalues.sum() == pytest.approx(values.sum())

    ridge = 2 * truth.mean()
    assert fit.effective_dimension(ridge) == pytest.approx(dimension(truth, ridge)[0], rel=0.02)
    assert dimension(values, ridge) != pytest.approx(dimension(truth, ridge), rel=0.02)

    oracle = vectors * (truth @ vectors**2) @ vectors.T
    assert np.linalg.norm(fit.covariance - oracle) < 0.25 * np.linalg.norm(np.cov(samples.T) - oracle)
    assert np.linalg.eigvalsh(fit.covariance)[0] > 0.5


def test_with_very_many_samples_the_sample_is_the_population():
    values = np.geomspace(100, 1, 300)
    assert wasserstein(infer.population(eigenvalues=values, n=10**9).eigenvalues, values) < 1e-4


def test_a_weak_spike_is_in_the_spectrum():
    truth = np.append(4, np.ones(399))
    assert infer.population(drawn(truth, 300)).eigenvalues[:2] == pytest.approx([4, 1], rel=0.2)


@pytest.mark.parametrize("n", [60, 20])
@pytest.mark.parametrize("unit", [1e-9, 3e20])
def test_results_scale_with_the_units(n, unit):
    samples = drawn(np.append(30, np.geomspace(4, 1, 39)), n)
    fit, scaled = infer.population(samples), infer.population(unit * samples)
    np.testing.assert_allclose(scaled.eigenvalues, unit**2 * fit.eigenvalues, rtol=1e-10)
    np.testing.assert_allclose(scaled.covariance / unit**2, fit.covariance, atol=1e-10)
    assert scaled.effective_dimension(5 * unit**2) == pytest.approx(fit.effective_dimension(5), rel=1e-10)
    np.testing.assert_allclose(infer.spikes(unit * samples).sizes, unit**2 * infer.spikes(samples).sizes, rtol=1e-10)


@pytest.mark.parametrize("n", [60, 20])
def test_centring_costs_one_degree_of_freedom(n):
    samples = drawn(np.geomspace(4, 1, 40), n)
    values = np.linalg.eigvalsh(np.cov(samples.T))
    fit = infer.population(samples + 1e3)
    assert (fit.n, infer.population(samples, centre=False).n) == (n - 1, n)
    np.testing.assert_allclose(infer.population(eigenvalues=values, n=n - 1).eigenvalues, fit.eigenvalues, rtol=1e-7)
    without_zeros = infer.population(eigenvalues=values[1 - n :], n=n - 1, p=40)
    np.testing.assert_allclose(without_zeros.eigenvalues, fit.eigenvalues, rtol=1e-7)


def test_the_spectrum_at_another_size():
    fit = infer.population(drawn(LEVELS, 300))
    values = np.linalg.eigvalsh(np.cov(drawn(LEVELS, 1000, seed=1).T))
    assert wasserstein(fit.sample_law(999).ppf(QUANTILES), values) < 0.04
    assert wasserstein(fit.sample_law(299).ppf(QUANTILES), values) > 0.2


def test_the_law_has_the_scales_that_the_manual_gives():
    fit = infer.population(drawn(LEVELS, 600))
    assert fp.ridge_risk(fit.law, 0.5, 1).risk == pytest.approx(fp.ridge_risk(LEVELS, 0.5, 1).risk, rel=0.01)
    many = fp.Discrete.from_data(drawn(LEVELS, 400, seed=1))
    expected = fp.effective_dimension(many, 2, 2, 400)
    assert fp.effective_dimension(400 * fit.sample_law(400), 2, 2, 400) == pytest.approx(expected, rel=0.01)
    assert fp.effective_dimension(fit.law, 2, 0, 3) == pytest.approx(fit.effective_dimension(3) / 200, rel=0.005)


def test_figures_that_extrapolate_say_so():
    fit = infer.population(drawn(np.ones(200), 101))
    with pytest.warns(infer.FitWarning, match="extrapolates at ridges below"):
        dimensions = fit.effective_dimension(np.geomspace(0.01, 10, 200))
    assert dimensions[0] == pytest.approx(200 / 1.01, rel=0.02)
    assert np.all(np.diff(dimensions) <= 0)
    with pytest.warns(infer.FitWarning, match="n = 400 extrapolates"):
        fit.sample_law(400)
    assert fit.sample_law(50).cdf(0) == pytest.approx(0.75)


def test_120_digits_predict_the_dimension_of_all():
    data = load_digits().data
    ridges = np.array([1.3, 4.3, 14])  # they keep two thirds, a half and a third
    truth = dimension(np.linalg.eigvalsh(np.cov(data.T)), ridges)
    subsets = [np.random.default_rng(seed).choice(data, 120, replace=False) for seed in range(10)]
    with warnings.catch_warnings(action="ignore", category=infer.FitWarning):
        ours = np.array([infer.population(subset).effective_dimension(ridges) for subset in subsets])
    plain = np.array([dimension(np.linalg.eigvalsh(np.cov(subset.T)), ridges) for subset in subsets])
    assert np.abs(ours / truth - 1).mean(axis=0).max() < 0.03 < np.abs(plain / truth - 1).mean(axis=0).min()


def test_many_features_need_no_square_matrix():
    fit = infer.population(drawn(np.ones(50_000), 30))
    assert np.median(fit.eigenvalues) == pytest.approx(1, rel=0.05)
    with pytest.raises(ValueError, match=r"the covariance has the shape .* over the limit"):
        _ = fit.covariance


def test_a_fit_can_be_pickled():
    fit = infer.population(drawn(LEVELS[::10], 50))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).covariance, fit.covariance)
