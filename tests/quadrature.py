"""Expectations from a law's density, atoms and intervals alone."""

import numpy as np

NODES, WEIGHTS = np.polynomial.legendre.leggauss(12)


def expectation(law, function, tolerance=1e-10):
    """E function(x), by adaptive Gauss rules in a variable that flattens the edges. `function` may return rows."""
    locations, masses = law.atoms()
    total = function(locations) @ masses
    knots = np.union1d(np.ravel(law.intervals()), [0])  # a product's density may diverge at 0
    for low, high in zip(knots, knots[1:], strict=False):
        if any(a <= low and high <= b for a, b in law.intervals()):
            total = total + _integral(lambda x: function(x) * law.pdf(x), low, high, tolerance)
    return total


def _integral(integrand, low, high, tolerance):
    def rule(starts, width):
        u = (starts[:, None] + width * (NODES + 1) / 2).ravel()
        rise, fall = 1 / (1 + np.exp(-np.sinh(u))), 1 / (1 + np.exp(np.sinh(u)))
        x = np.where(u < 0, low + (high - low) * rise, high - (high - low) * fall)
        values = np.nan_to_num(integrand(x), posinf=0, neginf=0) * (high - low) * rise * fall * np.cosh(u)
        return values.reshape(*values.shape[:-1], starts.size, -1) @ WEIGHTS * width / 2

    starts, width, total = np.arange(-5.5 if low == 0 else -4.5, 5.5 if high == 0 else 4.5), 1.0, 0
    coarse = rule(starts, width)
    for depth in range(16):
        width /= 2
        left, right = np.split(rule(np.append(starts, starts + width), width), 2, axis=-1)
        rough = (abs(left + right - coarse).reshape(-1, starts.size).max(axis=0) > tolerance) & (depth < 15)
        rough &= starts.size < 64  # past that, the roughness is rounding
        total = total + (left + right)[..., ~rough].sum(axis=-1)
        if not rough.any():
            break
        starts = np.append(starts[rough], starts[rough] + width)
        coarse = np.append(left[..., rough], right[..., rough], axis=-1)
    return total
