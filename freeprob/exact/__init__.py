"""Free probability in exact arithmetic, on whole numbers, fractions and SymPy expressions.

A list of moments is m₁, m₂, …, without m₀ = 1, and a list of free cumulants is κ₁, κ₂, …. The conventions for R and S
are those of `freeprob.Law`.
"""

from freeprob.exact._partitions import mixed_moment, noncrossing_partitions
from freeprob.exact._series import (
    cumulants_from_moments,
    frp_chi,
    frp_kernel_moment,
    moments_from_cumulants,
    moments_from_r,
    moments_from_s,
    r_series,
    s_series,
)

__all__ = [
    "cumulants_from_moments",
    "frp_chi",
    "frp_kernel_moment",
    "mixed_moment",
    "moments_from_cumulants",
    "moments_from_r",
    "moments_from_s",
    "noncrossing_partitions",
    "r_series",
    "s_series",
]
