"""The subordination equations of a whole expression, linearised in one sweep up its tree and one down.

Every law enters through its self-energy K(w) = w − 1/G(w). A free sum has K = K₁(ω₁) + K₂(ω₂), where
ω₁ = w − K₂(ω₂) and ω₂ = w − K₁(ω₁). A free product has the same equations in logarithms, and a t-th power
has one unknown, ω = w − (t − 1)K(ω). The ω of all levels are solved for together, so the cost of nesting adds up
and does not multiply.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from freeprob._measures.affine import Affine
from freeprob._measures.law import Law
from freeprob._measures.mixture import Mixture
from freeprob._shared.checks import Array
from freeprob._shared.roots import EPS


class Expression(Law):
    """The free sum or product of two terms, or a power of one."""

    _multiply: bool
    _terms: tuple[Law, ...]
    _power: float
    _signed: bool  # a product whose first factor may be negative

    def _sides(self, side: int) -> tuple[int, ...]:
        """The half-plane of each ω, given that of w. Beside a signed factor, ω is anywhere off [0, ∞): 0."""
        return (side, 0) if self._signed else (side,) * len(self._terms)


def parts_of(law: Law) -> list[Law]:
    if isinstance(law, Expression):
        return list(law._terms)
    return [law._law] if isinstance(law, Affine) else law._laws if isinstance(law, Mixture) else []


def holds_expression(law: Law) -> bool:
    return isinstance(law, Expression) or any(map(holds_expression, parts_of(law)))


class Linearised(NamedTuple):
    k: Array  # the self-energy, with the first-order effect of Newton's correction below this node
    slope: Array
    noise: Array  # an estimate of the rounding error in k
    descend: Callable[[Array, Array, Array], None]  # passes down the correction, tangent and noise of w
    survey: Callable[[Array], tuple[Array, float]]  # passes down a bound on dw/dz; returns the angle and its weight


def guesses(law: Law, w: Array, side: int = 1) -> Iterator[tuple[Array, int, Law]]:
    """Each unknown's value for w far from the support, its half-plane and its law, in the order of a sweep."""
    if not side:
        return
    if isinstance(law, Affine):
        yield from guesses(law._law, law._back(w), side if law._scale > 0 else -side)
    elif isinstance(law, Mixture):
        for part in law._laws:
            yield from guesses(part, w, side)
    elif isinstance(law, Expression):
        means = [term.mean() for term in law._terms]
        if len(means) == 1:
            omegas = [w / means[0] ** (law._power - 1) if law._multiply else w - (law._power - 1) * means[0]]
        elif law._signed:  # the mean may be 0
            omegas = [w / means[1], w / (means[0] + law._terms[0].var() / (w / means[1] - means[0]))]
        else:
            omegas = [w / mean if law._multiply else w - mean for mean in reversed(means)]
        children = list(zip(omegas, law._sides(side), law._terms, strict=True))
        yield from children
        for omega, term_side, term in children:
            yield from guesses(term, omega, term_side)


