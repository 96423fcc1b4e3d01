"""The density between a singular point and the nearest point at which the equations can be solved."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy.special import roots_sh_jacobi

from freeprob._measures.caps import LEAST_POWER
from freeprob._shared.checks import Array
from freeprob.algebra._line import Samples

_SIMPLE_DENOMINATOR = 6
_NEAR_SIMPLE = 0.03  # a power within this of a simple fraction is taken for it
_MOST_BEND = 0.5
_WORTH_MENDING = 1e-12  # a smaller mass may be the cdf's own error


class Sliver(NamedTuple):
    """value·sᵖ·(1 + tilt·(s − 1) + bend·(s − 1)²), where s runs from 0 at the end to 1 at the inner point."""

    end: float
    inner: float
    value: float
    power: float = 0
    tilt: float = 0
    bend: float = 0

    @staticmethod
    def matching(end: float, sample: Samples) -> "Sliver":
        """With the sample's density and slope."""
        if not sample.density:
            return Sliver(end, float(sample.x), value=0)
        seen = max(float((sample.x - end) * sample.slope / sample.density), LEAST_POWER)
        simple = float(Fraction(seen).limit_denominator(_SIMPLE_DENOMINATOR))
        power = simple if abs(simple - seen) <= _NEAR_SIMPLE and simple > -1 else seen
        return Sliver(end, float(sample.x), float(sample.density), power, tilt=seen - power)

    @property
    def mass(self) -> float:
        return float(self.mass_out_to(np.array([self.inner]))[0])

    def share(self, x: Array) -> Array:
        return np.clip((x - self.end) / (self.inner - self.end), 0, 1)

    def density(self, x: Array) -> Array:
        s = self.share(x)
        return self.value * s**self.power * np.polyval(self._factor, s)

    def mass_out_to(self, x: Array) -> Array:
        s = self.share(x)
        return self._size * s ** (self.power + 1) * np.polyval(self._factor / (self.power + np.array([3, 2, 1])), s)

    def gauss_rule(self) -> tuple[Array, Array]:
        s, weights = roots_sh_jacobi(4, self.power + 1, self.power + 1)
        return self.end + (self.inner - self.end) * s, self._size * weights * np.polyval(self._factor, s)

    def mended(self, missing: float) -> "Sliver":
        """Bent to hold that much more mass."""
        if not (self.value and abs(missing) > _WORTH_MENDING):
            return self
        bend = missing / self._size * (self.power + 1) * (self.power + 2) * (self.power + 3) / 2
        return self._replace(bend=bend) if abs(bend) <= _MOST_BEND else self

    def scaled(self, unit: float) -> "Sliver":
        return self._replace(end=self.end * unit, inner=self.inner * unit, value=self.value / unit)

    @property
    def _size(self) -> float:
        return self.value * abs(self.inner - self.end)

    @property
    def _factor(self) -> Array:
        return np.array([self.bend, self.tilt - 2 * self.bend, 1 - self.tilt + self.bend])
