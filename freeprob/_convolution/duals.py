"""Numbers that carry their derivatives, so that a model states its equations and not their Jacobian."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from freeprob._shared.checks import Array


@dataclass(slots=True)
class Dual:
    value: Array  # at each point
    gradient: Array  # with a row for each variable

    @staticmethod
    def variables(rows: Array) -> "list[Dual]":
        return list(map(Dual, rows, np.eye(len(rows))[..., None] * np.ones_like(rows)))

    @staticmethod
    def of(value: Array, slopes: Sequence[Array] | Array, arguments: "Sequence[Dual]") -> "Dual":
        """A function of the arguments, from its value and its slope in each."""
        pairs = zip(slopes, arguments, strict=True)
        return Dual(value, np.sum([slope * argument.gradient for slope, argument in pairs], axis=0))

    def through(self, value: Array, slope: Array) -> "Dual":
        return Dual(value, slope * self.gradient)

    def __add__(self, other: "Dual | float") -> "Dual":
        if isinstance(other, Dual):
            return Dual(self.value + other.value, self.gradient + other.gradient)
        return Dual(self.value + other, self.gradient)

    def __mul__(self, other: "Dual | float") -> "Dual":
        if isinstance(other, Dual):
            return Dual(self.value * other.value, self.gradient * other.value + self.value * other.gradient)
        return Dual(self.value * other, self.gradient * other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Dual":
        return Dual(-self.value, -self.gradient)

    def __sub__(self, other: "Dual | float") -> "Dual":
        return self + -other

    def __rsub__(self, other: float) -> "Dual":
        return -self + other

    def __truediv__(self, other: "Dual") -> "Dual":
        quotient = self.value / other.value
        return Dual(quotient, (self.gradient - quotient * other.gradient) / other.value)

    def __rtruediv__(self, other: float) -> "Dual":
        quotient = other / self.value
        return self.through(quotient, -quotient / self.value)

    def log(self) -> "Dual":
        return self.through(np.log(self.value), 1 / self.value)

    def exp(self) -> "Dual":
        power = np.exp(self.value)
        return self.through(power, power)
