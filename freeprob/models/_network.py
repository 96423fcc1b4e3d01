"""A plain network h ↦ W·φ(h) + b: its scales, the variance of h from layer to layer, and one layer in JAX."""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import numpy as np

from freeprob._shared.checks import Array, choice, count, finite, positive, require, single
from freeprob.models._activations import NAMED, Activation, Nonlinearity, checked_activation
from freeprob.models._gaussian import Response, response

if TYPE_CHECKING:
    import jax

    from freeprob._matrices.routes import Route

_WeightName = Literal["orthogonal", "gaussian"]
Weights = _WeightName | str
MAX_DEPTH = 10**4
LEAST_VARIANCE = 1e-6
_MOST_VARIANCE = 1e4
_MOST_TANH_VARIANCE = 10  # beyond it, too many of its squared slopes are below 1e-40
_FOLLOWED = 1e-200, 1e200  # the variances that are followed. Beyond them, no activation's slopes change
_AT_REST = 1e-11  # as a share of the variance: a layer that moves it by less is at a fixed point
_SETTLED = 1e-15  # likewise, for a variance that is followed
_UNSTABLE = 2  # the factor by which a change in the input's variance may grow without a warning


class Network(NamedTuple):
    activation: Nonlinearity
    weights: str
    weight_variance: float
    bias_variance: float
    input_variance: float
    variances: Array  # of h, before each layer

    def describe(self) -> str:
        start = "variance" if np.ptp(self.variances) == 0 else "input variance"
        return (
            f"{layer_count(self.variances.size, self.activation)} with {self.weights} weights ({start} "
            f"{self.input_variance:.3g}, weight variance {self.weight_variance:.3g}, "
            f"bias variance {self.bias_variance:.3g})"
        )

    def for_trials(self) -> dict[str, Any]:
        return {
            "depth": np.array(self.variances.size),
            "scales": np.sqrt([self.input_variance, self.weight_variance, self.bias_variance]),
            "function": self.activation.traced,
        }


class _Scales(NamedTuple):
    gain: float  # σ_w²
    bias: float  # σ_b²
    variance: float  # the fixed point, or else where to start


def network(
    depth: int,
    activation: Activation,
    weights: str,
    *,
    variance: float | None,
    weight_variance: float | None,
    bias_variance: float | None,
    input_variance: float | None,
) -> Network:
    depth = count("depth", depth, 1, MAX_DEPTH)
    phi = checked_activation(activation)
    checked_weights(weights)
    gain = None if weight_variance is None else one_positive("weight_variance", weight_variance)
    start = None if input_variance is None else checked_variance("input_variance", input_variance)
    scales = _scales(phi, gain, variance, bias_variance)
    start = start or scales.variance
    variances, growth = _followed(phi, scales._replace(variance=start), depth)
    warn_if_unstable(growth, phi, depth, start, advice="; set input_variance to see how far")
    return Network(
        activation=phi,
        weights=weights,
        weight_variance=scales.gain,
        bias_variance=scales.bias,
        input_variance=start,
        variances=variances,
    )


def layer_count(depth: int, phi: Nonlinearity) -> str:
    return f"{depth} {phi.name} layer{'s' * (depth > 1)}"


def one_positive(name: str, value: float) -> float:
    return single(name, positive(name, value))


def checked_weights(weights: str) -> str:
    return choice("weights", weights, get_args(_WeightName))


def checked_variance(name: str, value: float, most: float = _MOST_VARIANCE) -> float:
    given = finite(name, value)
    require(name, given, (given >= LEAST_VARIANCE) & (given <= most), f"between {LEAST_VARIANCE:g} and {most:g}")
    return single(name, given)


def require_slope(phi: Nonlinearity, variance: float) -> Response:
    seen = response(phi, variance)
    if not seen.slopes.any():
        raise ValueError("the activation's slope is 0 everywhere: it is constant, or made of steps")
    return seen


def warn_if_unstable(growth: float, phi: Nonlinearity, depth: int, start: float, advice: str = "") -> None:
    """At the caller's line, through whichever of our functions it came."""
    if growth <= _UNSTABLE:
        return
    message = (
        f"the variance is unstable: over {layer_count(depth, phi)}, a change in the first variance of {start:.3g} "
        f"grows up to {growth:.3g}-fold. Real networks of finite width drift, and their spectra stray far from this law"
    )
    package = str(Path(__file__).parents[1] / "_")[:-1]
    level = 1
    frame: Any = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame = frame.f_back
        level += 1
    warnings.warn(message + advice, stacklevel=level)


