"""Eight ordinary convolutions, with answers that use nothing from freeprob. The benchmark shares them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy.optimize import brentq, minimize_scalar

import freeprob as fp

LOGNORMAL = np.random.default_rng(0).lognormal(0, 0.5, 2000)


@dataclass
class Job:
    title: str
    build: Callable
    edges: Callable
    inside: Callable  # the density, at points of the support
    atoms: dict = field(default_factory=dict)

    def grid(self):
        points = [*self.edges(), *self.atoms]
        margin = 0.05 * np.ptp(points)
        return np.linspace(min(points) - margin, max(points) + margin, 1000)

    def density(self, x):
        on_support, values = np.searchsorted(self.edges(), x) % 2 == 1, np.zeros(len(x))
        values[on_support] = self.inside(x[on_support])
        return values


def on_boundary(z_of, slope_of, low, high, x):
    """The ω above the axis with z(ω) = x: trace the curve Im z = 0 by bisection, then polish by Newton's method."""
    u = np.linspace(low, high, 1500)
    below, above = np.zeros(u.size), np.full(u.size, high - low)
    for _ in range(24):
        middle = (below + above) / 2
        under = z_of(u + 1j * middle).imag < 0
        below, above = np.where(under, middle, below), np.where(under, above, middle)
    curve = u + 1j * above
    omega = np.interp(x, z_of(curve).real, curve) + 1e-3j
    for _ in range(25):
        omega = omega - (z_of(omega) - x) / slope_of(omega)
    assert np.abs(z_of(omega) - x).max() < 1e-13 * high
    assert np.abs(omega.imag).min() > 1e-7
    return omega.real + 1j * np.abs(omega.imag)


def covariance_job(title, spectrum, ratio):
    """A spectrum ⊠ MP(ratio), by Silverstein's equation z = ω(1 + ratio·mean(t/(ω − t)))."""
    t = np.sort(spectrum)

    def z_of(omega):
        return omega * (1 + ratio * np.mean(t / (np.asarray(omega)[..., None] - t), axis=-1))

    def slope_of(omega):
        return 1 - ratio * np.mean((t / (np.asarray(omega)[..., None] - t)) ** 2, axis=-1)

    @cache
    def critical():
        brackets = [(0, t[0] * (1 - 1e-9))]
        for left, right in zip(t[:-1] * (1 + 1e-12), t[1:] * (1 - 1e-12), strict=True):
            if right - left > left * (ratio / t.size) ** 0.5:  # or one term alone makes the slope negative
                peak = minimize_scalar(lambda u: -slope_of(u), bounds=(left, right), options={"xatol": 1e-10}).x
                brackets += [(left, peak), (peak, right)] * int(slope_of(peak) > 0)
        brackets.append((t[-1] * (1 + 1e-9), 9 * t[-1]))
        return np.array([brentq(slope_of, *bracket, xtol=1e-15) for bracket in brackets])

    def inside(x):
        return -(1 / on_boundary(z_of, slope_of, *critical()[[0, -1]], x)).imag / (np.pi * ratio)

    return Job(title, lambda: fp.free_multiply(spectrum, fp.MarchenkoPastur(ratio)), lambda: z_of(critical()), inside)


def cubic_density(x, first, second):
    """MP(first) ⊠ MP(second): h = xG − 1 is a root of (1 + h)(1 + first·h)(1 + second·h) = xh."""
    cubic = np.polymul([1, 1], np.polymul([first, 1], [second, 1]))
    return np.array([np.roots(cubic - [0, 0, point, 0]).imag.max() for point in x]) / (np.pi * x)


def semicircle_plus_uniform(x):
    omega = on_boundary(lambda w: w + np.arctanh(1 / w), lambda w: 1 - 1 / (w * w - 1), -(2**0.5), 2**0.5, x)
    return omega.imag / np.pi


def cubic_edges():
    h = np.sort(np.roots([0.2, 0.8, 0, -1]))[1:]  # the critical points of (1 + h)(1 + 0.5h)(1 + 0.2h)/h
    return (1 + h) * (1 + 0.5 * h) * (1 + 0.2 * h) / h


SIGNS = np.array([-1, 1])
ANGLES = 0.46 + SIGNS * 2 * (0.7 * 0.3 * 0.6 * 0.4) ** 0.5
JOBS = {
    "a": Job(
        "semicircle ⊞ semicircle",
        lambda: fp.free_add(fp.Semicircle(), fp.Semicircle()),
        lambda: SIGNS * 8**0.5,
        lambda x: np.sqrt(8 - x * x) / (4 * np.pi),
    ),
    "b": Job(
        "±1 ⊞ ±1", lambda: fp.free_add([-1, 1], [-1, 1]), lambda: SIGNS * 2, lambda x: (4 - x * x) ** -0.5 / np.pi
    ),
    "c": Job(
        "MP(1) ⊠ MP(1)",
        lambda: fp.free_multiply(fp.MarchenkoPastur(1), fp.MarchenkoPastur(1)),
        lambda: [0, 6.75],
        lambda x: cubic_density(x, 1, 1),
    ),
    "d": Job(
        "MP(0.5) ⊠ MP(0.2)",
        lambda: fp.free_multiply(fp.MarchenkoPastur(0.5), fp.MarchenkoPastur(0.2)),
        cubic_edges,
        lambda x: cubic_density(x, 0.5, 0.2),
    ),
    "e": Job(
        "semicircle ⊞ uniform on [−1, 1]",
        lambda: fp.free_add(fp.Semicircle(), fp.Uniform(-1, 1)),
        lambda: SIGNS * (2**0.5 + np.arctanh(2**-0.5)),
        semicircle_plus_uniform,
    ),
    "f": covariance_job("{1, 3, 10} ⊠ MP(0.1)", [1.0, 3.0, 10.0], 0.1),
    "g": covariance_job("2000 lognormal values ⊠ MP(0.5)", LOGNORMAL, 0.5),
    "h": Job(
        "projections of trace 0.7 ⊠ 0.6",
        lambda: fp.free_multiply(fp.Discrete([0, 1], [0.3, 0.7]), fp.Discrete([0, 1], [0.4, 0.6])),
        lambda: ANGLES,
        lambda x: np.sqrt((x - ANGLES[0]) * (ANGLES[1] - x)) / (2 * np.pi * x * (1 - x)),
        {0: 0.4, 1: 0.3},
    ),
}
