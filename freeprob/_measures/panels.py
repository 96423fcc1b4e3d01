"""A piecewise polynomial density, integrated against 1/(z − t) at any distance."""

from decimal import Decimal
from functools import cached_property

import numpy as np

from freeprob._measures.piecewise import TERMS, Piecewise
from freeprob._measures.resolvent import Resolvent, sum_of_angles
from freeprob._measures.series import weighted_moments
from freeprob._measures.tree import Pairs, Tree, add_by_row, within
from freeprob._shared.checks import Array

_NEAR = 1.35  # outside the ellipse of this many widths, a panel's Gauss rule is exact to rounding
_ABOVE_AXIS = 1e-300j  # picks the limit from above


class Panels:
    """They may overlap."""

    def __init__(self, density: Piecewise) -> None:
        self._lows, self._highs, self._series = density

    def __getstate__(self) -> dict[str, Array]:
        return {"_lows": self._lows, "_highs": self._highs, "_series": self._series}

    @cached_property
    def density(self) -> Piecewise:
        return Piecewise(self._lows, self._highs, self._series)

    @cached_property
    def _tree(self) -> Tree:
        return Tree(self._lows, self._highs, self._lows, *self.density.gauss_rule())

    @cached_property
    def _primitives(self) -> "Panels":
        primitive = self.density.primitive()
        return Panels(primitive._replace(series=primitive.series[:, :TERMS]))

    def moments(self, order: int, centre: float) -> list[Decimal]:
        """Of the density, divided by its mass."""
        offsets, weights = self.density.gauss_rule()
        return weighted_moments(((self._lows - centre)[:, None] + offsets).ravel(), weights.ravel(), order, 0.0)

    def angle(self, z: Array) -> Array:
        """The integral of arg(z − t), by parts on each panel."""
        return sum_of_angles(z, self._highs, self.density.integrals) + self._primitives.resolvent(z).g.imag

    def resolvent(self, z: Array) -> Resolvent:
        sums = np.empty((4, z.size), z.dtype)
        near_pairs = [np.empty((2, 0), int)]
        for block, (rows, groups) in self._tree.pairs(z):
            near = groups < self._lows.size
            near[near] = within(z[block][rows[near]], self._lows[groups[near]], self._highs[groups[near]], _NEAR)
            sums[:, block] = self._tree.resolvent_of(z[block], Pairs(rows[~near], groups[~near]))
            near_pairs.append(np.array([block.start + rows[near], groups[near]]))
        rows, panels = np.concatenate(near_pairs, axis=1)
        if rows.size:
            exact = add_by_row(rows, np.array(self._exactly(z[rows], panels)), z.size)
            sums += exact if np.iscomplexobj(z) else exact.real
        return Resolvent(*sums)

    def _exactly(self, z: Array, k: Array) -> Resolvent:
        """Panel k's share at z, from ∫ P_j(t)/(u − t) dt = 2 Q_j(u) and the recurrence of the Q_j."""
        series = self._series[k].T
        width = self._highs[k] - self._lows[k]
        above = z - self._lows[k] + _ABOVE_AXIS
        below = z - self._highs[k] + _ABOVE_AXIS
        u = (above + below) / width
        previous = np.log(np.abs(above) / np.abs(below)) - 1j * np.abs(np.angle(above / np.abs(above) * below.conj()))
        current = u * previous - 2
        g = series[0] * previous
        dg = -2 * series[0] + 0j
        for j in range(1, TERMS):
            g += series[j] * current
            dg += series[j] * j * (u * current - previous)
            previous, current = current, ((2 * j + 1) * u * current - j * previous) / (j + 1)
        dg *= width / 2 / above / below
        return Resolvent(g, dg, z * g - width * series[0], g + z * dg)
