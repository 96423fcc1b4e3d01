"""A law that states equations of its own. The solver of free convolutions takes it like any other term."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from freeprob._convolution.duals import Dual
from freeprob._convolution.operation import NewtonStep
from freeprob._measures.law import Law
from freeprob._shared.checks import Array
from freeprob._shared.roots import EPS

_ROUNDING = 2 * EPS  # of each argument, which stands for the rounding within the equations


class Balance(NamedTuple):
    residuals: list[Dual]  # one for each unknown, in its units
    k: Dual  # the self-energy w − 1/G(w), once they are 0


class Implicit(Law):
    """For each w above the axis, the equations must have exactly one solution with the unknowns on their sides."""

    _sides: tuple[int, ...]  # the half-plane of each unknown, as 1 or −1
    _points_at_once = 0  # if each point is costly, so few are solved together, and start from the ones before
    _grain = 0.0  # rounding moves w as it would a number of this size, where that is more than w itself

    @abstractmethod
    def _far_unknowns(self, w: Array) -> list[Array]:
        """For w far from the support."""

    @abstractmethod
    def _balance(self, w: Dual, unknowns: list[Dual]) -> Balance: ...

    @abstractmethod
    def _solved_angle(self, w: Array, unknowns: Array) -> Array:
        """Im ∫ log(w − x) μ(dx) from the solution at w, in a form that is stationary in the unknowns."""


def linearised(law: Implicit, w: Array, unknowns: Array) -> tuple[Array, NewtonStep]:
    """K at these unknowns, and the step towards the solution."""
    arguments = np.vstack([w, unknowns])
    own, *others = Dual.variables(arguments)
    residuals, k = law._balance(own, others)
    values = np.array([residual.value for residual in residuals])
    gradients = np.array([residual.gradient for residual in residuals])
    inverse = _inverse(gradients[:, 1:], np.abs(unknowns))
    errors = _ROUNDING * np.abs(arguments)
    errors[0] += _ROUNDING * law._grain
    correction = -(inverse * values).sum(axis=1)
    gain = -(inverse * gradients[:, 0]).sum(axis=1)
    jitter = (np.abs(inverse) * ((np.abs(gradients) * errors).sum(axis=1) + errors[1:])).sum(axis=1)
    return k.value, NewtonStep(
        correction=correction,
        gain=gain,
        jitter=jitter,
        change=(k.gradient[1:] * correction).sum(axis=0),
        slope=k.gradient[0] + (k.gradient[1:] * gain).sum(axis=0),
        noise=(np.abs(k.gradient) * np.vstack([errors[0], jitter])).sum(axis=0),
    )


def _inverse(matrices: Array, sizes: Array) -> Array:
    """Of a matrix for each point on the last axis, or NaN. It is balanced first, since the unknowns span decades."""
    if len(matrices) == 1:
        return 1 / matrices
    rows = np.abs(matrices * sizes).max(axis=1)
    balanced = np.moveaxis(matrices * sizes / rows[:, None], -1, 0)
    regular = np.isfinite(np.linalg.slogdet(balanced).logabsdet)
    inverse = np.full(balanced.shape, np.nan, balanced.dtype)
    inverse[regular] = np.linalg.inv(balanced[regular])
    return np.moveaxis(inverse, 0, -1) * sizes[:, None] / rows


def pencil_resolvent(law: Law, shift: Dual, scale: Dual) -> tuple[Dual, Dual]:
    """∫ μ(dt)/(shift − scale·t), and the same with t in the numerator."""
    omega = shift / scale
    g, dg, h, dh = law._reflected(np.where(np.isfinite(omega.value), omega.value, 1j))
    return omega.through(g, dg) / scale, omega.through(h, dh) / scale


def pencil_angle(law: Law, shift: Array, scale: Array) -> Array:
    """∫ arg(shift − scale·t) μ(dt), for a shift above the axis and a scale below it."""
    turn = np.abs(np.angle(scale))
    omega = shift / scale
    above = law._angle(omega.real + 1j * np.abs(omega.imag))
    return np.where(np.abs(np.angle(shift)) + turn > np.pi, 2 * np.pi - above, above) - turn
