"""A form as constant + output·Δ(1 − links·Δ)⁻¹·input, where Δ is a diagonal matrix of letters.

Sums, products and inverses of such realisations are realisations again (Helton, Mai and Speicher).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add, matmul

import numpy as np
from scipy.linalg import block_diag, matrix_balance

from freeprob._measures.discrete import PointMass
from freeprob._shared.checks import Array
from freeprob.algebra._form import Factor, Form, Inverse, Letter
from freeprob.algebra._probes import glance
from freeprob.algebra._variables import Hermitian

ONE = Hermitian(name="1", law=PointMass(1))
_LEAST_PIVOT = 0.2  # as a share of a form's size: the least constant by which its inverse divides


@dataclass(frozen=True)
class Realisation:
    constant: complex
    output: Array
    links: Array  # strictly upper triangular for a polynomial
    input: Array
    letters: tuple[Letter, ...]

    @staticmethod
    def of_number(value: complex) -> "Realisation":
        return Realisation(value, np.empty(0, complex), np.empty((0, 0), complex), np.empty(0, complex), ())

    @staticmethod
    def of_letter(letter: Letter, scale: complex = 1, shift: float = 0) -> "Realisation":
        return Realisation(shift, np.array([scale], complex), np.zeros((1, 1), complex), np.ones(1, complex), (letter,))

    def __add__(self, other: "Realisation") -> "Realisation":
        return Realisation(
            constant=self.constant + other.constant,
            output=np.append(self.output, other.output),
            links=block_diag(self.links, other.links),
            input=np.append(self.input, other.input),
            letters=self.letters + other.letters,
        )

    def __matmul__(self, other: "Realisation") -> "Realisation":
        links = block_diag(self.links, other.links)
        links[: self.input.size, self.input.size :] = np.outer(self.input, other.output)
        return Realisation(
            constant=self.constant * other.constant,
            output=np.append(self.output, self.constant * other.output),
            links=links,
            input=np.append(self.input * other.constant, other.input),
            letters=self.letters + other.letters,
        )

    def inverse(self) -> "Realisation":
        return Realisation(
            constant=1 / self.constant,
            output=-self.output / self.constant,
            links=self.links - np.outer(self.input, self.output / self.constant),
            input=self.input / self.constant,
            letters=self.letters,
        )

    def balanced(self) -> "Realisation":
        """The same function, with entries of like sizes."""
        loop = np.abs(np.block([[np.zeros(1), self.output], [self.input[:, None], self.links]]))
        np.fill_diagonal(loop, 0)
        units = matrix_balance(loop, permute=False, separate=True)[1][0]
        units = units[1:] / units[0]
        return replace(
            self, output=self.output * units, links=self.links * units / units[:, None], input=self.input / units
        )


def realise(form: Form, of_letter: Callable[[Letter], Realisation] = Realisation.of_letter) -> Realisation:
    def of_factor(factor: Factor) -> Realisation:
        match factor:
            case Letter():
                return of_letter(factor)
            case Inverse():
                return _with_pivot(realise(factor.operand, of_letter), factor.operand).inverse()
        return realise(factor, of_letter)

    terms = (reduce(matmul, map(of_factor, word), Realisation.of_number(times)) for word, times in form.terms)
    return reduce(add, terms, Realisation.of_number(0))


def _with_pivot(realisation: Realisation, form: Form) -> Realisation:
    """A small constant is made large by adding a number, and taking it away again as a letter that equals 1."""
    size = glance(form).size
    if abs(realisation.constant) >= _LEAST_PIVOT * size:
        return realisation
    one = Letter(ONE, starred=False, rows=form.rows, columns=form.rows)
    return realisation + Realisation.of_letter(one, scale=-size, shift=size)
