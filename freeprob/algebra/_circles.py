"""A Brown measure's atoms and moments, from its field on circles."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from freeprob._shared.checks import Array
from freeprob._shared.roots import ConvergenceError
from freeprob.algebra._plane import Plane

_RADII = 0.36 / 3 ** np.arange(12)  # around a possible atom
_USED = 4  # the smallest circles on which the field is sharp
_SHARP = 1e-5
_CIRCLE = np.exp(2j * np.pi * (np.arange(12) + 0.3) / 12)
_LARGE_CIRCLE = np.exp(2j * np.pi * np.arange(32) / 32)
_ATOM_TOLERANCE = 1e-4
_CLEAR = 0.1  # of the way between two possible masses: an error that cannot confuse them
_MOMENT_TOLERANCE = 1e-7


class Examined(NamedTuple):
    """Within its radius, each point has an atom of that mass, which may be 0, and else only a density."""

    points: Array
    masses: Array
    radii: Array

    def covers(self, points: Array, margin: float = 0) -> Array:
        return (np.abs(points[:, None] - self.points) + margin <= self.radii).any(axis=1)


def examined(plane: Plane, candidates: Array, mass_unit: Fraction | None) -> Examined:
    apart = np.abs(candidates[:, None] - candidates) + np.eye(candidates.size)
    radii = apart.min(axis=1, initial=1)[:, None] * _RADII
    offsets = radii[:, :, None] * _CIRCLE
    field = plane.at((candidates[:, None, None] + offsets).ravel())
    within = (field.cauchy.reshape(offsets.shape) * offsets).real.mean(axis=2)
    blur = field.blur.reshape(offsets.shape).max(axis=2)
    masses = np.empty(candidates.size)
    reaches = np.empty(candidates.size)
    for k, point in enumerate(candidates):
        used = np.flatnonzero(blur[k] <= _SHARP)[-_USED:]
        mass = _limit(within[k, used], mass_unit) if used.size == _USED else None
        if mass is None:
            raise ConvergenceError(f"the solver cannot tell how much mass lies at {plane.shown(point)} itself")
        masses[k] = mass
        reaches[k] = radii[k, used[0]]
    return Examined(candidates, masses, reaches)


def _limit(within: Array, mass_unit: Fraction | None) -> float | None:
    """The mass in a small circle is the atom's plus a power of the radius, which Aitken's rule removes."""
    steps = np.diff(within)
    ratios = np.clip(np.nan_to_num(steps[1:] / steps[:-1]), 0, 0.9)
    coarse, fine = within[2:] + steps[1:] * ratios / (1 - ratios)
    error = abs(fine - coarse)
    if mass_unit and max(error, abs(fine - round(fine / mass_unit) * mass_unit)) <= _CLEAR * mass_unit:
        return float(round(fine / mass_unit) * mass_unit)
    if error > _ATOM_TOLERANCE:
        return None
    return float(fine) if fine > _ATOM_TOLERANCE else 0.0


def require_moments(plane: Plane, radius: float, moments: list[complex]) -> None:
    """From order 0 on. The circle must be several times as wide as the spectrum."""
    points = radius * _LARGE_CIRCLE
    weights = plane.at(points).cauchy * points / points.size
    for order, exact in enumerate(moments):
        if not (miss := abs(_LARGE_CIRCLE**order @ weights - exact / radius**order)) <= _MOMENT_TOLERANCE:
            raise ConvergenceError(f"the solution misses its moment of order {order} by {miss:.2g}")
