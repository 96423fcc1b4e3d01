"""What in a computed spectrum is rounding. docs/laws.md states the rule."""

from typing import Any, NamedTuple

import numpy as np

from freeprob._shared.checks import Array
from freeprob._shared.roots import EPS, ConvergenceError

SINGLE_EPS = float(np.finfo(np.float32).eps)
NEGATIVE_ERRORS = 100  # rounding errors of the largest value, by which a spectrum on [0, ∞) may reach below 0
_FINEST = 1e-3  # of a rounding error. Values that a solver has told apart more finely are not its noise
_GAP_AROUND_ZEROS = 30  # times the span of a run, to its neighbours
_GAP_AROUND_TIES = 1e4  # likewise. It is wider, since a dense spectrum has close pairs by chance
_STORAGE_ERRORS = 2  # of the largest singular value, which rounding a matrix's entries can cause
_GRADED = 1e3  # the ratio between lengths of rows or columns from which small singular values need care


def precision_of(values: Any) -> float:
    """The relative rounding error of their type. Half precision is only stored: solvers work in single."""
    dtype = np.asarray(values).dtype
    return SINGLE_EPS if dtype.kind in "fV" and dtype.itemsize <= 4 else EPS


def _solver_errors(size: int) -> float:
    """LAPACK's eigenvalues stay within so many rounding errors of the largest, with a margin of 2 by measurement."""
    return 6 + size**0.5


class Merged(NamedTuple):
    values: Array
    erased: float  # the mean over all values of those that became 0, where no negative one showed them to be noise


def merge_repeated(values: Array, eps: float) -> Merged:
    """Sorted values, in which each repeated eigenvalue that rounding has split is one number again."""
    largest = max(-values[0], values[-1])
    reach = _solver_errors(values.size) * eps * largest
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf) > reach)
    lengths = np.diff(starts, append=values.size)
    low = values[starts]
    high = values[starts + lengths - 1]
    span = high - low
    gaps = np.concatenate([[np.inf], low[1:] - high[:-1], [np.inf]])
    room = np.minimum(gaps[:-1], gaps[1:])
    size = np.maximum(-low, high)

    errors = size / (eps * largest or 1)
    noise_of_squares = (errors >= eps * _FINEST**2) & (errors <= eps * _solver_errors(values.size) ** 2)
    noise = (low < 0) | (errors >= _FINEST) | noise_of_squares  # the last is for squared singular values
    zeros = noise & (size <= reach) & (low < span / 2) & (room > _GAP_AROUND_ZEROS * span)
    ties = (span <= np.minimum(2 * reach, eps**0.5 * size)) & (room > _GAP_AROUND_TIES * span)

    centres = np.where(zeros, 0, _roundest(low, high))
    erased = np.sum(values[np.repeat(zeros & (low >= 0), lengths)]) / values.size
    return Merged(values=np.where(np.repeat(zeros | ties, lengths), np.repeat(centres, lengths), values), erased=erased)


def _roundest(low: Array, high: Array) -> Array:
    """A number between them with few binary digits, so that a projection's eigenvalue is exactly 1."""
    step = np.ldexp(2.0, np.frexp(high - low)[1])
    return np.where(low < high, np.clip(np.round((low / 2 + high / 2) / step) * step, low, high), low)


def nonzero_singular_values(matrix: Array, eps: float) -> Array:
    """Those that rounding cannot explain. Short rows or columns have small errors, so they are judged by their own."""
    noise = max(_STORAGE_ERRORS * eps, _solver_errors(min(matrix.shape)) * EPS)

    def resolved(part: Array) -> Array:
        values = np.linalg.svd(part, compute_uv=False)  # the Gram matrix would lose half of the digits
        return values[values > noise * values[0]]

    values = resolved(matrix)
    if values.size in (0, min(matrix.shape)):
        return values
    rank = values.size
    for axis in (0, 1):
        lengths = np.abs(matrix).max(axis=axis, keepdims=True)
        lengths[lengths == 0] = lengths.max()
        if lengths.max() > _GRADED * lengths.min():
            rank = max(rank, resolved(matrix / lengths).size)
    return values if rank == values.size else _graded_singular_values(matrix)[:rank]


def _graded_singular_values(matrix: Array) -> Array:
    """By Jacobi's method, which keeps each one's own digits however the rows and columns are scaled."""
    from scipy.linalg.lapack import dgejsv

    tall = matrix if len(matrix) >= matrix.shape[1] else matrix.T
    scaled, _, _, work, _, failed = dgejsv(tall, joba=2, jobu=3, jobv=3)  # full pivoting, and no vectors
    if failed:
        raise ConvergenceError("the singular values of samples did not converge; scale the columns alike")
    return np.sort(scaled)[::-1] * (work[0] / work[1])
