"""Forms that are functions of one Hermitian matrix, such as a² + a, or w*(ww* + 1)⁻¹w of w*w."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from freeprob._measures.arcs import Arc
from freeprob._measures.discrete import Discrete
from freeprob._measures.image import Image
from freeprob._measures.law import Law
from freeprob._measures.maps import Branch, Map
from freeprob._shared.checks import Array
from freeprob._shared.roots import EPS, solve_increasing
from freeprob.algebra._form import Factor, Form, Inverse, Letter
from freeprob.algebra._numbers import Numbers, evaluated
from freeprob.algebra._variables import BiInvariant, Hermitian

_GRID = 2**12  # cells of an arc, in which turning points are sought
_STEEPEST = 0.1  # the relative change of a denominator across a cell, from which that cell is halved
_MOST_HALVINGS = 60
_AT_END = 1e-12  # as a share of an arc's width: a turning point so near an end is that end

Sides = tuple[bool, bool]  # whether a factor's rows, and its columns, are the variable's columns


def argument_of(form: Form) -> Law | None:
    """The law of the matrix of which a Hermitian form is a function, if there is one."""
    match form.variables():
        case [Hermitian() as variable]:
            return variable.law
        case [BiInvariant() as variable] if (sides := _sides(form)) and sides[0] == sides[1]:
            return variable.gram(starred=sides[0])
    return None


def image_of(argument: Law, form: Form) -> Law:
    function = _Rational(form)
    locations, masses = argument.atoms()
    if not argument.intervals():
        return Discrete(function(locations), masses)
    inner = np.linspace(*argument.intervals()[0], _GRID)[1:-1]
    found = _at(form, inner)
    if np.ptp(found.value.real) > found.rounding.max():
        return Image(argument, function)
    # It is constant but for its empty side, as the projection w*(ww*)⁻¹w is.
    return Discrete(function(np.append(locations, inner[0])), np.append(masses, 1 - masses.sum()))


def _sides(factor: Factor) -> Sides | None:
    """None, unless the variable and its adjoint alternate throughout, as those of a rectangle must."""
    match factor:
        case Letter():
            return factor.starred, not factor.starred
        case Inverse():
            inner = _sides(factor.operand)
            return inner and (inner[1], inner[0])
    words = [[_sides(part) for part in word] for word, _ in factor.terms if word]
    ends = set(map(_joined, words))
    sides = ends.pop() if len(ends) == 1 else None
    return None if sides and factor.constant and sides[0] != sides[1] else sides


def _joined(word: list[Sides | None]) -> Sides | None:
    total = word[0]
    for sides in word[1:]:
        total = (total[0], sides[1]) if total and sides and total[1] == sides[0] else None
    return total


@dataclass(frozen=True)
class _Rational(Map):
    form: Form

    def __call__(self, x: Array) -> Array:
        return _at(self.form, x).cleaned().real

    def describe(self, law: str) -> str:
        return f"({law}).map(<a rational function>)"

    def turns(self, arc: Arc) -> list[float]:
        x = self._grid(arc)
        signs = np.sign(self._slope(x))
        x = x[signs != 0]
        cells = np.flatnonzero(np.diff(signs[signs != 0]))
        margin = _AT_END * (arc.high - arc.low)
        roots = [brentq(self._slope, x[k], x[k + 1], xtol=EPS * margin, rtol=4 * EPS) for k in cells]
        return [0.0, *(root for root in roots if min(root - arc.low, arc.high - root, abs(root)) > margin)]

    def image(self, arc: Arc) -> Arc:
        origin, end = sorted((arc.low, arc.high), key=abs)  # so that a small x keeps its digits
        start, stop = self(np.array([origin, end]))
        sign = np.sign(stop - start)

        def inverse(y: Array) -> Array:
            def equation(log_share: Array, which: Array) -> tuple[Array, Array]:
                step = (end - origin) * np.exp(log_share)
                found = _at(self.form, origin + step)
                return sign * (found.value.real - y[which]), sign * found.slope.real * step

            guess = np.log(np.clip((y - start) / (stop - start), EPS, 1))
            return origin + (end - origin) * np.exp(solve_increasing(equation, np.log(1e-110), np.array(0), guess))

        return Branch(self, inverse, self._slope).image(arc)

    def _slope(self, x: Array) -> Array:
        return np.broadcast_to(_at(self.form, x).slope.real, np.shape(x))

    def _grid(self, arc: Arc) -> Array:
        """Beside a near pole, two turning points may lie very close together."""
        x = np.linspace(arc.low, arc.high, _GRID + 1)
        for operand in self.form.inverted():
            for _ in range(_MOST_HALVINGS):
                found = _at(operand, x)
                rates = np.abs(found.slope / found.value)
                steep = np.maximum(rates[:-1], rates[1:]) * np.diff(x) > _STEEPEST
                if not steep.any():
                    break
                x = np.union1d(x, (x[:-1] + x[1:])[steep] / 2)
        return x


def _at(form: Form, x: Array) -> Numbers:
    """Where w and w* alternate, ww* = x may be split into x and 1."""
    return evaluated(form, lambda letter: Numbers.exact(1.0) if letter.starred else Numbers.exact(x, slope=1))
