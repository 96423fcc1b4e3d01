"""CleanCovariance where scikit-learn takes a covariance estimator."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.covariance import EmpiricalCovariance, LedoitWolf
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from freeprob import infer

SAMPLES = np.random.default_rng(0).normal(size=(90, 60)) * np.geomspace(10, 1, 60) + 3


def test_its_parts_agree_with_scipy():
    estimator = infer.CleanCovariance().fit(SAMPLES[:50])
    np.testing.assert_allclose(estimator.covariance_, infer.population(SAMPLES[:50]).covariance, atol=1e-10)
    np.testing.assert_allclose(estimator.get_precision() @ estimator.covariance_, np.eye(60), atol=1e-10)
    normal = multivariate_normal(SAMPLES[:50].mean(axis=0), estimator.covariance_)
    assert estimator.score(SAMPLES[50:]) == pytest.approx(normal.logpdf(SAMPLES[50:]).mean())


def test_only_a_null_direction_is_raised():
    samples = np.random.default_rng(0).normal(size=(1000, 5)) * [1e9, 1e3, 1, 1e-2, 0]
    estimator = infer.CleanCovariance().fit(samples)
    variances = np.array([1e18, 1e6, 1, 1e-4, 1e-4])
    assert estimator.covariance_.diagonal() == pytest.approx(variances, rel=0.15)
    assert estimator.precision_.diagonal() == pytest.approx(1 / variances, rel=0.15, abs=0)
    assert estimator.score(samples) == pytest.approx(-(4 + np.log(2 * np.pi * variances).sum()) / 2, abs=0.2)


def test_columns_in_another_order_are_refused():
    class Frame(np.ndarray):
        columns = "abc"

    frame = SAMPLES[:, -3:].view(Frame)
    estimator = infer.CleanCovariance().fit(frame)
    frame.columns = "cba"
    with pytest.raises(ValueError, match="in the same order"):
        estimator.score(frame)


def test_cross_validation_prefers_it():
    ours, linear = (cross_val_score(e, SAMPLES).mean() for e in (infer.CleanCovariance(), LedoitWolf()))
    assert ours > linear
    search = GridSearchCV(infer.CleanCovariance(), {"assume_centered": [True, False]}, cv=3).fit(SAMPLES)
    assert search.best_params_ == {"assume_centered": False}
    assert np.isfinite(make_pipeline(StandardScaler(), infer.CleanCovariance()).fit(SAMPLES).score(SAMPLES))


@pytest.mark.filterwarnings("ignore::freeprob.infer.FitWarning")
@pytest.mark.parametrize("solver", ["lsqr", "eigen"])
def test_discriminant_analysis_of_few_digits(solver):
    data, labels = load_digits(return_X_y=True)  # some pixels are constant

    def accuracy(estimator, solver):
        classifier = LinearDiscriminantAnalysis(solver=solver, covariance_estimator=estimator)
        return classifier.fit(data[:80], labels[:80]).score(data[80:], labels[80:])

    assert accuracy(infer.CleanCovariance(), solver) > accuracy(EmpiricalCovariance(), "lsqr") + 0.1


def test_mistakes():
    with pytest.raises(ValueError, match="call fit first"):
        infer.CleanCovariance().score(SAMPLES)
    with pytest.raises(ValueError, match="X has 3 features, but the fit had 60"):
        infer.CleanCovariance().fit(SAMPLES).score(SAMPLES[:, :3])
    with pytest.raises(ValueError, match="got shrinkage"):
        infer.CleanCovariance().set_params(shrinkage=0.1)


@pytest.mark.slow
def test_it_needs_neither_scikit_learn_nor_jax():
    program = (
        "import sys, numpy, freeprob;"
        "freeprob.infer.CleanCovariance().fit(numpy.random.default_rng(0).random((20, 5)));"
        "sys.exit(bool({'sklearn', 'jax'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
