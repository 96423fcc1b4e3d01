"""The result of a free convolution, as a law like any other."""

import math
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property
from itertools import product

import numpy as np

from freeprob._convolution.descent import solve
from freeprob._convolution.edges import Support, continuous_mass, find_support
from freeprob._convolution.equations import Expression
from freeprob._measures.law import Law
from freeprob._measures.resolvent import Resolvent
from freeprob._measures.series import power_cumulants, product_cumulants
from freeprob._shared.checks import Array, frozen
from freeprob._shared.roots import EPS, ConvergenceError

MAX_TERMS = 200


class Convolution(Expression):
    """Nothing is solved on construction, and the density needs no edges: those are found on first use."""

    _bounds: tuple[float, float]
    _mean: float
    _count: int

    @np.errstate(all="ignore")
    def __init__(self, multiply: bool, terms: tuple[Law, ...], power: float = 1, signed: bool = False) -> None:
        self._set(_multiply=multiply, _terms=terms, _power=power, _signed=signed)
        self._set(_count=sum(term._size() for term in terms))
        if self._count > MAX_TERMS:
            raise ValueError(f"an expression may have {MAX_TERMS} terms, got {self._count}; repeat a law by a power")
        means = np.array([term.mean() for term in terms])
        self._set(_mean=float(means.prod() ** power if multiply else means.sum() * power))
        low, high = self._enclose(means, *np.transpose([term._hull() for term in terms]))
        self._set(_bounds=(float(low), float(high)))
        if not 1e-60 < max(-low, high) < 1e60:
            raise ValueError(f"a convolution's scale must be within 1e±60, got {max(-low, high):.3g}; rescale the laws")

    def _enclose(self, means: Array, lows: Array, highs: Array) -> tuple[float, float]:
        t = self._power
        if not self._multiply:
            # Voiculescu's bound grows like √t, and (mean − low)(high − mean) bounds a variance.
            spread = np.max(highs - lows) + 2 * math.sqrt(t * np.abs((means - lows) * (highs - means)).sum())
            return max(t * lows.sum(), self._mean - spread), min(t * highs.sum(), self._mean + spread)
        if self._signed:
            corners = np.outer([lows[0], highs[0]], [max(lows[1], 0), highs[1]])
            return corners.min(), corners.max()
        # The equations have a real, stable solution below 6·mean·Σ high/mean, which grows only linearly in t.
        return lows.clip(0).prod() ** t, min(highs.prod() ** t, 6 * self._mean * self._peak_to_mean())

    def _peak_to_mean(self) -> float:
        """Σ high/mean over the factors of an unsigned product, however they are bracketed."""
        nested = [term for term in self._terms if isinstance(term, Convolution) and term._multiply and not term._signed]
        others = sum(term._hull()[1] / term.mean() for term in self._terms if term not in nested)
        return self._power * (others + sum(term._peak_to_mean() for term in nested))

    def __repr__(self) -> str:
        name, terms = "free_multiply" if self._multiply else "free_add", ", ".join(map(repr, self._terms))
        return f"{name}({terms})" if self._power == 1 else f"{name}_power({terms}, {self._power!r})"

    def _hull(self) -> tuple[float, float]:
        return self._bounds

    def _cdf_noise(self) -> float:
        return self._power * sum(term._cdf_noise() + 2 * EPS for term in self._terms)

    def _size(self) -> int:
        return self._count

    def mean(self) -> float:
        return self._mean

    def _cumulants(self, order: int) -> list[Decimal]:
        series, t = [term._cumulants(order) for term in self._terms], Decimal(self._power)
        if not self._multiply:
            return [t * sum(values) for values in zip(*series, strict=True)]
        return product_cumulants(*series) if t == 1 else power_cumulants(series[0], t)

    @cached_property
    def _meetings(self) -> tuple[Array, Array]:
        """Where atoms of the terms meet, and the mass left there. A mass of 0 may leave a hard edge."""
        atoms, t = [term.atoms() for term in self._terms], self._power
        if t != 1:
            locations, masses = atoms[0][0] ** t if self._multiply else atoms[0][0] * t, 1 - t * (1 - atoms[0][1])
        else:  # two masses can sum to 1 only if one of them is a half or more
            (a, p), (b, q) = atoms
            combine = np.multiply if self._multiply else np.add
            found = [(combine(a[i], b), q - (1 - p[i])) for i in np.flatnonzero(p >= 0.5)]
            found += [(combine(a[p < 0.5], b[j]), p[p < 0.5] - (1 - q[j])) for j in np.flatnonzero(q >= 0.5)]
            locations, masses = np.concatenate([np.empty((2, 0)), *found], axis=1)
        if self._multiply:
            kernel = max(term._atom_mass(np.zeros(1))[0] for term in self._terms)
            locations, masses = np.append(locations[locations != 0], 0), np.append(masses[locations != 0], kernel)
        order = np.argsort(locations)
        masses = np.where(np.abs(masses) <= 4 * EPS * t, 0, masses)[order]
        return locations[order][masses >= 0], masses[masses >= 0]

    def atoms(self) -> tuple[Array, Array]:
        locations, masses = self._meetings
        return frozen(locations[masses > 0]), frozen(masses[masses > 0])

    @cached_property
    def _support(self) -> Support:
        return find_support(self, np.append(0, self._meetings[0]))

    def intervals(self) -> list[tuple[float, float]]:
        return [(low, high) for low, high in self._support.ends.reshape(-1, 2).tolist()]

    def _resolvent(self, z: Array) -> Resolvent:
        offset = z - self._mean
        near = np.abs(offset) < 1e9 * (self._bounds[1] - self._bounds[0])
        k, slope = np.empty((2, z.size), complex)
        height = np.zeros(z.size)
        k[near], slope[near], _, height[near] = solve(self, z[near] + 0j)[:4]
        if not near.all():  # there the next term is below rounding
            k[~near] = self._mean + self.var() / offset[~near]
            slope[~near] = -self.var() / offset[~near] / offset[~near]
        f = z - k
        for location, mass in zip(*self.atoms(), strict=True):
            close = np.abs(z - location) < 10 * (height - z.imag)  # rounding hides all but the atom's own pole
            f[close], slope[close] = (z[close] - location) / mass, 1 - 1 / mass
            k[close] = z[close] - f[close]
        g, k, slope = (1 / f, k, slope) if np.iscomplexobj(z) else (1 / f.real, k.real, slope.real)
        return Resolvent(g, (slope - 1) * g * g, k * g, (slope * z - k) * g * g)

    def _angle(self, z: Array) -> Array:
        return solve(self, z, survey=True).angle

    def _pdf(self, x: Array) -> Array:
        inside, density = (x >= self._bounds[0]) & (x <= self._bounds[1]), np.zeros(x.shape)
        density[inside] = self._across_atoms(self._density, x[inside])
        return density

    def _density(self, x: Array) -> Array:
        found = solve(self, x + 0j)
        f = x - found.k
        off = (found.speed > 0.5) & ~found.touches  # in a gap, or within rounding of its end
        diverges = (found.speed < 0.95) & ((1j * found.height * (1 - found.slope) / f).real > 0.2)  # f ~ y^(≥ 0.2)
        if np.any(wrong := ~off & ~diverges & (f.imag < -100 * found.noise)):
            raise ConvergenceError(f"the density came out negative at {x[wrong][0]!r}")
        density = np.where(off | (f.imag <= 0), 0, f.imag / np.abs(f) / np.abs(f) / np.pi)
        return np.where(diverges, np.inf, density)

    def _continuous_cdf(self, x: Array) -> Array:
        ends, levels = self._support
        place = np.searchsorted(ends, x, side="right")
        mass, inside = levels[place // 2], (place % 2 == 1) & ~np.isin(x, ends)
        found = self._across_atoms(lambda x: continuous_mass(self, x, self._angle(x + 0j)), x[inside])
        mass[inside] = np.clip(found, mass[inside], levels[place[inside] // 2 + 1])  # rounding, next to an edge
        return mass

    def _across_atoms(self, function: Callable[[Array], Array], x: Array) -> Array:
        """An atom drowns the continuous part nearby. Where that part is smooth, extrapolate it from further out."""
        x, (low, high), locations = x.copy(), self._bounds, self.atoms()[0]
        values, rest = np.empty(x.shape), np.ones(x.shape, bool)
        for atom, side in product(locations[(locations > low) & (locations < high)], (-1, 1)):
            step = side * 4e-6 * min(atom - low, high - atom)
            share = (x - atom) / step
            if not (near := rest & (share < 1) & ((x >= atom) == (side > 0))).any():
                continue
            anchors = atom + step * np.array([1, 2])
            first, second = self._density(anchors)
            if abs(first - second) < 1e-3 * first:
                first, second = function(anchors)
                values[near], rest[near] = first + (second - first) * (share[near] - 1), False
            else:
                x[near] = atom + side * np.maximum(np.abs(x[near] - atom), 1e-13 * max(-low, high))
        values[rest] = function(x[rest])
        return values
