"""The spectrum of a finite network's kernel, as the solution of one equation for each layer.

The kernel is D + Σ qₗKₗ, where D is not random and Kₗ is the Gram matrix of layer l's features. Its resolvent acts as
that of a fixed matrix, D + Σ gₗAₗ, where Aₗ is what layer l adds to its features' covariance. The unknowns are the
traces tₗ of that covariance against the resolvent. docs/method.md has the equations.
"""

from abc import abstractmethod
from decimal import Decimal
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from freeprob._convolution.duals import Dual
from freeprob._convolution.implicit import Balance, pencil_angle, pencil_resolvent
from freeprob._convolution.operation import Atoms
from freeprob._convolution.solved import System
from freeprob._measures.law import Law
from freeprob._measures.numerical import MAX_CUMULANT
from freeprob._shared.checks import Array, require

_INFLATIONS = np.geomspace(1e-8, 0.9, 60)  # trial values of Σ γₗcₗtₗ at the support's end, for a bound on that end


class Layers(NamedTuple):
    ratios: Array  # γₗ = inputs/width
    weights: Array  # qₗ
    linear: float  # β, the share of one layer's kernel that the next passes on

    def totals(self) -> Array:
        """The weight of each Kₗ, directly and through the later layers."""
        return np.array([np.polyval(self.weights[layer:][::-1], self.linear) for layer in range(self.ratios.size)])


class Traces(NamedTuple):
    """Normalised, against the resolvent of D + Σ gₗAₗ."""

    of_layers: list[Dual]  # the Aₗ
    k: Dual  # its self-energy


class KernelLaw(System):
    _text: str
    _layers: Layers
    _variance: float

    def __init__(self, text: str, layers: Layers, mean: float, variance: float, top: float) -> None:
        """With the mean, the variance and the largest eigenvalue of the kernel at infinite width."""
        totals = layers.totals()
        self._set(_text=text, _layers=layers, _sides=(-1,) * totals.size)
        self._set(_variance=variance + float(layers.ratios @ totals**2))
        # From here on, iteration from t = 0 keeps Σ γₗcₗtₗ below the inflation, so the equations have a real solution.
        room = 1 - _INFLATIONS
        self._place(mean, 0, np.min(top / room + layers.ratios @ totals / (_INFLATIONS * room**2)))

    def __repr__(self) -> str:
        return self._text

    @abstractmethod
    def _traces(self, w: Dual, factors: list[Dual]) -> Traces: ...

    @abstractmethod
    def _fixed_angle(self, w: Array, factors: Array) -> Array:
        """The angle of D + Σ gₗAₗ."""

    def _far_unknowns(self, w: Array) -> list[Array]:
        return [1 / (w - self._mean)] * len(self._sides)

    def _factors(self, traces: "list[Dual] | Array") -> tuple[list, list]:
        """Each gₗ = cₗ/damping, and that damping, 1 − γₗcₗtₗ. The weight cₗ = qₗ + β·gₗ₊₁ comes from above."""
        ratios, weights, linear = self._layers
        factors: list = []
        dampings: list = []
        for ratio, weight, trace in zip(ratios.tolist()[::-1], weights.tolist()[::-1], traces[::-1], strict=True):
            total = weight + linear * factors[-1] if factors else weight
            dampings.append(1 - ratio * total * trace)
            factors.append(total / dampings[-1])
        return factors[::-1], dampings[::-1]

    def _balance(self, w: Dual, unknowns: list[Dual]) -> Balance:
        factors, dampings = self._factors(unknowns)
        traces = self._traces(w, factors)
        passed_on = [0, *(self._layers.linear * t / damping for t, damping in zip(unknowns, dampings, strict=True))]
        parts = zip(unknowns, traces.of_layers, passed_on, strict=False)
        return Balance(residuals=[t - own - below for t, own, below in parts], k=traces.k)

    def _solved_angle(self, w: Array, unknowns: Array) -> Array:
        factors, dampings = map(np.array, self._factors(unknowns))
        of_layers = np.angle(dampings) / self._layers.ratios[:, None] + (factors * unknowns).imag
        return self._fixed_angle(w, factors) + of_layers.sum(axis=0)

    def _cumulants(self, order: int) -> list[Decimal]:
        return [Decimal(self._mean), Decimal(self._variance)][:order] if order <= 2 else super()._cumulants(order)

    def _moments(self, order: int, centre: float) -> list[Decimal]:
        if order <= 2:
            return super()._moments(order, centre)
        require("k", np.array(order), order <= MAX_CUMULANT, f"at most {MAX_CUMULANT} for a law that is integrated")
        return [Decimal(self.expect(partial(_power, centre, k))) for k in range(1, order + 1)]


class TangentLaw(KernelLaw):
    """The tangent kernel on nearly orthogonal inputs, where every matrix is a function of their Gram matrix x.

    Then A₁ = 1 − β + βx, each later Aₗ is 1 − β, and D = q₀x. The multiple of I in D is left out, since it soon
    dwarfs the rest.
    """

    _gram: Law

    def __init__(self, text: str, layers: Layers, gram: Law) -> None:
        self._set(_gram=gram)
        depth = layers.ratios.size
        scale = (depth + 1) * layers.linear**depth
        offset = (1 - layers.linear) * layers.totals().sum()
        super().__init__(text, layers, offset + scale, scale**2 * gram.var(), offset + scale * gram._hull()[1])

    @cached_property
    def _gram_weight(self) -> float:
        return self._layers.linear**self._layers.ratios.size

    def _possible_atoms(self) -> Atoms:
        """An atom of the inputs keeps what the layers' features do not span."""
        locations, masses = self._gram.atoms()
        ranks = 1 / self._layers.ratios
        spanned = np.where(locations > 0, ranks[0], 0) if self._layers.linear == 1 else ranks.sum()
        return self._gram_weight * locations, masses - spanned

    def _fixed(self, factors: "list[Dual] | Array") -> tuple:
        """D + Σ gₗAₗ as offset + scale·x."""
        linear = self._layers.linear
        return (1 - linear) * sum(factors), self._gram_weight + linear * factors[0]

    def _traces(self, w: Dual, factors: list[Dual]) -> Traces:
        linear = self._layers.linear
        offset, scale = self._fixed(factors)
        g, h = pencil_resolvent(self._gram, w - offset, scale)
        nonlinear = (1 - linear) * g
        return Traces(of_layers=[nonlinear + linear * h] + [nonlinear] * (len(factors) - 1), k=offset + scale * h / g)

    def _fixed_angle(self, w: Array, factors: Array) -> Array:
        offset, scale = self._fixed(factors)
        return pencil_angle(self._gram, w - offset, scale)


def _power(centre: float, k: int, x: Array) -> Array:
    return (x - centre) ** k
