"""Functions of a law's variable, and what each does to an arc."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from freeprob._measures.arcs import Arc
from freeprob._measures.piecewise import Function
from freeprob._shared.checks import Array

_NEAREST_TO_ZERO = 1e-100  # as a share of an image's width, so that squares of distances stay in range


class Branch(NamedTuple):
    """A function that is monotone on some interval."""

    forward: Function
    inverse: Function
    slope: Function

    def image(self, arc: Arc) -> Arc:
        start, stop = self.forward(np.array([arc.low, arc.high])).tolist()
        sign = np.sign(stop - start)
        floor = _NEAREST_TO_ZERO * abs(stop - start) if min(start, stop) <= 0 <= max(start, stop) else 0.0
        cdf = arc.cdf

        def source(y: Array) -> Array:
            """Each end goes back exactly to its own, since a rounding error beside a pole holds much mass."""
            x = np.clip(self.inverse(y), arc.low, arc.high)
            return np.where(y == start, arc.low, np.where(y == stop, arc.high, x))

        def density(y: Array) -> Array:
            x = source(y)
            values = arc.density(x) / np.abs(self.slope(x))
            if np.any(limit := np.isnan(values)):  # 0/0 or ∞/∞, on an end
                x = inside(x[limit])
                values[limit] = arc.density(x) / np.abs(self.slope(x))
            return values

        def inside(x: Array) -> Array:
            margin = np.minimum(arc.resolution(x), (arc.high - arc.low) / 2)
            return np.clip(x, arc.low + margin, arc.high - margin)

        def resolution(y: Array) -> Array:
            x = inside(source(y))
            return np.maximum(np.abs(self.slope(x)) * arc.resolution(x), np.maximum(np.spacing(np.abs(y)), floor))

        return Arc(min(start, stop), max(start, stop), density, cdf and (lambda y: sign * cdf(source(y))), resolution)


def linear(scale: float, shift: float) -> Branch:
    return Branch(lambda x: scale * x + shift, lambda y: (y - shift) / scale, lambda x: np.full(x.shape, scale))


class Map(ABC):
    @abstractmethod
    def __call__(self, x: Array) -> Array: ...

    @abstractmethod
    def image(self, arc: Arc) -> Arc:
        """Of an arc that crosses none of its turns."""

    def turns(self, arc: Arc) -> list[float]:
        """The points at which it may cease to be monotone."""
        return [0.0]

    @abstractmethod
    def describe(self, law: str) -> str: ...

    def bounded(self, x: Array) -> Array:
        """Its values at points of a support."""
        y = self(x)
        if np.any(infinite := np.isinf(y)):
            raise ValueError(f"the result would be unbounded: the function is infinite at {x[infinite][0]:.12g}")
        return y


@dataclass(frozen=True)
class Raise(Map):
    power: float

    def __call__(self, x: Array) -> Array:
        return x**self.power

    def image(self, arc: Arc) -> Arc:
        sign = -1 if arc.low < 0 else 1

        def inverse(y: Array) -> Array:
            x = sign * np.abs(y) ** (1 / self.power)
            correction = (y / self(x) - 1) / self.power  # the rounding of 1/power costs digits far from 1
            return x + x * np.where(np.isfinite(correction), correction, 0)

        return Branch(self, inverse, lambda x: self.power * x ** (self.power - 1)).image(arc)

    def describe(self, law: str) -> str:
        return f"({law}) ** {self.power!r}"


class Absolute(Map):
    def __call__(self, x: Array) -> Array:
        return np.abs(x)

    def image(self, arc: Arc) -> Arc:
        return linear(-1.0 if arc.low < 0 else 1.0, 0.0).image(arc)

    def describe(self, law: str) -> str:
        return f"abs({law})"
