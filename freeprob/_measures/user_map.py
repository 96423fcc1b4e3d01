"""A user's function of a law's variable, which comes with no derivative and no inverse."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legval

from freeprob._measures.arcs import Arc
from freeprob._measures.caps import power_law
from freeprob._measures.maps import Branch, Map
from freeprob._measures.piecewise import NARROWEST, Piecewise, Trial, fit
from freeprob._shared.checks import Array, elementwise
from freeprob._shared.roots import EPS, solve_increasing

_TOLERANCE = 16 * EPS  # of a panel's largest value. Differentiating costs about two digits more
_SLOPE_RANGE = 16  # on one panel, so that the smallest slope keeps its digits,
_LEGIBLE_RISE = 1e-9  # unless the panel rises by less than this share of its values, so that halving would add noise
_FLAT = 1e-4  # the share of an arc over which equal values would make an atom
_FINEST_HALVING = 100  # of an arc's width, at which a function is tried for cancellation
_JUMP = 1e-6  # as a share of the whole rise, within the narrowest panel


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

    def image(self, arc: Arc) -> Arc:
        quantum = self._quantum(arc.low + arc.high) if 0 in (arc.low, arc.high) else 0.0
        resolution = arc.resolution
        arc = replace(arc, resolution=lambda x: np.maximum(resolution(x), quantum))
        return self._branch(arc).image(arc)

    def _quantum(self, far_end: float) -> float:
        """How close to 0 the function still tells x from 0. The small values of log(1 + x) have few digits."""
        x = far_end * 0.5 ** np.arange(_FINEST_HALVING)
        lost = np.abs(x[self(x) == 0])
        return 2 * lost.max() if 0 < lost.max(initial=0) < _FLAT * abs(far_end) else 0.0

    def _branch(self, arc: Arc) -> Branch:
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
        _require_continuous(panels, sign * levels, narrow)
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


def _require_continuous(panels: Piecewise, values: Array, narrow: Array) -> None:
    """Given its values at the cuts. A jump lies on a cut or in a narrowest panel, but an end may be steep."""
    least = _JUMP * np.ptp(values)
    inner = np.logical_or.accumulate(~narrow) & np.logical_or.accumulate(~narrow[::-1])[::-1]
    within = narrow & inner & (np.abs(np.diff(values)) > least)
    at_low, at_high = ~narrow & (np.abs(legval([-1, 1], panels.series.T).T - [values[:-1], values[1:]]) > least)
    if (places := np.append(panels.lows[within | at_low], panels.highs[at_high])).size:
        raise ValueError(f"function must be smooth, but it jumps near {places[0]:.6g}")
