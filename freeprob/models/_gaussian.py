"""Averages of an activation over Gaussian inputs."""

from typing import NamedTuple

import numpy as np

from freeprob._measures.piecewise import NODES, WEIGHTS, Trial, fit, float_resolution
from freeprob._shared.checks import Array
from freeprob.models._activations import Nonlinearity, normal_density

REACH = 8.5  # standard deviations, beyond which the mass is below rounding
FIRST_CUTS = np.linspace(-REACH, REACH, 69)  # a quarter of a standard deviation apart, so that 0 is one
_TOLERANCE = 1e-14  # of the whole integral, for each panel


class Response(NamedTuple):
    """An activation at the nodes of a quadrature rule for its input."""

    x: Array
    weights: Array
    values: Array
    slopes: Array

    def mean(self, integrand: Array) -> float:
        return float(integrand @ self.weights)

    def scatter(self, quantity: Array) -> float:
        """The variance of its square, over that square's squared mean. A layer of width d has 1/d of that."""
        return self.mean((quantity**2 / self.mean(quantity**2) - 1) ** 2)


@np.errstate(over="ignore")
def response(activation: Nonlinearity, variance: float) -> Response:
    """Gauss rules on panels, which are halved around any kink or jump."""
    scale = variance**0.5

    def rule(cuts: Array) -> Response:
        z, weights = normal_rule(cuts[:-1], cuts[1:])
        x = scale * z.ravel()
        return Response(x=x, weights=weights.ravel(), values=activation.values(x), slopes=activation.slopes(x))

    first = rule(FIRST_CUTS)
    value_unit = first.mean(first.values**2) or 1
    slope_unit = first.mean(first.slopes**2) or 1

    if not np.isfinite(value_unit + slope_unit):
        raise ValueError(f"the activation's square is not finite in float64, on inputs of variance {variance:.3g}")

    def both(z: Array) -> Array:
        return activation.values(scale * z) ** 2 / value_unit + activation.slopes(scale * z) ** 2 / slope_unit

    def matches(trial: Trial) -> Array:
        return trial.excess * trial.panels.widths * normal_density(trial.x).max(axis=1) <= _TOLERANCE

    panels = fit("the activation", both, FIRST_CUTS, matches, float_resolution(-REACH, REACH))
    return rule(np.append(panels.lows, REACH))


def normal_rule(lows: Array, highs: Array) -> tuple[Array, Array]:
    """Nodes and weights for a standard normal, with a row for each panel."""
    halves = (highs - lows)[:, None] / 2
    z = lows[:, None] + halves * (1 + NODES)
    return z, halves * WEIGHTS * normal_density(z)
