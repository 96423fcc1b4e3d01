"""Find every interval of a convolution's support, by cutting the real line until each cell is understood.

An edge is where a gap's real solution folds back, or meets a term's own edge. Folds are found directly, in `folds.py`.
Around a guess at one, and around each landmark, the cuts close in from both sides at once.
"""

from typing import NamedTuple

import numpy as np

from freeprob._convolution.folds import Folds, find_folds
from freeprob._convolution.samples import Samples, sample
from freeprob._measures.law import Law
from freeprob._measures.resolvent import NEAREST_TO_ZERO
from freeprob._shared.checks import Array
from freeprob._shared.progress import progress_bar
from freeprob._shared.roots import EPS, ConvergenceError

MAX_SAMPLES = 500_000
_FIRST_SAMPLES = 129
_MARGINS = np.array([1, 1.1]) / 61  # of the hull, beyond it. They are odd, so that no sample meets a round number

# Which cells stay open
_REACH_SAFETY = 2  # a cell of the support is closed when it is this many times narrower than the reach of its ends
_BLIND_ERROR = 1e-9  # a mass with a larger error, and with
_BLIND_RATIO = 1000  # this many times its neighbour's, is on an atom and says nothing

# How they are cut
_CUTS_IN_REACH = 2.5  # a little more than `_REACH_SAFETY`, so that one round is enough
_MOST_PIECES = 32  # of one cell
_PIECES_IN_ROUND = 1024  # about as many points as cost what a round's overhead does
_SUPPORT_RATIO = 1.4  # between the distances of two cuts from an edge, at which the cell between them closes
_GAP_RATIO = 3  # on the side of the gap, where cuts only serve the next guess
_LADDER_TOP = 4  # in widths of the edge's cell, so that its neighbours are cut too
_LADDER_DEPTH = 1e-4  # likewise. From a cell so much narrower, the next guess is usually the last
_LADDER_CLEARANCE = 10_000  # resolutions that a ladder first leaves free, since a fold is settled from further out

# Reading the result
_EDGE_BLUR = 16  # resolutions, within which two edges are one
_DOUBTFUL_BLURS = 100  # two that are closer than this many of those may be rounding, or not
_LEVEL_TOLERANCE = 1e-10
_TOTAL_TOLERANCE = 1e-9


class Support(NamedTuple):
    ends: Array  # of the intervals, in order
    levels: Array  # the continuous mass below each gap, the two unbounded ones included


@np.errstate(all="ignore")
def find_support(law: Law, landmarks: Array) -> Support:
    """`landmarks` are exact values that an edge may have. One that is within rounding of an edge replaces it."""
    low, high = law._hull()
    tiny = NEAREST_TO_ZERO * max(-low, high)
    below, above = (high - low) * _MARGINS
    first = np.linspace(low - below, high + above, _FIRST_SAMPLES)
    samples = sample(law, np.union1d(first, [0.0] * int(first[0] < 0 < first[-1])), tiny)
    with progress_bar("Finding edges", None) as advance:
        while (cells := _open_cells(samples, folds := find_folds(samples), low)).size:
            if samples.x.size + cells.size > MAX_SAMPLES:
                raise ConvergenceError(f"the support is too intricate to map with {MAX_SAMPLES:,} points")
            cuts = np.union1d(_even_cuts(samples, cells, tiny), _ladders(samples, cells, folds, landmarks))
            samples = samples.merged(sample(law, cuts, tiny))
            advance(cuts.size)
    ends, gaps = _read(samples, folds, landmarks, (low, high))
    return Support(np.array(ends), _levels(law, samples, gaps))


def _open_cells(samples: Samples, folds: Folds, least: float) -> Array:
    """Cells that hold an edge, that may hide a gap, or that lie in gaps on either side of some mass."""
    x = samples.x
    gap = samples.gap
    width = np.diff(x)
    errors = _at_both_ends(samples.mass_error)
    hides_gap = ~(_REACH_SAFETY * width <= _at_both_ends(samples.reach).min(axis=0))
    blind = errors.max(axis=0) > np.maximum(_BLIND_ERROR, _BLIND_RATIO * errors.min(axis=0))
    hides_mass = blind | (np.abs(np.diff(samples.mass)) > errors.sum(axis=0))
    unsure = np.where(gap[:-1] & gap[1:], hides_mass, gap[:-1] | gap[1:] | hides_gap)
    unsure[folds.explained] = False
    unsure &= x[1:] > least  # a product's hull often ends on a singularity, at 0
    return np.flatnonzero(unsure & (width > _at_both_ends(samples.resolution).max(axis=0)))


def _at_both_ends(values: Array) -> Array:
    return np.array([values[:-1], values[1:]])


