"""Residual networks, against closed forms, the algebra of free variables and real networks."""

import math

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import wasserstein_distance

import freeprob as fp
from freeprob import algebra
from freeprob.models import resnet


def test_the_limit_has_its_edges_and_its_s_transform():
    law = resnet(math.inf, "relu").prediction
    assert law.support() == pytest.approx((0.124873, 8.008133), abs=1e-6)
    x = np.array([-1, 0.2, 1, 7.9, 20]) + 0j
    z = x * law.cauchy(x) - 1
    assert_allclose(x * z / (1 + z) * np.exp(-(1 + 2 * z) / 2), 1, rtol=1e-12)
    assert_allclose([law.expect(lambda x, k=k: x**k) for k in (1, 2, 5)], law.moment([1, 2, 5]), rtol=1e-11)
    assert law.cdf([1, 3]) + law.cdf([1, 1 / 3]) == pytest.approx([1, 1], abs=1e-13)  # x and 1/x have one law


@pytest.mark.parametrize(("activation", "theta"), [("tanh", 0.8), ("gelu", 0.2), ("leaky-relu", 0.40004)])
def test_the_limit_takes_the_slope_at_zero(activation, theta):
    assert resnet(math.inf, activation, weight_variance=0.8).prediction.mean() == pytest.approx(math.exp(theta))


@pytest.mark.parametrize("weights", ["gaussian", "orthogonal"])
def test_finite_networks_near_the_limit_like_one_over_depth(weights):
    levels = np.linspace(0.05, 0.95, 7)
    limit = resnet(math.inf).prediction.ppf(levels)
    shallow, deep = (resnet(depth, "relu", weights).prediction.ppf(levels) - limit for depth in (100, 10_000))
    assert_allclose(100 * deep, shallow, atol=0.02 * np.abs(shallow).max())  # the next term is in 1/depth²


@pytest.mark.parametrize("weights", ["gaussian", "orthogonal"])
def test_one_layer_is_what_the_algebra_finds(weights):
    w = algebra.gaussian() if weights == "gaussian" else algebra.haar_unitary()
    layer = 1 + algebra.hermitian([0.01 * 3**0.5, 3**0.5]) @ w
    expression = layer @ layer.H
    law = resnet(1, "leaky-relu", weights, weight_variance=3).prediction
    x = np.array([0.05, 0.5, 2, 5])
    assert_allclose([law.pdf(x), law.cdf(x)], [expression.law().pdf(x), expression.law().cdf(x)], atol=1e-8)
    assert_allclose(law.moment([1, 2, 3]), [expression.moment(k) for k in (1, 2, 3)], rtol=1e-12)


def test_a_bent_activation_nears_its_limit_as_long_as_h_stays_finite():
    means = [resnet(depth, "gelu", weight_variance=2).prediction.mean() for depth in (20, 80, math.inf)]
    assert abs(means[1] - means[2]) < abs(means[0] - means[2]) / 2.5


def test_linear_layers_at_the_edge_of_singularity():
    x = np.array([1e-6, 0.5, 3.9])
    assert_allclose(resnet(1, "linear", "orthogonal").prediction.pdf(x), fp.Arcsine(0, 4).pdf(x), rtol=1e-9)
    assert resnet(1, "linear", "gaussian").prediction.support() == pytest.approx((0, 27 / 4))


def test_a_branch_of_low_rank_leaves_an_atom_at_one():
    model = resnet(1, "hard-tanh", weight_variance=9)
    rank = math.erf(1 / 18**0.5)
    assert_allclose(model.prediction.atoms(), [[1], [1 - 2 * rank]])
    sampled = fp.simulate(model, 200, trials=8).eigenvalues
    assert np.isclose(sampled, 1).mean() == pytest.approx(1 - 2 * rank, abs=0.05)


def test_the_layer_s_law_serves_in_further_convolutions():
    law = resnet(1, "relu").prediction
    difference = fp.free_add(law, -law)
    assert difference.cdf([-1, 0]) == pytest.approx(difference.sf([1, 0]), abs=1e-12)
    assert difference.expect(np.square) == pytest.approx(2 * law.var(), rel=1e-9)


@pytest.mark.long
def test_the_mean_that_h_gathers_is_followed():
    model = resnet(6, jax.nn.softplus, weight_variance=2)
    sampled = fp.simulate(model, 300, trials=16).eigenvalues.mean()
    assert sampled == pytest.approx(model.prediction.mean(), rel=0.01)
    assert sampled != pytest.approx((1 + 2 / 6 / 4) ** 6, rel=0.1)  # with the slope at 0


@pytest.mark.long
def test_real_networks_near_the_limit_but_for_one_outlier():
    limit = resnet(math.inf).prediction
    quantiles = limit.ppf((np.arange(1000) + 0.5) / 1000)
    shallow, deep = (fp.simulate(resnet(depth), 400, trials=2).mean for depth in (10, 50))
    distances = [wasserstein_distance(values[:-1], quantiles) / limit.mean() for values in (deep, shallow)]
    assert distances[0] < 0.021 < distances[1] < 0.055
    assert deep[-1] > 10 * limit.support()[1]


@pytest.mark.long
@pytest.mark.parametrize(
    ("depth", "activation", "weights"), [(5, "tanh", "orthogonal"), (math.inf, "relu", "gaussian")]
)
def test_real_networks_follow_their_law_and_not_a_plain_network_s(depth, activation, weights):
    model = resnet(depth, activation, weights)
    verdict = fp.verify(model)
    assert verdict
    plain = fp.jacobian_law(5, activation, weights) * model.prediction.mean()
    assert verdict.against(plain).pvalue < 1e-6


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((2.5,), {}, "whole number"),
        ((math.inf, "selu"), {}, "no kink at 0"),
        ((math.inf, jax.nn.sigmoid), {}, r"φ\(0\) = 0"),
        ((math.inf,), {"weight_variance": 100}, "between 1e-08 and 20"),
        ((math.inf, "gelu"), {"weight_variance": 4}, "without bound after 83% of the layers"),
        ((100, jax.numpy.square), {"weight_variance": 4}, "not finite"),
        ((500, "tanh"), {}, "at most 190 or inf"),
        ((3, "relu", "unitary"), {}, "weights must be one of"),
    ],
)
def test_bad_networks_are_refused(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        resnet(*arguments, **options)
