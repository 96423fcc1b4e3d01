"""What a singular cell holds: an edge, a cusp or an atom, with a sliver of density on each side of it."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from freeprob._shared.checks import Array
from freeprob._shared.roots import ConvergenceError
from freeprob.algebra._line import CDF_NOISE, Samples
from freeprob.algebra._slivers import Sliver

_WIDEST = 0.01  # sliver, in the pencil's unit, across which a density is extrapolated
_SAFETY = 10  # a sliver's mass errs by at most this many times its miss between the two nearest samples
_CLEAR = 0.1  # of the way between two possible masses: an error that cannot confuse them
_ATOM_TOLERANCE = 1e-8
_UNRESOLVED = "its equations are too ill-conditioned for float64 beside an atom or an edge"


class Knot(NamedTuple):
    x: float
    atom: float
    left: Sliver  # without mass, beside a gap
    right: Sliver


def singular_point(samples: Samples, cell: int, landmarks: Array) -> float:
    """Its landmark, if the cell has one. For a power law, density/slope is a line through the point."""
    low, high = samples.x[cell : cell + 2]
    held = landmarks[(landmarks > low) & (landmarks < high)]
    if held.size > 1:
        raise ConvergenceError(_UNRESOLVED)
    if held.size:
        return float(held[0])
    steeper = max(_sides(samples, cell), key=lambda side: abs(side.slope[0]))
    near, far = steeper.density / steeper.slope
    x = steeper.x[0] - near * (steeper.x[1] - steeper.x[0]) / (far - near)
    return float(x if low < x < high else (low + high) / 2)


def knot_at(x: float, samples: Samples, cell: int, may_be_atom: bool, mass_unit: Fraction | None) -> Knot:
    """What the slivers leave of the cell's mass is an atom, and a multiple of `mass_unit`."""
    sides = _sides(samples, cell)
    slivers = [Sliver.matching(x, side.only(0)) for side in sides]
    if any(sliver.value and abs(sliver.inner - x) > _WIDEST for sliver in slivers):
        raise ConvergenceError(_UNRESOLVED)
    doubts = np.array([_doubt(x, side) for side in sides])
    error = doubts.sum() + CDF_NOISE
    left_over = float(samples.cdf[cell + 1] - samples.cdf[cell]) - sum(sliver.mass for sliver in slivers)
    atom = _atom(left_over, error, mass_unit) if may_be_atom else 0.0
    if not abs(left_over - atom) <= error:
        raise ConvergenceError(_UNRESOLVED)
    missing = (left_over - atom) * doubts / (doubts.sum() or 1)
    return Knot(x, atom, *map(Sliver.mended, slivers, missing))


def _sides(samples: Samples, cell: int) -> list[Samples]:
    """The two nearest samples on the left, and those on the right."""
    pairs = np.clip([[cell, cell - 1], [cell + 1, cell + 2]], 0, samples.x.size - 1)
    return [samples.only(pair) for pair in pairs]


def _doubt(x: float, side: Samples) -> float:
    near, far = (Sliver.matching(x, side.only(k)) for k in range(2))
    if not near.value:
        return 0.0
    miss = abs(far.mass - near.mass - abs(side.cdf[1] - side.cdf[0]))
    return min(_SAFETY * miss / min(1, np.log2((far.inner - x) / (near.inner - x))), near.mass)


def _atom(mass: float, error: float, unit: Fraction | None) -> float:
    if unit and error <= _CLEAR * unit:
        return float(round(mass / unit) * unit)
    if error > _ATOM_TOLERANCE:
        raise ConvergenceError(_UNRESOLVED)
    return mass if mass > error else 0.0
