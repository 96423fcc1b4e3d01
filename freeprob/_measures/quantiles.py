"""Between masses and their running totals: the sums over atoms, and the inverse of a cdf."""

from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from freeprob._shared.checks import Array
from freeprob._shared.roots import EPS, LOG_TINY, solve_increasing

if TYPE_CHECKING:
    from freeprob._measures.law import Law


def running_sums(masses: Array) -> Array:
    """From 0 on. Knuth's two-sum recovers the error of each addition, so k of n equal masses sum to k/n."""
    sums = np.append(0, np.cumsum(masses))
    added = np.diff(sums)
    errors = (sums[:-1] - (sums[1:] - added)) + (masses - added)
    return sums + np.append(0, np.cumsum(errors))


def invert_cdf(law: "Law", q: Array) -> Array:
    """At 1-D levels. Atoms and edges are looked up, and the rest is solved between them."""
    knots = np.unique(np.append(law.atoms()[0], law.intervals()))
    after = law.cdf(knots)
    before = after - law._atom_mass(knots)
    k = np.searchsorted(after * (1 + 4 * EPS), q)  # the margin keeps q = 0.8 on the 8th of 10 atoms
    k[q == 1] = knots.size - 1
    x = knots[k]
    between = (k > 0) & (q < before[k]) & law._in_intervals((knots[k - 1] + x) / 2)
    k, level = k[between], q[between]
    low, width, base = knots[k - 1], knots[k] - knots[k - 1], after[k - 1]

    def equation(chosen: Array, log_share: Array, which: Array) -> tuple[Array, Array]:
        """In logarithms, so that a power law at the edge is a straight line."""
        which = chosen[which]
        gap, wanted = width[which] * np.exp(log_share), level[which] - base[which]
        excess = np.maximum(law.cdf(low[which] + gap) - level[which], -wanted)
        excess[np.abs(excess) <= np.minimum(law._cdf_noise(), 1e-10 * wanted)] = 0
        return np.log1p(excess / wanted), gap * law.pdf(low[which] + gap) / (excess + wanted)

    # A convolution's cdf is slow, or refused, very close to 0. So look there only for quantiles that are there.
    roots, left = np.log((level - base) / (before[k] - base)), np.arange(k.size)
    for top, bottom in pairwise([0, -8, -40, -180, LOG_TINY]):
        bottoms, index = np.unique(low[left] + width[left] * np.exp(bottom), return_inverse=True)
        deeper = (level[left] <= law.cdf(bottoms)[index]) if left.size and bottom > LOG_TINY else left < 0
        here, left = left[~deeper], left[deeper]
        start = np.clip(roots[here], bottom, top)
        roots[here] = solve_increasing(partial(equation, here), np.array(bottom), np.array(top), start)
    x[between] = low + width * np.exp(roots)
    return x
