"""A law that is held as numbers: atoms, and panels between the singular points of its density."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from freeprob._measures.arcs import Arc, united
from freeprob._measures.discrete import Discrete
from freeprob._measures.numerical import OnPanels
from freeprob._measures.piecewise import Piecewise, float_resolution
from freeprob._shared.checks import Array, frozen
from freeprob.algebra._slivers import Sliver


class Piece(NamedTuple):
    """The density from one singular point to the next."""

    first: Sliver
    body: Piecewise
    last: Sliver

    @np.errstate(all="ignore")
    def density(self, x: Array) -> Array:
        near_ends = [x < self.first.inner, x > self.last.inner]
        return np.select(near_ends, [self.first.density(x), self.last.density(x)], np.maximum(self.body(x), 0))

    def mass_below(self, x: Array) -> Array:
        inner = np.where(x > self.first.inner, self.body.integral_below(x), 0)
        return self.first.mass_out_to(x) + inner + (self.last.mass - self.last.mass_out_to(x))

    def gauss_rule(self) -> Array:
        """A row of points, and a row of weights."""
        offsets, weights = self.body.gauss_rule()
        inner = (self.body.lows[:, None] + offsets).ravel(), weights.ravel()
        return np.hstack([self.first.gauss_rule(), inner, self.last.gauss_rule()])

    def scaled(self, unit: float) -> "Piece":
        lows, highs, series = self.body
        return Piece(
            self.first.scaled(unit), Piecewise(lows * unit, highs * unit, series / unit), self.last.scaled(unit)
        )


class Table(OnPanels):
    _text: str
    _atoms: tuple[Array, Array]
    _pieces: list[Piece]

    def __init__(self, text: str, locations: Array, masses: Array, pieces: list[Piece]) -> None:
        self._set(_text=text, _atoms=(frozen(locations), frozen(masses)), _pieces=pieces)
        if locations.size:
            self._set(_discrete=Discrete(locations, masses))

    def __repr__(self) -> str:
        return self._text

    def _named(self, text: str) -> "Table":
        return Table(text, *self._atoms, self._pieces)

    def atoms(self) -> tuple[Array, Array]:
        return self._atoms

    def intervals(self) -> list[tuple[float, float]]:
        return united((arc.low, arc.high) for arc in self._arcs)

    @cached_property
    def _arcs(self) -> list[Arc]:
        arcs = []
        for piece in self._pieces:
            span = piece.first.end, piece.last.end
            arcs.append(Arc(*span, piece.density, piece.mass_below, float_resolution(*span)))
        return arcs

    def _density(self, x: Array) -> Array:
        density = np.zeros(x.shape)
        for arc in self._arcs:
            inside = (x >= arc.low) & (x <= arc.high)
            density[inside] = arc.density(x[inside])
        return density

    def _continuous_cdf(self, x: Array) -> Array:
        return np.sum([piece.mass_below(x) for piece in self._pieces], axis=0)
