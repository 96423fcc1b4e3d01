"""Matrices, by evaluating an expression as it was typed. Nothing here is shared with the solver."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from freeprob._shared.checks import Array, require_fits
from freeprob.algebra._shapes import Shape
from freeprob.algebra._tree import Binary, Node, Power, Unary, quoted, variables
from freeprob.algebra._variables import Variable

_SINGULAR = 1e14  # a condition number that only rounding keeps finite


def sample(node: Node, shape: Shape, d: int, rng: np.random.Generator, offset: float = 0.5) -> Array:
    """A size or a multiplicity that is not whole is rounded down after adding `offset`."""

    def size(share: Fraction) -> int:
        return math.floor(d * share + Fraction(offset))

    shapes = {v: (size(shape.rows_of[v]), size(shape.rows_of[v] * v.aspect)) for v in variables(node)}
    for variable, sides in shapes.items():
        if not min(sides):
            raise ValueError(f"d = {d} is too small: {quoted(variable, node)} would have the shape {sides}")
    longest = sorted(side for sides in shapes.values() for side in sides)[-2:]
    require_fits(f"at d = {d}, a matrix in {quoted(node)}", tuple(longest))
    drawn = {variable: variable.draw(rng, sides, 1 - offset) for variable, sides in shapes.items()}
    return _value(node, drawn, node)


def _value(node: Node, drawn: Mapping[Variable, Array], whole: Node) -> Any:
    match node:
        case Variable():
            return drawn[node]
        case Binary():
            return _combined(node.operator, _value(node.left, drawn, whole), _value(node.right, drawn, whole))
        case Unary("-"):
            return -_value(node.operand, drawn, whole)
        case Unary(".H"):
            return _value(node.operand, drawn, whole).conj().T
        case Unary():
            return _inverse(_value(node.operand, drawn, whole), node.operand, whole)
        case Power():
            base = _value(node.operand, drawn, whole)
            base = _inverse(base, node.operand, whole) if node.exponent < 0 else base
            return np.linalg.matrix_power(base, abs(node.exponent))
    return node


def _combined(operator: str, left: Any, right: Any) -> Array:
    match operator:
        case "@":
            return left @ right
        case "*":
            return left * right
        case "/":
            return left / right
    left = left if np.ndim(left) else left * np.eye(len(right))
    right = right if np.ndim(right) else right * np.eye(len(left))
    return left + right if operator == "+" else left - right


def _inverse(matrix: Array, node: Node, whole: Node) -> Array:
    if not np.linalg.cond(matrix, 1) < _SINGULAR:
        raise ValueError(f"the inverse of {quoted(node, whole)} does not exist: its sampled matrix is singular")
    return np.linalg.inv(matrix)