def _scales(phi: Nonlinearity, gain: float | None, variance: float | None, bias: float | None) -> _Scales:
    if variance is not None and bias is not None:
        raise ValueError("give variance or bias_variance, not both: each fixes the other")
    most = _MOST_TANH_VARIANCE if phi is NAMED["tanh"] else _MOST_VARIANCE
    if variance is not None:
        scales = _resting_at(phi, gain, checked_variance("variance", variance, most))
        if scales.bias < 0:
            raise ValueError(
                f"a variance of {scales.variance:g} is no fixed point: at weight_variance = {scales.gain:.3g} it grows "
                "even without biases. Give a lower weight_variance or another variance, or else input_variance"
            )
        return scales
    at_one = _resting_at(phi, gain, 1.0)
    asked = gain is not None or bias is not None  # otherwise the variance is 1
    if bias is None:
        bias = 0.0 if gain else max(at_one.bias, 0)
    given = finite("bias_variance", bias)
    require("bias_variance", given, given >= 0, "at least 0")
    bias = single("bias_variance", given)
    moves = abs(at_one.bias - bias) >= _AT_REST
    rest = _fixed_point(phi, gain, bias, most) if moves and asked else None
    return (_resting_at(phi, gain, rest) if rest else at_one)._replace(bias=bias)


def _resting_at(phi: Nonlinearity, gain: float | None, q: float) -> _Scales:
    """With the σ_b², perhaps negative, that makes q a fixed point. The default gain is the critical one."""
    seen = require_slope(phi, q)
    slope = phi.steps(q).mean() if phi.steps else seen.mean(seen.slopes**2)
    gain = gain or 1 / slope
    bias = q - gain * seen.mean(seen.values**2)
    return _Scales(gain=gain, bias=0.0 if abs(bias) < _AT_REST * q else bias, variance=q)


def _fixed_point(phi: Nonlinearity, gain: float | None, bias: float, most: float) -> float | None:
    """Where the variance stops on its way up or down from 1, if that is in range."""
    from scipy.optimize import brentq  # it is slow to import

    def fall(q: float) -> float:
        return _resting_at(phi, gain, q).bias - bias

    side = np.sign(fall(1))
    stops = np.geomspace(1, LEAST_VARIANCE if side > 0 else most, 13)
    for near, far in pairwise(stops):
        if side * fall(far) < 0:
            return brentq(fall, near, far, xtol=1e-20, rtol=1e-14)
    return None


def _followed(phi: Nonlinearity, scales: _Scales, depth: int) -> tuple[Array, float]:
    """The variance before each layer, and the most that a relative change in the first grows on the way."""
    variances = np.full(depth, scales.variance)
    rates = np.ones(depth)  # d log q′/d log q
    for layer in range(depth - 1):
        q = variances[layer]
        seen = response(phi, 1 if phi.scale_free else q)
        stretch = scales.gain * (q if phi.scale_free else 1)
        following = np.clip(stretch * seen.mean(seen.values**2) + scales.bias, *_FOLLOWED)
        rates[layer + 1 :] = stretch * seen.mean(seen.x * seen.values * seen.slopes) / following
        # Rounding alone would carry the variance off an unstable fixed point.
        if abs(following - q) <= (_SETTLED if layer else 2 * _AT_REST) * q:
            break
        variances[layer + 1 :] = following
    with np.errstate(over="ignore"):
        return variances, float(np.abs(rates).cumprod().max())


def weight_matrix(key: "jax.Array", route: "Route", d: int, weights: str) -> "jax.Array":
    """Of mean squared singular value 1."""
    from freeprob._matrices.random import gaussian, haar

    return gaussian(key, (d, d), float) / d**0.5 if weights == "gaussian" else haar(key[None], d, float, route)[0]


def drawn_layer(
    key: "jax.Array", route: "Route", scales: "jax.Array", d: int, weights: str
) -> tuple["jax.Array", "jax.Array"]:
    """W and b, from the square roots of the input's, the weights' and the biases' variances."""
    import jax

    from freeprob._matrices.random import gaussian

    weight_key, bias_key = jax.random.split(key)
    return scales[1] * weight_matrix(weight_key, route, d, weights), scales[2] * gaussian(bias_key, (d,), float)


def squared_singular_values(layer: Callable[..., Any], depth: Any, start: "jax.Array", route: "Route") -> "jax.Array":
    """Of the Jacobian of `depth` steps h ↦ layer(index, h)."""
    import jax

    from freeprob._matrices.decompositions import singular_values

    derivative = jax.jacfwd(partial(jax.lax.fori_loop, 0, depth, layer))
    return singular_values(derivative(start), route)[::-1] ** 2
