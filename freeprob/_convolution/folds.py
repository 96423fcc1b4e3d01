"""Square-root edges, found directly from the samples on either side.

At such an edge p = dx/dK is 0, and x is an analytic function e + a·p² + b·p³ + … of p. In the gap p is real, and on the
support it comes in conjugate pairs. So e is the value that makes the highest divided difference of (x − e)/p² vanish.
"""

from typing import NamedTuple

import numpy as np

from freeprob._convolution.samples import Samples
from freeprob._shared.checks import Array

_SIDE = 3  # samples on each side, at most. With n of them, the error is like the distance to the power (3n + 1)/2
_AGREEMENT = 1e-4  # of the way to the nearest sample. Two orders that agree to this show a fold and nothing else
_ROUNDING_SHARE = 1 / 4  # of the samples' resolution: a few units in the last place
_CLEARANCE = 1000  # resolutions between the guess and the nearest sample, so that the agreement can be seen
_MASS_SLACK = 2  # the factor by which the mass may exceed a pure power's
_RUN_ERROR = 1e-9  # of p, which the solver does not polish as it does K


class Folds(NamedTuple):
    cells: Array  # between a gap and the support
    guesses: Array  # NaN if the cell does not look like a fold
    settled: Array  # whether the guess is right to rounding
    explained: Array  # the cells that a settled fold's samples span


def find_folds(samples: Samples) -> Folds:
    x = samples.x
    cells = np.flatnonzero(samples.gap[:-1] != samples.gap[1:])
    estimates = [_critical_values(samples, cells, side) for side in range(1, _SIDE + 1)]
    guesses = np.full(cells.size, np.nan)
    for estimate in estimates:
        guesses = np.where((estimate >= x[cells]) & (estimate <= x[cells + 1]), estimate, guesses)
    rounding = np.maximum(samples.resolution[cells], samples.resolution[cells + 1])
    nearest = np.minimum(guesses - x[cells], x[cells + 1] - guesses)
    error = np.abs(estimates[-1] - estimates[-2]) + _RUN_ERROR * nearest
    tolerance = np.minimum(_ROUNDING_SHARE * rounding, _AGREEMENT * nearest)
    settled = (guesses == estimates[-1]) & (error < tolerance)
    # A sample on a singularity has p = 0, and makes all orders agree whatever lies beside it.
    settled &= (nearest > _CLEARANCE * rounding) & _has_mass_of_fold(samples, cells, guesses)
    spanned = cells[settled, None] + np.arange(1 - _SIDE, _SIDE)
    return Folds(cells=cells, guesses=guesses, settled=settled, explained=spanned.ravel())


def _has_mass_of_fold(samples: Samples, cells: Array, edges: Array) -> Array:
    """The mass within a distance of a fold is like its power 3/2, so more than that in the cell is something else."""
    inward = np.where(samples.gap[cells], 1, -1)
    last_in_gap = cells + ~samples.gap[cells]
    inside = (last_in_gap + inward * np.array([[1], [_SIDE]])).clip(0, samples.x.size - 1)
    near, far = np.abs(samples.mass[inside] - samples.mass[last_in_gap])
    distances = np.abs(samples.x[inside] - edges)
    error = samples.mass_error[inside[0]] + samples.mass_error[last_in_gap]
    return near <= _MASS_SLACK * far * (distances[0] / distances[1]) ** 1.5 + error


def _critical_values(samples: Samples, cells: Array, side: int) -> Array:
    """From that many samples on each side, or NaN if another edge is among them."""
    inward = np.where(samples.gap[cells], 1, -1)[:, None]
    last_in_gap = (cells + ~samples.gap[cells])[:, None]
    outside = (last_in_gap - inward * np.arange(side)).clip(0, samples.x.size - 1)
    inside = (last_in_gap + inward * np.arange(1, side + 1)).clip(0, samples.x.size - 1)
    x = samples.x[np.hstack([outside, inside, inside])]
    p = np.hstack([samples.run[outside].real, samples.run[inside], samples.run[inside].conj()])
    p /= np.abs(p).max(axis=1, keepdims=True)
    # The divided difference of f is Σ f(pⱼ)/∏(pⱼ − pᵢ), over i ≠ j.
    weights = 1 / (p**2 * (p[:, :, None] - p[:, None, :] + np.eye(3 * side)).prod(axis=2))
    values = x[:, 0] + ((weights * (x - x[:, :1])).sum(axis=1) / weights.sum(axis=1)).real
    alone = samples.gap[outside].all(axis=1) & ~samples.gap[inside].any(axis=1)
    return np.where(alone, values, np.nan)
