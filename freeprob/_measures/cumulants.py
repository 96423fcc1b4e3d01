"""Moments and free cumulants, each from the other, on any numbers that add and multiply."""

from collections.abc import Sequence
from typing import Any


def _convert(known: Sequence[Any], *, known_are_moments: bool) -> list[Any]:
    # With M(z) = 1 + Σ m_k z^k, m_k = Σ_s κ_s [z^(k−s)] M(z)^s, and powers[s][j] = [z^j] M(z)^s.
    moments, cumulants = [1], [0]
    powers = [[1] + [0] * len(known)]
    for k, value in enumerate(known, start=1):
        for s in range(1, k):
            powers[s].append(sum(moments[i] * powers[s - 1][k - s - i] for i in range(k - s + 1)))
        powers.append([1])
        lower_order = sum(cumulants[s] * powers[s][k - s] for s in range(1, k))
        moments.append(value if known_are_moments else value + lower_order)
        cumulants.append(value - lower_order if known_are_moments else value)
    return (cumulants if known_are_moments else moments)[1:]


def moments_from_cumulants(cumulants: Sequence[Any]) -> list[Any]:
    """m_1 … m_k from κ_1 … κ_k."""
    return _convert(cumulants, known_are_moments=False)


def cumulants_from_moments(moments: Sequence[Any]) -> list[Any]:
    """κ_1 … κ_k from m_1 … m_k."""
    return _convert(moments, known_are_moments=True)
