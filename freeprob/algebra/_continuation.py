"""Following the solution from far above the axis, where it is easy to find, to the points that are asked for."""

from functools import cached_property

import numpy as np

from freeprob._shared.checks import Array
from freeprob._shared.progress import progress_bar
from freeprob._shared.roots import ConvergenceError
from freeprob.algebra._newton import Solution, batches, by_part, corrected, resolvent, spread_out, surroundings
from freeprob.algebra._pencil import Pencil
from freeprob.algebra._stacks import largest

_FINAL = 1e-12  # the correction at which a point is solved,
_ON_THE_WAY = 1e-5  # and that at which it is a good start for the next
_FIRST_RATIO = 0.2  # by which a step shortens the way that is left
_LEAP = 0.01  # a step with a smaller ratio goes all the way
_GIVE_UP = 0.99
_EASY = 4  # Newton steps, after which the next step is longer
_MOST_LEGS = 150
_DAMPINGS = 16, 1e-9  # the first, and the last before 0
_HEIGHT = 1e-13  # as a share of x, at which a point of the axis is solved. A tangent step does the rest
_LEAST_HEIGHT = 1e-30
_STRIDE = 6  # every so many points are solved first, and start their neighbours
_FEWEST_TO_THIN = 32
_ENTRIES_AT_ONCE = 2**22  # of solutions, which bounds the memory


def summit(pencil: Pencil, z: Array) -> Solution:
    """At one point high above the axis. Damping makes S = 0 a good guess even with inverses, and is then let go."""
    s = np.zeros((1, pencil.unknowns), complex)
    reached = np.inf
    damping = float(_DAMPINGS[0])
    for _ in range(_MOST_LEGS):
        found = corrected(pencil, z, s, _ON_THE_WAY, damping)
        if found.solved.all() and not damping:
            return found
        if found.solved.all():
            ratio = min(damping / reached, 0.5) ** 2  # the first try is to let go at once
            s = found.s
            reached = damping
            damping = damping * ratio if damping > _DAMPINGS[1] else 0
        elif damping > _GIVE_UP * reached:
            break
        else:
            damping = (max(damping, _LEAP * reached) * reached) ** 0.5 if np.isfinite(reached) else 16 * damping
    raise ConvergenceError("its equations could not be solved even far from the spectrum")


def followed(pencil: Pencil, start: Solution, z: Array, trail: list[Solution] | None = None) -> Solution:
    """Along straight lines, in steps that adapt to each point. `trail` receives the solutions on the way."""
    result = Solution.blank(pencil, z)
    here = start.only(np.arange(len(z)))
    ratios = np.full(len(z), _FIRST_RATIO)
    open_ = np.arange(len(z))
    for _ in range(_MOST_LEGS):
        if not open_.size:
            break
        ratio = ratios[open_]
        last = ratio < _LEAP
        goal = z[open_] + np.where(last, 0, ratio)[:, None] * (here.z[open_] - z[open_])
        found = corrected(pencil, goal, here.only(open_).predicted(goal), np.where(last, _FINAL, _ON_THE_WAY))
        onward = found.solved & ~last
        here.put(open_[onward], found.only(onward))
        result.put(open_[last], found.only(last))
        if trail is not None:
            trail.append(found.only(onward))
        longer = np.where(found.steps <= _EASY, ratio**2, ratio)
        ratios[open_] = np.where(found.solved, longer, np.maximum(ratio, _LEAP) ** 0.5)
        open_ = open_[~(found.solved & last) & (ratios[open_] < _GIVE_UP)]
    return result


