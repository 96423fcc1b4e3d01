"""Solve the subordination equations by following each point down from far above the real axis.

Above the axis the equations have one solution with every ω in its half-plane. So a small residual and the signs
of the Im ω prove an answer, whatever path led to it. A point stops as low as rounding lets those signs be
trusted, and the last 1e-13 or so of the way is a linear step.
"""

from typing import NamedTuple

import numpy as np

from freeprob._checks import Array
from freeprob._convolution.equations import Expression, Sweep, guesses
from freeprob._measures.resolvent import NEAREST_TO_ZERO
from freeprob._roots import ConvergenceError

_MAX_SWEEPS = 400
_BLOCK = 2**16  # unknowns × points at a time
_BLUR = 0.02  # the share of Im ω that rounding may reach
_ZERO, _ONE = np.zeros(1), np.ones(1)


class Solution(NamedTuple):
    k: Array  # the self-energy at z
    slope: Array
    noise: Array
    height: Array  # where the descent stopped
    speed: Array  # the least Im z·|ω′|/Im ω: 1 in a gap, √½ on a square-root edge, and 0 inside the support
    touches: Array  # whether some term is evaluated on its own continuous part
    angle: Array  # this and the next two are NaN unless surveyed
    angle_error: Array
    reach: Array  # how far a point of the support is from any gap, at least


