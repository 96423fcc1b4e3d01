"""A Hermitian form's transform, density and cdf at given points."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from freeprob._shared.checks import Array
from freeprob._shared.roots import EPS, ConvergenceError
from freeprob.algebra._continuation import Solver
from freeprob.algebra._form import Form
from freeprob.algebra._newton import Solution
from freeprob.algebra._pencil import of_hermitian
from freeprob.algebra._probes import glance

CDF_NOISE = 1e-9  # where the equations are well conditioned
_CDF_NOISE_RATIO = 1e3  # elsewhere, to the noise in S. One correction may understate that by chance
_MOST_CDF_NOISE = 1e-2
_FAR = 100  # radii, beyond which no mass is left
_MASS_TOLERANCE = 1e-9
_LEGIBLE = 1e-7  # the most noise in a usable sample, as a share of G or of 1
_ABOVE_NOISE = 30  # a density counts from this many times its noise


class Samples(NamedTuple):
    x: Array
    density: Array  # exactly 0 in a gap
    slope: Array
    cdf: Array
    cdf_noise: Array
    noise: Array  # in the density. It is infinite where the sample is of no use

    def only(self, chosen: Array | slice | int) -> "Samples":
        return Samples(*(field[chosen] for field in self))

    def merged(self, other: "Samples") -> "Samples":
        both = Samples(*map(np.concatenate, zip(self, other, strict=True)))
        return both.only(np.unique(both.x, return_index=True)[1])


class Line:
    """Points are 1-D, and in units of `unit`. Samples must be `margin` times as clean as is just usable."""

    def __init__(self, form: Form, margin: float = 1) -> None:
        self.margin = margin
        pencil = of_hermitian(form)
        self.unit = pencil.unit
        self.radius = glance(form).norm / pencil.unit
        self.far = _FAR * self.radius
        self._solver = Solver(pencil, self.radius)

    @np.errstate(all="ignore")
    def cauchy(self, z: Array) -> tuple[Array, Array]:
        """G for Im z ≥ 0, and its noise. Where the equations were not solved, that is infinite."""
        found = self._solver.solve_all(z)
        if self.margin > 1 and (lost := np.flatnonzero(~found.solved)).size:  # a neighbour may have misled them
            found.put(lost, Solver(self._solver.pencil, self.radius).solve_all(z[lost]))
        return _carried(found, z)

    @np.errstate(all="ignore")
    def samples(self, x: Array) -> Samples:
        """Later points start from these."""
        found = self._solver.solve(x, remember=True)
        g, noise = _carried(found, x)
        cdf_noise = CDF_NOISE + _CDF_NOISE_RATIO * np.maximum(found.blur, EPS) * np.abs(found.s).max(axis=1)
        allowed = _LEGIBLE * np.maximum(np.abs(g), 1)
        legible = np.maximum(noise / allowed, cdf_noise / _MOST_CDF_NOISE) <= 1 / self.margin
        inside = -g.imag > _ABOVE_NOISE * noise
        cdf = np.full(x.size, np.nan)
        if legible.any():
            cdf[legible] = 1 - (self._angle(found.only(legible), x[legible]) - self._angle_at_right) / np.pi
        return Samples(
            x=x,
            density=np.where(inside, -g.imag / np.pi, 0),
            slope=np.where(inside, -found.dg[:, 0, 0].imag / np.pi, 0),
            cdf=cdf,
            cdf_noise=cdf_noise,
            noise=np.where(np.isfinite(cdf), noise / np.pi, np.inf),
        )

    def _angle(self, found: Solution, x: Array) -> Array:
        return self._solver.angle(found) + (found.g[:, 0] * (x - found.z[:, 0])).imag

    @cached_property
    def _angle_at_right(self) -> float:
        x = np.array([-self.far, self.far])
        found = self._solver.solve(x)
        if not found.solved.all():
            raise ConvergenceError("its equations could not be solved even far from the spectrum")
        left, right = self._angle(found, x)
        if not abs((left - right) / np.pi - 1) <= _MASS_TOLERANCE:
            raise ConvergenceError(f"the solution has the mass {(left - right) / np.pi:.12g}, and not 1")
        return float(right)


def _carried(found: Solution, z: Array) -> tuple[Array, Array]:
    """From just above the axis, along the tangent. The next term of that series counts as noise."""
    step = found.dg[:, 0, 0] * (z - found.z[:, 0])
    g = found.g[:, 0] + step
    return g, found.noise + 4 * EPS * np.abs(g) + np.abs(step) * np.nan_to_num(np.abs(step / g)) ** 0.5 / 1000
