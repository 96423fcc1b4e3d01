"""Data as users bring it: what is ordinary, what draws a warning, and what is refused."""

import re
import warnings

import numpy as np
import pytest
from scipy import sparse

from freeprob import infer


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def warned(samples, match, **options):
    with pytest.warns(infer.FitWarning) as caught:
        fit = infer.population(samples, **options)
    assert re.search(match, "\n".join(fit.warnings))
    assert fit.warnings == tuple(str(warning.message) for warning in caught)
    assert caught[0].filename == __file__
    return fit


@pytest.mark.parametrize("rows", [100, 20])
def test_constant_and_repeated_columns(rows):
    samples = normal(rows, 40)
    fit = infer.population(np.column_stack([samples, samples[:, 0], np.full(rows, 0.1)]))
    merged = infer.population(samples * np.append(2**0.5, np.ones(39)))
    np.testing.assert_allclose(fit.eigenvalues, np.append(merged.eigenvalues, [0, 0]), rtol=1e-8)
    np.testing.assert_allclose(fit.covariance[1:40, 1:40], merged.covariance[1:, 1:], atol=1e-8)
    np.testing.assert_array_equal(fit.covariance[0], fit.covariance[40])
    assert fit.covariance[0, 0] == pytest.approx(merged.covariance[0, 0] / 2)
    assert not fit.covariance[41].any()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_dependent_columns_are_a_null_space(dtype):
    frame = np.linalg.qr(normal(30, 20, seed=1))[0].T
    fit = infer.population((normal(200, 20) @ frame).astype(dtype))
    assert fit.eigenvalues == pytest.approx(np.repeat([1, 0], [20, 10]), abs=0.15)
    assert np.sum(fit.eigenvalues == 0) == 10


def test_repeated_rows_are_named_and_are_no_null_space():
    samples = normal(30, 60)
    fit = warned(np.vstack([samples, samples[:5]]), r"repeated rows: rows 30, 31, 32, 33, 34 .* equals row 0")
    assert fit.n == 29
    assert np.linalg.eigvalsh(fit.covariance)[0] > 0.5


def test_a_repeat_does_not_hide_an_outlier():
    samples = normal(200, 20)
    samples[17] *= 30
    samples[5] = samples[4]
    long, repeated = warned(samples, "rows").warnings
    assert "row 17" in long
    assert "row 5" in repeated


@pytest.mark.parametrize(
    ("copied", "noise", "rows"), [(1, 1e-3, "rows 0, 99"), (1, 0.1, "rows 0, 99"), (0, 0, "row 99")]
)
def test_a_nearly_dependent_row_among_many_features(copied, noise, rows):
    samples = normal(100, 200)
    samples[-1] = copied * samples[0] + noise * samples[-1]
    fit = warned(samples, f"nearly repeat others: see {rows} ")
    assert np.abs(fit.eigenvalues - 1).mean() < 0.1
    assert np.linalg.eigvalsh(fit.covariance)[0] > 0.8


def test_rows_of_few_digits_may_repeat():
    assert infer.population(np.random.default_rng(0).integers(2, size=(500, 6))).warnings == ()


def test_residuals_have_fewer_degrees_of_freedom():
    samples, regressors = normal(40, 80), normal(40, 10, seed=1)
    residuals = samples - regressors @ np.linalg.lstsq(regressors, samples)[0]
    assert infer.population(residuals, n=30).eigenvalues.mean() == pytest.approx(0.99, abs=0.04)
    fit = warned(residuals, "samples depend on each other.*give n = 30")
    assert fit.eigenvalues[-1] > 0


def test_a_rank_near_n_may_be_a_regression_with_fewer_features_too():
    samples, regressors = normal(100, 95), normal(100, 20, seed=1)
    warned(samples - regressors @ np.linalg.lstsq(regressors, samples)[0], "give n = 80")


@pytest.mark.parametrize("function", [infer.population, infer.spikes])
def test_leading_eigenvalues_do_not_pass_for_all(function):
    with pytest.warns(infer.FitWarning, match="give p="):
        function(eigenvalues=np.linalg.eigvalsh(np.cov(normal(200, 100).T))[-20:], n=199)


def test_a_population_of_low_rank_among_many_features():
    fit = warned(normal(50, 5) @ normal(5, 100, seed=1), "has only 5 dimensions")
    assert np.count_nonzero(fit.eigenvalues) == 5


def test_a_long_row_is_named():
    samples = normal(200, 20) @ np.linalg.cholesky((1 + np.eye(20)) / 2).T
    assert infer.population(samples).warnings == ()
    samples[17] *= 30
    warned(samples, r"too long .*: row 17 \(counting from 0\)")