@np.errstate(all="ignore")
def solve(law: Expression, z: Array, survey: bool = False) -> Solution:
    """The solution at a 1-D complex z with Im z ≥ 0."""
    blocks = np.array_split(z, 1 + z.size * law._size() // _BLOCK)
    return Solution(*map(np.concatenate, zip(*(_Descent(law, block).finish(survey) for block in blocks), strict=True)))


class _Descent:
    def __init__(self, law: Expression, z: Array) -> None:
        low, high = law._hull()
        self.law, self.z = law, z
        self.span = high - low + np.abs(z.real - np.clip(z.real, low, high))
        self.height = np.maximum(3 * self.span, z.imag)
        omegas, sides, terms = zip(*guesses(law, z.real + 1j * self.height), strict=True)
        self.omega, self.sides = np.array(omegas), np.array(sides)[:, None]
        self.slits = [(row, terms[row]._hull()[1]) for row, side in enumerate(sides) if not side]
        self._descend(np.maximum(z.imag, (z.real == 0) * NEAREST_TO_ZERO * max(-low, high)))

    def _room(self, omega: Array) -> Array:
        """Each ω's distance from the boundary of its domain, which is the unit of all step sizes."""
        room = self.sides * omega.imag
        for row, end in self.slits:
            room[row] = np.abs(omega[row] - np.clip(omega[row].real, 0, end))
        return np.maximum(room, 0)

    def _descend(self, floor: Array) -> None:
        which, x, y, omega = np.arange(self.z.size), self.z.real, self.height.copy(), self.omega.copy()
        trial, trial_y, stride = omega, y, np.full(x.shape, 0.5)
        tangent = lowest = _ZERO
        for count in range(_MAX_SWEEPS):
            sweep = Sweep(self.law, x + 1j * trial_y, trial)
            sweep.root.descend(_ZERO, _ONE, _ZERO)
            unit = 1 / self._room(trial)
            misses, blurs = np.abs(sweep.correction) * unit, sweep.noise * unit
            miss, blur, speed = misses.max(axis=0), blurs.max(axis=0), (np.abs(sweep.tangent) * unit).max(axis=0)
            accepted = (miss <= 0.35) & (blur <= 5 * _BLUR) | (count == 0)

            # Lower than this, either rounding hides Im ω or a linear step is exact.
            limit = np.maximum(floor, np.maximum(trial_y * blur / _BLUR, 1e-9 / speed))
            converged = (misses <= np.maximum(3e-5, 10 * blurs)).all(axis=0)
            done = accepted & converged & ((trial_y <= floor) | (trial_y <= 3 * limit) & (limit > floor))
            state = trial + sweep.correction, sweep.tangent, trial_y, np.minimum(limit, trial_y)
            if not accepted.all():
                state = tuple(
                    np.where(accepted, *pair) for pair in zip(state, (omega, tangent, y, lowest), strict=True)
                )
            omega, tangent, y, lowest = state

            # Strides in log y can double, but the error that Newton's step leaves must fit the smaller room.
            spare = -np.log(miss + 1e-300)
            stride = np.where(
                accepted, np.minimum(2 * stride + spare - 2, 2 * spare - 1).clip(stride / 4, 40), stride / 3
            )
            if done.any():
                self.omega[:, which[done]], self.height[which[done]] = omega[:, done], y[done]
                going = np.flatnonzero(~done)
                which, x, y, omega, tangent, lowest, stride, floor = (
                    a.take(going, axis=-1) for a in (which, x, y, omega, tangent, lowest, stride, floor)
                )
            if not which.size:
                return
            trial_y = np.maximum(y * np.exp(-stride), lowest)
            stride = np.log(y / trial_y)
            trial = self._predict(omega, tangent, y, stride)
        self._refuse(which[0], "Newton's method did not converge")

    def _predict(self, omega: Array, tangent: Array, y: Array, stride: Array) -> Array:
        """ω at the height y·exp(−stride): as a power of y near a gap, an edge or a pole, and linear elsewhere."""
        velocity = 1j * y * tangent
        curved = (np.abs(velocity) > 0.25 * np.abs(omega.imag)) & (self.sides != 0)
        exponent = np.where(curved, velocity.imag / omega.imag + 1e-30, 1)
        for row, _ in self.slits:
            about_zero = (velocity[row] / omega[row]).real
            exponent[row] = np.where(np.abs(about_zero) > 0.05, about_zero, 1)
        moved = omega + velocity * (np.expm1(-exponent * stride) / exponent)
        moved.imag = np.where(curved, omega.imag * np.exp(-exponent * stride), moved.imag)  # the sum would cancel
        return moved

    def _refuse(self, index: int, reason: str) -> None:
        raise ConvergenceError(
            f"cannot vouch for the convolution at {self.z[index]:.15g}: {reason}. Its features there may be too fine "
            "for float64; centre the laws, or bring their scales closer"
        )

    def finish(self, survey: bool) -> Solution:
        """Check the residual and the branch once more, and take the last step."""
        above, omega = self.z.real + 1j * self.height, self.omega
        sweep, room = Sweep(self.law, above, omega), self._room(omega)
        k, slope, noise = sweep.root[:3]
        sweep.root.descend(_ZERO, _ONE, _ZERO)
        solved = np.abs(sweep.correction) <= np.clip(20 * sweep.noise, 1e-7 * room, room / 2)
        speeds = self.height * np.abs(sweep.tangent) / room
        drop = self.height - self.z.imag
        sound = solved.all(axis=0) & (room > 0).all(axis=0) & np.isfinite(k + slope)
        sound &= (drop <= 1e-6 * self.span) | (drop * speeds.max(axis=0) <= 1e-6 * self.height)
        if not sound.all():
            self._refuse(int(np.argmin(sound)), "rounding hides the solution")

        inside = np.array([law._in_intervals(w.real) for law, w in sweep.leaves])
        angle = angle_error = reach = np.full(k.shape, np.nan)
        if survey:
            (angle, weight), g = sweep.root.survey(_ONE), 1 / (above - k)
            angle, angle_error = angle - drop * g.real, 1e-13 * (weight + 20) + 4 * drop * np.abs(g)
            reach = _reach(sweep, inside)
        speed = speeds[self.sides[:, 0] != 0].min(axis=0)
        return Solution(
            k - 1j * drop * slope, slope, noise, self.height, speed, inside.any(axis=0), angle, angle_error, reach
        )


def _reach(sweep: Sweep, inside: Array) -> Array:
    """A step in z within which no argument meets a singularity of its term, and some argument stays off its gaps."""
    smooth, covered = [], []
    for (law, w), sensitivity, on_density in zip(sweep.leaves, sweep.sensitivities, inside, strict=True):
        knots = np.unique(np.concatenate([law.atoms()[0], np.ravel(law.intervals()), [-np.inf, np.inf]]))
        right = np.searchsorted(knots, w.real)
        distance = np.hypot(np.minimum(knots[right] - w.real, w.real - knots[right - 1]), w.imag)
        smooth.append(distance / sensitivity)
        covered.append(np.where(on_density, distance, np.abs(w.imag)) / sensitivity)
    return np.minimum(np.min(smooth, axis=0), np.max(covered, axis=0))
