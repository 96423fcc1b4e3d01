"""The resolvent sums from which every transform follows, and their inverses."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from freeprob._shared.checks import Array, require
from freeprob._shared.roots import EPS, LOG_TINY, solve_increasing

NEAREST_TO_ZERO = 1e-80  # as a share of the law's scale: how closely an edge at 0 is approached
_BLOCK = 2**17  # entries of the z-by-points table held at once: about the size of a core's cache


class Resolvent(NamedTuple):
    """g = ∫ μ(dt)/(z − t) and h = ∫ t μ(dt)/(z − t), with their derivatives in z.

    Although h = zg − 1, each is computed on its own: that identity cancels for h at large z, and for g at
    small z.
    """

    g: Array
    dg: Array
    h: Array
    dh: Array

    @staticmethod
    def of_self_energy(z: Array, f: Array, k: Array, slope: Array) -> "Resolvent":
        """From f = 1/G and k = z − f, each with its own digits, and the slope of k."""
        g = 1 / f
        return Resolvent(g, (slope - 1) * g * g, k * g, (slope * z - k) * g * g)


ValueAndSlope = Callable[[Array], tuple[Array, Array]]


def sum_over_points(z: Array, points: Array, weights: Array) -> Resolvent:
    """The resolvent of weighted points at a 1-D z, term by term, in bounded memory."""
    columns = np.stack([weights, weights * points], axis=1).astype(z.dtype)
    values, slopes = np.empty((2, z.size, 2), z.dtype)
    rows = max(1, _BLOCK // points.size)
    for start in range(0, z.size, rows):
        block = slice(start, start + rows)
        terms = z[block, None] - points
        np.reciprocal(terms, out=terms)
        values[block] = terms @ columns
        slopes[block] = np.square(terms, out=terms) @ columns
    return Resolvent(values[:, 0], -slopes[:, 0], values[:, 1], -slopes[:, 1])


def sum_of_angles(z: Array, points: Array, weights: Array) -> Array:
    """Σ weights·arg(z − points), in bounded memory."""
    blocks = np.array_split(z, max(1, min(z.size, z.size * points.size // _BLOCK)))
    return np.concatenate([np.arctan2(b.imag[:, None], b.real[:, None] - points) @ weights for b in blocks])


def invert(
    f: ValueAndSlope, z: Array, cut: tuple[float, float], hull: tuple[float, float], mass: float, bound: float
) -> Array:
    """The w near mass/z with f(w) = z. Real solutions lie outside `cut`, and the support inside `hull`."""
    w, real = np.empty_like(z), z.imag == 0
    if not real.all():
        w[~real] = _invert_complex(f, z[~real], mass, *hull)
    ends = np.array(cut) + np.array([-1, 1]) * np.maximum(EPS * np.abs(cut), NEAREST_TO_ZERO * np.abs(hull).max())
    least, most = f(ends)[0]
    domain = f"between {least:.12g} and {most:.12g}, where this law's transform exists"
    require("z", z.real[real], (z.real[real] > least) & (z.real[real] < most), domain)
    for edge, side in zip(cut, (-1, 1), strict=True):
        chosen = real & (side * z.real > 0)
        w[chosen] = _invert_beyond(f, z.real[chosen], edge, side, bound)
    return w


def _invert_beyond(f: ValueAndSlope, z: Array, edge: float, side: int, bound: float) -> Array:
    """The real w past `edge`, on the given side, at which f(w) = z.

    There |f| must fall as w moves away, and stay under bound/|w − edge|.
    """
    magnitude = np.abs(z)

    def equation(log_gap: Array, which: Array) -> tuple[Array, Array]:
        gap = side * np.exp(log_gap)
        w = edge + gap
        value, slope = f(np.where(w == edge, np.nextafter(edge, side * np.inf), w))
        return np.log(magnitude[which] / np.abs(value)), -gap * slope / value

    farthest = np.log(bound) - np.log(magnitude)
    nearest = np.minimum(np.log(EPS * abs(edge)) if edge else LOG_TINY, farthest)
    return edge + side * np.exp(solve_increasing(equation, nearest, farthest, farthest))


def _invert_complex(f: ValueAndSlope, z: Array, mass: float, low: float, high: float) -> Array:
    """The w with f(w) = z off the real axis, for the Cauchy transform f of a measure on [low, high].

    F = mass/f is close to the identity far from the axis. Its inverse is followed down from there, and
    accepted only in a region joined to infinity on which F is provably one-to-one: where Im F < 2 Im w, or
    where Re w lies outside [low, high].
    """
    target = mass / z
    flip = target.imag < 0
    target = np.where(flip, target.conj(), target)
    heights = (high - low) * np.append(np.geomspace(4, 1e-4, 48), np.zeros(4))
    w = target + (low + high) / 2 + 1j * heights[0]
    for height in np.repeat(heights, 3):
        value, slope = f(w)
        step = (mass / value - target - 1j * height) * value * (value / slope) / mass
        w = np.where((w + step).imag > 0, w + step, w.real + 0.5j * w.imag)
    solved = np.abs(step) <= 1e-13 * (np.abs(w) + np.abs(target))
    principal = (2 * w.imag > target.imag) | (w.real < low) | (w.real > high)
    require("z", z, solved & principal, "nearer to 0, where this law's transform is single-valued")
    return np.where(flip, w.conj(), w)
