"""The risk of ridge regression when features and samples grow together (Hastie and others, 2022)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freeprob._checks import Array, broadcast, finite, positive, require, unwrap
from freeprob._measures.law import Law
from freeprob._measures.resolvent import NEAREST_TO_ZERO
from freeprob._models.frp import checked_spectrum
from freeprob._roots import EPS, ConvergenceError, solve_increasing


@dataclass(frozen=True, eq=False)
class RidgeRisk:
    """The test error beyond the noise is `risk` = `bias` + `variance`.

    `degrees_of_freedom` is Tr[Σ̂(Σ̂ + λ)⁻¹]/d, a share of the features like `effective_dimension`.
    """

    bias: Any
    variance: Any
    degrees_of_freedom: Any
    risk: Any


def ridge_risk(
    covariance: Any, ratio: ArrayLike, ridge: ArrayLike, *, signal: ArrayLike = 1, noise: ArrayLike = 1
) -> RidgeRisk:
    """The limit risk of the θ̂ that minimises |y − Xθ̂|²/N + λ|θ̂|², where y = Xθ + ε and θ has no preferred direction.

    With fₖ = ∫ (t/(t + κ))ᵏ ν(dt) and the κ for which κ − λ = ratio·κ·f₁, the degrees of freedom are f₁, the bias
    is signal·κ·(f₁ − f₂)/(1 − ratio·f₂), and the variance is noise·ratio·f₂/(1 − ratio·f₂). The numbers broadcast.

    Args:
        covariance: The law ν of the eigenvalues of a row's covariance.
        ratio: Features over samples, d/N.
        ridge: λ ≥ 0. At 0, θ̂ is the least-squares solution of least norm, whose variance is infinite where the rank
            equals N.
        signal: E|θ|².
        noise: The variance of ε.

    >>> ridge_risk([1], ratio=[0.5, 2], ridge=0).risk.round(12)
    array([1. , 1.5])
    """
    law, *arrays = checked_ridge(covariance, ratio, ridge, signal, noise)
    ratio, ridge, signal, noise = (array.ravel() for array in arrays)
    rank = 1 - law.cdf(0)
    first, second, missed = np.tile([[rank], [rank], [0.0]], ratio.size)  # without a ridge, and with samples to spare
    slack = np.where(np.abs(1 - ratio * rank) <= 2 * EPS, 0, 1 - ratio * rank)
    if (shrunk := (ridge > 0) | (slack < 0)).any():
        kappa = _self_induced_ridge(law, ratio[shrunk], ridge[shrunk])
        sums = law._resolvent(-kappa)
        first[shrunk], missed[shrunk] = -sums.h, -sums.dh * kappa * kappa
        # Both f₂ and 1 − ratio·f₂ have forms that do not cancel.
        far = np.maximum(kappa / (high := law.support()[1]), 1e4)
        series = np.polyval(((law / high).moment([5, 4, 3, 2]) * [-4, 3, -2, 1]).tolist(), 1 / far) / far / far
        second[shrunk] = np.where(far > 1e4, series, -sums.h + kappa * sums.dh)
        slack[shrunk] = (ridge[shrunk] + ratio[shrunk] * missed[shrunk]) / kappa
    with np.errstate(all="ignore"):
        bias, variance = (np.where(top > 0, top / slack, 0) for top in (signal * missed, noise * ratio * second))
    return RidgeRisk(*(unwrap(values.reshape(arrays[0].shape)) for values in (bias, variance, first, bias + variance)))


def checked_ridge(covariance: Any, ratio: Any, ridge: Any, signal: Any, noise: Any) -> tuple[Any, ...]:
    law, arrays = checked_spectrum(covariance, "covariance"), {"ridge": ridge, "signal": signal, "noise": noise}
    for name in arrays:
        arrays[name] = finite(name, arrays[name])
        require(name, arrays[name], (arrays[name] >= 0) & (arrays[name] <= 1e100), "between 0 and 1e100")
    return law, *broadcast(ratio=positive("ratio", ratio), **arrays)


@np.errstate(all="ignore")
def _self_induced_ridge(law: Law, ratio: Array, ridge: Array) -> Array:
    def equation(log_kappa: Array, which: Array) -> tuple[Array, Array]:
        kappa, r = np.exp(log_kappa), ratio[which]
        sums, own = law._resolvent(-kappa), ridge[which] / kappa
        unused = np.where(sums.h < -0.5, 1 - r - r * kappa * sums.g, 1 + r * sums.h)  # 1 − ratio·f₁
        return unused - own, own - r * kappa * sums.dh

    floor = NEAREST_TO_ZERO * law.support()[1]
    high = np.log(np.maximum(ridge + ratio * law.mean(), floor))
    kappa = np.exp(solve_increasing(equation, np.log(np.where(ridge > 0, ridge, floor)), high, high))
    if np.any((ridge == 0) & (kappa < 2 * floor)):
        raise ConvergenceError("the covariance has too much mass next to 0 for a ridgeless fit; give a small ridge")
    return kappa
