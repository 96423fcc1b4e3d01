"""Newton's method for the self-energies of a pencil, at many points at once.

A point is the matrix Z that the corner holds. With S in place of X, the pencil's resolvent obeys d𝒢 = 𝒢·dΣ·𝒢, where
Σ = diag(−Z, S). So the Jacobian is exact, and so are the derivatives in Z.
"""

from typing import NamedTuple

import numpy as np

from freeprob._shared.checks import Array
from freeprob.algebra._pencil import Part, Pencil
from freeprob.algebra._stacks import inverse, largest, rise, solve

_MOST_STEPS = 14
_PATIENCE = 2  # steps, before a correction must be smaller than the one before
_STALLED = 0.3  # a correction that shrinks by less than this is noise,
_MOST_NOISE = 1e-5  # if it is this small
_LIFT = 1e-5  # as a share of S: the tangent step upwards, after which Im S has a clear sign even in a gap
_RISE_ALLOWED = 1e-3  # as a share of that step
_SMALLEST_SIDE = 1e-6  # as a share of the largest
_TINY = 1e-300
_ENTRIES_AT_ONCE = 2**19  # of Jacobians, which bounds the memory


class Solution(NamedTuple):
    """Each array has a row for each point. Z, S and G are flattened."""

    z: Array
    s: Array
    ds: Array  # by each entry of Z
    g: Array  # the corner of the resolvent
    dg: Array
    noise: Array  # in G. It is infinite where there is no solution
    blur: Array  # the relative noise in S
    steps: Array

    @staticmethod
    def blank(pencil: Pencil, z: Array) -> "Solution":
        points, entries = z.shape
        return Solution(
            z=z.astype(complex),
            s=np.zeros((points, pencil.unknowns), complex),
            ds=np.zeros((points, pencil.unknowns, entries), complex),
            g=np.zeros((points, entries), complex),
            dg=np.zeros((points, entries, entries), complex),
            noise=np.full(points, np.inf),
            blur=np.full(points, np.inf),
            steps=np.zeros(points, int),
        )

    @staticmethod
    def joined(solutions: list["Solution"]) -> "Solution":
        return Solution(*map(np.concatenate, zip(*solutions, strict=True)))

    @property
    def solved(self) -> Array:
        return np.isfinite(self.noise)

    def only(self, chosen: Array | slice) -> "Solution":
        return Solution(*(field[chosen] for field in self))

    def put(self, places: Array, other: "Solution") -> None:
        for field, values in zip(self, other, strict=True):
            field[places] = values

    def predicted(self, z: Array) -> Array:
        return self.s + (self.ds @ (z - self.z)[:, :, None])[:, :, 0]


