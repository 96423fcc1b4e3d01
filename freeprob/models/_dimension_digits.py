"""Theorem 5.1 to any number of digits, by polishing the float64 root in mpmath."""

import math
from typing import Any

from mpmath import mp

from freeprob._measures.law import Law
from freeprob._shared.roots import ConvergenceError

_SECOND_START = 1e-12  # from the first, for the secant method: just above the error of a float64 root
_MAX_STEPS = 40


def refine(law: Law, dps: int, n: float, ell: int, gamma: Any, c: Any, kappa: float, share: float) -> tuple[Any, Any]:
    """κ and y(κ)/c to `dps` digits, from their float64 values."""
    cancelled = -math.log10(max(share, 1e-320)) + math.log10(max(ell, 1))  # y is computed as 1 − (1 − y)
    with mp.workdps(dps + 20 + math.ceil(cancelled)):
        gamma, c, mixing = mp.mpmathify(gamma), mp.mpmathify(c), 1 - mp.mpf(1) / n

        def hidden(log_kappa: Any) -> Any:
            return -mp.exp(log_kappa) * law._precise_cauchy(-mp.exp(log_kappa))

        def residual(log_kappa: Any) -> Any:
            return log_kappa - mp.log(gamma) - ell * mp.log1p(mixing * (1 / hidden(log_kappa) - 1))

        tolerance = mp.mpf(10) ** (-dps - 3)
        start = mp.log(kappa)
        root = mp.findroot(residual, (start, start + _SECOND_START), tol=tolerance, maxsteps=_MAX_STEPS, verify=False)
        if not abs(residual(root)) < tolerance:  # the slope is at least 1, so this bounds the error
            raise ConvergenceError(f"the effective ridge did not reach dps={dps} digits; try fewer")
        exact = mp.exp(root), (1 - hidden(root)) / c
    with mp.workdps(dps):
        return +exact[0], +exact[1]
