"""An activation φ on Gaussian inputs of variance q: the mean of φ², and the law of φ′²."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy.special import erf, erfc

from freeprob._measures.density import from_density
from freeprob._measures.discrete import Discrete, PointMass
from freeprob._measures.law import Law
from freeprob._measures.piecewise import NODES, WEIGHTS, Trial, fit, float_resolution
from freeprob._shared.checks import Array, choice
from freeprob._shared.roots import EPS

Activation = Literal["linear", "relu", "hard-tanh", "tanh"] | str | Callable[[Any], Any]
# They use operators and array methods alone, so that they serve NumPy and JAX.
NAMED: dict[str, Callable[[Any], Any]] = {
    "linear": lambda x: x,
    "relu": lambda x: x * (x > 0),
    "hard-tanh": lambda x: x.clip(-1, 1),
    "tanh": lambda x: x.__array_namespace__().tanh(x),
}
_REACH = 8.5  # standard deviations, beyond which the mass is below rounding
_FIRST_PANELS = 68  # a quarter of a standard deviation each, so that 0 is a cut
_TOLERANCE = 1e-14  # of the whole integral, for each panel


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
    """Values and weights for a standard normal argument: Gauss rules on panels, which are halved around any jump."""

    def normal(z: Array) -> Array:
        return np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

    def rule(lows: Array, widths: Array) -> tuple[Array, Array]:
        z = lows[:, None] + widths[:, None] * (1 + NODES) / 2
        return function(z).ravel(), (widths[:, None] / 2 * WEIGHTS * normal(z)).ravel()

    def matches(trial: Trial) -> Array:
        return trial.excess * trial.panels.widths * normal(trial.x).max(axis=1) <= _TOLERANCE * scale

    cuts = np.linspace(-_REACH, _REACH, _FIRST_PANELS + 1)
    scale = np.dot(*rule(cuts[:-1], np.diff(cuts)))
    panels = fit("the activation", function, cuts, matches, float_resolution(-_REACH, _REACH))
    return rule(panels.lows, panels.widths)
