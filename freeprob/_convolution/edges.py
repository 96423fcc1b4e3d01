"""Find every interval of a convolution's support, by cutting the real line until each cell is understood.

A point is in a gap when the equations have a real, stable solution there, so an edge is where that solution
turns critical or meets a term's own edge. The size of the density plays no part.
"""

from typing import NamedTuple

import numpy as np

from freeprob._convolution.expression import Expression
from freeprob._convolution.solution import solve
from freeprob._measures.resolvent import NEAREST_TO_ZERO
from freeprob._shared.checks import Array
from freeprob._shared.roots import EPS, ConvergenceError

MAX_SAMPLES = 500_000


class Support(NamedTuple):
    ends: Array  # of the intervals, in order
    levels: Array  # the continuous mass below each gap, the two unbounded ones included


class _Samples(NamedTuple):
    x: Array
    gap: Array
    mass: Array  # of the continuous part, below x
    mass_error: Array
    reach: Array
    resolution: Array


def continuous_mass(law: Expression, x: Array, angle: Array) -> Array:
    locations, masses = law.atoms()
    return 1 - angle / np.pi - np.append(0, np.cumsum(masses))[np.searchsorted(locations, x)]


def _sample(law: Expression, x: Array, tiny: float) -> _Samples:
    found = solve(law, x + 0j, survey=True)
    gap = (found.speed > 0.5**0.5) & ~found.touches
    resolution = np.maximum(np.where(found.speed > 0.01, found.height / 8, 0), np.maximum(8 * EPS * np.abs(x), tiny))
    return _Samples(x, gap, continuous_mass(law, x, found.angle), found.angle_error, found.reach, resolution)


@np.errstate(all="ignore")
def find_support(law: Expression, landmarks: Array) -> Support:
    """`landmarks` are exact values that an edge may have. One that is within rounding of an edge replaces it."""
    low, high = law._hull()
    tiny, margin = NEAREST_TO_ZERO * max(-low, high), (high - low) / 61
    first = np.linspace(low - margin, high + margin * 1.1, 129)
    samples = _sample(law, np.union1d(first, [0.0] * int(first[0] < 0 < first[-1])), tiny)
    while (cells := _open_cells(samples)).size:
        if samples.x.size + cells.size > MAX_SAMPLES:
            raise ConvergenceError(f"the support is too intricate to map with {MAX_SAMPLES:,} points")
        new = _sample(law, _cut(samples, cells, tiny), tiny)
        order = np.unique(np.append(samples.x, new.x), return_index=True)[1]
        samples = _Samples(*(np.append(*pair)[order] for pair in zip(samples, new, strict=True)))

    ends: list[float] = []
    gaps: list[slice] = []
    start = 0
    for k in np.flatnonzero(samples.gap[:-1] != samples.gap[1:]).tolist():
        edge, blur = samples.x[k : k + 2].mean(), 16 * samples.resolution[k : k + 2].max()
        nearest = landmarks[np.abs(landmarks - edge).argmin()]
        edge = nearest if abs(nearest - edge) <= blur else edge
        if ends and edge - ends[-1] <= blur:  # narrower than rounding
            ends.pop()
            start = gaps.pop().start if samples.gap[k + 1] else start
            continue
        if ends and edge - ends[-1] <= 100 * blur:
            raise ConvergenceError(f"float64 cannot tell whether the support has several edges at {edge:.12g}, or one")
        ends.append(np.clip(edge, low, high))
        if samples.gap[k]:
            gaps.append(slice(start, k + 1))
        start = k + 1 if samples.gap[k + 1] else start
    gaps.append(slice(start, None))
    return Support(np.array(ends), _levels(law, samples, gaps))


def _open_cells(samples: _Samples) -> Array:
    """Cells that hold an edge, that may hide a gap, or that lie in gaps on either side of some mass."""
    x, gap, mass, error, reach, resolution = samples
    width = np.diff(x)
    hides_gap = ~(2 * width <= np.minimum(reach[:-1], reach[1:]))
    # At an atom the mass says nothing, so close in on it from the sides.
    blind = np.maximum(error[:-1], error[1:]) > np.maximum(1e-9, 1000 * np.minimum(error[:-1], error[1:]))
    hides_mass = blind | (np.abs(np.diff(mass)) > error[:-1] + error[1:])
    unsure = np.where(gap[:-1] & gap[1:], hides_mass, gap[:-1] | gap[1:] | hides_gap)
    return np.flatnonzero(unsure & (width > np.maximum(resolution[:-1], resolution[1:])))


def _cut(samples: _Samples, cells: Array, tiny: float) -> Array:
    """Points inside each cell, as many as its reach asks for, in geometric steps if it spans decades."""
    lows, highs = samples.x[cells], samples.x[cells + 1]
    reach = np.where(samples.gap, 0, samples.reach)
    wanted = np.nan_to_num(2.5 * (highs - lows) / np.minimum(reach[cells], reach[cells + 1]), nan=2)
    pieces = np.ceil(np.clip(wanted, 2, np.clip(1024 // cells.size, 2, 16))).astype(int)
    cell, step = np.nonzero(np.arange(1, 16) < pieces[:, None])
    lows, highs, shares = lows[cell], highs[cell], (step + 1) / pieces[cell]
    start, stop = np.arcsinh(lows / tiny), np.arcsinh(highs / tiny)
    points = np.where(stop - start > 1, tiny * np.sinh(start + (stop - start) * shares), lows + (highs - lows) * shares)
    return np.unique(points)


def _levels(law: Expression, samples: _Samples, gaps: list[slice]) -> Array:
    """The mass below each gap, after checking that none has gone missing inside one."""
    levels = []
    for gap in gaps:
        mass, error = samples.mass[gap][samples.gap[gap]], samples.mass_error[gap][samples.gap[gap]]
        best = error.argmin()
        if not np.all(np.abs(mass - mass[best]) <= 1e-10 + error + error[best]):
            raise ConvergenceError(
                "part of the support is too narrow for float64 to tell from a point; centre the laws, or bring "
                "their scales closer"
            )
        levels.append(mass[best])
    total = 1 - law.atoms()[1].sum()
    if not (len(gaps) > 1 and max(abs(levels[0]), abs(levels[-1] - total)) <= 1e-9):
        raise ConvergenceError(f"the convolution's mass came to {levels[-1] - levels[0] + 1 - total:.12g}, not 1")
    return np.array([0, *levels[1:-1], total])
