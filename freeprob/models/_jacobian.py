"""The input–output Jacobian of a wide network (Pennington, Schoenholz and Ganguli, 2017)."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import numpy as np

from freeprob._convolution.operations import free_multiply, free_multiply_power
from freeprob._measures.law import Law
from freeprob._measures.named import MarchenkoPastur
from freeprob._montecarlo.experiment import Experiment, doublings, spectral_footprint, usual_effort
from freeprob._montecarlo.jobs import Job
from freeprob._montecarlo.model import Model, built_in
from freeprob._shared.checks import choice, count, finite, positive, require, single
from freeprob.models._activations import NAMED, Activation, checked_activation, mean_square, squared_slopes

if TYPE_CHECKING:
    import jax

    from freeprob._matrices.routes import Route

EXAMPLE = {"depth": 3}
LEAST_VARIANCE = 1e-6
_SHALLOW_SIZE = 16  # the smallest in a shallow network's verdict, whose sizes then double
_SHALLOW_EFFORT = 8  # enough to catch a scale that is 3% off
_WeightName = Literal["orthogonal", "gaussian"]
Weights = _WeightName | str


class Network(NamedTuple):
    depth: int
    activation: Activation
    weights: str
    variance: float
    weight_variance: float
    bias_variance: float

    def law(self) -> Law:
        layer = self.weight_variance * squared_slopes(self.activation, self.variance)
        if not layer.mean():
            raise ValueError("the activation's slope is 0 everywhere")
        if abs(self.depth * np.log10(layer.mean())) > 50:
            raise ValueError(f"each layer scales JJᵀ by {layer.mean():.3g}, which passes 1e±50 at depth {self.depth}")
        layer = free_multiply(layer, MarchenkoPastur(1)) if self.weights == "gaussian" else layer
        return free_multiply_power(layer, self.depth)


def jacobian_law(
    depth: int,
    activation: Activation = "relu",
    weights: Weights = "orthogonal",
    *,
    variance: float | None = None,
    weight_variance: float | None = None,
    bias_variance: float | None = None,
) -> Law:
    """The limit law of JJᵀ, for the Jacobian J of `depth` layers h ↦ W·φ(h) + b at their variance fixed point.

    It is (σ_w²·φ′(√q·z)² ⊠ w)^⊠depth, where z is standard normal, and w is 1 for orthogonal weights and MP(1) for
    Gaussian ones. The variance q of h satisfies q = σ_w²·E φ(√q·z)² + σ_b².

    Args:
        activation: "linear", "relu", "hard-tanh", "tanh", or a JAX function of one number. For a smooth function of
            your own, the law of φ′² is a quadrature rule, so the far tails break into clusters.
        weights: "orthogonal" (σ_w times a Haar matrix) or "gaussian" (entries of variance σ_w²/d).
        variance: q, from which σ_b² follows. The default is 1. It lies between 1e-6 and 1e4, or 10 for tanh.
        weight_variance: σ_w². The default is the critical one, 1/E φ′², at which JJᵀ has mean 1.
        bias_variance: σ_b², in place of `variance`, which then follows from it. With `weight_variance` alone it is 0.

    >>> mu = jacobian_law(10, "relu", "gaussian")
    >>> round(mu.mean(), 9), round(mu.var(), 9), mu.cdf(0)
    (1.0, 20.0, 0.5)
    """
    return network(depth, activation, weights, variance, weight_variance, bias_variance).law()


def jacobian(
    depth: int,
    activation: Activation = "relu",
    weights: Weights = "orthogonal",
    *,
    variance: float | None = None,
    weight_variance: float | None = None,
    bias_variance: float | None = None,
) -> Model:
    """The law of a wide network's Jacobian, against `jax.jacfwd` of real networks of width d.

    The prediction is `jacobian_law`, which states the conventions.

    Args:
        depth: The number of layers.
        activation: The nonlinearity.
        weights: Their law.
        variance: The variance of a layer's input at the fixed point. The default is 1.
        weight_variance: The default is the critical one.
        bias_variance: In place of the variance, which then follows from it. With the weight variance alone it is 0.

    >>> import freeprob as fp
    >>> fp.simulate(fp.models.jacobian(3, "linear", "orthogonal"), d=4, trials=1).eigenvalues.round(12)
    array([[1., 1., 1., 1.]])
    """
    net = network(depth, activation, weights, variance, weight_variance, bias_variance)
    law = net.law()
    trial = {
        "depth": np.array(net.depth),
        "scales": np.sqrt([net.variance, net.weight_variance, net.bias_variance]),
        "function": NAMED[net.activation] if isinstance(net.activation, str) else net.activation,
        "weights": net.weights,
    }
    # The corrections go with depth/d.
    least = _SHALLOW_SIZE if 4 * net.depth <= _SHALLOW_SIZE else 32 * math.ceil(net.depth / 8)
    experiment = Experiment(
        jobs=lambda d: [Job(d=d, draw=lambda batch: batch.map(_trial, d=d, **trial))],
        footprint=spectral_footprint,
        limit=lambda: law,
        least_sizes=lambda sizes: doublings(least),
        effort=lambda least: _SHALLOW_EFFORT if least == _SHALLOW_SIZE else usual_effort(least),
    )
    called = getattr(activation, "__name__", activation)
    scales = f"{net.variance:.3g}, weight variance {net.weight_variance:.3g}, bias variance {net.bias_variance:.3g}"
    name = f"the Jacobian of {net.depth} {called} layers with {weights} weights (variance {scales})"
    return built_in(name, experiment)


def _trial(
    key: "jax.Array",
    *,
    route: "Route",
    depth: "jax.Array",
    scales: "jax.Array",
    d: int,
    function: Callable[[Any], Any],
    weights: Weights,
) -> "jax.Array":
    import jax

    from freeprob._matrices.decompositions import singular_values
    from freeprob._matrices.random import gaussian, haar
    from freeprob._matrices.routes import matmul

    input_scale, weight_scale, bias_scale = scales
    input_key, layer_key = jax.random.split(key)

    def layer(index: jax.Array, h: jax.Array) -> jax.Array:
        weight_key, bias_key = jax.random.split(jax.random.fold_in(layer_key, index))
        if weights == "gaussian":
            matrix = gaussian(weight_key, (d, d), h.dtype) / d**0.5
        else:
            matrix = haar(weight_key[None], d, h.dtype, route)[0]
        return weight_scale * matmul(matrix, jax.vmap(function)(h)) + bias_scale * gaussian(bias_key, (d,), h.dtype)

    derivative = jax.jacfwd(partial(jax.lax.fori_loop, 0, depth, layer))
    return singular_values(derivative(input_scale * gaussian(input_key, (d,), float)), route)[::-1] ** 2


def network(
    depth: int, activation: Activation, weights: str, q: float | None, gain: float | None, bias: float | None
) -> Network:
    depth, activation = count("depth", depth, 1, 10**4), checked_activation(activation)
    choice("weights", weights, get_args(_WeightName))
    gain = None if gain is None else single("weight_variance", positive("weight_variance", gain))
    if q is not None and bias is not None:
        raise ValueError("give variance or bias_variance, not both: each fixes the other")

    most = 10 if activation == "tanh" else 1e4  # beyond it, too many of tanh's squared slopes are below 1e-40

    if gain and q is None and bias is None:
        bias = 0.0
    if activation in ("linear", "relu") and bias == 0:  # the slopes are the same at any variance, so it may drift
        return Network(depth, activation, weights, 1.0, gain or 1 / squared_slopes(activation, 1).mean(), 0.0)

    def gain_at(q: float) -> float:
        if not (mean := 1 / gain if gain else squared_slopes(activation, q).mean()):
            raise ValueError("the activation's slope is 0 everywhere")
        return gain or 1 / mean

    def room(q: float) -> float:
        """The σ_b² that makes q a fixed point."""
        gap = q - gain_at(q) * mean_square(activation, q)
        return 0.0 if abs(gap) < 1e-11 * q else gap

    if bias is None:
        given = finite("variance", 1 if q is None else q)
        inside = (given >= LEAST_VARIANCE) & (given <= most)
        require("variance", given, inside, f"between {LEAST_VARIANCE:g} and {most:g}")
        if (bias := room(q := single("variance", given))) < 0:
            raise ValueError(
                f"a variance of {q:g} is no fixed point: at weight_variance = {gain_at(q):.3g} it grows even without "
                "biases. Give a lower weight_variance, or another variance"
            )
        return Network(depth, activation, weights, q, gain_at(q), bias)

    from scipy.optimize import brentq  # it is slow to import

    require("bias_variance", finite("bias_variance", bias), np.asarray(bias) >= 0, "at least 0")
    q, spread = 1.0, single("bias_variance", finite("bias_variance", bias))
    if side := np.sign(room(q) - spread):  # follow the variance from 1, up or down, to where it stops
        for far in np.geomspace(1, LEAST_VARIANCE if side > 0 else most, 13)[1:]:
            if side * (room(far) - spread) < 0:
                q = brentq(lambda q: room(q) - spread, q, far, xtol=1e-20, rtol=1e-14)
                break
            q = far
        else:
            outcome = (
                f"falls below {LEAST_VARIANCE:g}, where layers are linear; raise"
                if side > 0
                else f"grows past {most:g}; lower"
            )
            raise ValueError(f"no fixed point is in range: the variance {outcome} weight_variance or bias_variance")
    return Network(depth, activation, weights, q, gain_at(q), spread)
