"""The public functions that evaluate Theorem 5.1."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freeprob._convolution.operations import MAX_POWER, free_multiply, free_multiply_power
from freeprob._measures.convert import checked_spectrum
from freeprob._measures.jacobi import Wachter
from freeprob._measures.law import Law
from freeprob._shared.checks import count, unwrap
from freeprob.models._effective_dimension import checked, solved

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
    law = checked_spectrum(nu, "nu")
    n = count("n", n)
    ell = count("ell", ell, 1, int(MAX_POWER))
    return law if n == 1 else free_multiply(law, free_multiply_power(n * Wachter(1, n - 1), ell))


def _predict(nu: Any, n: Any, ell: Any, gamma: Any, c: Any, dps: int | None) -> tuple[Any, Any]:
    kernel = checked(nu, n, ell, gamma, c)
    kappa, share = solved(kernel)
    if dps is None:
        return unwrap(kappa), unwrap(share / kernel.c)
    from freeprob.models._dimension_digits import refine

    given = np.asarray(gamma, object), np.asarray(c, object)
    polish = np.frompyfunc(lambda *point: refine(kernel.law, count("dps", dps, 1, MAX_DPS), *point), 6, 2)
    with np.errstate(all="ignore"):
        return polish(kernel.n, kernel.ell, *given, kappa, share)
