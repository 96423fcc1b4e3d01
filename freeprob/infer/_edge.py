"""Which eigenvalues stand above the noise's edge, and what they come from. Eigenvalues come largest first.

Noise of any colour has the same pattern at its edge (Tracy and Widom's, for real data), up to a place and a scale.
White noise has them from its trace. For other noise they come from the next eigenvalues, which costs some power.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import airy

from freeprob._measures.law import Law
from freeprob._measures.named import MarchenkoPastur
from freeprob._shared.checks import Array
from freeprob.infer._misfit import rank_miss, usual_miss

FOLLOWERS = 12  # the eigenvalues below a gap that give its scale
_SPIKE_SHARE = 1 / 6  # of the features. A larger group counts as a part of the noise,
_FEW_SPIKES = 6  # but a small sample may have this many, up to half,
_CHASM = 4  # and any group that is this many times the next eigenvalue is signal
_GAP_LINE = 0.158, 0.669  # fits the gap's quantiles in 100,000 simulated edges, from level 0.5 to 0.0003
_LEAST_SLOPE = 1e-12  # for equal eigenvalues
_EDGE_RANKS = 40
_LEAST_EDGE_RANKS = 12
_WHITE_ERRORS = 3  # standard errors by which white noise's variance may exceed Marchenko and Pastur's
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
_AIRY_END = 16  # past which Ai is below 1e-19


@lru_cache
def tracy_widom(level: float) -> float:
    """The s with 1 − F₁(s) = level. F₁ is Fredholm's determinant of Ai(s + x + y) on (0, ∞) (Bornemann, 2010)."""

    def tail(s: float) -> float:
        half = (_AIRY_END - s) / 2
        x = half * (_NODES + 1)
        roots = np.sqrt(half * _WEIGHTS)
        kernel = airy(s + x[:, None] + x)[0] * np.outer(roots, roots)
        return -np.expm1(np.log1p(-np.linalg.eigvalsh(kernel)).sum())

    return brentq(lambda s: tail(s) - level, -3, 12)


def count_spikes(values: Array, seen: int, n: int, p: int, level: float) -> tuple[int, bool]:
    """How many there are, and whether the rest is white. Only the first `seen` values were observed."""
    most = min(_most_spikes(p), values.size // 2)
    above_gap = max(_gap_count(values[:seen], most, level), _chasm_count(values, seen))
    above_white, is_narrow = _white_count(values, n, p, level)
    is_few = above_white < seen and above_white - above_gap <= _most_spikes(values.size)
    if is_narrow and is_few and white_miss(values, above_white, seen, n, p) <= usual_miss(values.size):
        return above_white, True
    return above_gap, False


def white_law(n: int, p: int) -> Law:
    """Of white noise's positive eigenvalues, over their mean."""
    return MarchenkoPastur(min(n, p) / max(n, p))


def white_miss(values: Array, count: int, seen: int, n: int, p: int) -> float:
    """`rank_miss` of white noise, for the values after the first `count`."""
    noise = values[count:]
    return rank_miss(noise.size * white_law(n - count, p - count).sf(values[count:seen] / noise.mean()))


def _most_spikes(size: int) -> int:
    return max(int(_SPIKE_SHARE * size), min(size // 2, _FEW_SPIKES))


def _white_count(values: Array, n: int, p: int, level: float) -> tuple[int, bool]:
    """How many stand above white noise, tested in turn (Kritchman and Nadler), and whether the rest is narrow enough.

    Without k strong directions, white noise is like a matrix of n − k by p − k. Entries that are not Gaussian widen
    its spectrum a little, and move its edge in proportion. So the edge is moved by the measured widening.
    """
    rows, columns = (size - np.arange(values.size, dtype=float) for size in (n, p))
    sums, squares = (np.cumsum(values[::-1] ** power)[::-1] for power in (1, 2))
    widening = columns * squares / sums**2 - 1 - (columns + 1) / rows
    white_limit = _WHITE_ERRORS * 2 / rows
    shift = np.append(widening[1:], 0).clip(0, white_limit) * np.sqrt(rows / columns)
    a, b = np.sqrt(rows - 0.5), np.sqrt(columns - 0.5)
    edge = (a + b) ** 2 * (1 + shift) + tracy_widom(level) * (a + b) * np.cbrt(1 / a + 1 / b)
    count = int(np.argmin(values > edge * sums / (rows * columns)))
    return count, widening[count] <= white_limit[count]


def _gap_count(values: Array, most: int, level: float) -> int:
    """The last rank below which the gap is too wide for the top of an edge (after Onatski, 2010)."""
    ranks = min(most, values.size - FOLLOWERS)
    if ranks < 1:
        return 0
    wide = gap_ratios(np.log(values[: ranks + FOLLOWERS])) > gap_quantile(level)
    return int(np.max(np.flatnonzero(wide) + 1, initial=0))


def _chasm_count(values: Array, seen: int) -> int:
    """The last rank in the upper half with a gap that needs no test, and is wider than the next three together."""
    ranks = np.arange(min(values.size // 2, seen))
    ratios = values[ranks] / values[ranks + 1]
    following = values[ranks + 1] / values[np.minimum(ranks + 4, values.size - 1)]
    return int(np.max(ranks[ratios > np.maximum(_CHASM, following)] + 1, initial=0))


def gap_ratios(places: Array) -> Array:
    """Each gap over the slope of its followers against j^⅔, the pace at which eigenvalues leave an edge."""
    pace = np.arange(1, FOLLOWERS + 1) ** (2 / 3)
    pace -= pace.mean()
    slopes = -np.correlate(places[1:], pace) / (pace @ pace)
    return -np.diff(places)[: slopes.size] / np.maximum(slopes, _LEAST_SLOPE)


def gap_quantile(level: float) -> float:
    return _GAP_LINE[0] + _GAP_LINE[1] * (-np.log(level)) ** (2 / 3)


class Sources(NamedTuple):
    sizes: Array  # −1/m(λ)
    overlaps: Array  # −m(λ)/(λm′(λ))
    surpluses: Array  # λ − size, which a spike takes from the noise


def sources(values: Array, count: int, n: int) -> Sources:
    """Of the first `count`, with m from the others."""
    noise = values[count:]
    sums = np.empty((2, count))
    for rank, value in enumerate(values[:count]):
        pulls = noise / np.maximum(value - noise, _LEAST_SLOPE * value)
        sums[:, rank] = pulls.sum(), pulls @ pulls
    first, second = sums / (n - count)
    sizes = values[:count] / (1 + first)
    return Sources(sizes=sizes, overlaps=(1 + first) / (1 + 2 * first + second), surpluses=sizes * first)


def steepening(values: Array) -> float:
    """The slope of the first logarithms against j^⅔, over that of the next. An edge has up to 1, and 1/j has 3."""
    size = min(values.size // 3, _EDGE_RANKS)
    if size < _LEAST_EDGE_RANKS:
        return 0.0
    pace = np.arange(1, size + 1) ** (2 / 3)
    first, second = (
        np.polyfit(pace[part], np.log(values[part]), 1)[0] for part in np.split(np.arange(size), [size // 3])
    )
    return first / min(second, -_LEAST_SLOPE)