class Solver:
    """For a pencil whose corner is a number. Points are in the pencil's unit, and start from remembered ones."""

    def __init__(self, pencil: Pencil, radius: float) -> None:
        self.pencil = pencil
        self._radius = radius

    @cached_property
    def _memory(self) -> list[Solution]:
        return [summit(self.pencil, np.array([[2j * self._radius]]))]

    @np.errstate(all="ignore")
    def solve(self, z: Array, remember: bool = False) -> Solution:
        """At z with Im z ≥ 0."""
        z = z.real + 1j * np.maximum(z.imag, np.maximum(_HEIGHT * np.abs(z.real), _LEAST_HEIGHT))
        known = list(self._memory)
        order = np.argsort(z.real)
        result = Solution.blank(self.pencil, z[:, None])
        levels = _coarse_to_fine(order)
        put_off = order[:0]
        with progress_bar("Solving", z.size) as advance:
            for level in levels:
                chosen = np.append(level, put_off)
                # A few hard points cost as much as hundreds of easy ones, so the middle levels pass theirs on.
                insist = level is levels[0] or level is levels[-1]
                memory = Solution.joined(known)
                for batch in batches(self.pencil, chosen.size):
                    found = self._from(memory, z[chosen[batch]], known, insist)
                    result.put(chosen[batch], found)
                    advance(found.solved.sum())
                known.append(result.only(chosen[result.solved[chosen]]))
                put_off = chosen[~result.solved[chosen]]
        if remember:
            self._memory[:] = [Solution.joined(known)]
        return result

    def solve_all(self, z: Array) -> Solution:
        """Likewise, at any number of points."""
        size = min(2048, _ENTRIES_AT_ONCE // self.pencil.unknowns)
        return Solution.joined([self.solve(z[start : start + size]) for start in range(0, z.size, size)])

    def _from(self, memory: Solution, z: Array, trail: list[Solution], insist: bool) -> Solution:
        """In one step from the nearest points, or else from the nearest that is well above."""
        offsets = memory.z[:, 0] - z[:, None]
        squares = offsets.real**2 + offsets.imag**2
        z = z[:, None]
        nearest = squares.argmin(axis=1)
        second = np.where(np.arange(len(memory.z)) == nearest[:, None], np.inf, squares).argmin(axis=1)
        guess = _interpolated(memory.only(nearest), memory.only(second), z)
        result = corrected(self.pencil, z, guess, _FINAL)
        if insist and (rest := np.flatnonzero(~result.solved)).size:
            above = offsets[rest].imag >= np.abs(offsets[rest].real) / 2
            starts = np.where(above, squares[rest], np.inf).argmin(axis=1)
            result.put(rest, followed(self.pencil, memory.only(starts), z[rest], trail))
        return result

    @np.errstate(all="ignore")
    def angle(self, found: Solution) -> Array:
        """Im ∫ log(z − t) μ(dt) up to a constant, as a log-determinant of the pencil and a term for each variable."""
        pencil = self.pencil
        full = resolvent(pencil, found.z, found.s)
        total = np.zeros(len(full))
        for part, own in by_part(pencil, found.s):
            total += pencil.sizes[part.states[0, 0]] * part.response.angle(surroundings(part, full, own).seen)

        # This matrix has the pencil's determinant and lies in the upper half-plane, which settles each logarithm.
        outer = spread_out(pencil, found.z, 0 * found.s) - pencil.matrix
        inner = -spread_out(pencil, 0, found.s)
        for size in np.unique(pencil.sizes):
            own = np.flatnonzero(pencil.sizes == size)
            states = own[own > 0]
            tie = np.broadcast_to(own[:, None] == states, (len(full), own.size, states.size))
            matrix = np.block([[outer[:, own[:, None], own], tie], [tie.mT, inner[:, states[:, None], states]]])
            total += size * np.abs(np.angle(np.linalg.eigvals(matrix))).sum(axis=1)
        return total


def _interpolated(near: Solution, far: Solution, z: Array) -> Array:
    """Hermite's cubic where z lies between the two and their slopes are alike, and else the nearer one's tangent."""
    width = far.z - near.z
    t = (z - near.z) / width
    miss = far.s - near.predicted(far.z)
    turn = (far.ds - near.ds)[:, :, 0] * width
    is_smooth = (np.abs(1 - t[:, 0]) < 1) & (largest(turn) < largest(near.ds[:, :, 0] * width))
    return near.predicted(z) + np.where(is_smooth[:, None], t**2 * ((3 - 2 * t) * miss + (t - 1) * turn), 0)


def _coarse_to_fine(order: Array) -> list[Array]:
    if order.size < _FEWEST_TO_THIN:
        return [order]
    first = np.arange(order.size) % _STRIDE == _STRIDE // 2
    return [*_coarse_to_fine(order[first]), order[~first]]
