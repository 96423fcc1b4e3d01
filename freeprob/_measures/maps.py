"""Functions of a law's variable, and what each does to an arc."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from freeprob._measures.arcs import Arc, power_law
from freeprob._measures.piecewise import NARROWEST, Function, Piecewise, Trial, fit
from freeprob._shared.checks import Array, elementwise
from freeprob._shared.roots import EPS, solve_increasing

_NEAREST_TO_ZERO = 1e-100  # as a share of an image's width, so that squares of distances stay in range
_TOLERANCE = 16 * EPS  # of a panel's largest value. Differentiating costs about two digits more
_SLOPE_RANGE = 16  # on one panel, so that the smallest slope keeps its digits,
_LEGIBLE_RISE = 1e-9  # unless the panel rises by less than this share of its values, so that halving would add noise
_FLAT = 1e-4  # the share of an arc over which equal values would make an atom
_JUMP = 1e-6  # as a share of the whole rise, within the narrowest panel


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
    def branch(self, arc: Arc) -> Branch:
        """On an arc that does not cross 0."""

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

    def branch(self, arc: Arc) -> Branch:
        sign = -1 if arc.low < 0 else 1

        def inverse(y: Array) -> Array:
            x = sign * np.abs(y) ** (1 / self.power)
            correction = (y / self(x) - 1) / self.power  # the rounding of 1/power costs digits far from 1
            return x + x * np.where(np.isfinite(correction), correction, 0)

        return Branch(self, inverse, lambda x: self.power * x ** (self.power - 1))

    def describe(self, law: str) -> str:
        return f"({law}) ** {self.power!r}"


class Absolute(Map):
    def __call__(self, x: Array) -> Array:
        return np.abs(x)

    def branch(self, arc: Arc) -> Branch:
        return linear(-1.0 if arc.low < 0 else 1.0, 0.0)

    def describe(self, law: str) -> str:
        return f"abs({law})"


@dataclass(frozen=True)
class UserMap(Map):
    """Its slope is that of a piecewise polynomial that matches it, and its inverse comes from Newton's method."""

    function: Callable[[Any], Any]

    def __call__(self, x: Array) -> Array:
        y = elementwise("function", self.function, x)
        if np.any(undefined := np.isnan(y)):
            raise ValueError(f"function must be real on the law's support, but it is NaN at {x[undefined][0]:.12g}")
        return y

    def describe(self, law: str) -> str:
        return f"({law}).map({getattr(self.function, '__name__', '<function>')})"

    def branch(self, arc: Arc) -> Branch:
        start, stop = self.bounded(np.array([arc.low, arc.high]))
        sign = np.sign(stop - start)

        def matches(trial: Trial) -> Array:
            _require_monotone(trial, stop - start, arc.high - arc.low)
            slopes = np.abs(np.diff(trial.values) / np.diff(trial.x))
            even = slopes.max(axis=1) <= _SLOPE_RANGE * slopes.min(axis=1)
            faint = np.ptp(trial.values, axis=1) <= _LEGIBLE_RISE * trial.sizes
            return (trial.excess <= _TOLERANCE * trial.sizes) & even | faint

        panels = fit("function", self, np.array([arc.low, arc.high]), matches, arc.resolution)
        cuts = np.append(panels.lows, arc.high)
        levels = sign * self(cuts)
        narrow = panels.widths < NARROWEST * np.maximum(arc.resolution(panels.lows), arc.resolution(panels.highs))
        _require_continuous(panels, levels, narrow)
        derivative = panels.derivative()
        steep_ends = [(cuts[k], cuts[inner]) for k, inner in ((0, 1), (-1, -2)) if narrow[k] and not narrow.all()]

        def slope(x: Array) -> Array:
            slopes = derivative(x)
            for end, inner in steep_ends:
                if np.any(near := np.abs(x - end) < abs(inner - end)):
                    slopes[near] = self._slope_beside(end, inner, x[near])
            return slopes

        def inverse(y: Array) -> Array:
            k = np.clip(np.searchsorted(levels, sign * y) - 1, 0, panels.lows.size - 1)
            # From the end nearer to 0, so that a small x keeps its digits.
            near, far = (k + 1, k) if arc.low < 0 else (k, k + 1)
            origin = cuts[near]
            step = cuts[far] - origin
            rise = levels[far] - levels[near]

            def equation(share: Array, which: Array) -> tuple[Array, Array]:
                x = np.clip(origin[which] + step[which] * share, arc.low, arc.high)
                scale = sign * np.sign(step[which])
                return scale * (self(x) - y[which]), np.abs(slope(x) * step[which])

            guess = np.clip(np.nan_to_num((sign * y - levels[near]) / rise), 0, 1)
            return origin + step * solve_increasing(equation, np.array(0), np.array(1), guess)

        return Branch(self, inverse, slope)

    def _slope_beside(self, end: float, inner: float, x: Array) -> Array:
        """No polynomial follows a root into its end, but a power does."""
        rise, power = power_law(lambda x: self(x) - self(np.array([end])), end, inner)
        return power * rise / (inner - end) * np.abs((x - end) / (inner - end)) ** (power - 1)


def _require_monotone(trial: Trial, rise: float, width: float) -> None:
    if np.any(unbounded := np.isinf(trial.excess)):
        raise ValueError(f"function must be bounded on the support, but is not near {trial.x[unbounded][0, 0]:.6g}")
    steps = np.diff(trial.values)
    noise = _TOLERANCE * np.maximum(trial.sizes, abs(rise))[:, None]
    if np.any(backwards := np.copysign(1, rise) * steps < -noise):
        raise ValueError(
            "function must be monotone on each interval of the support, or on either side of 0, but it rises and "
            f"falls between {trial.x[backwards.any(axis=1)][0, 0]:.6g} and {trial.x[backwards.any(axis=1)][0, -1]:.6g}"
        )
    if np.any(flat := (steps == 0) & (np.diff(trial.x) > _FLAT * width)):
        place = trial.x[:, 1:][flat][0]
        raise ValueError(f"function must be strictly monotone, but in float64 it is constant near {place:.6g}")


def _require_continuous(panels: Piecewise, levels: Array, narrow: Array) -> None:
    """An end may be steep, as a root's is at 0."""
    jumps = narrow & (np.diff(levels) > _JUMP * np.ptp(levels))
    jumps &= np.logical_or.accumulate(~narrow) & np.logical_or.accumulate(~narrow[::-1])[::-1]
    if jumps.any():
        raise ValueError(f"function must be smooth, but it jumps near {panels.lows[jumps][0]:.6g}")
