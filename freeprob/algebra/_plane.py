"""A square form's field G(λ) = ∫ μ(dt)/(λ − t) and its density, at points of the plane.

Both come from [[0, p], [p*, 0]] at Z = [[iη, λ], [λ̄, iη]], for a small η (Belinschi, Śniady and Speicher).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from freeprob._shared.checks import Array
from freeprob._shared.progress import each
from freeprob.algebra._continuation import followed, summit
from freeprob.algebra._form import Form
from freeprob.algebra._newton import Solution
from freeprob.algebra._pencil import of_hermitisation
from freeprob.algebra._probes import glance

_HEIGHTS = 1e-8, 1e-7, 1e-6, 1e-5  # η. Where Newton's method stalls at one, the next is tried
_LOWERING = 10
_MOST_LOWERINGS = 8
_SETTLED = 1e-6  # as a share of the density or of 1
_LEGIBLE = 1e-6  # the most noise in G, as a share of G or of 1
_POLE = -0.01  # the power of η from which a growth counts
_OUTSIDE = 0.5  # and that from which a decay does
_AT_ONCE = 512


class Field(NamedTuple):
    cauchy: Array
    slope: Array  # ∂G/∂λ. That by λ̄ is π times the density
    density: Array
    inside: Array
    blur: Array  # by how much η moves G, as a share of G or of 1. It is infinite where there is no solution


class Density(NamedTuple):
    value: Array
    error: Array
    at_pole: Array  # whether the density would grow without bound as η falls


class Plane:
    """Of shift + form. Points are 1-D, and in units of `unit` from the shift."""

    def __init__(self, form: Form, shift: complex) -> None:
        self._shift = shift
        self._pencil = of_hermitisation(form)
        self.unit = self._pencil.unit
        self._top = 2 * glance(form).norm / self.unit
        self._summit = summit(self._pencil, _corners(np.zeros(1), self._top))

    def inner(self, z: Array) -> Array:
        return (z - self._shift) / self.unit + 0j

    def outer(self, points: Array) -> Array:
        return points * self.unit + self._shift

    def shown(self, point: Array) -> str:
        return f"{self.outer(np.round(point, 6)):.6g}"

    def at(self, points: Array) -> Field:
        return Field(*_in_blocks(self._field, points))

    def density(self, points: Array) -> Density:
        """More exact than a field's, above all beside the border, an atom or a pole."""
        return Density(*_in_blocks(self._density, points))

    def _field(self, points: Array) -> Field:
        found = self._solved(points, _HEIGHTS)
        inside = _is_inside(found, _raw_density(found))
        blur = np.abs(_by_log_height(found)[:, 2]) / np.maximum(np.abs(found.g[:, 2]), 1)
        return Field(
            cauchy=found.g[:, 2],
            slope=found.dg[:, 2, 1],
            density=np.where(inside, _raw_density(found), 0),
            inside=inside,
            blur=np.where(_is_legible(found), blur, np.inf),
        )

    def _density(self, points: Array) -> Density:
        """η is lowered until the density's linear extrapolation to η = 0 stands still, or noise takes over."""
        found = self._solved(points, _HEIGHTS[-2:])
        latest = _raw_density(found)
        is_outside = _is_legible(found) & (_power(found) > _OUTSIDE)  # in a ring's hole, no lower η may be solvable
        best = Density(np.zeros(points.size), np.where(is_outside, np.abs(latest), np.inf), _power(found) < _POLE)
        open_ = np.flatnonzero(_is_legible(found))
        for _ in range(_MOST_LOWERINGS):
            above = found.only(open_)
            lower = followed(self._pencil, above, _corners(points[open_], above.z[:, 0].imag / _LOWERING))
            limit = _raw_density(lower) + (_raw_density(lower) - _raw_density(above)) / (_LOWERING - 1)
            value = np.where(_is_inside(lower, limit), limit, 0)
            error = np.abs(limit - latest[open_]) + np.abs(limit - value)
            better = lower.solved & (error < best.error[open_])
            best.value[open_[better]] = value[better]
            best.error[open_[better]] = error[better]
            found.put(open_, lower)
            latest[open_] = limit
            open_ = open_[lower.solved & (error > _SETTLED * np.maximum(value, 1))]
        return best

    def _solved(self, points: Array, heights: tuple[float, ...]) -> Solution:
        above = followed(self._pencil, self._summit.only(np.zeros(points.size, int)), _corners(points, self._top))
        found = above.only(np.arange(points.size))
        open_ = np.arange(points.size)
        for height in heights:
            found.put(open_, followed(self._pencil, above.only(open_), _corners(points[open_], height)))
            open_ = np.flatnonzero(~_is_legible(found))
        return found


@np.errstate(all="ignore")
def _in_blocks(solve: Callable[[Array], tuple[Array, ...]], points: Array) -> list[Array]:
    blocks = np.array_split(points, 1 + points.size // _AT_ONCE)
    return [np.concatenate(parts) for parts in zip(*each("Solving", solve, blocks), strict=True)]


def _raw_density(found: Solution) -> Array:
    return found.dg[:, 2, 2].real / np.pi


def _is_inside(found: Solution, density: Array) -> Array:
    return (_power(found) < _OUTSIDE) & (density > 0)


def _is_legible(found: Solution) -> Array:
    return found.noise <= _LEGIBLE * np.maximum(np.abs(found.g).max(axis=1), 1)


def _by_log_height(found: Solution) -> Array:
    return (found.dg[:, :, 0] + found.dg[:, :, 3]) * found.z[:, :1]


def _power(found: Solution) -> Array:
    """Off the support, G's diagonal vanishes in proportion to η. On it, it tends to a constant."""
    return (_by_log_height(found)[:, 0] / found.g[:, 0]).real


def _corners(points: Array, height: Array | float) -> Array:
    diagonal = np.broadcast_to(1j * height, points.size)
    return np.column_stack([diagonal, points, points.conj(), diagonal])
