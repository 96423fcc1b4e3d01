"""A law's self-energy as a function of a matrix, through eigenvectors and divided differences."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial
from scipy.linalg import null_space

from freeprob._measures.discrete import Discrete
from freeprob._measures.law import Law
from freeprob._measures.series import series_power
from freeprob._shared.checks import Array
from freeprob.algebra._stacks import inverse, largest

_FEW_ATOMS = 6  # up to which partial fractions cost less than eigenvectors
_SERIES_TERMS = 5
_SERIES_WITHIN = 1e-4  # of the way to the nearest singularity, where the first term left out is below rounding
_ON_AXIS = 1e-10  # as a share of its size: an eigenvalue so close may have been rounded to the wrong side
_CLOSE = 1e-6  # values that agree to this share give a worse divided difference than the mean of their slopes
_DEFECTIVE = 1e3  # the size of V⁻¹ from which eigenvectors lose too many digits,
_CLUSTERED = 1e-3  # if two eigenvalues are within this of each other
_NUDGE = 3e-4  # four nudges cancel through the third order, and leave about its fourth power


class SelfEnergy:
    """β(y) = w − 1/G(w) at w = 1/y. Its Taylor coefficients are the Boolean cumulants."""

    def __init__(self, law: Law) -> None:
        self._law = law
        self._reach = _SERIES_WITHIN / np.abs(law._hull()).max()

    @cached_property
    def _series(self) -> Polynomial:
        return -Polynomial(series_power(self._law.moment(np.arange(_SERIES_TERMS + 1)).tolist(), -1)[1:])

    def at(self, y: Array, below: Array | None = None) -> tuple[Array, Array]:
        """For rows of eigenvalues: the values, and a flattened row of all divided differences."""
        if below is not None:
            y = np.where((np.abs(y.imag) <= _ON_AXIS * np.abs(y)) & (below != (y.imag < 0)), y.conj(), y)
        values, slopes = np.empty((2, *y.shape), complex)
        far = np.abs(y) > self._reach
        if not far.all():
            values[~far] = self._series(y[~far])
            slopes[~far] = self._series.deriv()(y[~far])
        if far.any():
            w = 1 / y[far]
            g, dg, h, dh = self._law._reflected(w)
            values[far] = h / g
            slopes[far] = (h / g * dg - dh) / g * w * w
        rises = values[:, :, None] - values[:, None]
        runs = y[:, :, None] - y[:, None]
        near = np.abs(runs) <= _CLOSE * (1 + np.abs(y[:, None]))
        same_side = np.abs(rises) <= 10 * np.abs(runs * slopes[:, None]) + _ON_AXIS
        differences = np.where(near & same_side, (slopes[:, :, None] + slopes[:, None]) / 2, rises / runs)
        return values, differences.reshape(len(y), 1, -1)

    def angle(self, y: Array) -> Array:
        """The sum over each row of Im[∫ log(w − t) μ(dt) + log G(w)]."""
        moments = self._law.moment(np.arange(1, 3))
        angles = ((moments[1] - moments[0] ** 2) / 2 * y * y).imag
        if np.any(far := np.abs(y) > self._reach / 100):
            w = 1 / y[far]
            above = w.real + 1j * np.maximum(np.abs(w.imag), np.finfo(float).tiny)
            excess = self._law._angle(above) - np.abs(np.angle(self._law._resolvent(above).g))
            angles[far] = np.copysign(1, w.imag) * excess
        return angles.sum(axis=1)


class Fractions(SelfEnergy):
    """Of a few atoms: β(y) = mean + Σ weights·y/(1 − poles·y)."""

    def __init__(self, law: Law) -> None:
        """The poles are the eigenvalues of the diagonal of atoms, compressed away from the constant function."""
        super().__init__(law)
        locations, masses = law.atoms()
        others = null_space(np.sqrt(masses)[None])
        self.poles, vectors = np.linalg.eigh(others.T * locations @ others)
        self.weights = (np.sqrt(masses) * locations @ others @ vectors) ** 2
        self._mean = locations @ masses

    def at(self, y: Array, below: Array | None = None) -> tuple[Array, Array]:
        fractions = 1 / (1 - y[:, :, None] * self.poles)
        differences = fractions * self.weights @ fractions.mT
        return self._mean + y * (fractions @ self.weights), differences.reshape(len(y), 1, -1)


def self_energy(law: Law) -> SelfEnergy:
    return Fractions(law) if isinstance(law, Discrete) and law.atoms()[0].size <= _FEW_ATOMS else SelfEnergy(law)


class Eigensystem(NamedTuple):
    values: Array
    right: Array
    left: Array  # the inverse of `right`

    @staticmethod
    def of(matrices: Array) -> "Eigensystem":
        if matrices.shape[-1] == 1:
            return Eigensystem(values=matrices[:, 0], right=np.ones_like(matrices), left=np.ones_like(matrices))
        finite = np.isfinite(matrices).all(axis=(1, 2), keepdims=True)
        values, right = np.linalg.eig(np.where(finite, matrices, 0))
        return Eigensystem(values=values, right=right, left=np.where(finite, inverse(right), np.nan))

    @property
    def is_defective(self) -> Array:
        gaps = np.abs(self.values[:, :, None] - self.values[:, None]) + np.eye(self.values.shape[1])
        return ~(largest(self.left) < _DEFECTIVE) & (gaps.min(axis=(1, 2)) < _CLUSTERED)


def steadily(function: Callable[[Array], tuple[Array, Array, Array]], matrices: Array) -> tuple[Array, Array]:
    """An analytic function's value and derivative. Near a Jordan block, they are its means over a small circle."""
    value, derivative, defective = function(matrices)
    if defective.any():
        direction = np.random.default_rng(0).uniform(-1, 1, matrices.shape[1:])
        circle = [matrices[defective] + _NUDGE * 1j**k * direction for k in range(4)]
        values, derivatives, _ = zip(*map(function, circle), strict=True)
        value[defective] = np.mean(values, axis=0)
        derivative[defective] = np.mean(derivatives, axis=0)
    return value, derivative
