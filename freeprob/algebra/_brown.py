"""The limit of a square expression's eigenvalues in the plane."""

from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from freeprob._shared.checks import Array, finite, frozen, unwrap
from freeprob.algebra._census import GRID, atoms_among, require_whole
from freeprob.algebra._form import Form
from freeprob.algebra._plane import Field, Plane
from freeprob.algebra._probes import atom_candidates, glance, mass_unit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARGINS = 0.113, 0.127  # around a probe's numerical range. They differ, so that no grid line meets an axis
_THINNEST = 1e-3  # side of the box, in the pencil's unit
_BISECTIONS = 14
_PLOT_POINTS = 120
_PLOT_MARGIN = 0.08


class BrownMeasure:
    """The Brown measure Δ log det|λ − p|/2π: a density in the plane, plus any atoms. `brown_measure()` makes one.

    >>> from freeprob import algebra
    >>> disc = algebra.gaussian().brown_measure()
    >>> round(disc.pdf(0.3 + 0.4j) * np.pi, 5), disc.contains([0.99j, 1.01]).tolist()
    (1.0, [True, False])
    """

    @np.errstate(all="ignore")
    def __init__(self, form: Form, text: str) -> None:
        self._text = text
        self._shift = form.constant
        form += Form.of(times=-self._shift)
        self._plane = Plane(form)
        unit = self._plane.unit
        self._reach = 10 * glance(form).norm / unit
        self._corner, self._diagonal = _box(glance(form).matrix / unit)
        locations, masses = atoms_among(self._plane, atom_candidates(form) / unit, mass_unit(form))
        require_whole(self._plane, self._corner, self._diagonal, locations, masses)
        self._atoms = frozen(locations * unit + self._shift), frozen(masses)

    def __repr__(self) -> str:
        return f"({self._text}).brown_measure()"

    def pdf(self, z: ArrayLike) -> Any:
        """The mass per unit of area at complex z. It integrates to 1 minus the mass of the atoms."""
        return unwrap(self._field(z).density / self._plane.unit**2)

    def contains(self, z: ArrayLike) -> Any:
        """Whether z lies where the density is positive."""
        return unwrap(self._field(z).inside)

    def atoms(self) -> tuple[Array, Array]:
        """The complex locations of the atoms, and their masses."""
        return self._atoms

    def boundary(self) -> Array:
        """A few hundred complex points on the border of the density's support, in no particular order."""
        return self._boundary

    def plot(self, path: str | PathLike[str] | None = None, *, eigenvalues: ArrayLike | None = None) -> "Figure":
        """Draw the density, its border and the atoms, under any eigenvalues. Return the figure, saved to `path`."""
        from freeprob._plots.plane import plot_plane

        values = finite("eigenvalues", [] if eigenvalues is None else eigenvalues, allow_complex=True).ravel()
        shown = np.concatenate([self._boundary, self._atoms[0], values])
        margin = _PLOT_MARGIN * (max(np.ptp(shown.real), np.ptp(shown.imag)) or self._plane.unit)
        x, y = (
            np.linspace(part.min() - margin, part.max() + margin, _PLOT_POINTS) for part in (shown.real, shown.imag)
        )
        grid = x + 1j * y[:, None]
        return plot_plane(self._text, grid, self.pdf(grid), self._boundary, self._atoms, values, path)

    def _field(self, z: ArrayLike) -> Field:
        z = finite("z", z, allow_complex=True)
        points = (z - self._shift) / self._plane.unit + 0j
        field = Field(np.zeros(z.shape, complex), np.zeros(z.shape), np.zeros(z.shape, bool))
        solved = (np.abs(points) < self._reach) & ~np.isin(z, self._atoms[0])
        for whole, values in zip(field, self._plane.at(points[solved]), strict=True):
            whole[solved] = values
        return field

    @cached_property
    def _boundary(self) -> Array:
        shares = np.linspace(0, 1, 2 * GRID + 1)
        grid = self._corner + shares * self._diagonal.real + 1j * shares[:, None] * self._diagonal.imag
        inside = self._plane.at(grid.ravel()).inside.reshape(grid.shape)
        pairs = []
        for turns in range(4):
            points = np.rot90(grid, turns)
            within = np.rot90(inside, turns)
            leaves = within[:-1] & ~within[1:]
            pairs.append([points[:-1][leaves], points[1:][leaves]])
        inner, outer = np.concatenate(pairs, axis=1)
        for _ in range(_BISECTIONS):
            middle = (inner + outer) / 2
            within = self._plane.at(middle).inside
            inner = np.where(within, middle, inner)
            outer = np.where(within, outer, middle)
        return frozen((inner + outer) / 2 * self._plane.unit + self._shift)


def _box(matrix: Array) -> tuple[complex, complex]:
    """The lower left corner and the diagonal of a rectangle that holds the spectrum."""
    lows, highs = np.transpose([np.linalg.eigvalsh(m + m.conj().T)[[0, -1]] / 2 for m in (matrix, -1j * matrix)])
    sides = np.maximum(highs - lows, _THINNEST)
    lows = lows - _MARGINS[0] * sides
    return complex(*lows), complex(*(highs + _MARGINS[1] * sides - lows))
