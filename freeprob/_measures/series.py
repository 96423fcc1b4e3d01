"""Moments and free cumulants as power series, on any numbers that add and multiply."""

import decimal
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from decimal import Decimal
from typing import Any

import numpy as np

from freeprob._shared.checks import Array


def digits_for(order: int) -> AbstractContextManager[decimal.Context]:
    """Decimal arithmetic that outlasts the cancellation between moments and cumulants, and never overflows."""
    return decimal.localcontext(decimal.Context(60 + order, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[]))


def weighted_moments(points: Array, weights: Array, order: int, centre: float) -> list[Decimal]:
    """The weighted mean of (points − centre)^k, for k = 1 … order. Floats are quicker, and serve for a few."""
    if order <= 4:
        unit = 2.0 ** (np.frexp(np.abs(points - centre).max())[1] - 1)
        means = [np.average(((points - centre) / unit) ** k, weights=weights) for k in range(1, order + 1)]
        return [Decimal(mean) * Decimal(unit) ** k for k, mean in enumerate(means, 1)]
    x, terms = (np.array([Decimal(value) for value in array.tolist()]) for array in (points, weights))
    x, terms = x - Decimal(centre), terms / terms.sum()
    return [(terms := terms * x).sum() for _ in range(order)]


def _substitution(inner: Sequence[Any], order: int) -> Iterator[list[Any]]:
    """For n = 0, 1, …: the coefficients of u^n in (u·inner(u))^s, for s = 0 … n.

    Step n reads inner[:n] only, so `inner` may be the series that the caller is building.
    """
    powers = [[1] + [0] * order]
    for n in range(order):
        for s in range(1, n + 1):
            powers[s].append(sum(inner[i] * powers[s - 1][n - s - i] for i in range(n - s + 1)))
        yield [powers[s][n - s] for s in range(n + 1)]
        powers.append([])


def _dot(left: Sequence[Any], right: Sequence[Any]) -> Any:
    return sum(a * b for a, b in zip(left, right, strict=False))


def moments_from_cumulants(cumulants: Sequence[Any]) -> list[Any]:
    """m_1 … m_k from κ_1 … κ_k, by M(u) = 1 + Σ κ_s (u·M(u))^s."""
    moments: list[Any] = []
    for row in _substitution(moments, len(cumulants) + 1):
        moments.append(_dot([1, *cumulants], row))
    return moments[1:]


def cumulants_from_moments(moments: Sequence[Any]) -> list[Any]:
    """κ_1 … κ_k from m_1 … m_k."""
    cumulants: list[Any] = []
    for moment, row in zip([1, *moments], _substitution([1, *moments], len(moments) + 1), strict=True):
        cumulants.append(moment - _dot(cumulants, row))
    return cumulants[1:]


def series_product(left: Sequence[Any], right: Sequence[Any]) -> list[Any]:
    return [_dot(left, right[n::-1]) for n in range(len(right))]


def series_power(series: Sequence[Any], exponent: Any) -> list[Any]:
    """series(u)^exponent, for a non-zero constant term, from series·power′ = exponent·series′·power."""
    power = [series[0] ** exponent]
    for n in range(1, len(series)):
        power.append(sum((k * (exponent + 1) - n) * series[k] * power[n - k] for k in range(1, n + 1)) / series[0] / n)
    return power


def product_cumulants(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    """The free cumulants of a free product: R = ab, where a = R₁(ub) and b = R₂(ua). A mean may be 0."""
    a: list[Any] = []
    b: list[Any] = []
    for from_b, from_a in zip(_substitution(b, len(first)), _substitution(a, len(first)), strict=True):
        a.append(_dot(first, from_b))
        b.append(_dot(second, from_a))
    return series_product(a, b)


def power_cumulants(cumulants: Sequence[Any], t: Any) -> list[Any]:
    """The free cumulants of the t-th free multiplicative power, by Lagrange inversion."""
    exponents = [n * (t - 1) + t for n in range(len(cumulants))]
    return [series_power(cumulants[: n + 1], exponent)[n] * t / exponent for n, exponent in enumerate(exponents)]
