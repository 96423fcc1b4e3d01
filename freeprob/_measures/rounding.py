"""What in a computed spectrum is rounding. docs/laws.md states the rule."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from freeprob._shared.checks import Array
from freeprob._shared.roots import EPS, ConvergenceError

SINGLE_EPS = float(np.finfo(np.float32).eps)
NEGATIVE_ERRORS = 100  # rounding errors of the largest value, by which a spectrum on [0, ∞) may reach below 0
_FINEST = 1e-3  # of a rounding error. Values that a solver has told apart more finely are not its noise
_GAP_AROUND_ZEROS = 30  # times the size of the noise, to the first real value
_GAP_AROUND_TIES = 1e4  # times their span. It is wider, since a dense spectrum has close pairs by chance
_TIE_REACH = 20  # times a solver's error, since the matrix itself was computed
_ENTRY_ERRORS = 4  # that each entry of a data matrix may have
_GRADED = 1e3  # the ratio between lengths of rows or columns from which small singular values need care


def precision_of(values: Any) -> float:
    """The relative rounding error of their type. Half precision is only stored: solvers work in single."""
    dtype = np.asarray(values).dtype
    return SINGLE_EPS if dtype.kind in "fV" and dtype.itemsize <= 4 else EPS


def _solver_error(values: Array, eps: float) -> float:
    """LAPACK's eigenvalues stay this close to the true ones, with a margin of 2 by measurement."""
    return eps * (3 * np.abs(values).max() + np.hypot.reduce(values))


class _Runs(NamedTuple):
    """Sorted values, split wherever two neighbours are far apart."""

    lengths: Array
    low: Array
    high: Array
    room: Array  # to the nearest other run

    def replaced(self, values: Array, chosen: Array, centres: Any) -> Array:
        centres = np.broadcast_to(centres, chosen.shape)
        return np.where(np.repeat(chosen, self.lengths), np.repeat(centres, self.lengths), values)


def _runs(values: Array, reach: float) -> _Runs:
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf) > reach)
    lengths = np.diff(starts, append=values.size)
    low = values[starts]
    high = values[starts + lengths - 1]
    gaps = np.concatenate([[np.inf], low[1:] - high[:-1], [np.inf]])
    return _Runs(lengths=lengths, low=low, high=high, room=np.minimum(gaps[:-1], gaps[1:]))


def merge_repeated(values: Array, eps: float) -> Array:
    """Sorted values, in which each repeated eigenvalue that rounding has split is one number again."""
    error = _solver_error(values, eps)
    if values[0] < 0:  # zeros that stayed positive might be real
        values = _without_noise(values, error, lambda runs: runs.low < 0)
    runs = _runs(values, _TIE_REACH * error)
    span = runs.high - runs.low
    narrow = span <= np.minimum(_TIE_REACH * error, eps**0.5 * np.abs(runs.low))
    return runs.replaced(values, narrow & (runs.room > _GAP_AROUND_TIES * span), _roundest(runs.low, runs.high))


def to_numerical_rank(values: Array, eps: float) -> Array:
    """Sorted values from 0 up, with 0 for what a solver, or the square of its result, leaves in place of zeros."""
    for power in (1, 2):
        error = _solver_error(values ** (1 / power), eps) ** power
        least = (_FINEST * eps) ** power * values[-1]
        values = _without_noise(values, error, lambda runs, least=least: runs.high >= least)  # type: ignore[misc]
    return values


def _without_noise(values: Array, error: float, is_noise: Callable[[_Runs], Array]) -> Array:
    runs = _runs(values, error)
    size = np.maximum(-runs.low, runs.high)
    return runs.replaced(values, is_noise(runs) & (size <= error) & (runs.room > _GAP_AROUND_ZEROS * size), 0)


def _roundest(low: Array, high: Array) -> Array:
    """A number between them with few binary digits, so that a projection's eigenvalue is exactly 1."""
    step = np.ldexp(2.0, np.frexp(high - low)[1])
    return np.where(low < high, np.clip(np.round((low / 2 + high / 2) / step) * step, low, high), low)


def nonzero_singular_values(matrix: Array, eps: float) -> Array:
    """Those that rounding cannot explain. Short rows or columns have small errors, so they are judged by their own."""

    def resolved(part: Array) -> Array:
        values = np.linalg.svd(part, compute_uv=False)  # the Gram matrix would lose half of the digits
        # Independent errors in the entries have about the norm of their longest row and column together.
        lengths = sum(np.linalg.norm(part / (values[0] or 1), axis=axis).max() for axis in (0, 1))
        return values[values > _ENTRY_ERRORS * eps * lengths * values[0] + _solver_error(values, EPS)]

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
