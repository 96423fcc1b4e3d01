"""Finding where a density is singular: samples are added until each cell between two is smooth, empty or tiny."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from freeprob._shared.checks import Array
from freeprob._shared.roots import ConvergenceError
from freeprob.algebra._line import Line, Samples

_FIRST_POINTS = 48
_OFF_CENTRE = 0.0123  # keeps the first points away from round numbers
_PARTS = 6  # into which an open cell is cut
_SMOOTH_MASS = 1e-3  # the share of a cell's mass by which a cubic may miss it,
_SMOOTH_RISE = 0.02  # and the share of its density by which the slopes may miss the rise
_FAINTEST_KINK = 1e-6  # as a share of the density
_NARROW = 1e-9  # as a share of x or of 1: a cell that places its singular point well enough
_RESOLVED = 1e-11  # as a share of x: what the solver's own height above the axis allows
_SAME_POINT = 10  # such widths
_NEAREST_TO_ZERO = 2.0**-54
_HALVINGS = 8  # towards a landmark, in one round
_MOST_ROUNDS = 60
_MOST_SAMPLES = 6000


class Survey(NamedTuple):
    samples: Samples
    singular: Array  # cell k lies between samples k and k + 1


def surveyed(line: Line, landmarks: Array) -> Survey:
    """Atoms and hard edges are expected at the landmarks, so those are approached by halving."""
    inner = np.sinh(np.linspace(-1, 1, _FIRST_POINTS) * np.arcsinh(2 * line.radius) + _OFF_CENTRE)
    first = line.samples(np.concatenate([[-line.far], inner, [line.far]]))
    samples = first.only(np.isfinite(first.noise))
    illegible = set(first.x[~np.isfinite(first.noise)].tolist())
    if illegible & {-line.far, line.far}:
        raise ConvergenceError("its equations could not be solved even far from the spectrum")
    for _ in range(_MOST_ROUNDS):
        open_ = np.flatnonzero(~_settled(samples, landmarks) | (_kinked(samples) & (line.margin > 1)))
        paths = [path for k in open_ for path in _paths(samples.x[k], samples.x[k + 1], landmarks)]
        paths = [_up_to_illegible(path, illegible) for path in paths]
        if not any(path.size for path in paths):
            return _merged(samples, open_)
        if samples.x.size > _MOST_SAMPLES:
            break
        found = line.samples(np.concatenate(paths))
        illegible |= set(found.x[~np.isfinite(found.noise)].tolist())
        usable = np.concatenate([_up_to_illegible(path, illegible) for path in paths])
        samples = samples.merged(found.only(np.isin(found.x, usable)))
    raise ConvergenceError("its density has more edges, or more noise, than the solver can follow")


def _merged(samples: Samples, open_: Array) -> Survey:
    """Cells right beside a singular point do not settle either, so they join its cell."""
    x = samples.x
    kept = np.ones(x.size, bool)
    for before, after in pairwise(open_):
        if x[after] - x[before + 1] <= _SAME_POINT * _narrow(x[after]):
            kept[before + 1 : after + 1] = False
    return Survey(samples.only(kept), np.cumsum(kept)[open_[kept[open_]]] - 1)


def _narrow(x: float) -> float:
    return max(_NARROW * min(abs(x), 1), _RESOLVED * abs(x))


def _settled(samples: Samples, landmarks: Array) -> Array:
    left = samples.only(slice(-1))
    right = samples.only(slice(1, None))
    width = right.x - left.x
    mass = right.cdf - left.cdf
    mass_noise = np.maximum(left.cdf_noise, right.cdf_noise)
    empty = (left.density == 0) & (right.density == 0) & (np.abs(mass) <= mass_noise)

    cubic = width * (left.density + right.density) / 2 + width**2 * (left.slope - right.slope) / 12
    rise = right.density - left.density - width * (left.slope + right.slope) / 2
    least = np.minimum(left.density, right.density)
    may_hold_atom = np.searchsorted(landmarks, right.x) > np.searchsorted(landmarks, left.x)
    same_mass = np.abs(cubic - mass) <= mass_noise + np.where(may_hold_atom, 0, _SMOOTH_MASS * mass)
    return empty | ((least > 0) & same_mass & (np.abs(rise) <= _SMOOTH_RISE * least))


def _kinked(samples: Samples) -> Array:
    """An edge on top of other density passes for smooth. A fit usually copes with it, so only later tries look."""
    left = samples.only(slice(-1))
    right = samples.only(slice(1, None))
    turn = np.abs(right.slope - left.slope)
    faintest = _FAINTEST_KINK * np.maximum(left.density, right.density) + 100 * (left.noise + right.noise)
    return (turn > np.maximum(np.abs(left.slope), np.abs(right.slope)) / 2) & (turn * np.diff(samples.x) > faintest)


def _paths(low: float, high: float, landmarks: Array) -> list[Array]:
    """New points for a cell. Those after an illegible point on the same path are not trusted."""
    held = landmarks[(landmarks > low) & (landmarks < high)]
    if held.size == 1:
        return [_approach(held[0], end) for end in (low, high)]
    if high - low <= _narrow(low):
        return []
    return list(np.linspace(low, high, _PARTS + 1)[1:-1, None])


def _approach(landmark: float, end: float) -> Array:
    first = np.floor(np.log2(abs(end - landmark) / 1.25))
    distances = 2 ** (first - np.arange(_HALVINGS))
    distances = distances[distances >= max(_NEAREST_TO_ZERO, 10 * _RESOLVED * abs(landmark))]
    return landmark + np.copysign(distances, end - landmark)


def _up_to_illegible(path: Array, illegible: set[float]) -> Array:
    return path[np.cumsum([x in illegible for x in path.tolist()], dtype=int) == 0]
