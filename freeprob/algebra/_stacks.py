"""Linear algebra on stacks of small matrices, in which one bad matrix gives NaN and spares the others."""

import numpy as np

from freeprob._shared.checks import Array
from freeprob._shared.roots import EPS

_CLEAR_OF_ROUNDING = 8 * EPS


def solve(matrices: Array, right: Array) -> Array:
    try:
        return np.linalg.solve(matrices, right)
    except np.linalg.LinAlgError:
        singular = ~(np.abs(np.linalg.slogdet(matrices).sign) > 0)[..., None, None]
        solutions = np.linalg.solve(np.where(singular, np.eye(matrices.shape[-1]), matrices), right)
        return np.where(singular, np.nan, solutions)


def inverse(matrices: Array) -> Array:
    size = matrices.shape[-1]
    return 1 / matrices if size == 1 else solve(matrices, np.eye(size))


def between(left: Array, right: Array) -> Array:
    """The matrix of X ↦ left·X·right, on flattened entries."""
    size = left.shape[-1] ** 2
    return (left[:, :, None, :, None] * right.mT[:, None, :, None, :]).reshape(len(left), size, size)


def largest(stack: Array) -> Array:
    return np.abs(stack).max(axis=tuple(range(1, stack.ndim)))


def rise(matrices: Array) -> Array:
    """The largest eigenvalue of the imaginary part (M − M*)/2i."""
    return np.linalg.eigvalsh((matrices - matrices.conj().mT) / 2j)[:, -1]


def dissipative(matrices: Array) -> Array:
    """Moved just far enough to be in the lower half-plane beyond doubt."""
    shift = np.maximum(rise(matrices), 0) + _CLEAR_OF_ROUNDING * largest(matrices)
    return matrices - 1j * shift[:, None, None] * np.eye(matrices.shape[-1])
