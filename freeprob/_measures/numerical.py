"""What all laws share whose density is known in float64 only."""

from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freeprob._measures.law import Law
from freeprob._measures.panels import Panels
from freeprob._measures.piecewise import Piecewise
from freeprob._measures.resolvent import Resolvent
from freeprob._shared.checks import Array, numbers, require
from freeprob._shared.progress import each

MAX_CUMULANT = 20  # cumulants cancel, and beyond this order float64 has no digits left


class OnPanels(Law):
    """Its transforms and moments are those of panels that match its density, plus those of its atoms."""

    _discrete: Law | None = None  # its atoms, as a law of their own

    @cached_property
    @np.errstate(all="ignore")
    def _panels(self) -> Panels:
        return Panels(Piecewise.joined(each("Integrating", lambda arc: arc.outline.as_panels(), self._arcs)))

    def free_cumulant(self, k: ArrayLike) -> Any:
        limit = f"at most {MAX_CUMULANT} for a density that is known in float64 only"
        require("k", numbers("k", k), numbers("k", k) <= MAX_CUMULANT, limit)
        return super().free_cumulant(k)

    def _anywhere(self, z: Array, w: Array, name: str) -> Resolvent:
        reason = "off the density's edges, where quadrature cannot follow it"
        require(name, w.real, ~np.isin(w, [(arc.low, arc.high) for arc in self._arcs]), reason)
        return super()._anywhere(z, w, name)

    @cached_property
    def _atom_share(self) -> float:
        return float(self.atoms()[1].sum())

    def _resolvent(self, z: Array) -> Resolvent:
        sums = self._panels.resolvent(z)
        if self._discrete is None:
            return sums
        return Resolvent(*np.array(sums) + self._atom_share * np.array(self._discrete._resolvent(z)))

    def _angle(self, z: Array) -> Array:
        angle = self._panels.angle(z) * (self._continuous_mass / self._panels.density.integrals.sum())
        return angle if self._discrete is None else angle + self._atom_share * self._discrete._angle(z)

    def _moments(self, order: int, centre: float) -> list[Decimal]:
        moments = self._panels.moments(order, centre)
        if self._discrete is None:
            return moments
        share = Decimal(self._atom_share)
        pairs = zip(moments, self._discrete._moments(order, centre), strict=True)
        return [(1 - share) * continuous + share * discrete for continuous, discrete in pairs]


class WithKnownSupport(OnPanels):
    """It finds its atoms and intervals when it is made."""

    _atoms: tuple[Array, Array]
    _spans: list[tuple[float, float]]

    def atoms(self) -> tuple[Array, Array]:
        return self._atoms

    def intervals(self) -> list[tuple[float, float]]:
        return list(self._spans)

    def _hull(self) -> tuple[float, float]:
        return self._extent

    @cached_property
    def _extent(self) -> tuple[float, float]:
        return self.support()


def checked_intervals(name: str, value: ArrayLike) -> list[tuple[float, float]]:
    ends = numbers(name, value)
    if ends.ndim not in (1, 2) or ends.shape[-1] != 2 or not ends.size:
        raise ValueError(f"{name} must be a (low, high) pair or a list of them, got shape {ends.shape}")
    require(name, ends, np.isfinite(ends), "bounded (truncate the law)")
    spans = sorted(map(tuple, ends.reshape(-1, 2).tolist()))
    if np.any(np.diff(spans) <= 0) or np.any(np.diff(np.ravel(spans)) < 0):
        raise ValueError(f"{name} must be disjoint intervals with low < high, got {spans}")
    return spans
