"""What a form's values on a few generic matrices tell: its size, and whether it is Hermitian."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from freeprob._measures.law import Law
from freeprob._shared.checks import Array
from freeprob.algebra._form import Form
from freeprob.algebra._variables import Hermitian, Rotated, Variable, haar

_SIZE = 40  # a false identity of so large matrices has a degree of 80 or more
_WIDEST = 4  # proportions are shrunk to at most this ratio
_RARE_VALUES = 4  # light atoms that a probe shows beside its quantiles
_ASYMMETRY = 1e-10  # as a share of the spread. An inverse may cost a few digits
_SMALLEST = 1e-100
_ROUNDING = 1e-13  # as a share of the terms' sizes


def generic_values(form: Form, size: int) -> dict[Variable, Array]:
    """Matrices with the variables' laws. Sizes keep their order, and with it most ranks."""
    letters = list(form.letters())
    shares = sorted({side for letter in letters for side in (letter.rows, letter.columns)})
    flattening = math.log(_WIDEST) / math.log(max(float(shares[-1] / shares[0]), _WIDEST))
    sizes = {share: round(size * (share / shares[0]) ** flattening) + rank for rank, share in enumerate(shares)}
    rng = np.random.default_rng(0)
    plain = dict.fromkeys(letter.adjoint() if letter.starred else letter for letter in letters)
    return {
        letter.variable: _generic(letter.variable, rng, sizes[letter.rows], sizes[letter.columns]) for letter in plain
    }


def _generic(variable: Variable, rng: np.random.Generator, rows: int, columns: int) -> Array:
    if not isinstance(variable, Hermitian | Rotated):
        return variable.draw(rng, (rows, columns), 0.5)
    size = min(rows, columns)
    left = haar(rng, (rows, size), complex)
    if isinstance(variable, Hermitian):
        return (left * _spread_over(variable.law, size)) @ left.conj().T
    return (left * _spread_over(variable.singular, size)) @ haar(rng, (columns, size), complex).T


@lru_cache(maxsize=64)
def _spread_over(law: Law, size: int) -> Array:
    """Quantiles, and what they would miss: an identity such as p² = p may fail on a light atom alone."""
    locations, masses = law.atoms()
    light = locations[masses < 1 / size]
    rare = np.append(light[:: 1 + light.size // _RARE_VALUES], light[-1:])
    if 0 < law._continuous_mass * size < 1 and law.intervals():
        rare = np.append(rare, np.mean(law.intervals()[0]))
    rare = rare[: size // 2]
    return np.append(rare, law.ppf((np.arange(size - rare.size) + 0.5) / (size - rare.size)))


class Glance(NamedTuple):
    """At one value of a square form."""

    matrix: Array
    centre: complex
    spread: float  # the root mean square of the singular values about the centre
    rounding: float

    @property
    def size(self) -> float:
        return math.hypot(abs(self.centre), self.spread)

    @property
    def norm(self) -> float:
        return float(np.linalg.norm(self.matrix, 2))

    @property
    def is_constant(self) -> bool:
        return self.spread <= self.rounding


@lru_cache(maxsize=32)
def glance(form: Form) -> Glance:
    values = generic_values(form, _SIZE)
    matrix = form.at(values)
    centre = complex(matrix.trace()) / len(matrix)
    sizes = [abs(times) * math.prod(_size(Form.of(f).at(values)) for f in word) for word, times in form.terms]
    spread = _size(matrix - centre * np.eye(len(matrix)))
    return Glance(matrix=matrix, centre=centre, spread=spread, rounding=_ROUNDING * sum(sizes))


def _size(matrix: Array) -> float:
    largest = np.abs(matrix).max() or 1
    return float(largest * np.linalg.norm(matrix / largest) / len(matrix) ** 0.5)


def is_hermitian(form: Form) -> bool:
    if form == form.adjoint():
        return True
    if not form.variables():
        return abs(form.constant.imag) <= _ROUNDING * abs(form.constant)
    seen = glance(form)
    return _size(seen.matrix - seen.matrix.conj().T) <= _ASYMMETRY * seen.spread + seen.rounding


def require_squarable(form: Form) -> None:
    """Its Gram matrix must not underflow, or it would pass for 0."""
    size = _size(form.at(generic_values(form, _SIZE))) if form.variables() else abs(form.constant)
    if 0 < size < _SMALLEST:
        raise ValueError(f"its scale, {size:.3g}, is too small for float64; rescale it")
