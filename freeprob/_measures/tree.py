"""Sums over many weighted points, at a cost that grows like the logarithm of their number.

Neighbouring points are grouped, and groups are paired again and again. Seen from far enough, a group is 24 Chebyshev
points with the weights that integrate every polynomial below that degree as the group does. Those weights are linear in
the group's own, so ties and tiny weights need no care. docs/method.md bounds the error.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from freeprob._measures.resolvent import Resolvent
from freeprob._shared.checks import Array

GROUP = 24
_FAR = 3  # widths, for |z − low| + |z − high|. From there the error is about 5.8^−GROUP, which is 4e-19
_POINTS_AT_ONCE = 1024  # which bounds the memory of their pairs
_PAIRS_AT_ONCE = 512  # so that their terms stay in a core's cache
_GROUPS_AT_ONCE = 512  # likewise, while the tree is built

_SIGNS = np.array([[1], [-1], [1], [-1]])  # a slope is minus a sum of squares
_NODES = chebyshev.chebpts1(GROUP)
_WEIGHTS_FROM_MOMENTS = np.linalg.inv(chebyshev.chebvander(_NODES, GROUP - 1))


class Groups(NamedTuple):
    """A row for each. A point lies at origin + offset, which keeps the digits of a narrow group far from 0."""

    lows: Array
    highs: Array
    origins: Array
    offsets: Array
    weights: Array  # of μ and of t·μ, in the middle axis. Apart, each keeps its digits in a group over many decades


class Pairs(NamedTuple):
    """Each z with the groups that together stand for all points."""

    rows: Array  # into z
    groups: Array  # the leaves come first, in their own order


class Tree:
    @staticmethod
    def of_points(points: Array, weights: Array) -> "Tree":
        """For sorted points."""
        spare = -points.size % GROUP
        points = np.pad(points, (0, spare), "edge").reshape(-1, GROUP)
        weights = np.pad(weights, (0, spare)).reshape(-1, GROUP)
        return Tree(points[:, 0], points[:, -1], np.zeros(len(points)), points, weights)

    def __init__(self, lows: Array, highs: Array, origins: Array, offsets: Array, weights: Array) -> None:
        levels = [Groups(lows, highs, origins, offsets, np.stack([weights, weights * (origins[:, None] + offsets)], 1))]
        while len(levels[-1].lows) > 1:
            levels.append(_parents(levels[-1]))
        self._groups = Groups(*map(np.concatenate, zip(*levels, strict=True)))
        self._starts = np.cumsum([0, *(len(level.lows) for level in levels)])

    def pairs(self, z: Array) -> Iterator[tuple[slice, Pairs]]:
        """For a block of z at a time. A group that is near is opened, unless it is a leaf."""
        for start in range(0, z.size, _POINTS_AT_ONCE):
            block = slice(start, start + _POINTS_AT_ONCE)
            yield block, self._pairs(z[block])

    def _pairs(self, z: Array) -> Pairs:
        rows = np.arange(z.size)
        places = np.zeros(z.size, int)  # within the level
        found = []
        for level in range(self._starts.size - 2, 0, -1):
            groups = self._starts[level] + places
            near = within(z[rows], self._groups.lows[groups], self._groups.highs[groups], _FAR)
            found.append((rows[~near], groups[~near]))
            rows = rows[near].repeat(2)
            places = (2 * places[near, None] + np.arange(2)).ravel()
            exists = places < self._starts[level] - self._starts[level - 1]
            rows = rows[exists]
            places = places[exists]
            if not rows.size:
                break
        return Pairs(*np.concatenate([*found, (rows, places)], axis=1))

    def resolvent(self, z: Array) -> Resolvent:
        sums = np.empty((4, z.size), z.dtype)
        for block, pairs in self.pairs(z):
            sums[:, block] = self.resolvent_of(z[block], pairs)
        return Resolvent(*sums)

    def resolvent_of(self, z: Array, pairs: Pairs) -> Array:
        """The four sums, as rows."""
        shares = np.empty((pairs.rows.size, 2, 2), z.dtype)  # by weight, then by value and slope
        terms = np.empty((min(_PAIRS_AT_ONCE, pairs.rows.size), GROUP, 2), z.dtype)
        for start in range(0, pairs.rows.size, _PAIRS_AT_ONCE):
            block = slice(start, start + _PAIRS_AT_ONCE)
            rows, groups = (indices[block] for indices in pairs)
            own = terms[: rows.size]
            np.reciprocal(self._differences(z, Pairs(rows, groups)), out=own[..., 0])
            np.square(own[..., 0], out=own[..., 1])
            np.matmul(self._groups.weights.take(groups, axis=0), own.view(float), out=shares[block].view(float))
        return add_by_row(pairs.rows, shares.reshape(-1, 4).T, z.size) * _SIGNS

    def angle(self, z: Array) -> Array:
        """Σ weights·arg(z − points)."""
        angles = np.empty(z.size)
        for block, pairs in self.pairs(z):
            terms = np.arctan2(z[block].imag[pairs.rows, None], self._differences(z[block].real, pairs))
            shares = np.einsum("ij,ij->i", terms, self._groups.weights[pairs.groups, 0])
            angles[block] = np.bincount(pairs.rows, shares)
        return angles

    def _differences(self, z: Array, pairs: Pairs) -> Array:
        from_origin = z[pairs.rows] - self._groups.origins[pairs.groups]
        return from_origin[:, None] - self._groups.offsets.take(pairs.groups, axis=0)


def within(z: Array, lows: Array, highs: Array, widths: float) -> Array:
    """Whether z is inside the ellipse that has these foci, and is that many times as long as they are apart."""
    return np.abs(z - lows) + np.abs(z - highs) < widths * (highs - lows)


def add_by_row(rows: Array, values: Array, size: int) -> Array:
    totals = np.zeros((len(values), size), values.dtype)
    for total, part in zip(totals, values, strict=True):
        np.add.at(total, rows, part)
    return totals


def _parents(children: Groups) -> Groups:
    if len(children.lows) % 2:
        children = Groups(*(np.concatenate([field, field[-1:]]) for field in children))
        children.weights[-1] = 0
    lows = children.lows.reshape(-1, 2).min(axis=1)
    highs = children.highs.reshape(-1, 2).max(axis=1)
    widths = highs - lows
    offsets = ((children.origins - lows.repeat(2))[:, None] + children.offsets).reshape(-1, 2 * GROUP)
    local = 2 * offsets / np.where(widths > 0, widths, 1)[:, None] - 1
    weights = np.concatenate([children.weights[::2], children.weights[1::2]], axis=2)
    moments = np.empty((lows.size, 2, GROUP))
    for start in range(0, lows.size, _GROUPS_AT_ONCE):
        block = slice(start, start + _GROUPS_AT_ONCE)
        moments[block] = weights[block] @ chebyshev.chebvander(local[block], GROUP - 1)
    return Groups(lows, highs, lows, widths[:, None] * (1 + _NODES) / 2, moments @ _WEIGHTS_FROM_MOMENTS)
