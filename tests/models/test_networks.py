"""Attention and Jacobians, against closed forms and the real objects."""

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest

import freeprob as fp
from freeprob._cli.main import main


@pytest.mark.parametrize(("beta", "edge"), [(0.5, 1.790588), (1, 9.009543)])
def test_attention_s_edge_and_mean(beta, edge):
    law = fp.attention_law(beta)
    assert law.support() == pytest.approx((0, edge), abs=1e-6)
    assert law.mean() == pytest.approx(np.expm1(beta**2), rel=1e-14)


@pytest.mark.long
def test_real_attention_follows_its_law_and_not_marchenko_pastur():
    verdict = fp.verify_attention(0.5, 2, trials=32)
    assert verdict
    assert verdict.against(fp.MarchenkoPastur(1, np.expm1(0.25))).pvalue < 1e-6


@pytest.mark.parametrize(("weights", "spread"), [("orthogonal", 1), ("gaussian", 2)])
def test_a_relu_network_of_depth_100(weights, spread):
    law = fp.jacobian_law(100, "relu", weights)
    assert (law.mean(), law.var(), law.cdf(0)) == pytest.approx((1, 100 * spread, 0.5))
    x = np.array([1e-30, 1e-3, 1, 200])
    z = x * law.cauchy(x + 0j) - 1  # ψ(1/x), which the product of the layers' S-transforms must invert
    s_transform = ((1 + z) ** (weights == "orthogonal") / (1 + 2 * z)) ** 100
    np.testing.assert_allclose(x * z / (1 + z) * s_transform, 1, rtol=1e-9)
    np.testing.assert_allclose(law.pdf(x), -z.imag / np.pi / x, rtol=1e-9)
    levels = np.array([0.51, 0.6, 0.9, 0.999])
    assert law.cdf(law.ppf(levels)) == pytest.approx(levels, abs=1e-11)


def gaussian_mean(function, q):
    return float(mpmath.quad(lambda z: function(z * q**0.5) * mpmath.npdf(z), [-9, -(q**-0.5), 0, q**-0.5, 9]))


@pytest.mark.parametrize(
    ("activation", "slope"),
    [
        ("tanh", lambda x: mpmath.sech(x) ** 2),
        (jnp.tanh, lambda x: mpmath.sech(x) ** 2),
        ("hard-tanh", lambda x: abs(x) < 1),
        (jax.nn.hard_tanh, lambda x: abs(x) < 1),
        (jax.nn.elu, lambda x: mpmath.exp(min(x, 0))),
    ],
)
def test_the_spread_follows_the_slopes(activation, slope):
    first, second = (gaussian_mean(lambda x, k=k: slope(x) ** k, 0.7) for k in (2, 4))
    law = fp.jacobian_law(6, activation, "gaussian", variance=0.7)
    assert (law.mean(), law.var()) == pytest.approx((1, 6 * second / first**2), rel=1e-10)


def test_the_fixed_point_is_the_one_that_iteration_reaches():
    q = 1.0
    for _ in range(40):
        q = 1.5 * gaussian_mean(lambda x: mpmath.tanh(x) ** 2, q) + 0.3
    law = fp.jacobian_law(3, "tanh", weight_variance=1.5, bias_variance=0.3)
    assert law.mean() == pytest.approx((1.5 * gaussian_mean(lambda x: mpmath.sech(x) ** 4, q)) ** 3, rel=1e-10)


@pytest.mark.long
def test_real_jacobians_follow_their_law_and_not_that_of_gaussian_weights():
    verdict = fp.verify_jacobian(3, "tanh", "orthogonal", variance=0.5, sizes=[24, 48, 96], trials=800)
    assert verdict
    assert verdict.against(fp.jacobian_law(3, "tanh", "gaussian", variance=0.5)).pvalue < 1e-6


@pytest.mark.long
def test_units_that_almost_never_saturate_raise_no_false_alarm():
    flags = ["--activation", "hard-tanh", "--variance", "0.04", "--sizes", "8", "16", "32", "--trials", "64"]
    assert main(["verify", "--model", "jacobian", *flags]) == 0


@pytest.mark.parametrize(("beta", "sizes", "message"), [(2, [32, 64, 96], "heavy tails"), (4, None, "default limit")])
def test_attention_too_sharp_for_the_sizes_gets_no_verdict(beta, sizes, message):
    with pytest.raises(ValueError, match=message):
        fp.verify_attention(beta, sizes=sizes)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((3, "sigmoid"), {}, "must be one of linear, relu"),
        ((3, "relu"), {"weight_variance": 3, "variance": 1}, "no fixed point"),
        ((3, "relu"), {"bias_variance": 0.1}, "variance grows past"),
        ((3, "tanh"), {"variance": 1, "bias_variance": 0.1}, "not both"),
        ((1000, "relu"), {"weight_variance": 1}, "passes 1e±50"),
        ((3, np.tanh), {}, "must map a number to a number in JAX"),
    ],
)
def test_bad_networks_are_refused(arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fp.jacobian_law(*arguments, **options)