@pytest.mark.parametrize("rows", [600, 100])
def test_heavy_tails_draw_a_warning_whose_remedy_works(rows):
    samples = normal(rows, 200) / np.sqrt(np.random.default_rng(1).chisquare(5, (rows, 1)))
    spoilt = warned(samples + 5, "centre the columns and then scale each row to the same length").eigenvalues
    samples -= samples.mean(axis=0)
    mended = infer.population(samples / np.linalg.norm(samples, axis=1, keepdims=True)).eigenvalues
    assert mended.std() / mended.mean() < 0.1 < spoilt.std() / spoilt.mean()


def test_two_groups_of_different_length():
    warned(normal(300, 100) * np.repeat([1, 1.3], 150)[:, None], "lengths vary more")


def test_whitened_data_fit_no_population():
    fit = warned(np.linalg.qr(normal(200, 100))[0], "No population fits", centre=False)
    assert fit.distance > 0.4 > 0.03 > infer.population(normal(200, 100)).distance


def test_other_containers_give_the_same():
    samples = np.random.default_rng(0).integers(-5, 6, (40, 10))
    expected = infer.population(samples.astype(float)).covariance
    for same in (samples.astype(np.int8), samples.tolist(), sparse.csr_array(samples), np.asfortranarray(samples)):
        np.testing.assert_allclose(infer.population(same).covariance, expected, atol=1e-9)


def with_gaps():
    samples = normal(300, 8)
    samples[150:, 3] = np.nan
    return samples


@pytest.mark.parametrize("function", [infer.population, infer.spikes])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"samples": with_gaps()}, r"row 150, column 3 \(counting from 0\) is nan.* 150"),
        ({"samples": normal(4, 8)}, "too few samples: at least 5 rows"),
        ({"samples": normal(3, 8).repeat(9, axis=0)}, "only 3 are different"),
        ({"samples": np.ones((9, 3))}, "every column is constant"),
        ({"samples": np.ones(9)}, "give eigenvalues= and n="),
        ({"samples": 1j * normal(9, 3)}, "real numbers"),
        ({"samples": 1e60 * normal(9, 3)}, "spread of samples must be between"),
        ({"samples": normal(20, 40), "n": 10}, "at most 10 positive eigenvalues, but there are 19"),
        ({"samples": normal(9, 3), "n": 10}, "n must be at most 9"),
        ({"samples": normal(9, 3), "p": 3}, "go with eigenvalues="),
        ({"samples": sparse.csr_array((10**5, 10**5))}, "over the limit"),
        ({}, "either samples, or eigenvalues"),
        ({"eigenvalues": [1, 2]}, "eigenvalues need n="),
        ({"eigenvalues": [1, 2j], "n": 9}, "use eigvalsh"),
        ({"eigenvalues": [1, np.nan], "n": 9}, "must be a number"),
        ({"eigenvalues": [1, -1e-6], "n": 9}, "non-negative up to rounding, got -1e-06"),
        ({"eigenvalues": np.arange(1, 9), "n": 5}, "at most 5 positive"),
        ({"eigenvalues": [3, 2], "n": 9, "p": 5}, "give them all"),
        ({"eigenvalues": [3, 2], "n": 9, "p": 10**9}, "p must be at most"),
    ],
)
def test_refusals(function, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(**arguments)


def test_eigenvalues_have_no_covariance():
    with pytest.raises(ValueError, match="needs eigenvectors"):
        _ = infer.population(eigenvalues=[1, 2, -1e-17], n=50).covariance


AWKWARD = {
    "graded": lambda rng, x: x * 10 ** rng.uniform(-8, 8, x.shape[1]),
    "binary": lambda rng, x: x > 1,
    "nearly of low rank": lambda rng, x: x[:, :2] @ rng.normal(size=x[:, :2].shape[1:] + x.shape[1:]) + 1e-12 * x,
    "Cauchy": lambda rng, x: x / rng.normal(size=x.shape),
    "smooth float32": lambda rng, x: x.cumsum(axis=1).cumsum(axis=1).astype(np.float32) + 100,
    "identity": lambda rng, x: np.eye(*x.shape),
}


@pytest.mark.parametrize("shape", [(5, 30), (30, 1), (30, 2), (25, 24), (25, 25), (80, 20)], ids=str)
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_data_keep_their_variance(kind, shape):
    samples = AWKWARD[kind](np.random.default_rng(1), normal(*shape))
    total = samples.astype(float).var(axis=0, ddof=1).sum()
    with warnings.catch_warnings(action="ignore", category=infer.FitWarning):
        fit, found = infer.population(samples), infer.spikes(samples)
    assert fit.eigenvalues.sum() == pytest.approx(total, rel=1e-6)
    assert np.trace(fit.covariance) == pytest.approx(total, rel=0.25)
    assert np.all((found.sizes > 0) & (found.sizes <= found.eigenvalues * (1 + 1e-12)))
    assert found.noise_variance > 0
