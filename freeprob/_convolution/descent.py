"""Solve the subordination equations by following each point down from far above the real axis.

Above the axis the equations have one solution with every ω in its half-plane. So a small residual and the signs
of the Im ω prove an answer, whatever path led to it. A point stops as low as rounding lets those signs be
trusted, and the last 1e-13 or so of the way is a linear step.
"""

from typing import NamedTuple

import numpy as np

from freeprob._convolution.equations import Expression, Sweep, guesses
from freeprob._measures.resolvent import NEAREST_TO_ZERO
from freeprob._shared.checks import Array
from freeprob._shared.roots import EPS, ConvergenceError


class _Attempt(NamedTuple):
    pace: float
    patience: int  # how many sweeps a point may stay at one height
    tolerance: float  # for the last correction but one, as a share of Im ω
    margin: float  # the share of Im ω that rounding may reach
    substitute: bool


_ATTEMPTS = (
    _Attempt(1, 12, 3e-5, 0.02, False),
    _Attempt(0.25, 20, 1e-6, 0.002, True),
    _Attempt(0.25, 20, 1e-8, 0.002, False),
    _Attempt(0.06, 40, 1e-8, 1e-4, True),
    _Attempt(0.06, 40, 1e-8, 1e-4, False),
)
_MAX_SWEEPS = 600
_BLOCK = 2**16  # terms × points at a time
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
    return Solution(*map(np.concatenate, zip(*(_solve(law, block, survey, 0) for block in blocks), strict=True)))


def _solve(law: Expression, z: Array, survey: bool, attempt: int) -> Solution:
    if attempt == len(_ATTEMPTS):
        raise ConvergenceError(
            f"cannot vouch for the convolution at {z[0]:.15g}: its equations were not solved to rounding. Its features "
            "there may be too fine for float64; centre the laws, or bring their scales closer"
        )
    found, sound = _Descent(law, z, _ATTEMPTS[attempt]).finish(survey)
    if not sound.all():
        for field, mended in zip(found, _solve(law, z[~sound], survey, attempt + 1), strict=True):
            field[~sound] = mended
    return found


