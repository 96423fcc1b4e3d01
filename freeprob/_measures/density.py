"""Laws given by a user's density function."""

from __future__ import annotations  # so that help() shows short names

from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freeprob._measures.law import Law
from freeprob._measures.panels import Panels
from freeprob._measures.resolvent import Resolvent
from freeprob._shared.checks import Array, numbers, require
from freeprob._shared.roots import ConvergenceError


def from_density(function: Callable[[Any], Any], support: ArrayLike) -> Law:
    """The law with density `function` on `support`: a (low, high) pair, or a list of disjoint pairs.

    The function may take arrays or single floats. It may have kinks, jumps, and integrable power
    singularities at the ends of the intervals. It must integrate to 1 within 1e-8: it is never rescaled,
    since a wrong total is how a wrong constant or a missed peak shows.

    >>> mu = from_density(lambda x: 2 * x, (0, 1))
    >>> round(mu.mean(), 12), round(mu.ppf(0.25), 12)
    (0.666666666667, 0.5)
    """
    return _FromDensity(function, support)


class _FromDensity(Law):
    _function: Callable[[Any], Any]
    _spans: list[tuple[float, float]]
    _panels: Panels

    @np.errstate(all="ignore")
    def __init__(self, function: Callable[[Any], Any], support: ArrayLike) -> None:
        if not callable(function):
            raise TypeError(f"function must be callable, got {type(function).__name__}")
        ends = numbers("support", support)
        if ends.ndim not in (1, 2) or ends.shape[-1] != 2 or not ends.size:
            raise ValueError(f"support must be a (low, high) pair or a list of them, got shape {ends.shape}")
        require("support", ends, np.isfinite(ends), "bounded (truncate the law)")
        spans = sorted(map(tuple, ends.reshape(-1, 2).tolist()))
        if np.any(np.diff(spans) <= 0) or np.any(np.diff(np.ravel(spans)) < 0):
            raise ValueError(f"support must be disjoint intervals with low < high, got {spans}")
        self._set(_function=function, _spans=spans)
        self._set(_panels=Panels.fit(self._density, spans))
        if not abs(self._panels.mass - 1) <= 1e-8:
            raise ValueError(
                f"the density must integrate to 1, got {self._panels.mass:.12g}; normalise it, or split the "
                "support at any narrow peak or singularity"
            )

    def __repr__(self) -> str:
        name = getattr(self._function, "__name__", "<function>")
        return f"from_density({name}, {self._spans if len(self._spans) > 1 else self._spans[0]})"

    def intervals(self) -> list[tuple[float, float]]:
        return list(self._spans)

    def _evaluate(self, x: Array) -> Array:
        try:
            values = np.broadcast_to(self._function(x.copy()), x.shape)
        except (TypeError, ValueError):  # written for one float at a time
            values = np.array([self._at(point) for point in x])
        if np.iscomplexobj(values):
            raise TypeError("the density must be real, got complex values")
        return values.astype(float)

    def _at(self, point: float) -> Any:
        try:
            return self._function(point)
        except ZeroDivisionError:
            return np.inf

    def free_cumulant(self, k: ArrayLike) -> Any:
        require("k", numbers("k", k), numbers("k", k) <= 20, "at most 20 for a density that is known in float64 only")
        return super().free_cumulant(k)

    def _anywhere(self, z: Array, w: Array, name: str) -> Resolvent:
        require(name, w.real, ~np.isin(w, self._spans), "off the density's edges, where quadrature cannot follow it")
        return super()._anywhere(z, w, name)

    def _density(self, x: Array) -> Array:
        values = self._evaluate(x)
        if np.any(invalid := ~(values >= 0)):
            # At an edge a formula may meet 0/0 or the root of −1e-17. Take its value just inside.
            ends = np.ravel(self._spans)
            k = np.abs(x[invalid, None] - ends).argmin(axis=1)
            margin = 16 * np.spacing(np.abs(ends).reshape(-1, 2).max(axis=1))[k // 2]
            inside = self._evaluate(ends[k] + np.where(k % 2, -margin, margin))
            values[invalid] = np.where(np.abs(x[invalid] - ends[k]) < margin, inside, values[invalid])
        if np.any(invalid := ~(values >= 0)):
            raise ValueError(f"the density must be non-negative, got {values[invalid][0]} at {x[invalid][0]}")
        return values

    def _continuous_cdf(self, x: Array) -> Array:
        return self._panels.cdf(x)

    def _angle(self, z: Array) -> Array:
        return self._panels.angle(z)

    def _moments(self, order: int, centre: float) -> list[Decimal]:
        return self._panels.moments(order, centre)

    def _resolvent(self, z: Array) -> Resolvent:
        return self._panels.resolvent(z)

    def _precise_cauchy(self, z: Any) -> Any:
        from mpmath import mp

        tolerance = mp.mpf(10) ** (10 - mp.dps)

        def integrate(weight: Callable[[Any], Any]) -> Any:
            total = 0
            for low, high in self._spans:
                # The weight changes on the scale of low − z, so cut at growing multiples of that.
                near = abs(low - z)
                cuts = [low + near * 100**k for k in range(int(mp.log((high - low) / near, 100)) + 1)]
                with mp.workdps(2 * mp.dps):  # a 1/√x edge halves the digits of tanh-sinh quadrature
                    points = [low, *(cut for cut in cuts if cut < high), high]
                    value, error = mp.quad(lambda t: self._function(t) * weight(t), points, error=True)
                if error > tolerance * abs(value):
                    raise ConvergenceError("quadrature fell short of dps; split the support at any kink or jump")
                total += value
            return total

        try:
            exact = abs(integrate(lambda t: 1) - 1) <= tolerance
        except (TypeError, AttributeError, ConvergenceError):
            exact = False
        if not exact:
            raise ValueError(
                "dps needs a density that is smooth inside each interval and integrates to 1 to that many "
                "digits; give from_density one written with mpmath's functions and constants, not NumPy's or SciPy's"
            )
        gap = self._spans[0][0] - z
        return integrate(lambda t: gap / (z - t)) / gap
