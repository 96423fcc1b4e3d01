"""Exact values: their checks, and a fast arithmetic for them."""

from collections.abc import Callable, Iterable
from typing import Any

import sympy


def exact_value(name: str, value: Any) -> Any:
    try:
        expression = sympy.sympify(value, strict=True)  # which never evaluates text
    except sympy.SympifyError:
        expression = None
    if not isinstance(expression, sympy.Expr):
        raise TypeError(f"{name} must be a whole number, a fraction or a SymPy expression, got {value!r}")
    if expression.has(sympy.Float, sympy.nan, sympy.oo, -sympy.oo, sympy.zoo):
        raise TypeError(f"{name} must be exact and finite, got {value!r}; write a float as sympy.Rational")
    return expression


def exact_list(name: str, values: Iterable[Any]) -> list[Any]:
    if not isinstance(values, Iterable) or not (given := list(values)):
        raise TypeError(f"{name} must be a non-empty list, got {values!r}")
    return [exact_value(f"{name}[{k}]", value) for k, value in enumerate(given)]


def in_field(function: Callable[[list[Any]], list[Any]], values: list[Any]) -> list[Any]:
    """Compute in a field of rational functions, where expressions cannot swell."""
    field, elements = sympy.construct_domain(values, field=True, extension=True)
    return [field.to_sympy(field.convert(result)) for result in function(elements)]
