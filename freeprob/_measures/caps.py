"""The last sliver before an edge, which is too narrow for a panel. There a density is taken for a power law."""

from typing import NamedTuple

import numpy as np

from freeprob._measures.piecewise import TERMS, Function, Piecewise
from freeprob._shared.checks import Array

LEAST_POWER = -0.999  # of the distance to an end: anything steeper counts as not integrable
_RATIO = 16  # between the distances from which a power is read
_SLACK = 0.25  # the share of its mass by which a cap may be mended,
_MASS_NOISE = 1e-13  # and the least amount: a smaller one may be the cdf's own error
_CONSTANT = 1e-10  # a function that changes by less than this share of itself shows no power


def power_law(function: Function, end: float, inner: float, room: float = np.inf) -> tuple[float, float]:
    """The value at `inner`, and the power of the distance to `end` that the function follows from there.

    It is evaluated no further than `room` from the end.
    """
    x = end + (inner - end) * np.array([1.0, min(_RATIO, room / abs(inner - end))])
    near, far = function(x)
    power = np.log(far / near) / np.log((x[1] - end) / (x[0] - end))
    return float(near), float(power) if np.isfinite(power) else 0.0


class Cap(NamedTuple):
    end: float
    inner: float
    power: float
    mass: float

    @staticmethod
    def following(density: Function, end: float, inner: float, room: float = np.inf) -> "Cap":
        value, power = power_law(density, end, inner, room)
        power = max(power, LEAST_POWER)
        return Cap(end=end, inner=inner, power=power, mass=value * abs(inner - end) / (1 + power))

    def mass_out_to(self, x: Array) -> Array:
        return self.mass * np.clip((x - self.end) / (self.inner - self.end), 0, 1) ** (1 + self.power)

    def mended(self, missing: float) -> "Cap":
        """Beside a pole, rounding x costs digits of the mass, which is better known in other ways."""
        plausible = _MASS_NOISE < abs(missing) <= _SLACK * self.mass
        return self._replace(mass=self.mass + missing) if plausible else self

    def as_panel(self) -> Piecewise:
        """A line with the same mass and mean."""
        series = np.zeros((1, TERMS))
        series[0, 0] = self.mass / abs(self.inner - self.end)
        series[0, 1] = series[0, 0] * 3 * self.power / (2 + self.power) * np.sign(self.inner - self.end)
        ends = np.sort([self.end, self.inner])
        return Piecewise(ends[:1], ends[1:], series)

    def integral(self, function: Function, low: float, high: float) -> float:
        """Of the function times the density, between these bounds."""
        bounds = np.clip([low, high], min(self.end, self.inner), max(self.end, self.inner))
        if not (mass := float(np.ptp(self.mass_out_to(bounds)))):
            return 0.0
        reach = (bounds - self.end).sum()
        if self.end not in bounds or abs(reach) < _RATIO**2 * np.spacing(abs(self.end)):
            return mass * float(function(bounds.mean(keepdims=True))[0])
        return mass * self._mean_out_to(function, reach)

    def _mean_out_to(self, function: Function, reach: float) -> float:
        """The function is taken for a + b·(sᵝ − 1)/β at the distance s, which covers powers and the logarithm."""
        unit = np.copysign(2 ** np.floor(np.log2(abs(reach))), reach)  # so that the points are not rounded
        values = function(self.end + unit / _RATIO ** np.arange(3))
        outer, inner = -np.diff(values)
        if not (outer * inner > 0 and abs(inner) > _CONSTANT * abs(values[0])):
            return float(values[0])
        beta = np.log(outer / inner) / np.log(_RATIO)
        if self.power + beta <= LEAST_POWER:
            raise ValueError(f"the expectation does not exist: func is not integrable at {self.end:g}")

        def shape(s: float) -> float:
            return np.expm1(beta * np.log(s)) / beta if beta else np.log(s)

        stretch = reach / unit
        mean_shape = shape(stretch) - stretch**beta / (1 + self.power + beta)
        return float(values[0] - outer / shape(1 / _RATIO) * mean_shape)
