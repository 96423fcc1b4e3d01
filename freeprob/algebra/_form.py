"""The solver's form of an expression: a sum of words, with adjoints moved onto the variables. It is not expanded."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, reduce
from operator import matmul

import numpy as np

from freeprob._shared.checks import Array
from freeprob.algebra._tree import Binary, Node, Power, Unary
from freeprob.algebra._variables import BiInvariant, Hermitian, Unitary, Variable


@dataclass(frozen=True)
class Letter:
    variable: Variable
    starred: bool
    rows: Fraction
    columns: Fraction

    @property
    def key(self) -> str:
        return f"{self.variable.serial:012}{'*' * self.starred}"

    def letters(self) -> Iterator["Letter"]:
        yield self

    def adjoint(self) -> "Letter":
        if isinstance(self.variable, Hermitian):
            return self
        return replace(self, starred=not self.starred, rows=self.columns, columns=self.rows)


@dataclass(frozen=True)
class Inverse:
    operand: "Form"

    @property
    def key(self) -> str:
        return f"1/{self.operand.key}"

    def letters(self) -> Iterator[Letter]:
        return self.operand.letters()

    def adjoint(self) -> "Inverse":
        return Inverse(self.operand.adjoint())


@dataclass(frozen=True)
class Form:
    """Its terms are sorted by their words, so that equal sums compare equal. The empty word is the identity."""

    terms: tuple[tuple["Word", complex], ...]

    @staticmethod
    def summed(terms: Iterable[tuple["Word", complex]]) -> "Form":
        total: dict[Word, complex] = {}
        for word, coefficient in terms:
            match word:
                case (Form() as inner,):
                    parts = inner.terms
                case _:
                    parts = ((word, 1),)
            for part, share in parts:
                total[part] = total.get(part, 0) + coefficient * share
        kept = [(word, complex(coefficient)) for word, coefficient in total.items() if coefficient]
        return Form(tuple(sorted(kept, key=lambda term: _key(term[0]))))

    @staticmethod
    def of(*factors: "Factor", times: complex = 1) -> "Form":
        return Form.summed([(factors, times)])

    @cached_property
    def key(self) -> str:
        return f"({'+'.join(f'{coefficient}{_key(word)}' for word, coefficient in self.terms)})"

    @property
    def constant(self) -> complex:
        return dict(self.terms).get((), 0j)

    @property
    def rows(self) -> Fraction:
        first = self.terms[-1][0][0]
        return first.operand.rows if isinstance(first, Inverse) else first.rows

    def letters(self) -> Iterator[Letter]:
        return (letter for word, _ in self.terms for factor in word for letter in factor.letters())

    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(letter.variable for letter in self.letters()))

    def inverted(self) -> Iterator["Form"]:
        """The operand of each inverse, at any depth."""
        for factor in (factor for word, _ in self.terms for factor in word):
            match factor:
                case Inverse(operand):
                    yield from (*operand.inverted(), operand)
                case Form():
                    yield from factor.inverted()

    def is_polynomial(self) -> bool:
        return not any(self.inverted())

    def adjoint(self) -> "Form":
        return Form.summed((adjoint_of(word), coefficient.conjugate()) for word, coefficient in self.terms)

    def __add__(self, other: "Form") -> "Form":
        return Form.summed(self.terms + other.terms)

    def __mul__(self, number: complex) -> "Form":
        return Form.summed((word, number * coefficient) for word, coefficient in self.terms)

    def __matmul__(self, other: "Form") -> "Form":
        left, first = self._as_term()
        right, second = other._as_term()
        while left and right and _cancel(left[-1], right[0]):
            left = left[:-1]
            right = right[1:]
        return Form.of(*left, *right, times=first * second)

    def power(self, exponent: int) -> "Form":
        base = self.inverse() if exponent < 0 else self
        return reduce(matmul, [base] * abs(exponent), Form.of())

    def inverse(self) -> "Form":
        word, coefficient = self._as_term()
        if len(word) > 1 and any(letter.rows != letter.columns for letter in self.letters()):
            return Form.of(Inverse(Form.of(*word)), times=1 / coefficient)
        return reduce(matmul, map(_inverse_of, reversed(word)), Form.of(times=1 / coefficient))

    def at(self, values: Mapping[Variable, Array]) -> Array:
        """With matrices for the variables. It must hold one."""

        def value(factor: Factor) -> Array:
            match factor:
                case Letter():
                    return values[factor.variable].conj().mT if factor.starred else values[factor.variable]
                case Inverse():
                    return np.linalg.inv(factor.operand.at(values))
            return factor.at(values)

        total = reduce(np.add, (times * reduce(matmul, map(value, word)) for word, times in self.terms if word))
        return total + self.constant * np.eye(*total.shape[-2:])

    def _as_term(self) -> tuple["Word", complex]:
        if not self.terms:
            return (), 0
        return self.terms[0] if len(self.terms) == 1 else ((self,), 1)


Factor = Letter | Inverse | Form
Word = tuple[Factor, ...]


def adjoint_of(word: Word) -> Word:
    return tuple(factor.adjoint() for factor in reversed(word))


def form_of(node: Node, rows_of: Mapping[Variable, Fraction]) -> Form:
    match node:
        case Hermitian() if not node.law.var():
            return Form.of(times=node.law.mean())
        case BiInvariant() if not node.gram(False).mean():
            return Form(())
        case Variable():
            return Form.of(Letter(node, starred=False, rows=rows_of[node], columns=rows_of[node] * node.aspect))
        case Binary("+" | "-"):
            return form_of(node.left, rows_of) + form_of(node.right, rows_of) * (1 if node.operator == "+" else -1)
        case Binary():
            right = form_of(node.right, rows_of)
            return form_of(node.left, rows_of) @ (right.inverse() if node.operator == "/" else right)
        case Unary("-"):
            return form_of(node.operand, rows_of) * -1
        case Unary(".H"):
            return form_of(node.operand, rows_of).adjoint()
        case Unary():
            return form_of(node.operand, rows_of).inverse()
        case Power():
            return form_of(node.operand, rows_of).power(node.exponent)
    return Form.of(times=node)


def _key(word: Word) -> str:
    return " ".join(factor.key for factor in word)


def _inverse_of(factor: Factor) -> Form:
    match factor:
        case Inverse():
            return factor.operand
        case Letter(Unitary()):
            return Form.of(factor.adjoint())
    return Form.of(Inverse(Form.of(factor)))


def _cancel(left: Factor, right: Factor) -> bool:
    return _inverse_of(left) == Form.of(right)
