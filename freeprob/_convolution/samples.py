"""What the solution at one real point tells of the support: whether the point is in a gap, and the mass below it.

A point is in a gap when the equations have a real, stable solution there. The size of the density plays no part.
"""

from typing import NamedTuple

import numpy as np

from freeprob._convolution.solution import Solution, solve
from freeprob._measures.law import Law
from freeprob._measures.totals import running_sums
from freeprob._shared.checks import Array
from freeprob._shared.roots import EPS

_EDGE_SPEED = 0.5**0.5  # on a square-root edge: a gap is faster, and the support slower
_INSIDE_SPEED = 0.01  # a slower point is far inside the support, compared with its height
_HEIGHTS_RESOLVED = 8  # the speed places an edge to this share of the height at which it is read
_LEGIBLE_MASS = 1e-10  # a mass whose error bound is larger lies on a pole, and is left to the edges
_LEGIBLE_GAP = 1e-4  # the same, where edges are costly. Off a pole, a gap's mass errs by about the cube of its bound


class Samples(NamedTuple):
    x: Array
    gap: Array
    mass: Array  # of the continuous part, below x
    mass_error: Array
    reach: Array  # as in `Solution`
    resolution: Array  # within which x cannot be told from its neighbours
    run: Array  # dx/dK, which is 0 on a square-root edge
    speed: Array  # as in `Solution`

    def merged(self, other: "Samples") -> "Samples":
        """In order."""
        order = np.unique(np.append(self.x, other.x), return_index=True)[1]
        return Samples(*(np.append(*pair)[order] for pair in zip(self, other, strict=True)))


def sample(law: Law, x: Array, tiny: float = 0) -> Samples:
    found = solve(law, x + 0j, survey=True)
    return Samples(
        x=x,
        gap=(found.speed > _EDGE_SPEED) & ~found.touches,
        mass=continuous_mass(law, x, found.angle),
        mass_error=found.angle_error,
        reach=found.reach,
        resolution=np.maximum(resolution_of(found), np.maximum(8 * EPS * np.abs(x), tiny)),
        run=1 / found.slope,
        speed=found.speed,
    )


def resolution_of(found: Solution) -> Array:
    return np.where(found.speed > _INSIDE_SPEED, found.height / _HEIGHTS_RESOLVED, 0)


def continuous_mass(law: Law, x: Array, angle: Array) -> Array:
    locations, masses = law.atoms()
    return 1 - angle / np.pi - running_sums(masses)[np.searchsorted(locations, x)]


def strictly_between(law: Law, mass: Array) -> Array:
    """For points of the support, which have some mass on either side."""
    return np.clip(mass, np.finfo(float).tiny, np.nextafter(law._continuous_mass, 0))


def masses_without_edges(law: Law, x: Array) -> Array:
    """The continuous mass below each of some sorted points, or NaN where one point cannot tell."""
    samples = sample(law, x)
    mass = samples.mass
    error = samples.mass_error
    legible = error * samples.speed <= _LEGIBLE_MASS  # on the support, the linear step errs by far less than its bound
    if law._edges_are_costly():
        legible |= samples.gap & (error <= _LEGIBLE_GAP)
    gap = samples.gap & legible
    same_gap = gap[1:] & gap[:-1] & (np.abs(np.diff(mass)) <= error[1:] + error[:-1])
    stretch = np.cumsum(np.append(False, ~same_gap))[: x.size]
    order = np.lexsort((error, stretch))
    best = order[np.searchsorted(stretch[order], stretch)]  # a gap has one level, which its surest point gives
    mass = mass[best]
    level = strictly_between(law, mass)
    for end in (0, law._continuous_mass):
        level[gap & (np.abs(mass - end) <= error[best])] = end
    return np.where(legible, level, np.nan)
