"""The result of a free convolution, as a law like any other."""

from decimal import Decimal
from typing import Any

import numpy as np

from freeprob._convolution.expression import Expression
from freeprob._convolution.operation import Atoms, Operation
from freeprob._convolution.products import Product, ProductPower, SignedProduct
from freeprob._convolution.solved import Solved
from freeprob._convolution.sums import Sum, SumPower
from freeprob._measures.law import Law
from freeprob._shared.roots import EPS

MAX_TERMS = 200
_MASS_ROUNDING = 4 * EPS  # for each copy: atoms whose masses sum to 1 within this leave none


class Convolution(Solved, Expression):
    _count: int

    @np.errstate(all="ignore")
    def __init__(self, operation: Operation, terms: tuple[Law, ...]) -> None:
        self._set(_operation=operation, _terms=terms, _count=sum(term._size() for term in terms))
        if self._count > MAX_TERMS:
            raise ValueError(f"an expression may have {MAX_TERMS} terms, got {self._count}; repeat a law by a power")
        mean = operation.mean(np.array([term.mean() for term in terms]))
        self._place(mean, *operation.hull(terms, mean))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Older pickles hold three flags in place of the operation."""
        if "_operation" not in state:
            state["_operation"] = _flagged(state.pop("_multiply"), state.pop("_power"), state.pop("_signed"))
        self._set(**state)

    def __repr__(self) -> str:
        return self._operation.describe(self._terms)

    def _cdf_noise(self) -> float:
        return self._operation.power * sum(term._cdf_noise() + 2 * EPS for term in self._terms)

    def _size(self) -> int:
        return self._count

    def _cumulants(self, order: int) -> list[Decimal]:
        return self._operation.cumulants(*(term._cumulants(order) for term in self._terms))

    def _possible_atoms(self) -> Atoms:
        return self._operation.meetings(self._terms)

    def _mass_rounding(self) -> float:
        return _MASS_ROUNDING * self._operation.power


def _flagged(multiply: bool, power: float, signed: bool) -> Operation:
    if power != 1:
        return ProductPower(power) if multiply else SumPower(power)
    return SignedProduct() if signed else Product() if multiply else Sum()
