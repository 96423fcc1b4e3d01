"""An activation φ on Gaussian inputs of variance q: the mean of φ², and the law of φ′²."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.special import erf, erfc

from freeprob._measures.density import from_density
from freeprob._measures.discrete import Discrete, PointMass
from freeprob._measures.law import Law
from freeprob._shared.checks import Array, choice
from freeprob._shared.roots import EPS, ConvergenceError

Activation = Literal["linear", "relu", "hard-tanh", "tanh"] | str | Callable[[Any], Any]
# They use operators and array methods alone, so that they serve NumPy and JAX.
NAMED: dict[str, Callable[[Any], Any]] = {
    "linear": lambda x: x,
    "relu": lambda x: x * (x > 0),
    "hard-tanh": lambda x: x.clip(-1, 1),
    "tanh": lambda x: x.__array_namespace__().tanh(x),
}
_NODES, _WEIGHTS = leggauss(12)
_REACH = 8.5  # standard deviations, beyond which the mass is below rounding


def checked_activation(activation: Activation) -> Activation:
    if callable(activation):
        return activation
    return choice("activation, unless it is a JAX function,", str(activation).replace("_", "-"), NAMED)


def mean_square(activation: Activation, q: float) -> float:
    function = NAMED[activation] if isinstance(activation, str) else partial(_in_jax, activation, 0)
    values, weights = _gaussian_rule(lambda z: function(z * q**0.5) ** 2)
    return float(values @ weights)


def squared_slopes(activation: Activation, q: float) -> Law:
    if not isinstance(activation, str):
        return Discrete(*_gaussian_rule(lambda z: _in_jax(activation, 1, z * q**0.5) ** 2))
    if activation == "tanh":
        return from_density(partial(_tanh_density, q), (np.cosh(_REACH * q**0.5) ** -4, 1))
    if activation == "hard-tanh" and erfc((2 * q) ** -0.5) > EPS:
        return Discrete([0, 1], [erfc((2 * q) ** -0.5), erf((2 * q) ** -0.5)])
    return Discrete([0, 1]) if activation == "relu" else PointMass(1)


def _tanh_density(q: float, t: Array) -> Array:
    """Of t = sech⁴ x."""
    tanh = np.sqrt((1 - t) / (1 + np.sqrt(t)))
    x = np.log1p(tanh) - np.log(t) / 4
    return np.exp(-x * x / (2 * q)) / np.sqrt(8 * np.pi * q) / (t * tanh)


def _in_jax(function: Callable[[Any], Any], order: int, x: Array) -> Array:
    import jax

    padded = np.resize(x, -(-x.size // 4096) * 4096)  # one shape, so that JAX compiles each operation once
    try:
        with jax.enable_x64(True):
            values = np.asarray(jax.vmap(jax.grad(function) if order else function)(padded), float)
    except TypeError as error:
        raise TypeError(f"activation must map a number to a number in JAX: {str(error).splitlines()[0]}") from None
    if not np.isfinite(values).all():
        raise ValueError(f"the activation or its slope is not finite at {padded[~np.isfinite(values)][0]:.6g}")
    return values[: x.size].reshape(x.shape)


def _gaussian_rule(function: Callable[[Array], Array]) -> tuple[Array, Array]:
    """Values and weights for a standard normal argument: Gauss rules on cells, which are halved around any jump."""
    lows, width, kept = np.arange(-_REACH, _REACH, 0.125), 0.125, []
    probes = np.append((1 + _NODES) / 2, [1e-12, 1 - 1e-12])
    to_ends = np.linalg.solve(np.vander(_NODES).T, np.vander(2 * probes[-2:] - 1, _NODES.size).T)
    scale = 0.0
    while lows.size:
        if lows.size > 2000:
            raise ConvergenceError("the activation is too rough to integrate; it must compute in float64")
        z = lows[:, None] + width * probes
        values = function(z)
        inner, weights = values[:, :-2], width / 2 * _WEIGHTS * np.exp(-(z[:, :-2] ** 2) / 2) / np.sqrt(2 * np.pi)
        scale = scale or np.sum(inner * weights)
        smooth = np.abs(inner @ to_ends - values[:, -2:]).max(axis=1) * weights.sum(axis=1) <= 1e-13 * scale
        kept.append((inner[smooth].ravel(), weights[smooth].ravel()))
        width /= 2
        lows = np.append(lows[~smooth], lows[~smooth] + width)
    values, weights = map(np.concatenate, zip(*kept, strict=True))
    return values, weights
