"""Free sums: K(w) = K₁(ω₁) + K₂(ω₂), where ω₁ = w − K₂(ω₂) and ω₂ = w − K₁(ω₁)."""

import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from freeprob._convolution.operation import (
    Atoms,
    NewtonStep,
    Operation,
    Power,
    SelfEnergy,
    half_plane_angle,
    pair_amplification,
    pair_meetings,
    pair_step,
)
from freeprob._measures.law import Law
from freeprob._shared.checks import Array


class Additive(Operation):
    def mean(self, means: Array) -> float:
        return float(means.sum() * self.power)

    def hull(self, terms: Sequence[Law], mean: float) -> tuple[float, float]:
        lows, highs = np.transpose([term._hull() for term in terms])
        means = np.array([term.mean() for term in terms])
        most_variance = self.power * np.abs((means - lows) * (highs - means)).sum()
        spread = np.max(highs - lows) + 2 * math.sqrt(most_variance)  # Voiculescu's bound, which grows like √t
        return max(self.power * lows.sum(), mean - spread), min(self.power * highs.sum(), mean + spread)

    def cumulants(self, *series: list[Decimal]) -> list[Decimal]:
        return [Decimal(self.power) * sum(values) for values in zip(*series, strict=True)]

    def angle(self, w: Array, omega: Array, angles: Array, side: int) -> Array:
        others = self.power * len(omega) - 1
        return self.power * angles - others * half_plane_angle(self.power * omega.sum(axis=0) - w, side)


class Sum(Additive):
    name = "free_add"

    def meetings(self, terms: Sequence[Law]) -> Atoms:
        return pair_meetings(terms, np.add)

    def far_omegas(self, terms: Sequence[Law], w: Array) -> list[Array]:
        return [w - other.mean() for other in reversed(terms)]

    def substitute(self, w: Array, omega: Array, first: Array, side: int) -> None:
        implied = w - first
        omega[1] = np.where(side * implied.imag > 0, implied, omega[1])

    def linearise(self, w: Array, omega: Array, terms: SelfEnergy) -> tuple[Array, NewtonStep]:
        return terms.k[0] + terms.k[1], pair_step(w - omega - terms.k[::-1], terms)

    def amplification(self, w: Array, omega: Array, terms: SelfEnergy) -> Array:
        return pair_amplification(terms.slope)


class SumPower(Additive, Power):
    name = "free_add_power"

    def meetings(self, terms: Sequence[Law]) -> Atoms:
        locations, masses = terms[0].atoms()
        return locations * self.power, self._masses_left(masses)

    def far_omegas(self, terms: Sequence[Law], w: Array) -> list[Array]:
        return [w - (self.power - 1) * terms[0].mean()]

    def linearise(self, w: Array, omega: Array, terms: SelfEnergy) -> tuple[Array, NewtonStep]:
        return self.power * terms.k[0], self._step(w - omega - (self.power - 1) * terms.k, terms)

    def amplification(self, w: Array, omega: Array, terms: SelfEnergy) -> Array:
        return self._amplification(terms.slope)
