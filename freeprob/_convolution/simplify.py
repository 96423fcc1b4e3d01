"""From a list of terms to a balanced tree, in which constants are taken out and repeated terms are powers."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from freeprob._convolution.operation import Operation, Power
from freeprob._convolution.products import Multiplicative, Product, ProductPower, SignedProduct
from freeprob._convolution.result import Convolution
from freeprob._convolution.sums import Additive, Sum, SumPower
from freeprob._measures.discrete import Discrete, PointMass
from freeprob._measures.law import Law
from freeprob._measures.named import OnInterval
from freeprob._shared.checks import Array, finite, require, single
from freeprob._shared.roots import EPS

MAX_POWER = 1e6
_COPY_SLACK = 4 * EPS  # the rounding of one shift or scaling, and of undoing it


class Term(NamedTuple):
    law: Law
    power: float = 1.0


def checked_power(name: str, value: float) -> float:
    t = finite(name, value)
    require(name, t, t >= 1, "at least 1, since a lower free power is not a law in general")
    require(name, t, t <= MAX_POWER, f"at most {MAX_POWER:g}")
    return single(name, t)


def reaches_below_zero(law: Law) -> bool:
    return law._hull()[0] < 0 and law.support()[0] < 0


def sum_of(given: list[Term]) -> Law:
    terms: list[Term] = []
    shifts: list[float] = []
    for law, t in _flattened(Additive, given):
        low, high = law._hull()
        if low == high:
            shifts.append(low * t)
        elif (shift := _gathered(terms, Term(law, t), [_shift_between(law, other.law) for other in terms])) is not None:
            shifts.append(shift * t)
    total = _balanced(Sum(), [_raised(SumPower, *term) for term in terms]) if terms else PointMass(0)
    return total + math.fsum(shifts)


def product_of(given: list[Term]) -> Law:
    terms: list[Term] = []
    scales: list[float] = []
    for law, t in _flattened(Multiplicative, given):
        low, high = law._hull()
        if low == high:
            scales.append(low**t)
            continue
        if high <= 0:
            law = -law
            scales.append((-1.0) ** t)
        if (scale := _gathered(terms, Term(law, t), [_scale_between(law, other.law) for other in terms])) is not None:
            scales.append(scale**t)

    # Factors of one power are multiplied first: apart, their high powers would lie many decades from each other.
    groups: dict[tuple[float, int], list[Law]] = {}
    for place, (law, t) in enumerate(terms):
        groups.setdefault((t, 0 if t > 1 else place), []).append(law)
    factors = [_raised(ProductPower, _balanced(Product(), group), t) for (t, _), group in groups.items()]
    return (_signed_or_not(factors) if factors else PointMass(1)) * math.prod(scales)


def _flattened(kind: type, terms: list[Term]) -> Iterator[Term]:
    """With the brackets of that kind of operation opened."""
    for law, t in terms:
        opens = isinstance(law, Convolution) and isinstance(law._operation, kind)
        if isinstance(law, Convolution) and opens and (t == 1 or not isinstance(law._operation, SignedProduct)):
            yield from _flattened(kind, [Term(term, t * law._operation.power) for term in law._terms])
        else:
            yield Term(law, t)


def _gathered(terms: list[Term], new: Term, offsets: list[float | None]) -> float | None:
    """Add its power to the first term of which it is a copy, and return that offset, or else append it.

    Two copies of a two-atom law must become a power: as a pair, their equations are singular at one point.
    """
    for place, offset in enumerate(offsets):
        if offset is not None:
            terms[place] = Term(terms[place].law, terms[place].power + new.power)
            return offset
    terms.append(new)
    return None


def _identical(law: Law, other: Law) -> bool:
    return law is other or (isinstance(law, OnInterval) and repr(law) == repr(other))


def _paired_atoms(law: Law, other: Law) -> tuple[Array, Array] | None:
    """The locations of two discrete laws with the same masses."""
    if not (isinstance(law, Discrete) and isinstance(other, Discrete)):
        return None
    (a, p), (b, q) = law.atoms(), other.atoms()
    return (a, b) if a.size == b.size and np.abs(p - q).max() <= EPS else None


def _shift_between(law: Law, other: Law) -> float | None:
    """What turns `other` into `law`, if that is evident."""
    if _identical(law, other):
        return 0.0
    if not (paired := _paired_atoms(law, other)):
        return None
    a, b = paired
    shift = float(a[0] - b[0])
    return shift if np.all(np.abs(b + shift - a) <= _COPY_SLACK * (np.abs(a) + np.abs(b) + abs(shift))) else None


def _scale_between(law: Law, other: Law) -> float | None:
    """Likewise, for laws on [0, ∞), which alone have powers."""
    if _identical(law, other):
        return None if reaches_below_zero(law) else 1.0
    if not (paired := _paired_atoms(law, other)) or min(paired[0][0], paired[1][0]) < 0:
        return None
    a, b = paired
    scale = float(a[-1] / b[-1])
    return scale if np.all(np.abs(b * scale - a) <= _COPY_SLACK * a) else None


def _raised(kind: type[Power], law: Law, t: float) -> Law:
    return law if t == 1 else Convolution(kind(checked_power("t", t)), (law,))


def _signed_or_not(factors: list[Law]) -> Law:
    signed = [law for law in factors if law._hull()[0] < 0]
    if len(signed) > 1:  # only now is a search for the edges worth its time
        signed = [law for law in signed if reaches_below_zero(law)]
        if negative := [law for law in signed if law.support()[1] <= 0]:
            return _signed_or_not([-law if law in negative else law for law in factors]) * (-1) ** len(negative)
    if len(signed) > 1:
        lows = " and ".join(f"{law.support()[0]:.6g}" for law in signed[:2])
        raise ValueError(
            f"at most one factor may have values of both signs, but two reach {lows}: such a product has complex "
            "eigenvalues"
        )
    if not signed:
        return _balanced(Product(), factors)
    product = signed[0]
    for factor in factors:
        if factor is not signed[0]:
            product = Convolution(SignedProduct(), (product, factor))
    return product


def _balanced(operation: Operation, terms: list[Law]) -> Law:
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return Convolution(operation, (_balanced(operation, terms[:half]), _balanced(operation, terms[half:])))
