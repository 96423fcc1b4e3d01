"""How each kind of variable answers its surroundings: the self-energy S that stands for it in the pencil.

A variable acts on one side of r states, as T·x with a diagonal T of signs, or on two sides, as [[0, x], [x*, 0]]. It
sees either g, its own block of the resolvent, or the cavity N = (1 + gS)⁻¹g, which is that block without it. Arrays
have the shape (points, sides, r, r). Every response maps the lower half-plane of matrices into itself, which is why the
equations have only one solution there.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from freeprob._measures.named import FreePoisson, Semicircle
from freeprob._shared.checks import Array
from freeprob.algebra._matrix_functions import Eigensystem, Fractions, SelfEnergy, self_energy, steadily
from freeprob.algebra._stacks import between, dissipative, inverse
from freeprob.algebra._variables import BiInvariant, Gaussian, Hermitian, Unitary, Variable


class Standard(NamedTuple):
    """A variable is shift + scale·(one of mean 0 and mean square 1)."""

    scale: float
    shift: float


def standard(variable: Variable) -> Standard:
    if isinstance(variable, BiInvariant):
        return Standard(scale=variable.gram(False).mean() ** 0.5, shift=0)
    assert isinstance(variable, Hermitian)
    law = variable.law
    return Standard(scale=law.std(), shift=law.mean()) if law.var() else Standard(scale=1, shift=0)


class Response(ABC):
    SEES_CAVITY: ClassVar[bool] = True

    @abstractmethod
    def __call__(self, seen: Array) -> tuple[Array, Array]:
        """S, and its derivative as a matrix between the flattened entries."""

    @abstractmethod
    def angle(self, seen: Array) -> Array:
        """Its share of Im ∫ log(z − t) μ(dt), for each row of its first side."""


def response_of(variable: Variable, signs: Array) -> Response:
    if isinstance(variable, BiInvariant):
        share = float(1 / variable.aspect)
        if isinstance(variable, Gaussian):
            return _Circular(share)
        rows, columns = (self_energy(variable.gram(starred) / variable.gram(False).mean()) for starred in (False, True))
        return (_Haar if isinstance(variable, Unitary) else _Rectangular)(rows, columns, share)
    assert isinstance(variable, Hermitian)
    if not variable.law.var():
        return _One(signs)
    if isinstance(variable.law, Semicircle):
        return _Semicircular(signs)
    if isinstance(variable.law, FreePoisson):
        return _Poisson(signs, skewness=variable.law.rate**-0.5)
    beta = self_energy((variable.law - variable.law.mean()) / variable.law.std())
    return _FewAtoms(signs, beta) if isinstance(beta, Fractions) else _AnyLaw(signs, beta)


@dataclass(frozen=True)
class _One(Response):
    SEES_CAVITY = False
    signs: Array

    def __call__(self, seen: Array) -> tuple[Array, Array]:
        return np.broadcast_to(np.diag(self.signs), seen.shape), np.zeros((self.signs.size**2,) * 2)

    def angle(self, seen: Array) -> Array:
        return np.zeros(len(seen))


@dataclass(frozen=True)
class _Semicircular(Response):
    """S = TgT."""

    SEES_CAVITY = False
    signs: Array

    def __call__(self, seen: Array) -> tuple[Array, Array]:
        pattern = np.outer(self.signs, self.signs)
        return seen * pattern, np.diag(pattern.ravel())

    def angle(self, seen: Array) -> Array:
        turned = seen[:, 0] * self.signs
        return (turned * turned.mT).sum(axis=(1, 2)).imag / 2


def _fraction(signs: Array, seen: Array, pole: float) -> tuple[Array, Array]:
    """T·Y(1 − pole·Y)⁻¹ at Y = seen·T, and its derivative."""
    turned = seen[:, 0] * signs
    resolvent = inverse(np.eye(signs.size) - pole * turned)
    left = signs[:, None] * resolvent
    return (left @ turned)[:, None], between(left, left)


@dataclass(frozen=True)
class _Poisson(Response):
    """S = T·R(gT), for the R-transform R(y) = y/(1 − skewness·y)."""

    SEES_CAVITY = False
    signs: Array
    skewness: float

    def __call__(self, seen: Array) -> tuple[Array, Array]:
        return _fraction(self.signs, seen, self.skewness)

    def angle(self, seen: Array) -> Array:
        y = self.skewness * np.linalg.eigvals(dissipative(seen[:, 0]) * self.signs)
        return (y / (1 - y) + np.log(1 - y)).imag.sum(axis=1) / self.skewness**2


@dataclass(frozen=True)
class _AnyLaw(Response):
    """S = T·β(NT), where β(1/w) = w − 1/G(w)."""

    signs: Array
    beta: SelfEnergy

    def __call__(self, seen: Array) -> tuple[Array, Array]:
        return steadily(self._by_eigenvectors, seen)

    def _by_eigenvectors(self, seen: Array) -> tuple[Array, Array, Array]:
        system = Eigensystem.of(seen[:, 0] * self.signs)
        turned = self.signs[:, None] * system.right
        # An eigenvalue lies below the axis if v*Tv > 0. On the law's support that matters, and rounding may hide it.
        values, differences = self.beta.at(system.values, below=(system.right.conj() * turned).sum(axis=1).real > 0)
        derivative = (between(turned, system.left) * differences) @ between(system.left, turned)
        return ((turned * values[:, None]) @ system.left)[:, None], derivative, system.is_defective

    def angle(self, seen: Array) -> Array:
        return self.beta.angle(np.linalg.eigvals(dissipative(seen[:, 0]) * self.signs))


@dataclass(frozen=True)
class _FewAtoms(_AnyLaw):
    """Fractions of a matrix need no eigenvectors."""

    beta: Fractions

    def __call__(self, seen: Array) -> tuple[Array, Array]:
        values, derivatives = zip(*(_fraction(self.signs, seen, pole) for pole in self.beta.poles), strict=True)
        return np.tensordot(self.beta.weights, values, 1), np.tensordot(self.beta.weights, derivatives, 1)


@lru_cache(maxsize=64)
def _exchange(size: int, first: float, second: float) -> Array:
    return np.kron([[0, first], [second, 0]], np.eye(size))


@dataclass(frozen=True)
class _Circular(Response):
    """S₁ = g₂ and S₂ = share·g₁."""

    SEES_CAVITY = False
    share: float  # rows over columns

    def __call__(self, seen: Array) -> tuple[Array, Array]:
        return seen[:, ::-1] * np.reshape([1, self.share], (2, 1, 1)), _exchange(seen.shape[-1] ** 2, 1, self.share)

    def angle(self, seen: Array) -> Array:
        return (seen[:, 0] * seen[:, 1].mT).sum(axis=(1, 2)).imag


@dataclass(frozen=True)
class _Rectangular(Response):
    """S₁ = N₂·β₁(N₁N₂) and S₂ = β₂(N₁N₂)·N₁, where β₁ belongs to the law of xx*, and β₂ to that of x*x."""

    of_rows: SelfEnergy
    of_columns: SelfEnergy
    share: float

    def __call__(self, seen: Array) -> tuple[Array, Array]:
        return steadily(self._by_eigenvectors, seen)

    def _by_eigenvectors(self, seen: Array) -> tuple[Array, Array, Array]:
        first, second = seen.swapaxes(0, 1)
        system = Eigensystem.of(first @ second)
        before = second @ system.right
        after = system.left @ first
        row_values, row_differences = self.of_rows.at(system.values)
        column_values, column_differences = self.of_columns.at(system.values)
        rows = (system.right * row_values[:, None]) @ system.left
        columns = (system.right * column_values[:, None]) @ system.left

        of_product = np.concatenate([between(system.left, before), between(after, system.right)], axis=2)
        outer = [between(before, system.left) * row_differences, between(system.right, after) * column_differences]
        derivative = np.concatenate(outer, axis=1) @ of_product
        half = derivative.shape[1] // 2
        identity = np.broadcast_to(np.eye(seen.shape[-1]), rows.shape)
        derivative[:, :half, half:] += between(identity, rows)
        derivative[:, half:, :half] += between(columns, identity)
        return np.stack([second @ rows, columns @ first], axis=1), derivative, system.is_defective

    def angle(self, seen: Array) -> Array:
        y = np.linalg.eigvals(dissipative(seen[:, 0]) @ dissipative(seen[:, 1]))
        return self.of_rows.angle(y) - np.angle(1 - y * self.of_columns.at(y)[0]).sum(axis=1) / self.share


class _Haar(_Rectangular):
    """Both β are 1."""

    def __call__(self, seen: Array) -> tuple[Array, Array]:
        return seen[:, ::-1], _exchange(seen.shape[-1] ** 2, 1, 1)
