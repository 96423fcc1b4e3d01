"""Accounting for all of a Brown measure's mass, so that no part without a density goes unnoticed.

The mass within a contour is ∮ G dλ/2πi. G jumps across a curve that has mass, and is continuous elsewhere.
"""

from collections.abc import Callable
from typing import NamedTuple, NoReturn

import numpy as np

from freeprob._shared.checks import Array
from freeprob._shared.roots import ConvergenceError
from freeprob.algebra._circles import Examined
from freeprob.algebra._plane import Field, Plane

_GRID = 40  # cells along each side of the box
_CORNERS = np.array([0, 1, 1 + 1j, 1j])  # anticlockwise
_JUMP = 1e-3  # as a share of G or of 1: the least that counts. A circle with that share of the mass causes it
_HALVINGS = 20  # of a side, after which a rise in G is a jump
_SCOUTS = 4  # the roughest sides are followed first, so that a curve is refused soon
_SLACK = 1.5  # the factor by which a cell's mean density may lie beyond the densities on its sides,
_MASS_TOLERANCE = 1e-4  # and the mass that it may hold beyond that
_DEEPEST = 14
_MOST_CELLS = 4000  # in one round


class _Segments(NamedTuple):
    """A row for each, with a column for each end."""

    places: Array
    field: Field

    def only(self, chosen: Array) -> "_Segments":
        return _Segments(self.places[chosen], Field(*(values[chosen] for values in self.field)))


class Census:
    """Places are counted in cells from the box's corner. Their halves are exact, so neighbours share their solves."""

    def __init__(
        self, plane: Plane, box: tuple[complex, complex], examined: Examined, advance: Callable[[float], None]
    ) -> None:
        corner, diagonal = box
        self._plane = plane
        self._corner = corner
        self._cell = diagonal / _GRID
        self._examined = examined
        self._advance = advance
        self._crossings: list[Array] = []

    def crossings(self) -> Array:
        """Rows of a point in the support and one outside it. Cells are quartered until the density explains them."""
        cells = np.add.outer(np.arange(_GRID), 1j * np.arange(_GRID)).ravel()
        for depth in range(_DEEPEST):
            size = 0.5**depth
            held, explained = self._account(cells, size)
            if not depth and abs(missing := 1 - self._examined.masses.sum() - held.sum()) > _MASS_TOLERANCE:
                raise ConvergenceError(f"a mass of {missing:.2g} lies outside the region that was searched")
            known = self._examined.covers(self._points(cells), margin=size * abs(self._cell))
            cells = cells[~explained & ~known]
            if not cells.size:
                return self._points(np.unique(np.concatenate(self._crossings), axis=0))
            if 4 * cells.size > _MOST_CELLS:
                break
            cells = (cells[:, None] + size / 2 * _CORNERS).ravel()
        self._refuse(cells[0])

    def _account(self, cells: Array, size: float) -> tuple[Array, Array]:
        """Each cell's mass apart from atoms, and whether the density on its sides explains that."""
        ends = np.column_stack([_CORNERS, np.roll(_CORNERS, -1)])
        places = (cells[:, None, None] + size * ends).reshape(-1, 2)
        sides = _Segments(places, self._field(places))
        self._note_crossings(sides)
        self._densest(sides.only(np.argsort(-self._roughness(sides))[:_SCOUTS]))
        most = self._densest(sides).reshape(-1, 4).max(axis=1)
        least = sides.field.density.reshape(-1, 8).min(axis=1)

        step, slopes = self._along(sides)
        integrals = step * (sides.field.cauchy.mean(axis=1) - np.diff(slopes)[:, 0] / 12)
        held = integrals.reshape(-1, 4).sum(axis=1).imag / (2 * np.pi)
        area = size**2 * self._cell.real * self._cell.imag
        excess = np.maximum(held - _SLACK * most * area, least * area / _SLACK - held)
        return held, ~(excess > _MASS_TOLERANCE)

    def _densest(self, segments: _Segments) -> Array:
        """The largest density that is met on each, while it is halved until G has no jump left on it."""
        densest = segments.field.density.max(axis=1)
        owners = np.arange(densest.size)
        for _ in range(_HALVINGS):
            rough = self._roughness(segments) > _JUMP
            if not rough.any():
                return densest
            if rough.sum() > 4 * _MOST_CELLS:
                break
            segments = self._halved(segments.only(rough))
            owners = owners[rough].repeat(2)
            np.maximum.at(densest, owners, segments.field.density.max(axis=1))
        self._refuse(segments.places[self._roughness(segments).argmax(), 0])

    def _halved(self, segments: _Segments) -> _Segments:
        def split(ends: Array, middle: Array) -> Array:
            return np.column_stack([ends[:, 0], middle, middle, ends[:, 1]]).reshape(-1, 2)

        middles = segments.places.mean(axis=1)
        halves = _Segments(split(segments.places, middles), Field(*map(split, segments.field, self._field(middles))))
        unnoticed = np.equal(*segments.field.inside.T)
        self._note_crossings(halves.only(unnoticed.repeat(2)))
        return halves

    def _roughness(self, segments: _Segments) -> Array:
        """The part of G's rise that its slopes do not explain."""
        g = segments.field.cauchy
        miss = np.diff(g)[:, 0] - self._along(segments)[1].mean(axis=1)
        return np.nan_to_num(np.abs(miss) / np.maximum(np.abs(g).max(axis=1), 1))

    def _along(self, segments: _Segments) -> tuple[Array, Array]:
        """Each one's step in the plane, and G's slopes along it."""
        step = np.diff(self._points(segments.places))
        return step[:, 0], segments.field.slope * step + np.pi * segments.field.density * step.conj()

    def _note_crossings(self, segments: _Segments) -> None:
        inside = segments.field.inside
        ordered = np.where(inside[:, :1], segments.places, segments.places[:, ::-1])
        self._crossings.append(ordered[np.not_equal(*inside.T)])

    def _field(self, places: Array) -> Field:
        """Without the atoms' part. It is NaN where the solver fails within a circle that was examined."""
        distinct, index = np.unique(places, return_inverse=True)
        points = self._points(distinct)
        field = self._plane.at(points)
        self._advance(points.size)
        blurred = ~(field.blur <= _JUMP)
        if (unexplained := blurred & ~self._examined.covers(points)).any():
            self._refuse(distinct[unexplained][0])
        poles = 1 / (points[:, None] - self._examined.points)
        field = field._replace(
            cauchy=np.where(blurred, np.nan, field.cauchy - poles @ self._examined.masses),
            slope=field.slope + poles**2 @ self._examined.masses,
            inside=field.inside & ~blurred,
        )
        return Field(*(values[index].reshape(places.shape) for values in field))

    def _points(self, places: Array) -> Array:
        return self._corner + places.real * self._cell.real + 1j * places.imag * self._cell.imag

    def _refuse(self, place: Array) -> NoReturn:
        raise ConvergenceError(
            f"its mass near {self._plane.shown(self._points(place))} has no density that the solver can resolve. It "
            "lies on a curve, as a unitary's does, or in too thin a part; sample(d) shows its eigenvalues"
        )
