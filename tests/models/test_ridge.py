"""Ridge regression, against closed forms, mpmath and fitted regressions."""

import mpmath
import numpy as np
import pytest

import freeprob as fp
from freeprob._cli.main import main


def test_isotropic_data_without_a_ridge():
    result = fp.ridge_risk([1], [0.5, 1, 2], 0)
    np.testing.assert_allclose(result.bias, [0, 0, 0.5], atol=1e-14)
    np.testing.assert_allclose(result.variance, [1, np.inf, 1])
    np.testing.assert_allclose(result.degrees_of_freedom, [1, 1, 0.5])
    assert fp.ridge_risk([0, 1], 1, 0).risk == pytest.approx(1)  # unused features do not count


@pytest.mark.parametrize("ratio", [0.3, 1, 2.5])
def test_isotropic_data_follows_marchenko_pastur(ratio):
    ridge, sample = np.geomspace(1e-3, 10, 5), fp.MarchenkoPastur(ratio)
    slope = sample.cauchy(-ridge + 1e-30j).imag / 1e-30  # −∫ (t + λ)⁻²
    result = fp.ridge_risk([1], ratio, ridge, signal=2, noise=3)
    np.testing.assert_allclose(result.bias, -2 * ridge**2 * slope, rtol=1e-10)
    np.testing.assert_allclose(result.variance, 3 * ratio * (ridge * slope - sample.cauchy(-ridge)), rtol=1e-9)


@pytest.mark.parametrize("ratio", [0.2, 1, 7])
@pytest.mark.parametrize("ridge", [1e-20, 1e-6, 1, 3e4, 1e12])
def test_digits_at_any_ridge(ratio, ridge):
    with mpmath.workdps(80):

        def f(kappa, power):
            return sum((t / (t + kappa)) ** power for t in (0.01, 1, 5)) / 3

        kappa = mpmath.exp(
            mpmath.findroot(
                lambda u: 1 - ridge / mpmath.exp(u) - ratio * f(mpmath.exp(u), 1),
                (-50, 30),
                "bisect",
                tol=1e-70,
                verify=False,
            )
        )
        first, second = f(kappa, 1), f(kappa, 2)
        expected = [float(v / (1 - ratio * second)) for v in (kappa * (first - second), ratio * second)]
    result = fp.ridge_risk([0.01, 1, 5], ratio, ridge)
    np.testing.assert_allclose([result.bias, result.variance], expected, rtol=1e-10)


@pytest.mark.long
def test_fitted_regressions_pass_and_reject_isotropic_data(tmp_path):
    options = {"sizes": [32, 64, 96], "trials": 64}
    verdict = fp.verify_ridge_risk([0.2, 1.8], 2, [0, 0.1], noise=0.5, **options)
    assert verdict
    assert fp.verify_ridge_risk([1e6], 0.5, 1e-6, sizes=[16, 32, 48], trials=32)  # a bias below rounding
    assert verdict.against(fp.ridge_risk([1], 2, [0, 0.1], noise=0.5)).pvalue < 1e-6
    assert len(verdict.plot(tmp_path / "ridge.png").axes[0].get_legend().texts) == 3


def test_a_verdict_is_refused_where_the_risk_diverges(capsys):
    assert main(["verify", "--model", "ridge", "--ratio", "1", "--ridge", "0"]) == 2
    assert "further from where the rank equals the samples" in capsys.readouterr().err


@pytest.mark.slow
def test_explicit_sizes_serve_where_no_default_size_would():
    with pytest.raises(ValueError, match="leave 8 of them"):  # d = 512 has 5 samples
        fp.verify_ridge_risk([1], 100, 0.1)
    verdict = fp.verify_ridge_risk([1], 100, 0.1, sizes=[800, 1600, 3200], trials=32)
    assert verdict
    assert not verdict.against(fp.ridge_risk([1], 90, 0.1))
