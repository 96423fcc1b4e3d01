"""A form's value where each letter stands for a number."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from freeprob._shared.checks import Array
from freeprob._shared.roots import EPS
from freeprob.algebra._form import Factor, Inverse, Letter

_ERRORS = 64  # roundings of the size, within which a value may be anything


class Numbers(NamedTuple):
    value: Array
    slope: Array
    size: Array  # the value, if nothing had cancelled

    @staticmethod
    def exact(value: Array | complex, slope: float = 0) -> "Numbers":
        return Numbers(np.asarray(value), np.asarray(slope), np.abs(value))

    @property
    def rounding(self) -> Array:
        return _ERRORS * EPS * self.size

    def cleaned(self) -> Array:
        """With 0 for a real or imaginary part that may be rounding."""
        parts = self.value.real, self.value.imag
        real, imaginary = (np.where(np.abs(part) <= self.rounding, 0, part) for part in parts)
        return real + 1j * imaginary


@np.errstate(all="ignore")
def evaluated(factor: Factor, of_letter: Callable[[Letter], Numbers]) -> Numbers:
    match factor:
        case Letter():
            return of_letter(factor)
        case Inverse():
            operand = evaluated(factor.operand, of_letter)
            value = np.where(operand.value == 0, 0, 1 / operand.value)  # 0 stands for a rectangle's empty side
            return Numbers(value, -operand.slope * value * value, operand.size * np.abs(value) * np.abs(value))
    terms = [
        reduce(_product, (evaluated(part, of_letter) for part in word), Numbers.exact(times))
        for word, times in factor.terms
    ]
    return Numbers(*(reduce(np.add, field) for field in zip(*terms, strict=True)))


def _product(a: Numbers, b: Numbers) -> Numbers:
    size = np.maximum(a.size * np.abs(b.value), b.size * np.abs(a.value))
    return Numbers(a.value * b.value, a.slope * b.value + a.value * b.slope, size + EPS * a.size * b.size)
