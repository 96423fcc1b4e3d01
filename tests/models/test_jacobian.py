"""The Jacobian of a plain network: its fixed point, a variance that drifts, and the activations."""

import math
from itertools import pairwise

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import freeprob as fp
from freeprob._cli.main import main
from freeprob.models._activations import NAMED

GELU_AT_REST = {"weight_variance": 2.193858816321577, "bias_variance": 0.06718502840554663}
SMOOTH = ["tanh", "erf", "gelu", "silu", "elu", "selu"]


def gaussian_mean(function, q):
    return float(mpmath.quad(lambda z: function(z * q**0.5) * mpmath.npdf(z), [-9, -(q**-0.5), 0, q**-0.5, 9]))


def gelu(x):
    return x * mpmath.ncdf(x)


def gelu_slope(x):
    return mpmath.ncdf(x) + x * mpmath.npdf(x)


@pytest.mark.parametrize(("weights", "spread"), [("orthogonal", 1), ("gaussian", 2)])
def test_a_relu_network_of_depth_100(weights, spread):
    law = fp.jacobian_law(100, "relu", weights)
    assert (law.mean(), law.var(), law.cdf(0)) == pytest.approx((1, 100 * spread, 0.5))
    x = np.array([1e-30, 1e-3, 1, 200])
    z = x * law.cauchy(x + 0j) - 1  # ψ(1/x), which the product of the layers' S-transforms must invert
    s_transform = ((1 + z) ** (weights == "orthogonal") / (1 + 2 * z)) ** 100
    assert_allclose(x * z / (1 + z) * s_transform, 1, rtol=1e-9)
    assert_allclose(law.pdf(x), -z.imag / np.pi / x, rtol=1e-9)
    levels = np.array([0.51, 0.6, 0.9, 0.999])
    assert law.cdf(law.ppf(levels)) == pytest.approx(levels, abs=1e-11)


@pytest.mark.parametrize(
    ("activation", "slope"),
    [
        ("tanh", lambda x: mpmath.sech(x) ** 2),
        (jnp.tanh, lambda x: mpmath.sech(x) ** 2),
        (np.tanh, lambda x: mpmath.sech(x) ** 2),
        ((math.atan, lambda x: 1 / (1 + x * x)), lambda x: 1 / (1 + x * x)),
        ("hard-tanh", lambda x: abs(x) < 1),
        (jax.nn.hard_tanh, lambda x: abs(x) < 1),
        (jax.nn.elu, lambda x: mpmath.exp(min(x, 0))),
        ("gelu", gelu_slope),
        ("erf", lambda x: mpmath.exp(-x * x)),
    ],
)
def test_the_spread_follows_the_slopes(activation, slope):
    first, second = (gaussian_mean(lambda x, k=k: slope(x) ** k, 0.7) for k in (2, 4))
    law = fp.jacobian_law(6, activation, "gaussian", variance=0.7)
    assert (law.mean(), law.var()) == pytest.approx((1, 6 * second / first**2), rel=1e-10)


@pytest.mark.parametrize("name", NAMED)
def test_each_named_activation_is_jax_s(name):
    x = np.linspace(-6, 6, 50)
    with jax.enable_x64(True):
        values, slopes = jax.vmap(jax.value_and_grad(NAMED[name].traced))(x)
    assert_allclose([NAMED[name].values(x), NAMED[name].slopes(x)], [values, slopes], atol=1e-14)


def test_the_fixed_point_is_the_one_that_iteration_reaches():
    q = 1.0
    for _ in range(40):
        q = 1.5 * gaussian_mean(lambda x: mpmath.tanh(x) ** 2, q) + 0.3
    law = fp.jacobian_law(3, "tanh", weight_variance=1.5, bias_variance=0.3)
    assert law.mean() == pytest.approx((1.5 * gaussian_mean(lambda x: mpmath.sech(x) ** 4, q)) ** 3, rel=1e-10)


@pytest.mark.parametrize("options", [{}, GELU_AT_REST])
def test_gelu_s_fixed_point_is_kept_and_called_unstable(options):
    with pytest.warns(UserWarning, match=r"variance is unstable.* 24\.5-fold") as caught:
        law = fp.jacobian_law(50, jax.nn.gelu, "orthogonal", **options)
    assert caught[0].filename == __file__
    assert pytest.approx(1.067, abs=5e-4) == 24.5 ** (1 / 49)
    assert law.mean() == pytest.approx(1, rel=1e-9)  # the given weight variance is critical to 12 digits
    assert law.median() == pytest.approx(2.33917041e-24, rel=1e-6, abs=0)  # as the first release had it


def test_silu_is_unstable_too_but_not_over_a_few_layers():
    with pytest.warns(UserWarning, match=r"unstable.* 10\d-fold"):  # 1.099⁴⁹
        fp.jacobian_law(50, "silu")
    assert fp.jacobian_law(5, "silu").mean() == pytest.approx(1)


@pytest.mark.filterwarnings("default")
def test_the_command_warns_in_one_line(capsys):
    main(["verify", "--model", "jacobian", "--activation", "silu", "--depth", "50", "--sizes", "4"])
    assert capsys.readouterr().err.startswith("freeprob: warning: the variance is unstable")


@pytest.mark.parametrize(("start", "mean"), [(0.97, 0.20), (1.03, 3.6)])
def test_gelu_leaves_its_fixed_point(start, mean):
    with pytest.warns(UserWarning, match="unstable"):
        assert fp.jacobian_law(50, jax.nn.gelu, input_variance=start).mean() == pytest.approx(mean, rel=0.02)