class _Descent:
    def __init__(self, law: Expression, z: Array, attempt: _Attempt) -> None:
        low, high = law._hull()
        self.law, self.z = law, z
        self.span = high - low + np.abs(z.real - np.clip(z.real, low, high))
        self.height = np.maximum(self.span / (2 * attempt.pace), z.imag)
        omegas, sides, terms = zip(*guesses(law, z.real + 1j * self.height), strict=True)
        self.omega, self.sides = np.array(omegas), np.array(sides)[:, None]
        self.speeds, self.substitute = np.full(self.omega.shape, np.nan), attempt.substitute
        self.slits = [(row, terms[row]._hull()[1]) for row, side in enumerate(sides) if not side]
        self._descend(np.maximum(z.imag, (z.real == 0) * NEAREST_TO_ZERO * max(-low, high)), attempt)

    def _room(self, omega: Array) -> Array:
        """Each ω's distance from the boundary of its domain, which is the unit of all step sizes."""
        room = self.sides * omega.imag
        for row, end in self.slits:
            room[row] = np.abs(omega[row] - np.clip(omega[row].real, 0, end))
        return room

    def _descend(self, floor: Array, attempt: _Attempt) -> None:
        """Take a Newton step and a step down in each sweep. A point at which that fails stays at the top."""
        pace, patience, tolerance, margin, substitute = attempt
        start = np.arange(floor.size), self.z.real, self.height, self.omega, floor * 0 + 0.75 * pace, floor * 0
        which, x, y, omega, longest, stalls = (np.array(values) for values in start)
        for _ in range(_MAX_SWEEPS):
            sweep, unit = Sweep(self.law, x + 1j * y, omega, substitute), 1 / self._room(omega)
            sweep.root.descend(_ZERO, _ONE, _ZERO)
            misses, blurs = np.abs(sweep.correction) * unit, sweep.noise * unit
            tangent, speeds = sweep.tangent, y * np.abs(sweep.tangent) * unit
            miss, blur = misses.max(axis=0), blurs.max(axis=0)
            sinking = (-self.sides * sweep.correction.imag * unit).max(axis=0)
            omega = omega + sweep.correction * (0.85 / np.maximum(sinking, 0.85))  # stay in the half-plane

            # Below the first height a linear step is exact, and below the second rounding hides Im ω.
            enough, hidden = np.maximum(floor, 1e-9 * y / speeds.max(axis=0)), y * blur / margin
            converged = (misses <= np.maximum(10 * blurs, tolerance)).all(axis=0) & (blur <= 2.5 * margin)
            done = converged & ((y <= floor) | (y <= 3 * np.maximum(enough * (enough > floor), hidden)))
            stride = np.clip(3 * np.log(0.7 * pace / miss), 0, longest)  # in log y
            stalls = np.where(stride > 0, 0, stalls + 1)
            longest = np.where(stride > 0, np.minimum(stride + pace * (stride / 2 + 0.6), 40), longest / 2)
            rebound = np.where(miss < np.maximum(0.5, 10 * blur), np.minimum(hidden, 30 * y), 0)
            lower = np.maximum(np.maximum(y * np.exp(-stride), np.minimum(enough, y)), rebound)

            lost = ~done & ((stalls > patience) | ~(miss < np.inf))
            if (ended := done | lost).any():
                self.omega[:, which[done]], self.height[which[done]] = omega[:, done], y[done]
                self.speeds[:, which[done]] = speeds[:, done]
                state = which, x, y, omega, floor, longest, stalls, lower, tangent, speeds
                going = np.flatnonzero(~ended)
                which, x, y, omega, floor, longest, stalls, lower, tangent, speeds = (a.take(going, -1) for a in state)
            if not which.size:
                break
            omega, y = self._predict(omega, tangent, speeds, x, y, lower), lower

    def _predict(self, omega: Array, tangent: Array, speeds: Array, x: Array, y: Array, lower: Array) -> Array:
        """ω at the lower height: linear inside the support, and a power of y near a gap, an edge or a pole."""
        velocity, fall = 1j * y * tangent, np.log(lower / y)
        curved = (speeds > 0.3) & (self.sides != 0)
        exponent = np.where(curved, np.clip(velocity.imag / omega.imag, -1, 1) + 1e-30, 1)
        moved = omega + velocity * (np.expm1(exponent * fall) / exponent)
        moved.imag = np.where(curved, omega.imag * np.exp(exponent * fall), moved.imag)  # the sum would cancel
        # Around z = 0, a product's ω are powers of z itself, over any number of decades.
        if (near := np.flatnonzero(y > np.abs(x))).size:
            z, start = x[near] + 1j * y[near], omega[:, near]
            power = z * tangent[:, near] / start
            scaled = start * np.exp(power.real * np.log((x[near] + 1j * lower[near]) / z))
            fits = (np.abs(power.real) > np.maximum(10 * np.abs(power.imag), 1e-3)) & (self.sides * scaled.imag >= 0)
            moved[:, near] = np.where(fits, scaled, moved[:, near])
        return moved

    def finish(self, survey: bool) -> tuple[Solution, Array]:
        """Take the last step. Also return where the residual and the branch vouch for the solution."""
        above, omega = self.z.real + 1j * self.height, self.omega
        sweep, room = Sweep(self.law, above, omega, self.substitute), self._room(omega)
        k, slope, noise = sweep.root[:3]
        sweep.root.descend(_ZERO, _ONE, _ZERO)
        solved = np.abs(sweep.correction) <= np.clip(20 * sweep.noise, 1e-7 * room, room)
        speeds = self.height * np.abs(sweep.tangent) / room
        solved &= np.abs(speeds - self.speeds) <= 0.1  # which tells a gap from the support, so it must have settled
        drop = self.height - self.z.imag
        sound = solved.all(axis=0) & (room > 0).all(axis=0) & np.isfinite(k + slope)
        sound &= (drop <= 1e-6 * self.span) | (drop * speeds.max(axis=0) <= 1e-6 * self.height)

        inside = np.array([law._in_intervals(w.real) for law, w, *_ in sweep.leaves])
        angle, angle_error, reach = np.full((3, k.size), np.nan)
        if survey:
            (angle, weight), g = sweep.root.survey(_ONE), 1 / (above - k)
            angle, angle_error = angle - drop * g.real, 1e-13 * (weight + 20) + 4 * drop * np.abs(g)
            reach, sound = _reach(sweep, inside), sound & np.isfinite(angle)
        speed = speeds[self.sides[:, 0] != 0].min(axis=0)
        touches = np.logical_or.reduce(inside)
        k = k - 1j * drop * slope
        return Solution(k, slope, noise, self.height, speed, touches, angle, angle_error, reach), sound


def _reach(sweep: Sweep, inside: Array) -> Array:
    """A step in z within which no argument meets a singularity of its term, and some argument stays off its gaps."""
    smooth, covered = [], []
    leaves = zip(sweep.leaves, sweep.rates, sweep.sensitivities, inside, strict=True)
    for (law, w, k, slope), rate, bound, on_density in leaves:
        knots = np.unique(np.concatenate([law.atoms()[0], np.ravel(law.intervals()), [-np.inf, np.inf]]))
        right = np.searchsorted(knots, w.real)
        distance = np.hypot(np.minimum(knots[right] - w.real, w.real - knots[right - 1]), w.imag)
        distance += 64 * EPS * np.abs(w)  # nothing finer can be seen
        # Factors with equal atoms at 0 are nearly singular all the way to it, but K is nearly linear in a disc there.
        disc = law._atom_mass(_ZERO) * np.abs(knots[knots != 0]).min() * ~law._in_intervals(_ZERO)
        straight = np.where(2 * np.abs(w) < disc, np.abs(w / (slope * w / k - 1)), 0)
        smooth.append(np.minimum(distance / rate, np.fmax(distance, straight) / bound))
        covered.append(np.where(on_density, distance, np.abs(w.imag)) / rate)
    return np.minimum(np.min(smooth, axis=0), np.max(covered, axis=0))
