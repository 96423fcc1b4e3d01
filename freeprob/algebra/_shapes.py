"""The proportions of an expression and of its variables, and the limits on its size."""

from fractions import Fraction
from typing import NamedTuple

from freeprob.algebra._tree import Binary, Node, Power, Unary, quoted
from freeprob.algebra._variables import Variable

MAX_LETTERS = 128
MAX_DEPTH = 160  # well within Python's own limit on recursion


class Shape(NamedTuple):
    """Sizes are in units of the expression's rows. All of its parts are joined, so that fixes each of them."""

    columns: Fraction
    rows_of: dict[Variable, Fraction]
    letters: int  # uses of variables, with powers written out
    depth: int

    def scaled(self, factor: Fraction) -> dict[Variable, Fraction]:
        return {variable: rows * factor for variable, rows in self.rows_of.items()}

    def __str__(self) -> str:
        return f"{self.columns.denominator}:{self.columns.numerator}"


IDENTITY = Shape(columns=Fraction(1), rows_of={}, letters=0, depth=0)


def of_variable(variable: Variable) -> Shape:
    return Shape(columns=variable.aspect, rows_of={variable: Fraction(1)}, letters=1, depth=0)


def of_binary(node: Binary, left: Shape, right: Shape) -> Shape:
    adds = node.operator in "+-"
    if adds and left.columns != right.columns:
        raise ValueError(
            f"the shapes in {quoted(node)} do not fit: {_described(node.left, left, node)}, but "
            f"{_described(node.right, right, node)}"
        )
    right_rows = right.rows_of if adds else right.scaled(left.columns)
    for variable, rows in right_rows.items():
        if (ratio := rows / left.rows_of.get(variable, rows)) != 1:
            raise ValueError(
                f"the shapes in {quoted(node)} do not fit: {quoted(variable, node)} would have to be {ratio} times as "
                f"large on the right of {node.operator} as on its left; is a .H missing?"
            )
    return _limited(
        Shape(
            columns=left.columns if adds else left.columns * right.columns,
            rows_of=left.rows_of | right_rows,
            letters=left.letters + right.letters,
            depth=1 + max(left.depth, right.depth),
        )
    )


def of_unary(node: Unary | Power, operand: Shape) -> Shape:
    shape = operand._replace(depth=1 + operand.depth)
    match node:
        case Unary(".H"):
            shape = shape._replace(columns=1 / operand.columns, rows_of=operand.scaled(1 / operand.columns))
        case Unary(".inv()"):
            require_square(quoted(node), node.operand, operand)
        case Power():
            require_square(quoted(node), node.operand, operand)
            shape = shape._replace(letters=max(abs(node.exponent), 1) * operand.letters)
    return _limited(shape)


def require_square(use: str, node: Node, shape: Shape, remedy: str = "") -> None:
    if shape.columns != 1:
        raise ValueError(f"{use} needs a square matrix, but {_described(node, shape, node)}{remedy}")


def _described(node: Node, shape: Shape, whole: Node) -> str:
    if not shape.rows_of:
        return f"the number {node!r} stands for a multiple of the identity, which is square"
    return f"{quoted(node, whole)} has rows and columns in the proportions {shape}"


def _limited(shape: Shape) -> Shape:
    if shape.letters > MAX_LETTERS:
        raise ValueError(
            f"an expression may use variables {MAX_LETTERS} times, with its powers written out, but this one would use "
            f"them {shape.letters:,} times; take a part's law() and go on with freeprob's functions of laws"
        )
    if shape.depth > MAX_DEPTH:
        raise ValueError(f"an expression may be {MAX_DEPTH} operations deep, but this one would be deeper")
    return shape
