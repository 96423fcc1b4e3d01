"""The sample eigenvalues that a population leads to, rank by rank, and how their eigenvectors overlap with its own.

With u = −1/m, the spectrum is the curve x = u + (u/n)·Σ t/(u − t). On it Σ t²/|u − t|² = n, so each Re u gives one
point by a real equation. That is about a hundred times as fast as `free_multiply`'s quantiles, and exact enough here.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from freeprob._shared.checks import Array

_CLOSEST = 0.02  # in log t, within which eigenvalues are merged, unless n tells them apart
_MOST_GROUPS = 1000
_FINEST = 0.05  # eigenvalues, in a cell that is cut no further
_WIDEST = 0.03  # in log x
_LEAST_CELLS = 60
_WIDE_GAP = 1e3  # a ratio of neighbours, across which even cuts would take too many rounds
_PARTS = 4
_MOST_ROUNDS = 40
_MOST_STEPS = 50
_SETTLED = 1e-13
_LEVELS = (np.arange(6) + 0.5) / 6  # within one rank, over which it is averaged


class _Curve(NamedTuple):
    u: Array
    x: Array
    below: Array  # the number of positive sample eigenvalues

    def merged(self, other: "_Curve") -> "_Curve":
        order = np.argsort(np.append(self.u.real, other.u.real))
        return _Curve(*(np.append(*pair)[order] for pair in zip(self, other, strict=True)))


class Forward:
    """For positive eigenvalues in increasing order. Results have an entry for each of the min(n, p) ranks."""

    def __init__(self, population: Array, n: int) -> None:
        self._population = population
        self._n = n
        self._rank = min(n, population.size)
        logs = np.log(population)
        step = max(min(_CLOSEST, n**-0.5), np.ptp(logs) / _MOST_GROUPS)
        _, self._group, self._counts = np.unique(np.round(logs / step), return_inverse=True, return_counts=True)
        self._t = np.bincount(self._group, population) / self._counts
        self._curve = self._traced()

    @cached_property
    def eigenvalues(self) -> Array:
        return self._by_rank(self._curve.x)

    @cached_property
    def variances(self) -> Array:
        """The population's variance along each sample eigenvector (Ledoit and Péché)."""
        u, x, _ = self._curve
        return self._by_rank(np.divide(np.abs(u) ** 2, x, out=np.zeros(x.size), where=x > 0))

    def count_below(self, x: Array) -> Array:
        inside = self._curve.u.imag > 0
        return np.interp(x, self._curve.x[inside], self._curve.below[inside])

    def matched_to(self, observed: Array) -> Array:
        """The population, with each eigenvalue scaled by how the ranks that overlap with it miss."""
        u, _, below = self._curve
        overlaps = self._counts * self._t / np.abs(u[:, None] - self._t) ** 2
        overlaps *= ((u.imag > 0) / overlaps.sum(axis=1))[:, None]
        cells = overlaps[:-1] + overlaps[1:]
        ranks = np.arange(self._rank + 1)
        seen, expected = (
            np.diff(np.interp(below, ranks, np.append(0, np.cumsum(values)))) @ cells
            for values in (observed, self.eigenvalues)
        )
        return np.sort(self._population * (seen / expected)[self._group])

    def _by_rank(self, values: Array) -> Array:
        inside = self._curve.u.imag > 0
        levels = np.arange(self._rank)[:, None] + _LEVELS
        return np.interp(levels, self._curve.below[inside], values[inside]).mean(axis=1)

    def _traced(self) -> _Curve:
        reach = np.sqrt(self._counts @ self._t**2 / self._n)
        left = [-reach, *-self._t[::8]] if self._population.size > self._n else []
        beyond = _WIDE_GAP * self._t[:-1][self._t[1:] > _WIDE_GAP * self._t[:-1]]
        curve = self._at(np.unique([*left, 0, *self._t, *beyond, self._t[-1] + reach]))
        for _ in range(_MOST_ROUNDS):
            u, x, below = curve
            held = np.diff(below)
            is_even = (u.imag[:-1] > 0) & (u.imag[1:] > 0) & (x[1:] <= (1 + _WIDEST) * x[:-1])
            cut = np.flatnonzero((held > _FINEST) & ~(is_even & (held <= self._rank / _LEAST_CELLS)))
            if not cut.size:
                break
            curve = curve.merged(self._at(np.linspace(u.real[cut], u.real[cut + 1], _PARTS + 1)[1:-1].ravel()))
        return curve._replace(below=np.maximum.accumulate(curve.below))

    def _at(self, real: Array) -> _Curve:
        u = real + 1j * np.sqrt(self._squared_heights(real))
        offsets = u[:, None] - self._t
        x = (u + u * (self._t / offsets @ self._counts) / self._n).real
        turn = np.angle(u)
        above = (self._n - self._population.size) * turn + np.angle(offsets) @ self._counts
        above -= self._n * x * np.sin(turn) / np.maximum(np.abs(u), np.finfo(float).tiny)
        return _Curve(u=u, x=x, below=np.clip(self._rank - above / np.pi, 0, self._rank))

    def _squared_heights(self, real: Array) -> Array:
        """Newton's method on the reciprocal of the sum rises to the root from below. In a gap it stays at 0."""
        weights = self._counts * self._t**2 / self._n
        squares = (real[:, None] - self._t) ** 2
        heights = np.maximum((weights - squares).max(axis=1), 0)
        open_ = np.arange(real.size)
        for _ in range(_MOST_STEPS):
            inverses = 1 / (squares[open_] + heights[open_, None])
            total = inverses @ weights
            heights[open_] += np.maximum(total * (total - 1) / (inverses**2 @ weights), 0)
            open_ = open_[total - 1 > _SETTLED]
            if not open_.size:
                break
        return heights
