"""The law of scale·x + shift."""

from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freeprob._measures.arcs import Arc
from freeprob._measures.law import Law
from freeprob._measures.maps import linear
from freeprob._measures.resolvent import Resolvent
from freeprob._shared.checks import Array, require


class Affine(Law):
    _law: Law
    _scale: float
    _shift: float

    def __init__(self, law: Law, scale: float, shift: float) -> None:
        self._set(_law=law, _scale=scale, _shift=shift)
        low, high = self._hull()
        require("the width of the mapped law", np.array(high - low), 0 < high - low < np.inf, "positive and finite")

    def __repr__(self) -> str:
        scale = "" if self._scale == 1 else f"{self._scale!r} * "
        return f"{scale}{self._law!r}" + (f" {'+-'[self._shift < 0]} {abs(self._shift)!r}" if self._shift else "")

    def _affine(self, scale: float, shift: float) -> Law:
        return self._law._mapped(scale * self._scale, scale * self._shift + shift)

    def _parts(self) -> tuple[Law]:
        return (self._law,)

    def _forward(self, points: Any) -> Array:
        return np.sort(self._scale * np.ravel(points) + self._shift)

    def _back(self, z: Array) -> Array:
        """The inverse map. Rounding never carries a real point across an end of the support."""
        u = (z - self._shift) / self._scale
        if not np.iscomplexobj(z):
            for end in self._law._hull():
                side = np.sign(z - (self._scale * end + self._shift)) * np.sign(self._scale)
                u = np.where(np.sign(u - end) == side, u, np.nextafter(end, end + side * (1 + abs(end))))
        return u

    def _hull(self) -> tuple[float, float]:
        return tuple(self._forward(self._law._hull()).tolist())

    def atoms(self) -> tuple[Array, Array]:
        locations, masses = self._law.atoms()
        return self._forward(locations), masses[:: int(np.sign(self._scale))]

    def intervals(self) -> list[tuple[float, float]]:
        return [(low, high) for low, high in self._forward(self._law.intervals()).reshape(-1, 2).tolist()]

    def ppf(self, q: ArrayLike) -> Any:
        if self._scale > 0 and self._searches_for_edges():  # a shift makes x coarse, and a search in it slow
            return self._scale * self._law.ppf(q) + self._shift
        return super().ppf(q)

    def _cdf_noise(self) -> float:
        return self._law._cdf_noise()

    def _pdf(self, x: Array) -> Array:
        return self._law._pdf(self._back(x)) / abs(self._scale)

    def _mass_below(self, x: Array) -> Array:
        below = self._law._mass_below(self._back(x))
        return below if self._scale > 0 else self._law._continuous_mass - below

    def _tail(self, x: Array, upper: bool) -> Array:
        return self._law._tail(self._back(x), upper == (self._scale > 0))

    @cached_property
    def _arcs(self) -> list[Arc]:
        return [linear(self._scale, self._shift).image(arc) for arc in self._law._arcs]

    def _resolvent(self, z: Array) -> Resolvent:
        scale = self._scale
        u = self._back(z.real)  # so that rounding does not put a point on an edge, where slopes are infinite
        if np.iscomplexobj(z):
            u = u + 1j * (z.imag / scale)
        g, dg, h, dh = self._law._resolvent(u) if scale > 0 else map(np.conj, self._law._resolvent(u.conj()))
        g, dg = g / scale, dg / scale / scale
        return Resolvent(g, dg, h + self._shift * g, dh / scale + self._shift * dg)

    def _angle(self, z: Array) -> Array:
        return self._law._angle(self._back(z)) if self._scale > 0 else np.pi - self._law._angle(self._back(z).conj())

    def _cumulants(self, order: int) -> list[Decimal]:
        mean, *higher = (Decimal(self._scale) ** k * value for k, value in enumerate(self._law._cumulants(order), 1))
        return [mean + Decimal(self._shift), *higher]

    def _r_transform(self, z: Array) -> Array:
        return self._scale * self._law._r_transform(self._scale * z) + self._shift

    def _precise_cauchy(self, z: Any) -> Any:
        return self._law._precise_cauchy((z - self._shift) / self._scale) / self._scale