def batches(pencil: Pencil, points: int) -> list[slice]:
    size = max(1, _ENTRIES_AT_ONCE // pencil.unknowns**2)
    return [slice(start, start + size) for start in range(0, points, size)]


def spread_out(pencil: Pencil, corner: Array | float, s: Array) -> Array:
    """The block-diagonal matrices with these entries."""
    rows, columns = pencil.entries
    k = pencil.corner**2
    matrices = np.zeros((len(s), *pencil.matrix.shape), complex)
    matrices[:, rows[:k], columns[:k]] = corner
    matrices[:, rows[k:], columns[k:]] = s
    return matrices


def resolvent(pencil: Pencil, z: Array, s: Array, damping: float = 0) -> Array:
    """𝒢, with −i·damping added to S."""
    k = pencil.corner
    inner = spread_out(pencil, np.eye(k).ravel(), s) - 1j * damping * pencil.on_states
    system = pencil.on_states - pencil.matrix @ inner
    system[:, :k, :k] += z.reshape(-1, k, k)
    return solve(system, pencil.sources)


class Surroundings(NamedTuple):
    """What a variable sees, which changes by left·dΣ·right."""

    seen: Array
    left: Array
    right: Array


def surroundings(part: Part, full: Array, s: Array) -> Surroundings:
    """From 𝒢 and the part's own unknowns."""
    block = full[:, part.states[:, :, None], part.states[:, None]]
    left = full[:, part.states]
    right = full.mT[:, part.states].mT
    if not part.response.SEES_CAVITY:
        return Surroundings(block, left, right)
    s = s.reshape(block.shape)
    identity = np.eye(block.shape[-1])
    removal = inverse(identity + block @ s)
    cavity = removal @ block
    others = (np.arange(full.shape[1]) != part.states[:, :, None]).all(axis=1)  # a cavity ignores its own S
    return Surroundings(cavity, removal @ left * others[:, None], right @ (identity - s @ cavity))


def by_part(pencil: Pencil, s: Array) -> list[tuple[Part, Array]]:
    return [(part, s[:, places]) for part, places in zip(pencil.parts, pencil.places, strict=True)]


def _sandwiched(pencil: Pencil, left: Array, right: Array) -> Array:
    """The matrix of dΣ ↦ left·dΣ·right, from the pencil's entries to the flattened sides."""
    rows, columns = pencil.entries
    return (left[..., :, None, rows] * right.mT[..., None, :, columns]).reshape(len(left), -1, rows.size)


def _step(pencil: Pencil, z: Array, s: Array, damping: float) -> Solution:
    """Its noise and blur are the sizes of the correction."""
    k = pencil.corner**2
    full = resolvent(pencil, z, s, damping)
    answers = []
    slopes = []
    for part, own in by_part(pencil, s):
        seen, left, right = surroundings(part, full, own)
        answer, derivative = part.response(seen)
        answers.append(answer.reshape(len(s), -1))
        slopes.append(derivative @ _sandwiched(pencil, left, right))
    slope = np.concatenate(slopes, axis=1)
    causes = np.concatenate([(np.hstack(answers) - s)[:, :, None], -slope[:, :, :k]], axis=2)
    effects = solve(np.eye(pencil.unknowns) - slope[:, :, k:], causes)
    correction = effects[:, :, 0]

    # Near an atom S has small entries that matter. They show as large ones of 𝒢.
    change = full @ spread_out(pencil, 0, correction) @ full
    blur = np.maximum(largest(correction) / (largest(s) + largest(correction)), largest(change) / largest(full))
    corner = slice(pencil.corner)
    of_corner = _sandwiched(pencil, full[:, corner], full[:, :, corner])
    return Solution(
        z=z,
        s=s + correction,
        ds=effects[:, :, 1:],
        g=(full + change)[:, corner, corner].reshape(-1, k),
        dg=of_corner[:, :, k:] @ effects[:, :, 1:] - of_corner[:, :, :k],
        noise=largest(change[:, corner, corner]),
        blur=blur,
        steps=np.zeros(len(s), int),
    )


@np.errstate(all="ignore")
def corrected(pencil: Pencil, z: Array, guess: Array, tolerance: Array | float, damping: float = 0) -> Solution:
    """A point counts as solved only if it converged to the solution in the lower half-plane."""
    result = Solution.blank(pencil, z)
    tolerance = np.broadcast_to(tolerance, len(z))
    for batch in batches(pencil, len(z)):
        open_ = np.arange(len(z))[batch]
        s = guess[batch]
        last_blur = last_noise = np.full(open_.size, np.inf)
        for count in range(1, _MOST_STEPS + 1):
            found = _step(pencil, z[open_], s, damping)
            stalled = (found.blur > _STALLED * last_blur) & (found.blur <= _MOST_NOISE)
            done = (stalled | (found.blur <= tolerance[open_])) & np.isfinite(found.dg).all(axis=(1, 2))
            if done.any():
                noise = np.where(stalled, np.maximum(found.noise, last_noise), found.noise)
                result.put(open_[done], found._replace(noise=noise, steps=found.steps + count).only(done))
            going = ~done & (found.blur < (last_blur if count > _PATIENCE else np.inf))
            if not going.any():
                break
            open_, s, last_blur, last_noise = (field[going] for field in (open_, found.s, found.blur, found.noise))
    solved = np.flatnonzero(result.solved)
    result.noise[solved[~_is_dissipative(pencil, result.only(solved))]] = np.inf
    return result


def _is_dissipative(pencil: Pencil, found: Solution) -> Array:
    """On the axis, a false solution may be real too. But then it leaves the half-plane as z rises."""
    upwards = 1j * np.eye(pencil.corner).ravel()
    scales = _scales(pencil, found)
    s = found.s / scales
    tangent = found.ds @ upwards / scales
    lift = np.maximum(_LIFT, 100 * found.blur)
    size = largest(s)
    height = (lift * size / np.maximum(largest(tangent), _LIFT * size))[:, None]
    matrices = spread_out(pencil, 0, s + height * tangent)
    allowed = (_RISE_ALLOWED * _LIFT + 10 * found.blur + 10 * lift**2) * size
    allowed_in_g = 10 * found.noise + _RISE_ALLOWED * _LIFT * largest(found.g)
    return (rise(np.nan_to_num(matrices)) <= allowed) & (found.g[:, 0].imag <= allowed_in_g)


def _scales(pencil: Pencil, found: Solution) -> Array:
    """For each side of each variable, its size or its noise. A large side would hide the sign of a small one."""
    sides = np.array([side.size**2 for part in pencil.parts for side in part.states])
    sizes = np.maximum.reduceat(np.abs(found.s), np.cumsum(sides) - sides, axis=1)
    share = np.clip(found.blur / (_RISE_ALLOWED * _LIFT), _SMALLEST_SIDE, 1)
    return np.maximum(sizes, (share * sizes.max(axis=1) + _TINY)[:, None]).repeat(sides, axis=1)
