"""A law that is an operation on other laws."""

from freeprob._convolution.operation import Operation
from freeprob._measures.law import Law


class Expression(Law):
    _operation: Operation
    _terms: tuple[Law, ...]

    def _parts(self) -> tuple[Law, ...]:
        return self._terms


def holds_expression(law: Law) -> bool:
    return isinstance(law, Expression) or any(map(holds_expression, law._parts()))