def _even_cuts(samples: Samples, cells: Array, tiny: float) -> Array:
    """Points inside each cell, as many as its reach asks for, in geometric steps if it spans decades."""
    lows = samples.x[cells]
    highs = samples.x[cells + 1]
    reach = np.where(samples.gap, 0, samples.reach)
    wanted = np.nan_to_num(_CUTS_IN_REACH * (highs - lows) / np.minimum(reach[cells], reach[cells + 1]), nan=2)
    pieces = np.ceil(np.clip(wanted, 2, np.clip(_PIECES_IN_ROUND // cells.size, 2, _MOST_PIECES))).astype(int)
    cell, step = np.nonzero(np.arange(1, _MOST_PIECES) < pieces[:, None])
    shares = (step + 1) / pieces[cell]
    start = np.arcsinh(lows[cell] / tiny)
    stop = np.arcsinh(highs[cell] / tiny)
    geometric = tiny * np.sinh(start + (stop - start) * shares)
    return np.where(stop - start > 1, geometric, lows[cell] + (highs - lows)[cell] * shares)


def _ladders(samples: Samples, cells: Array, folds: Folds, landmarks: Array) -> Array:
    """Cuts in geometric steps towards each point that looks like an edge, as far as they fall in open cells."""
    x = samples.x
    gap = samples.gap
    cuts = [np.empty(0)]
    for cell, guess in zip(folds.cells, folds.guesses, strict=True):
        if np.isfinite(guess) and cell in cells and not np.any((landmarks >= x[cell]) & (landmarks <= x[cell + 1])):
            width = x[cell + 1] - x[cell]
            resolution = samples.resolution[cell : cell + 2].max()
            clearance = _LADDER_CLEARANCE * resolution
            finest = max(_LADDER_DEPTH * width, clearance if width > _LADDER_TOP * clearance else resolution / 2)
            cuts += [_ladder(guess, side * width, finest, gap[cell + (side > 0)]) for side in (-1, 1)]
    for landmark in landmarks:
        for side, cell in ((-1, np.searchsorted(x, landmark) - 1), (1, np.searchsorted(x, landmark, "right") - 1)):
            if cell in cells:
                far = cell + (side > 0)
                finest = max(samples.resolution[cell + (side < 0)] * (landmark in x), 4 * EPS * abs(landmark)) / 2
                cuts += [_ladder(landmark, side * (x[cell + 1] - x[cell]), finest, gap[far]), np.array([landmark])]
    points = np.concatenate(cuts)
    return points[np.isin(np.searchsorted(x, points) - 1, cells) & ~np.isin(points, x)]


def _ladder(centre: float, width: float, finest: float, in_gap: bool) -> Array:
    ratio = _GAP_RATIO if in_gap else _SUPPORT_RATIO
    rungs = np.log(_LADDER_TOP * abs(width) / finest) / np.log(ratio)
    return centre + np.sign(width) * finest * ratio ** np.arange(rungs)


def _read(
    samples: Samples, folds: Folds, landmarks: Array, hull: tuple[float, float]
) -> tuple[list[float], list[slice]]:
    """The edges, and the samples of each gap."""
    ends: list[float] = []
    gaps: list[slice] = []
    start = 0
    for k, guess, settled in zip(folds.cells.tolist(), folds.guesses, folds.settled, strict=True):
        edge = np.clip(guess if settled else samples.x[k : k + 2].mean(), *hull)
        blur = _EDGE_BLUR * samples.resolution[k : k + 2].max()
        nearest = landmarks[np.abs(landmarks - edge).argmin()]
        edge = nearest if abs(nearest - edge) <= blur else edge
        if ends and edge - ends[-1] <= blur:  # narrower than rounding
            ends.pop()
            start = gaps.pop().start if samples.gap[k + 1] else start
            continue
        if ends and edge - ends[-1] <= _DOUBTFUL_BLURS * blur:
            raise ConvergenceError(f"float64 cannot tell whether the support has several edges at {edge:.12g}, or one")
        ends.append(np.clip(edge, *hull))
        if samples.gap[k]:
            gaps.append(slice(start, k + 1))
        start = k + 1 if samples.gap[k + 1] else start
    return ends, [*gaps, slice(start, None)]


def _levels(law: Law, samples: Samples, gaps: list[slice]) -> Array:
    """The mass below each gap, after checking that none has gone missing inside one."""
    levels = []
    for gap in gaps:
        mass = samples.mass[gap][samples.gap[gap]]
        error = samples.mass_error[gap][samples.gap[gap]]
        best = error.argmin()
        if not np.all(np.abs(mass - mass[best]) <= _LEVEL_TOLERANCE + error + error[best]):
            raise ConvergenceError(
                "part of the support is too narrow for float64 to tell from a point; centre the laws, or bring "
                "their scales closer"
            )
        levels.append(mass[best])
    total = law._continuous_mass
    if not (len(gaps) > 1 and max(abs(levels[0]), abs(levels[-1] - total)) <= _TOTAL_TOLERANCE):
        raise ConvergenceError(f"the convolution's mass came to {levels[-1] - levels[0] + 1 - total:.12g}, not 1")
    return np.array([0, *levels[1:-1], total])
