"""The inverses of the cdf and of the survival function."""

from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from freeprob._measures.totals import distribution
from freeprob._shared.checks import Array
from freeprob._shared.progress import each
from freeprob._shared.roots import EPS, LOG_TINY, solve_increasing

if TYPE_CHECKING:
    from freeprob._measures.law import Law

TAIL = 1e-5  # a smaller mass has under ten digits left as a difference of masses, so it is integrated on its own
_AT_ONCE = 2**15  # levels, which bounds the memory
_LEVEL_SLACK = 4 * EPS  # keeps q = 0.8 on the 8th of 10 atoms
_DEPTHS = (0, -8, -40, -180, LOG_TINY)  # in log(x − knot). A convolution's cdf is slow, or refused, very close to 0
_NOISE_SHARE = 1e-10  # of the mass from the last knot: a larger miss is never put down to noise
_BESIDE = 1e-7  # as a share of the way from the last knot: where the cdf is seen to rise on both sides of a quantile,
_RISE = 16  # by this many times its noise


def lower_quantiles(law: "Law", q: Array) -> Array:
    blocks = np.array_split(q, 1 + q.size // _AT_ONCE)
    return np.concatenate(each("Finding quantiles", partial(_quantiles, law), blocks))


def upper_quantiles(law: "Law", q: Array) -> Array:
    x = np.empty(q.size)
    tail = q < TAIL
    x[~tail] = lower_quantiles(law, 1 - q[~tail])
    if tail.any():  # a level just past q picks the right end of a gap, which is its left end in the mirror
        x[tail] = 0.0 - lower_quantiles(-law, q[tail] * (1 + 4 * _LEVEL_SLACK))
    return x


def _quantiles(law: "Law", q: Array) -> Array:
    x = np.full(q.size, np.nan)
    if law._searches_for_edges() and np.any(bulk := (q >= TAIL) & (q < 1)):
        x[bulk] = _without_edges(law, q[bulk])
    for relative, chosen in ((True, q < TAIL), (False, np.isnan(x) & (q >= TAIL))):
        if chosen.any():
            x[chosen] = _between(law, law._knots, q[chosen], relative, gaps_known=True)
    return x


def _without_edges(law: "Law", q: Array) -> Array:
    """NaN for a level that the cdf holds across a gap, whose end only the edges can tell."""
    knots = np.union1d(law.atoms()[0], law._hull())
    x = _between(law, knots, q, relative=False, gaps_known=False)
    step = _BESIDE * (x - knots[np.maximum(np.searchsorted(knots, x) - 1, 0)])
    before, after = np.split(distribution(law, np.append(x - step, x + step), relative=False), 2)
    rises = np.minimum(q - before, after - q) > _RISE * law._cdf_noise()
    return np.where(rises | ((law._atom_mass(x) > 0) & (before < q - _RISE * law._cdf_noise())), x, np.nan)


def _between(law: "Law", knots: Array, q: Array, relative: bool, gaps_known: bool) -> Array:
    """Atoms and other knots are looked up, and the rest is solved between them."""
    cdf = partial(distribution, law, relative=relative)
    noise = 0.0 if relative else law._cdf_noise()
    after = np.maximum.accumulate(cdf(knots))
    before = after - law._atom_mass(knots)
    k = np.searchsorted(after * (1 + _LEVEL_SLACK) + _RISE * noise, q)
    k[q == 1] = knots.size - 1
    x = knots[k]
    between = (k > 0) & (q < before[k] - _RISE * noise)
    if gaps_known:
        between &= law._in_intervals((knots[k - 1] + x) / 2)
    if relative:  # beside a pole, the first float may already hold the level
        first = np.where(knots[k - 1] == 0, 0, np.nextafter(knots[k - 1], np.inf))
        reached = np.flatnonzero(between)[q[between] <= cdf(first[between])]
        x[reached] = first[reached]
        between[reached] = False
    k = k[between]
    level = q[between]
    low = knots[k - 1]
    width = knots[k] - low
    base = after[k - 1]

    def equation(chosen: Array, log_share: Array, which: Array) -> tuple[Array, Array]:
        """In logarithms, so that a power law at the edge is a straight line."""
        which = chosen[which]
        gap = width[which] * np.exp(log_share)
        wanted = level[which] - base[which]
        x = low[which] + gap
        excess = np.maximum(cdf(x) - level[which], -wanted)
        # In a tail, one unit in the last place of x may be a visible share of the mass.
        last_place = relative * wanted * np.minimum(np.spacing(np.abs(x)) / gap, 1) / 2
        arrived = np.abs(excess) < np.maximum(np.minimum(noise, _NOISE_SHARE * wanted), last_place)
        slope = gap * law._pdf(x) / (excess + wanted)
        return np.where(arrived, 0, np.log1p(excess / wanted)), np.where(arrived, 1, slope)

    roots = np.log((level - base) / (before[k] - base))
    left = np.arange(k.size)
    for top, bottom in pairwise(_DEPTHS):
        bottoms, index = np.unique(low[left] + width[left] * np.exp(bottom), return_inverse=True)
        deeper = (level[left] <= cdf(bottoms)[index]) if left.size and bottom > LOG_TINY else left < 0
        here = left[~deeper]
        left = left[deeper]
        start = np.clip(roots[here], bottom, top)
        roots[here] = solve_increasing(partial(equation, here), np.array(bottom), np.array(top), start)
    x[between] = low + width * np.exp(roots)
    return x
