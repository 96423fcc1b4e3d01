"""A density as Legendre series on adaptive panels, which integrate it against 1/(z − t) at any distance."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from freeprob._measures.resolvent import Resolvent, sum_of_angles, sum_over_points
from freeprob._measures.series import weighted_moments
from freeprob._shared.checks import Array
from freeprob._shared.roots import EPS, ConvergenceError

MAX_PANELS = 50_000
_TERMS = 24
_NODES, _WEIGHTS = legendre.leggauss(_TERMS)
_PROBES = np.sin(np.linspace(0, np.pi / 2, _TERMS)) ** 2  # ends included, so that no jump hides beside one
_NEAR = 1.35  # outside the ellipse of this many half-widths, a panel's Gauss rule is exact to rounding


class Panels:
    """A piecewise polynomial."""

    @staticmethod
    def fit(density: Callable[[Array], Array], intervals: Sequence[tuple[float, float]]) -> "Panels":
        """Panels that match `density` on `intervals`, refined towards edges, kinks and jumps."""
        pieces = [piece for low, high in intervals for piece in _refine(density, low, high)]
        return Panels(*(np.concatenate(part) for part in zip(*pieces, strict=True)))

    def __init__(self, lows: Array, highs: Array, series: Array) -> None:
        order = np.argsort(lows)
        self._lows, self._highs, self._series = lows[order], highs[order], series[order]
        self._halves = (self._highs - self._lows) / 2
        self._masses = 2 * self._halves * self._series[:, 0]
        self._below = np.append(0, np.cumsum(self._masses))
        self.mass = float(self._masses.sum())
        self._offsets = self._halves[:, None] * (1 + _NODES)
        self._weights = (self._halves[:, None] * _WEIGHTS * legendre.legval(_NODES, self._series.T)).ravel()

    def moments(self, order: int, centre: float) -> list[Decimal]:
        return weighted_moments(((self._lows - centre)[:, None] + self._offsets).ravel(), self._weights, order, 0.0)

    @cached_property
    def _primitive(self) -> "Panels":
        series = self._halves[:, None] * legendre.legint(self._series, lbnd=-1, axis=1)[:, :_TERMS]
        return Panels(self._lows, self._highs, series)

    def angle(self, z: Array) -> Array:
        """The mean of arg(z − t), integrated by parts on each panel."""
        return (sum_of_angles(z, self._highs, self._masses) + self._primitive.resolvent(z).g.imag) / self.mass

    def cdf(self, x: Array) -> Array:
        k = np.maximum(np.searchsorted(self._lows, x, side="right") - 1, 0)
        local = np.clip((x - self._lows[k]) / self._halves[k] - 1, -1, 1)
        primitive = legendre.legint(self._series, lbnd=-1, axis=1)
        total, previous, current = primitive[k, 0], np.ones_like(local), local
        for j in range(1, _TERMS + 1):
            total += primitive[k, j] * current
            previous, current = current, ((2 * j + 1) * local * current - j * previous) / (j + 1)
        return self._below[k] + self._halves[k] * total

    def resolvent(self, z: Array) -> Resolvent:
        pairs, seen = [np.empty((0, 2), int)], 0

        def near(block: Array) -> Array:
            nonlocal seen
            reach = np.abs(block[:, None] - self._lows) + np.abs(block[:, None] - self._highs)
            close = reach < 2 * _NEAR * self._halves
            pairs.append(np.argwhere(close) + np.array([seen, 0]))
            seen += block.size
            return np.repeat(close, _TERMS, axis=1)

        sums = sum_over_points(z, (self._lows[:, None] + self._offsets).ravel(), self._weights, near)
        rows, panels = np.concatenate(pairs).T
        if rows.size:
            for total, part in zip(sums, self._exactly(z[rows], panels), strict=True):
                np.add.at(total, rows, part if np.iscomplexobj(z) else part.real)
        return sums

    def _exactly(self, z: Array, k: Array) -> Resolvent:
        """Panel k's share at z, from ∫ P_j(t)/(u − t) dt = 2 Q_j(u) and the recurrence of the Q_j."""
        half = self._halves[k]
        above, below = z - self._lows[k] + 1e-300j, z - self._highs[k] + 1e-300j
        u = (above + below) / (2 * half)
        previous = np.log(np.abs(above) / np.abs(below)) - 1j * np.abs(np.angle(above / np.abs(above) * below.conj()))
        current = u * previous - 2
        g, dg = self._series[k, 0] * previous, -2 * self._series[k, 0] + 0j
        for j in range(1, _TERMS):
            g += self._series[k, j] * current
            dg += self._series[k, j] * j * (u * current - previous)
            previous, current = current, ((2 * j + 1) * u * current - j * previous) / (j + 1)
        dg *= half / above / below
        return Resolvent(g, dg, z * g - self._masses[k], g + z * dg)


