"""χ and R for a law that has no closed form for them, by inverting its resolvent sums."""

from typing import TYPE_CHECKING

import numpy as np

from freeprob._measures.resolvent import invert
from freeprob._shared.checks import Array, require
from freeprob._shared.roots import EPS, solve_increasing

if TYPE_CHECKING:
    from freeprob._measures.law import Law

_AT_ORIGIN = 1e-100  # nearer to 0, a transform has its value there


def chi_over_z(law: "Law", z: Array) -> Array:
    low, high = law.support()
    mean = law.mean()
    radius = max(-low, high)
    sign = np.sign(mean)
    if abs(mean) <= (16 * EPS * radius if low < 0 < high else 0):
        raise ValueError(f"χ and S need a non-zero mean, and {law!r} has mean 0")
    if low < 0 < high:
        require("z", z, z.imag == 0, "real, for χ and S of a law with values of both signs")

    def h(w: Array) -> tuple[Array, Array]:  # ψ(1/w), mirrored so that the mean is positive
        sums = law._resolvent(np.conj(-w) if sign < 0 else w)
        return (sums.h.conj(), -sums.dh.conj()) if sign < 0 else (sums.h, sums.dh)

    low, high = sorted((sign * low, sign * high))
    left = 0.0
    if low < 0:  # ψ is convex on the real axis, and its inverse ends at the minimum

        def falling(log_gap: Array, _: Array) -> tuple[Array, Array]:
            return -h(low * (1 + np.exp(log_gap)))[1], np.array(np.nan)

        left = low * (1 + np.exp(solve_increasing(falling, np.log([EPS]), -np.log([EPS]), np.zeros(1))[0]))
    result = np.full(z.shape, 1 / mean, z.dtype)
    away = np.abs(z) > _AT_ORIGIN
    w = invert(h, z[away], (left, high), (low, high), abs(mean), radius)
    result[away] = sign / (w * z[away])
    return result


def r_transform(law: "Law", z: Array) -> Array:
    low, high = law.support()
    result = np.full(z.shape, law.mean(), z.dtype)
    away = np.abs(z) * max(-low, high) > _AT_ORIGIN
    z = z[away]
    w = invert(lambda w: law._resolvent(w)[:2], z, (low, high), (low, high), 1.0, 1.0)
    sums = law._reflected(w)
    result[away] = np.where(np.abs(z) * (high - low) < 1, sums.h / sums.g, w - 1 / z)
    return result