class Sweep:
    """For unknowns `omega` (a row each) at the points z: Newton's `correction`, the `tangent` dω/dz and `noise`.

    With `substitute`, the second ω of each pair is first overwritten by the value that its own equation gives. That
    amplifies errors near a pole, but follows the narrow, curved valley that two nearly equal atoms make.
    """

    def __init__(self, law: Law, z: Array, omega: Array, substitute: bool = False) -> None:
        self._omega, self._taken, self._substitute = omega, 0, substitute
        self.correction, self.tangent = np.empty((2, *omega.shape), complex)
        self.noise = np.empty(omega.shape)
        self.leaves: list[tuple[Law, Array, Array, Array]] = []  # with their arguments, K and K′
        self.rates: list[Array] = []  # |d/dz| of those arguments
        self.sensitivities: list[Array] = []  # bounds on the rates, once surveyed
        self.root = self._linearise(law, z, 1)

    def _linearise(self, law: Law, w: Array, side: int) -> Linearised:
        if side and isinstance(law, Affine):
            return self._affine(law, w, side)
        if side and isinstance(law, Mixture):
            return self._mixture(law, w, side)
        if side and isinstance(law, Expression):
            return self._expression(law, w, side)
        return self._leaf(law, w, side)

    def _leaf(self, law: Law, w: Array, side: int) -> Linearised:
        g, dg, h, dh = law._resolvent(w) if side > 0 else law._reflected(np.where(np.isfinite(w), w, 1j))
        f = 1 / g
        k = h * f
        slope = (dh - k * dg) * f
        low, high = law._hull()
        cancelling = min(-low, high) if low < 0 < high else 0.0
        noise = EPS * (np.abs(k) + cancelling + (np.abs(w) + cancelling) * np.abs(slope))
        if not side and holds_expression(law):  # its own descent may stop at about this height
            noise += 1e-26 * high * np.abs(slope)
        self.leaves.append((law, w, k, slope))

        def survey(sensitivity: Array) -> tuple[Array, float]:
            self.sensitivities.append(sensitivity)
            return np.copysign(law._angle(w.real + 1j * np.abs(w.imag)), w.imag), 1

        return Linearised(k, slope, noise, lambda _, tangent, __: self.rates.append(np.abs(tangent)), survey)

    def _affine(self, law: Affine, w: Array, side: int) -> Linearised:
        scale, size = law._scale, abs(law._scale)
        part = self._linearise(law._law, law._back(w), side if scale > 0 else -side)
        rounding = EPS * abs(law._shift)

        def descend(correction: Array, tangent: Array, noise: Array) -> None:
            part.descend(correction / scale, tangent / scale, (noise + rounding) / size)

        def survey(sensitivity: Array) -> tuple[Array, float]:
            angle, weight = part.survey(sensitivity / size)
            return angle + (side * np.pi if scale < 0 else 0), weight

        noise = size * part.noise + rounding * (1 + np.abs(part.slope))
        return Linearised(scale * part.k + law._shift, part.slope, noise, descend, survey)

    def _mixture(self, law: Mixture, w: Array, side: int) -> Linearised:
        parts, shares = [self._linearise(part, w, side) for part in law._laws], np.array(law._shares)
        ks, slopes, noises = (np.array([part[field] for part in parts]) for field in range(3))
        ratios = 1 / (w - ks)
        ratios /= shares @ ratios  # each part's G over the mixture's

        def descend(*moves: Array) -> None:
            for part in parts:
                part.descend(*moves)

        def survey(sensitivity: Array) -> tuple[Array, float]:
            angles, weights = zip(*(part.survey(sensitivity) for part in parts), strict=True)
            return shares @ angles, max(weights)

        k, slope = shares @ (ks * ratios), shares @ (slopes * ratios**2 - (ratios - 1) ** 2)
        noise = shares @ (np.abs(ratios) ** 2 * noises + EPS * np.abs(ks * ratios)) + EPS * np.abs(w * slope)
        return Linearised(k, slope, noise, descend, survey)

    def _expression(self, law: Expression, w: Array, side: int) -> Linearised:
        rows = slice(self._taken, self._taken + len(law._terms))
        omega, self._taken, t = self._omega[rows], rows.stop, law._power
        parts = [self._linearise(law._terms[0], omega[0], side)]
        if t == 1:
            if self._substitute:
                implied = w / parts[0].k if law._multiply else w - parts[0].k
                omega[1] = np.where(law._signed | (side * implied.imag > 0), implied, omega[1])
            parts.append(self._linearise(law._terms[1], omega[1], law._sides(side)[1]))
        ks, slopes, noises = (np.array([part[field] for part in parts]) for field in range(3))

        if law._multiply:  # from here on, in logarithms
            inverse = 1 / ks
            slopes, noises = slopes * omega * inverse, noises * np.abs(inverse)
        if t == 1:
            misses = w / omega * inverse[::-1] - 1 if law._multiply else w - omega - ks[::-1]
            pivot = 1 / (1 - slopes[0] * slopes[1])
            steps, gains = (misses - (slopes * misses)[::-1]) * pivot, (1 - slopes[::-1]) * pivot
            size = np.abs(pivot)
            jitter = (noises[::-1] + np.abs(slopes[::-1]) * noises) * size
            k = ks[0] * ks[1] if law._multiply else ks[0] + ks[1]
        else:
            logs = np.log(ks) if law._multiply else ks
            misses = (np.log(w / omega) if law._multiply else w - omega) - (t - 1) * logs
            gains = 1 / (1 + (t - 1) * slopes)
            steps, size = misses * gains, np.abs(gains)
            noises = noises + EPS * np.abs(logs)
            jitter = (t - 1) * noises * size
            k = np.exp(t * logs[0]) if law._multiply else t * ks[0]
        change, slope, noise = (t * a.sum(axis=0) for a in (slopes * steps, slopes * gains, noises * np.abs(gains)))
        if law._multiply:
            change, slope, noise = change * k, slope * k / w, noise * np.abs(k)
            steps, gains, jitter = steps * omega, gains * (omega / w), jitter * np.abs(omega)

        own_tangent = []

        def descend(correction: Array, tangent: Array, noise: Array) -> None:
            own_tangent.append(tangent)
            self.correction[rows], self.tangent[rows] = steps + gains * correction, gains * tangent
            self.noise[rows] = jitter + np.abs(gains) * noise + EPS * np.abs(omega)
            for row, part in enumerate(parts, rows.start):
                part.descend(self.correction[row], self.tangent[row], self.noise[row])

        def survey(sensitivity: Array) -> tuple[Array, float]:
            # Unlike the gains, this bound cannot cancel: it grows near any point where the equations are singular.
            bounds = size * (1 + np.abs(slopes[::-1]) if t == 1 else 1) * (np.abs(omega / w) if law._multiply else 1)
            bounds = np.maximum(bounds * np.abs(own_tangent[0]), np.abs(gains) * sensitivity)  # they do not compound
            angles, weights = zip(*(part.survey(bound) for part, bound in zip(parts, bounds, strict=True)), strict=True)
            return _angle(law, w, omega, np.sum(angles, axis=0), side), t * sum(weights)

        return Linearised(k + change, slope, noise + EPS * np.abs(k), descend, survey)


def _angle(law: Expression, w: Array, omega: Array, angles: Array, side: int) -> Array:
    """Im ∫ log(w − x) μ(dx) from those of the terms, in a form that is stationary in the ω."""
    t, others = law._power, law._power * len(omega) - 1
    if law._multiply:
        logs = np.log(omega).sum(axis=0)
        f = w * (1 - (w / omega[0] / omega[1] if t == 1 else np.exp((np.log(w) - t * logs) / others)))
        angles = angles - logs.imag + len(omega) * np.angle(w)
    else:
        f = t * omega.sum(axis=0) - w
    return t * angles - others * side * np.abs(np.angle(f))
