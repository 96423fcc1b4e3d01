"""Theorem 5.1 to any number of digits, by polishing the float64 root in mpmath."""

import math
from typing import Any

from mpmath import mp

from freeprob._measures.law import Law
from freeprob._shared.roots import ConvergenceError


def refine(law: Law, dps: int, n: float, ell: int, gamma: Any, c: Any, kappa: float, share: float) -> tuple[Any, Any]:
    """κ and y(κ)/c to `dps` digits, from their float64 values."""
    cancelled = -math.log10(max(share, 1e-320)) + math.log10(max(ell, 1))  # y is computed as 1 − (1 − y)
    with mp.workdps(dps + 20 + math.ceil(cancelled)):
        gamma, c, mixing = mp.mpmathify(gamma), mp.mpmathify(c), 1 - mp.mpf(1) / n

        def equation(log_kappa: Any) -> tuple[Any, Any]:
            rest = -mp.exp(log_kappa) * law._precise_cauchy(-mp.exp(log_kappa))
            return log_kappa - mp.log(gamma) - ell * mp.log1p(mixing * (1 - rest) / rest), 1 - rest

        x, previous = mp.log(kappa), mp.log(kappa) + 1e-12
        previous_residual = equation(previous)[0]
        for _ in range(40):
            residual, y = equation(x)
            if abs(residual) < mp.mpf(10) ** (-dps - 3):  # the slope is at least 1, so this bounds the error
                exact = mp.exp(x), y / c
                with mp.workdps(dps):
                    return +exact[0], +exact[1]
            secant = (residual - previous_residual) / (x - previous)
            x, previous, previous_residual = x - residual / secant, x, residual
    raise ConvergenceError(f"the effective ridge did not reach dps={dps} digits; try fewer")
