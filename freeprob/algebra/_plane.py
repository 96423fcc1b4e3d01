"""A square form's field G(λ) = ∫ μ(dt)/(λ − t) and its density, at points of the plane.

Both come from [[0, p], [p*, 0]] at Z = [[iη, λ], [λ̄, iη]], for a small η (Belinschi, Śniady and Speicher).
"""

from typing import NamedTuple

import numpy as np

from freeprob._shared.checks import Array
from freeprob._shared.progress import each
from freeprob._shared.roots import ConvergenceError
from freeprob.algebra._continuation import followed, summit
from freeprob.algebra._form import Form
from freeprob.algebra._pencil import of_hermitisation
from freeprob.algebra._probes import glance

_HEIGHTS = 1e-8, 1e-7, 1e-6, 1e-5  # η. Where Newton's method stalls at one, the next is tried
_LEGIBLE = 1e-6  # the most noise in G, as a share of G or of 1
_AT_ONCE = 512


class Field(NamedTuple):
    cauchy: Array
    density: Array
    inside: Array


class Plane:
    """Points are 1-D, and in units of `unit`."""

    def __init__(self, form: Form) -> None:
        self._pencil = of_hermitisation(form)
        self.unit = self._pencil.unit
        self._top = 2 * glance(form).norm / self.unit
        self._summit = summit(self._pencil, _corners(np.zeros(1), self._top))

    def at(self, points: Array) -> Field:
        blocks = np.array_split(points, 1 + points.size // _AT_ONCE)
        return Field(*map(np.concatenate, zip(*each("Solving", self._at, blocks), strict=True)))

    @np.errstate(all="ignore")
    def _at(self, points: Array) -> Field:
        pencil = self._pencil
        above = followed(pencil, self._summit.only(np.zeros(points.size, int)), _corners(points, self._top))
        found = above.only(np.arange(points.size))
        open_ = np.arange(points.size)
        for height in _HEIGHTS:
            found.put(open_, followed(pencil, above.only(open_), _corners(points[open_], height)))
            open_ = np.flatnonzero(~(found.noise <= _LEGIBLE * np.maximum(np.abs(found.g).max(axis=1), 1)))
        if open_.size:
            raise ConvergenceError(f"its equations could not be solved at {points[open_[0]] * self.unit:.6g}")

        # Off the support, G's diagonal vanishes in proportion to η. On it, it tends to a constant.
        by_height = (found.dg[:, 0, 0] + found.dg[:, 0, 3]) * found.z[:, 0] / found.g[:, 0]
        density = found.dg[:, 2, 2].real / np.pi
        inside = (by_height.real < 0.5) & (density > 0)
        return Field(cauchy=found.g[:, 2], density=np.where(inside, density, 0), inside=inside)


def _corners(points: Array, height: float) -> Array:
    diagonal = np.full(points.size, 1j * height)
    return np.column_stack([diagonal, points, points.conj(), diagonal])
