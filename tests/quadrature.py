"""Expectations from a law's density and atoms, by quadrature."""

from itertools import pairwise

import numpy as np

NODES, WEIGHTS = np.polynomial.legendre.leggauss(12)


def expectation(law, function, poles=()):
    """E function(x), where `function` may return rows. The density may diverge at its edges, at 0 and at `poles`.

    Rounding x ruins a diverging density next to a non-zero end, so a sliver at each end comes from the cdf.
    """

    def integrand(x):
        return function(x) * np.nan_to_num(law.pdf(x), nan=np.nan, posinf=0)  # within rounding of a pole

    locations, masses = law.atoms()
    total = function(locations) @ masses
    for low, high in pairwise(np.unique([*np.ravel(law.intervals()), 0, *poles])):
        if any(a <= low and high <= b for a, b in law.intervals()):
            ends = np.array([low, high])
            inner = ends + [1, -1] * np.minimum(1e-9 * abs(ends) + 1e-60 * (high - low), (high - low) / 4)
            if not (wide := low < inner[0] < inner[1] < high):  # two poles within rounding of each other
                inner[:] = low
            slivers = (
                law.cdf(inner[0]) - law.cdf(low),
                law.cdf(high) - masses[locations == high].sum() - law.cdf(inner[1]),
            )
            total = total + function(ends) @ slivers + (_integral(integrand, ends, inner) if wide else 0)
    return total


def _integral(integrand, ends, inner):
    """Adaptive Gauss rules in the logit of x, which flattens the ends."""
    (low, high), span = ends, np.ptp(ends)

    def rule(starts, width):
        u = (starts[:, None] + width * (NODES + 1) / 2).ravel()
        rise, fall = 1 / (1 + np.exp(-u)), 1 / (1 + np.exp(u))
        values = integrand(np.where(u < 0, low + span * rise, high - span * fall)) * span * rise * fall
        return values.reshape(*values.shape[:-1], starts.size, -1) @ WEIGHTS * width / 2

    starts, width = np.linspace(*np.log((inner - low) / (high - inner)), 16, endpoint=False, retstep=True)
    coarse, total = rule(starts, width), 0
    for depth in range(24):
        width /= 2
        left, right = np.split(rule(np.append(starts, starts + width), width), 2, axis=-1)
        rough = abs(left + right - coarse).reshape(-1, starts.size).max(axis=0) > 1e-11
        rough &= depth < 23 and starts.size < 100  # past that, the roughness is rounding
        total = total + (left + right)[..., ~rough].sum(axis=-1)
        if not rough.any():
            break
        starts = np.append(starts[rough], starts[rough] + width)
        coarse = np.append(left[..., rough], right[..., rough], axis=-1)
    return total
