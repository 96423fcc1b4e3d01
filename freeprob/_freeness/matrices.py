"""A user's matrices, checked and put on one scale."""

from typing import Any

import numpy as np

from freeprob._shared.checks import Array, dense

MAX_MATRICES = 26
_ASYMMETRY = 1e-4  # in a standardised matrix, below which it counts as Hermitian
_ROUNDING_ERRORS = 100
_SPIKY = 4  # τ((a*a)²) at variance 1, above which a few values may hold most of it. Gaussian values have 3
_CAP = 3  # times the upper quartile of the singular values: above all of a semicircle's


def as_matrices(items: Any) -> list[Array]:
    """They are copies, since a sampler may write its next result into the same arrays."""
    return [np.array(dense("a matrix", item)) for item in items]


def is_self_adjoint(standard: Array) -> bool:
    return bool(np.abs(standard - standard.conj().T).max() < _ASYMMETRY)


def centred(matrix: Array, centre: Any = None) -> Array:
    result = matrix.copy()
    result.flat[:: len(matrix) + 1] -= np.trace(matrix) / len(matrix) if centre is None else centre
    return result


def standardised(matrix: Array, without_constant: bool = False) -> Array:
    """With mean 0 and variance 1, and with any spikes cut down. That is a function of the matrix, so freeness stays.

    Dropping the constant vector changes no limit. It holds a huge eigenvalue whenever the entries are not centred.
    """
    eps = np.finfo(matrix.dtype if matrix.dtype.kind in "fc" else float).eps
    matrix = matrix.astype(np.result_type(matrix, float))
    matrix /= np.abs(matrix).max() or 1
    rounding = _ROUNDING_ERRORS * eps * np.linalg.norm(matrix)
    if without_constant:
        matrix = _without_constant(matrix)
    standard = _scaled(centred(matrix), rounding)
    if np.linalg.norm(standard.conj().T @ standard) ** 2 <= _SPIKY * len(matrix):
        return standard
    return _scaled(centred(_capped(matrix, rounding)), 0)


def _without_constant(matrix: Array) -> Array:
    root = len(matrix) ** 0.5
    for _ in "rc":  # reflect the constant vector onto the first axis
        matrix = (matrix[1:] - (matrix.sum(axis=0) / root + matrix[0]) / (root + 1)).T
    return matrix


def _scaled(matrix: Array, rounding: float) -> Array:
    spread = np.linalg.norm(matrix)
    return matrix * (len(matrix) ** 0.5 / spread if spread > rounding else 0)  # a scalar is free from anything


def _capped(matrix: Array, rounding: float) -> Array:
    """A few spikes move neither the median eigenvalue nor the upper quartile of the singular values."""
    centre = np.median(np.linalg.eigvalsh((matrix + matrix.conj().T) / 2))
    if np.iscomplexobj(matrix):
        centre = centre + 1j * np.median(np.linalg.eigvalsh((matrix - matrix.conj().T) / 2j))
    left, values, right = np.linalg.svd(centred(matrix, centre))
    real = values[values > rounding / len(matrix) ** 0.5]
    return left * np.minimum(values, _CAP * np.quantile(real, 0.75, method="lower")) @ right
