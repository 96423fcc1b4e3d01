"""An activation as the kernels take it, and the kernels of an infinitely wide network on given inputs."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.special import erfc

from freeprob._shared.checks import Array
from freeprob._shared.roots import EPS
from freeprob.models._activations import Nonlinearity
from freeprob.models._gaussian import Response, response

_CONSTANT = 1e-20  # a variance below this share of the mean square is rounding
_NEGLIGIBLE = 1e-13  # of a mean square: what a Hermite series may leave out
_MOST_TERMS = 4096  # of that series. A kink needs them all, and the rest is then known by its shape
_ANGLES = np.linspace(0, np.pi, 2049)  # in the angle between two inputs, a kernel is smooth even across a kink
_PARALLEL = 256 * EPS  # rows whose correlation is this near to ±1 are repeated or opposite
_RARE = 1e-13  # the weight of a node that is far out, or right beside a pole
_MOST_FROM_RARE = 1e-4  # of the variance
_NO_JUMP = 1e-9


class Standardised(NamedTuple):
    """σ = (φ − mean)/deviation, which has mean 0 and variance 1 on a standard normal."""

    activation: Nonlinearity
    mean: float
    deviation: float
    seen: Response  # of σ
    linear: float  # β = (E zσ)², the share of σ that is linear
    slope: float  # E σ′²

    def require_no_jump(self) -> None:
        if abs(self.seen.mean(self.seen.slopes) - self.seen.mean(self.seen.x * self.seen.values)) > _NO_JUMP:
            raise ValueError(f"the activation {self.activation.name} jumps, so its slopes give no tangent kernel")


def standardised(activation: Nonlinearity) -> Standardised:
    raw = response(activation, 1)
    mean = raw.mean(raw.values) / raw.weights.sum()
    variance = raw.mean((raw.values - mean) ** 2)
    if variance <= _CONSTANT * mean**2:
        raise ValueError(f"the activation is constant, at {mean:.6g}, so it cannot be scaled to variance 1")
    rare = raw.weights < _RARE
    if raw.mean(rare * (raw.values - mean) ** 2) > _MOST_FROM_RARE * variance:
        place = raw.x[(raw.weights * rare * raw.values**2).argmax()]
        raise ValueError(f"the activation's variance is not finite: it grows too fast near {place:.3g}")
    deviation = math.sqrt(variance)
    seen = raw._replace(values=(raw.values - mean) / deviation, slopes=raw.slopes / deviation)
    linear = seen.mean(seen.x * seen.values) ** 2
    is_linear = linear > 1 - _NEGLIGIBLE
    return Standardised(
        activation=activation,
        mean=mean,
        deviation=deviation,
        seen=seen,
        linear=1.0 if is_linear else linear * (linear > _NEGLIGIBLE),
        slope=1.0 if is_linear else seen.mean(seen.slopes**2),
    )


class Kernels(NamedTuple):
    conjugate: list[Array]  # from the inputs' Gram matrix on
    tangent: Array | None  # of the whole network


def infinite_width(sigma: Standardised, gram: Array, depth: int, with_tangent: bool) -> Kernels:
    """Φₗ = E σ(u)σ(v) and Θₗ = Φₗ + Θₗ₋₁·E σ′(u)σ′(v), entry by entry, for u and v of correlation Φₗ₋₁."""
    of_values = _correlation_map(sigma.seen, sigma.seen.values)
    of_slopes = _correlation_map(sigma.seen, sigma.seen.slopes) if with_tangent else None
    conjugate = [_exact_at_ends(gram)]
    tangent = conjugate[0]
    for _ in range(depth):
        angles = np.arccos(conjugate[-1])
        conjugate.append(_exact_at_ends(of_values(angles)))
        if of_slopes:
            tangent = conjugate[-1] + tangent * of_slopes(angles)
    return Kernels(conjugate=conjugate, tangent=tangent if with_tangent else None)


def _exact_at_ends(correlations: Array) -> Array:
    """The angle would have the root of their rounding as its error."""
    return np.where(np.abs(correlations) > 1 - _PARALLEL, np.sign(correlations), correlations)


def _correlation_map(seen: Response, values: Array) -> Callable[[Array], Array]:
    """E f(u)f(v) as a function of the angle between u and v: Σ cₖ²ρᵏ, for the Hermite coefficients cₖ of f."""
    from scipy.interpolate import CubicSpline  # it is slow to import

    squares = _hermite_squares(seen, values)
    rho = np.cos(_ANGLES)
    table = polyval(rho, squares)
    # Parseval's identity gives what the series lacks at ρ = ±1. After a jump in f, its terms fall like k^(−3/2).
    reach = -(squares.size - 0.5) * np.log(np.abs(rho))
    shape = np.exp(-reach) - np.sqrt(np.pi * reach) * erfc(np.sqrt(reach))
    at_one = seen.mean(values**2)
    at_minus_one = seen.mean(values * np.interp(-seen.x, seen.x, values))
    return CubicSpline(_ANGLES, table + shape * np.where(rho > 0, at_one - table[0], at_minus_one - table[-1]))


def _hermite_squares(seen: Response, values: Array) -> Array:
    weighted = seen.weights * values
    whole = missing = float(weighted @ values)
    squares: list[float] = []
    previous = np.zeros_like(values)
    current = np.ones_like(values)
    while len(squares) < _MOST_TERMS and (missing > _NEGLIGIBLE * whole or not squares):
        order = len(squares)
        squares.append(float(weighted @ current) ** 2)
        missing -= squares[-1]
        previous, current = current, (seen.x * current - math.sqrt(order) * previous) / math.sqrt(order + 1)
    return np.array(squares)