def _refine(density: Callable[[Array], Array], low: float, high: float) -> list[tuple[Array, Array, Array]]:
    """Halve panels until each series has converged, or float64 cannot place nodes any closer."""
    cuts = np.linspace(low, high, 17)
    lows, highs, pieces, total = cuts[:-1], cuts[1:], [], 0
    while lows.size:
        if total + lows.size > MAX_PANELS:
            raise ConvergenceError(
                f"the density is too rough for {MAX_PANELS:,} panels; compute it in float64, or use Discrete"
            )
        width, ulp = highs - lows, np.spacing(np.maximum(np.abs(lows), np.abs(highs)))
        if np.any(width < 512 * ulp):
            raise ValueError(f"the interval ({low!r}, {high!r}) is too narrow for float64; shift it towards 0")
        x = np.clip(lows[:, None] + width[:, None] * _PROBES, (lows + ulp)[:, None], (highs - ulp)[:, None])
        values = density(x.ravel()).reshape(x.shape)
        finite = np.isfinite(values).all(axis=1)
        values = np.where(np.isfinite(values), values, 0)
        # Fit where the nodes really are: next to an edge, rounding moves them by a visible share of a panel.
        local = 2 * (x - lows[:, None]) / width[:, None] - 1
        series = np.linalg.solve(legendre.legvander(local, _TERMS - 1), values[..., None])[..., 0]
        tail = np.abs(series[:, -3:]).max(axis=1)
        at_end = (lows == low) | (highs == high)
        tolerance = 64 * EPS * np.maximum(values.max(axis=1), 1e-3 / (high - low))
        rounding = 8 * ulp * np.ptp(values, axis=1) / width
        resolved = finite & (tail <= tolerance + rounding + np.where(at_end, 0, 1e-18 / width))
        smallest = width < np.maximum(4096 * ulp, 1e-40 * (high - low))
        for k in np.flatnonzero(smallest & at_end & ~resolved):
            edge, inner = (low, highs[k]) if lows[k] == low else (high, lows[k])
            series[k] = _power_law_cap(density, edge, inner)
        done = resolved | smallest
        pieces.append((lows[done], highs[done], series[done]))
        total += done.sum()
        middles = (lows + width / 2)[~done]
        lows, highs = np.append(lows[~done], middles), np.append(middles, highs[~done])
    return pieces


def _power_law_cap(density: Callable[[Array], Array], edge: float, inner: float) -> Array:
    """A line with the mass and mean of the power |x − edge|^α that the density follows beyond `inner`."""
    x = edge + (inner - edge) * np.array([1.0, 16.0])
    near, far = density(x)
    power = np.log(far / near) / np.log((x[1] - edge) / (x[0] - edge)) if near > 0 and far > 0 else 0.0
    if not power > -1 + 1e-3:
        raise ValueError(f"the density is not integrable at {edge:g}")
    series = np.zeros(_TERMS)
    series[0] = near / (1 + power)
    series[1] = series[0] * 3 * power / (2 + power) * np.sign(inner - edge)
    return series
