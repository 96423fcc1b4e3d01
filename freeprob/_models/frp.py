"""Theorem 5.1: the effective dimension of a kernel under free random projection."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freeprob._checks import Array, broadcast, count, positive, require, unwrap, whole
from freeprob._convolution.operations import MAX_POWER, free_multiply, free_multiply_power
from freeprob._measures.convert import as_law
from freeprob._measures.jacobi import Wachter
from freeprob._measures.law import Law
from freeprob._roots import EPS, solve_increasing

MAX_DPS = 10_000


def effective_dimension(
    nu: Any, n: ArrayLike, ell: ArrayLike, gamma: ArrayLike, *, c: ArrayLike = 1, dps: int | None = None
) -> Any:
    """The limit of Tr[K(K + γ)⁻¹]/(c·d) under free random projection by the nˡ words of length ℓ.

    K = XᵀBᵀBX, where X is d×p, B = ((U₁ + … + Uₙ)/√n)ˡ and the Uᵢ are Haar. The limit is y(κ)/c, with
    y(κ) = ∫ t/(t + κ) ν(dt) and κ from `effective_ridge`.

    Args:
        nu: The law of XXᵀ, on [0, ∞): a `Law`, a 1-D array of eigenvalues or a bounded SciPy distribution.
        n: The number of generators.
        ell: The word length.
        gamma: The ridge. It broadcasts with n, ell and c.
        c: The default gives d_eff/d, and c = p/d gives d_eff/p.
        dps: Return mpmath numbers with this many digits. A float counts as its exact binary value, so give
            a decimal gamma or c as a string.

    >>> import freeprob as fp
    >>> round(fp.effective_dimension(fp.FreePoisson(1), 2, 8, 0.01), 12)
    0.53854856458
    >>> fp.effective_dimension([0, 0, 1, 3, 10], 4, 4, [0.5, 5]).round(6)
    array([0.354267, 0.174981])
    """
    return _predict(nu, n, ell, gamma, c, dps)[1]


def effective_ridge(nu: Any, n: ArrayLike, ell: ArrayLike, gamma: ArrayLike, *, dps: int | None = None) -> Any:
    """The ridge κ ≥ γ at which the plain kernel XᵀX has the effective dimension that the projected one has at γ.

    It solves κ = γ·((1 − y/n)/(1 − y))ˡ with y = ∫ t/(t + κ) ν(dt). The arguments are those of
    `effective_dimension`.

    >>> import freeprob as fp
    >>> round(fp.effective_ridge(fp.PointMass(1), 2, 1, 1), 10)  # (1 + √3)/2
    1.3660254038
    """
    return _predict(nu, n, ell, gamma, 1, dps)[0]


def frp_kernel_law(nu: Any, n: int, ell: int) -> Law:
    """The limit law of BXXᵀBᵀ, whose non-zero eigenvalues are those of the kernel K of `effective_dimension`.

    Its S-transform is ((1 + z/n)/(1 + z))ˡ·S_ν(z). With `PointMass(1)` for nu, it is the law of BᵀB.

    >>> import freeprob as fp
    >>> mu = fp.frp_kernel_law(fp.PointMass(1), n=2, ell=8)
    >>> round(mu.mean(), 12), round(mu.var(), 12)  # the variance is ℓ(1 − 1/n)
    (1.0, 4.0)
    """
    law, n, ell = checked(nu, 1, 1, 1, 1)[0], count("n", n), count("ell", ell, 1, int(MAX_POWER))
    return law if n == 1 else free_multiply(law, free_multiply_power(n * Wachter(1, n - 1), ell))


def checked(nu: Any, n: Any, ell: Any, gamma: Any, c: Any) -> tuple[Law, Array, Array, Array, Array]:
    """The arguments that prediction, simulation and verdict share, checked and broadcast."""
    arrays = broadcast(n=whole("n", n), ell=whole("ell", ell), gamma=positive("gamma", gamma), c=positive("c", c))
    law = checked_spectrum(nu, "nu")
    high = law.support()[1]
    locations, masses = law.atoms()
    rank = 1 - masses[locations <= 100 * EPS * high].sum()  # an eigensolver's zeros may be just positive
    reason = f"at least 1 − nu({{0}}) = {rank:.12g}, since c = p/d and the rank is at most p"
    require("c", arrays[3], arrays[3] >= rank - 1e-12, reason)
    return law, *arrays  # type: ignore[return-value]


def checked_spectrum(value: Any, name: str) -> Law:
    law = as_law(value, name)
    low, high = law.support()
    if low < 0:
        raise ValueError(
            f"{name} must be a spectrum on [0, ∞), but it reaches the negative value {low:.6g}; if that is rounding, "
            "set the zero eigenvalues to 0"
        )
    if high == 0:
        raise ValueError(f"{name} must have a positive mean, but its eigenvalues are all zero")
    require(f"the largest value of {name}", np.array(high), 1e-100 <= high <= 1e100, "between 1e-100 and 1e100")
    return law


def _predict(nu: Any, n: Any, ell: Any, gamma: Any, c: Any, dps: int | None) -> tuple[Any, Any]:
    law, generators, length, ridge, divisor = checked(nu, n, ell, gamma, c)
    kappa, share = (a.reshape(ridge.shape) for a in _solve(law, generators.ravel(), length.ravel(), ridge.ravel()))
    require("c", divisor, share <= divisor * (1 + 1e-9), "at least d_eff/d, since c = p/d and the rank is at most p")
    if dps is None:
        return unwrap(kappa), unwrap(share / divisor)
    from freeprob._models.frp_digits import refine

    given = np.asarray(gamma, object), np.asarray(c, object)
    polish = np.frompyfunc(lambda *point: refine(law, count("dps", dps, 1, MAX_DPS), *point), 6, 2)
    with np.errstate(all="ignore"):
        return polish(generators, length, *given, kappa, share)


@np.errstate(all="ignore")
def _solve(law: Law, n: Array, ell: Array, gamma: Array) -> tuple[Array, Array]:
    """κ and y(κ), from an equation that increases in log κ with a slope of at least 1."""
    log_gamma, mixing = np.log(gamma), 1 - 1 / n

    def equation(log_kappa: Array, which: Array) -> tuple[Array, Array]:
        kappa, power = np.exp(log_kappa), ell[which]
        sums = law._resolvent(-kappa)
        share, rest = -sums.h, -kappa * sums.g  # y and 1 − y, each free of cancellation
        growth = np.log1p(mixing[which] * share / rest)
        decline = -kappa * sums.dh * mixing[which] / rest / (rest + mixing[which] * share)
        return log_kappa - log_gamma[which] - power * growth, 1 + power * decline

    # By Jensen's inequality y/(1 − y) ≤ mean/κ, so that log(κ/γ) ≤ reach/κ.
    reach = ell * mixing * law.mean()
    high = np.minimum(log_gamma + reach / gamma, np.maximum(log_gamma + 1, np.log(reach)))
    log_kappa = solve_increasing(equation, log_gamma, high, high)
    kappa = np.where(log_kappa > log_gamma, np.maximum(np.exp(log_kappa), gamma), gamma)
    return kappa, np.minimum(-law._resolvent(-kappa).h, 1)
