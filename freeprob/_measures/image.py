"""The law of a function of another law's variable."""

from functools import cached_property

import numpy as np

from freeprob._measures.arcs import Arc, united
from freeprob._measures.discrete import Discrete
from freeprob._measures.law import Law
from freeprob._measures.maps import Map
from freeprob._measures.numerical import WithKnownSupport
from freeprob._shared.checks import Array, frozen

_SCALES = 1e-150, 1e150  # so that a variance stays within float64


class Image(WithKnownSupport):
    """Its density and cdf are the other law's, carried over exactly."""

    _law: Law
    _function: Map

    def __init__(self, law: Law, function: Map) -> None:
        self._set(_law=law, _function=function)
        locations, masses = law.atoms()
        if locations.size:
            locations, index = np.unique(function.bounded(locations), return_inverse=True)
            masses = np.bincount(index, masses)
            self._set(_discrete=Discrete(locations, masses))
        function.bounded(np.ravel(law.intervals()))
        self._set(_atoms=(frozen(locations), frozen(masses)), _spans=united((arc.low, arc.high) for arc in self._arcs))
        scale = np.abs(self._spans).max()
        if not _SCALES[0] < scale < _SCALES[1] or any(arc.low == arc.high for arc in self._arcs):
            raise ValueError(f"{self!r} is too large, too small or too narrow for float64; rescale the law")

    def __repr__(self) -> str:
        return self._function.describe(repr(self._law))

    def _parts(self) -> tuple[Law]:
        return (self._law,)

    def _searches_for_edges(self) -> bool:
        return False

    def _cdf_noise(self) -> float:
        return self._law._cdf_noise()

    @cached_property
    @np.errstate(all="ignore")
    def _arcs(self) -> list[Arc]:
        sources = self._law._arcs
        for turn in {turn for arc in sources for turn in self._function.turns(arc)}:
            sources = [half for arc in sources for half in arc.split(turn)]
        return [self._function.image(arc) for arc in sources]

    def _density(self, x: Array) -> Array:
        density = np.zeros(x.shape)
        highs = [arc.high for arc in self._arcs]
        starts_another = np.isin(x, [arc.low for arc in self._arcs]) & np.isin(x, highs)  # so that it counts once
        for arc in self._arcs:
            if np.any(inside := (x >= arc.low) & ((x < arc.high) | ((x == arc.high) & ~starts_another))):
                density[inside] += arc.density(x[inside])
        return density

    def _continuous_cdf(self, x: Array) -> Array:
        return np.sum([arc.mass_below(x) for arc in self._arcs], axis=0)