@pytest.mark.parametrize(
    ("name", "function", "slope", "gain", "start"),
    [
        ("tanh", mpmath.tanh, lambda x: mpmath.sech(x) ** 2, 1, None),  # Xavier's setting
        ("gelu", gelu, gelu_slope, 2, None),  # He's
        ("tanh", mpmath.tanh, lambda x: mpmath.sech(x) ** 2, 1.5, 30),
    ],
)
def test_a_variance_that_drifts_is_followed(name, function, slope, gain, start):
    q, mean, spread = start or 1, 1, 0
    for _ in range(3):
        first, second = (gaussian_mean(lambda x, k=k: slope(x) ** k, q) for k in (2, 4))
        mean *= gain * first
        spread += second / first**2
        q = gain * gaussian_mean(lambda x: function(x) ** 2, q)
    law = fp.jacobian_law(3, name, "gaussian", weight_variance=gain, input_variance=start)
    assert (law.mean(), law.var()) == pytest.approx((mean, spread * mean**2), rel=1e-9)


def test_only_the_named_tanh_has_a_lower_limit_on_its_variance():
    assert fp.jacobian_law(3, jnp.tanh, variance=20).mean() == pytest.approx(1)


def test_a_relu_does_not_mind_a_variance_that_grows():
    assert fp.jacobian_law(1000, "relu", bias_variance=0.1).var() == pytest.approx(1000)


def test_one_tanh_layer_has_its_closed_form():
    law = fp.jacobian_law(1, jnp.tanh, variance=2, weight_variance=1)
    x = np.array([0.01, 0.3, 1, 3])
    density = np.exp(-x * x / 4) / np.sqrt(np.pi) / (4 * np.cosh(x) ** -4 * np.tanh(x))
    assert_allclose(law.pdf(np.cosh(x) ** -4), density, rtol=1e-9)
    assert_allclose(law.cdf(np.cosh(x) ** -4), special.erfc(x / 2), rtol=1e-10)
    assert law.atoms()[0].size == 0


@pytest.mark.parametrize("level", [1e-6, 0.01, 0.3, 1.1])
def test_one_gelu_layer_adds_up_its_branches(level):
    def excess(x):
        return (special.ndtr(x) + x * np.exp(-x * x / 2) / np.sqrt(2 * np.pi)) ** 2 - level

    grid = np.linspace(-9, 9, 18_001)
    cuts = [-9, *(optimize.brentq(excess, *grid[k : k + 2]) for k in np.flatnonzero(np.diff(excess(grid) > 0))), 9]
    below = sum(np.diff(special.ndtr(span))[0] for span in pairwise(cuts) if excess(np.mean(span)) < 0)
    law = fp.jacobian_law(1, "gelu", weight_variance=1, input_variance=1)
    assert law.cdf(level) == pytest.approx(below, rel=1e-8)
    assert law.expect() == pytest.approx(gaussian_mean(lambda x: gelu_slope(x) ** 2, 1), rel=1e-10)


@pytest.mark.parametrize("activation", [*SMOOTH, jax.nn.mish, np.arctan])
@pytest.mark.parametrize("depth", [1, pytest.param(2, marks=pytest.mark.long)])
def test_a_smooth_activation_has_a_density_without_gaps(activation, depth):
    law = fp.jacobian_law(depth, activation)
    ((low, high),) = law.intervals()
    assert np.all(law.pdf(np.geomspace(max(low, 1e-12), high, 200)[1:-1]) > 0)
    assert law.atoms()[1].sum() == pytest.approx(0.5 * (depth == 1 and activation in ("elu", "selu")))  # linear halves


def test_a_numpy_function_draws_the_same_networks():
    ours, theirs = (fp.simulate_jacobian(2, activation, d=6, trials=3) for activation in ("tanh", np.tanh))
    assert_allclose(theirs, ours, rtol=1e-9)


@pytest.mark.long
def test_real_jacobians_follow_their_law_and_not_that_of_gaussian_weights():
    verdict = fp.verify_jacobian(3, "tanh", "orthogonal", variance=0.5, sizes=[24, 48, 96], trials=800)
    assert verdict
    assert verdict.against(fp.jacobian_law(3, "tanh", "gaussian", variance=0.5)).pvalue < 1e-6


@pytest.mark.long
def test_real_jacobians_follow_the_drifting_variance_and_not_the_fixed_point():
    verdict = fp.verify_jacobian(3, "tanh", variance=0.5, input_variance=0.2, sizes=[24, 48, 96], trials=800)
    assert verdict
    assert verdict.against(fp.jacobian_law(3, "tanh", variance=0.5)).pvalue < 1e-6


@pytest.mark.long
def test_units_that_almost_never_saturate_raise_no_false_alarm():
    flags = ["--activation", "hard-tanh", "--variance", "0.04", "--sizes", "8", "16", "32", "--trials", "64"]
    assert main(["verify", "--model", "jacobian", *flags]) == 0


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((3, "sigmoid"), {}, "must be one of linear, relu"),
        ((3, "relu"), {"weight_variance": 3, "variance": 1}, "no fixed point"),
        ((3, "tanh"), {"variance": 1, "bias_variance": 0.1}, "not both"),
        ((3, "tanh"), {"input_variance": 0}, "input_variance must be between"),
        ((1000, "relu"), {"weight_variance": 1}, "passes 1e±50"),
        ((300, "tanh"), {"weight_variance": 1}, "still changes after 190 layers"),
        ((3, special.expit), {}, r"activation=\(function, derivative\)"),
        ((3, np.abs), {}, "its derivative came to 0"),
        ((3, (np.tanh, np.cosh)), {}, "its derivative came to"),
        ((3, jnp.log), {}, "not finite"),
        ((3, jnp.ones_like), {}, "it is constant"),
        ((3, lambda x: jnp.stack([x, x])), {}, "must map a number to a number"),
    ],
)
def test_bad_networks_are_refused(arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fp.jacobian_law(*arguments, **options)
