"""Exact moments of a polynomial: a sum over non-crossing partitions, which is never expanded into words."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

from freeprob._measures.series import digits_for, series_product
from freeprob._shared.checks import Array
from freeprob._shared.roots import EPS, ConvergenceError
from freeprob.algebra._form import Form, Letter
from freeprob.algebra._probes import glance
from freeprob.algebra._realisation import Realisation, realise
from freeprob.algebra._variables import BiInvariant, Hermitian

MAX_LETTERS = 400  # in the power, written out
_MOST_PRECISE_LETTERS = 120
_TOLERANCE = 1e-13
_SPARE_DIGITS = 20


@np.errstate(all="ignore")
def exact_moment(form: Form, order: int) -> complex:
    letters = order * len(list(form.letters()))
    if letters > MAX_LETTERS:
        raise ValueError(f"the power {order} uses variables {letters:,} times, and the limit is {MAX_LETTERS}")
    power = realise(form.power(order))
    cumulants = {letter: _cumulants(letter, power.letters) for letter in dict.fromkeys(power.letters)}
    value = complex(_trace(power, cumulants, lambda values: np.asarray(values, complex)))
    bound = float(_trace(power, cumulants, lambda values: np.abs(np.asarray(values, complex))))
    if not np.isfinite(bound):
        raise ValueError(f"the moment of order {order} is too large for float64; rescale the expression")
    if EPS * bound <= _TOLERANCE * abs(value):
        return value
    size = max(abs(value), np.float64(glance(form).size) ** order, EPS * bound)
    if EPS * bound <= _TOLERANCE * size:
        return value
    if letters > _MOST_PRECISE_LETTERS:
        raise ConvergenceError(f"the terms of the moment of order {order} cancel too nearly; take law().moment")
    return _precise_trace(power, cumulants, _SPARE_DIGITS + letters + int(np.log10(bound / size)))


def _precise_trace(power: Realisation, cumulants: dict[Letter, list[Decimal]], digits: int) -> complex:
    from mpmath import MPContext

    context = MPContext()
    context.dps = digits
    return complex(_trace(power, cumulants, np.frompyfunc(context.convert, 1, 1)))


def _trace(power: Realisation, cumulants: dict[Letter, list[Decimal]], convert: Callable[[Any], Any]) -> Any:
    """From the last letter back: a block of a partition begins at a letter, and its gaps are already summed."""
    letters = power.letters
    size = len(letters)
    links = convert(np.column_stack([power.links, power.input]))
    gaps = np.zeros_like(links)  # all that may stand between a letter and a later one, or the end
    blocks = np.zeros_like(links)  # likewise, from a letter on that begins a block
    for first in reversed(range(size)):
        onward = np.flatnonzero(power.links[first])
        gaps[first] = links[first] + links[first, onward] @ blocks[onward]
        own = np.array([k for k in range(first, size) if letters[k].variable is letters[first].variable])
        follows = np.array([[letters[j].adjoint() == letters[k] for k in own] for j in own])
        blocks[first] = _block_ends(gaps[np.ix_(own, own)] * follows, convert(cumulants[letters[first]])) @ gaps[own]
    return convert([power.constant])[0] + convert(power.output) @ blocks[:, size]


def _block_ends(step: Array, cumulants: Array) -> Array:
    """Σ κₙ·(the first row of stepⁿ⁻¹)."""
    chain = np.zeros_like(step[0])
    chain[0] = 1
    total = cumulants[0] * chain
    for done, cumulant in enumerate(cumulants[1 : len(step)]):
        chain = chain[done:] @ step[done:]
        total = total + cumulant * chain
    return total


def _cumulants(letter: Letter, letters: tuple[Letter, ...]) -> list[Decimal]:
    """Of blocks that begin with the letter, and in which it alternates with its adjoint."""
    variable = letter.variable
    order = sum(other.variable is variable for other in letters)
    with digits_for(order):
        if isinstance(variable, Hermitian):
            return variable.law._cumulants(order)
        assert isinstance(variable, BiInvariant)
        share = letter.rows / letter.columns
        moments = variable.gram(letter.starred)._moments(order // 2 + 1, 0.0)
        even = _rectangular_cumulants(moments, Decimal(share.numerator) / share.denominator)
    return [value for cumulant in even for value in (Decimal(0), cumulant)]


def _rectangular_cumulants(moments: list[Decimal], share: Decimal) -> list[Decimal]:
    """The α with M − 1 = Σ αₙ(t·M·M′)ⁿ, where M is the moment series of xx*, and M′ = 1 + share·(M − 1) that of x*x."""
    inner = series_product([1, *moments], [1, *(share * moment for moment in moments)])
    left = moments
    power = inner
    cumulants = []
    while left:
        cumulants.append(left[0])
        left = [value - left[0] * term for value, term in zip(left[1:], power[1:], strict=False)]
        power = series_product(power, inner[: len(left) + 1])
    return cumulants
