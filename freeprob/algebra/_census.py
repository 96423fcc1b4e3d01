"""Accounting for all of a Brown measure's mass. The mass within a contour is ∮ G dλ/2πi."""

from fractions import Fraction

import numpy as np

from freeprob._shared.checks import Array
from freeprob._shared.roots import ConvergenceError
from freeprob.algebra._plane import Plane

GRID = 32  # cells along each side of the box
_RADII = 0.04 / 3 ** np.arange(4)  # of the circles around a possible atom
_CIRCLE = np.exp(2j * np.pi * (np.arange(12) + 0.3) / 12)
_ATOM_TOLERANCE = 1e-4
_CLEAR = 0.1  # of the way between two possible masses: an error that cannot confuse them
_CORNERS = np.array([0, 1, 1 + 1j, 1j])  # anticlockwise
_CELL_TOLERANCE = 5e-5  # by which a cell's density may miss its mass
_DEEPEST = 16
_MOST_CELLS = 4000  # in one round
_MASS_TOLERANCE = 5e-3


def atoms_among(plane: Plane, candidates: Array, mass_unit: Fraction | None) -> tuple[Array, Array]:
    """The mass in a small circle is the atom's plus a power of the radius, which Aitken's rule removes."""
    apart = np.abs(candidates[:, None] - candidates) + np.eye(candidates.size)
    offsets = apart.min(axis=1, initial=1)[:, None, None] * _RADII[:, None] * _CIRCLE
    field = plane.at((candidates[:, None, None] + offsets).ravel()).cauchy.reshape(offsets.shape)
    masses = np.array([_limit(within, mass_unit) for within in (field * offsets).real.mean(axis=2)])
    return candidates[masses > 0], masses[masses > 0]


def _limit(within: Array, mass_unit: Fraction | None) -> float:
    """A mass that is in doubt is left out. It then shows as missing."""
    steps = np.diff(within)
    ratios = np.clip(np.nan_to_num(steps[1:] / steps[:-1]), 0, 0.9)
    coarse, fine = within[2:] + steps[1:] * ratios / (1 - ratios)
    error = abs(fine - coarse) + _ATOM_TOLERANCE / 10
    if mass_unit and max(error, abs(fine - round(fine / mass_unit) * mass_unit)) <= _CLEAR * mass_unit:
        return float(round(fine / mass_unit) * mass_unit)
    return float(fine) if error <= _ATOM_TOLERANCE < fine else 0.0


def require_whole(plane: Plane, corner: complex, diagonal: complex, locations: Array, masses: Array) -> None:
    """Cells are quartered until the density explains their mass. On a curve with mass, it never does."""
    size = diagonal / GRID
    cells = corner + _stretched(np.add.outer(np.arange(GRID), 1j * np.arange(GRID)).ravel(), size)
    total = masses.sum()
    for depth in range(_DEEPEST):
        vertices = cells[:, None] + _stretched(_CORNERS, size)
        lattice = _stretched(vertices - corner, complex(1 / size.real, 1 / size.imag)).round()
        _, first, index = np.unique(lattice.ravel(), return_index=True, return_inverse=True)
        points = vertices.ravel()[first]
        field = plane.at(points)
        cauchy = (field.cauchy - 1 / (points[:, None] - locations) @ masses)[index].reshape(vertices.shape)
        sides = np.roll(vertices, -1, axis=1) - vertices
        held = ((cauchy + np.roll(cauchy, -1, axis=1)) * sides).sum(axis=1).imag / (4 * np.pi)
        explained = field.density[index].reshape(vertices.shape).mean(axis=1) * size.real * size.imag
        open_ = np.abs(held - explained) > _CELL_TOLERANCE
        last = depth == _DEEPEST - 1 or 4 * open_.sum() > _MOST_CELLS
        # In the first cells a small miss is the rule's own bias. In later ones it may be a curve's share.
        total += (explained if depth else held)[~open_].sum() + explained[last & open_].sum()
        if last or not open_.any():
            break
        size /= 2
        cells = (cells[open_, None] + _stretched(_CORNERS, size)).ravel()
    if not abs(total - 1) <= _MASS_TOLERANCE:
        raise ConvergenceError(
            f"its density and atoms hold {total:.1%} of the mass. The rest lies on curves, as a unitary's circle does, "
            "or in parts too thin to resolve; sample(d) shows where"
        )


def _stretched(points: Array, size: complex) -> Array:
    return points.real * size.real + 1j * points.imag * size.imag
