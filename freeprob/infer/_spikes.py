"""The directions that stand above the noise."""

from __future__ import annotations  # so that help() shows short names

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freeprob._measures.law import Law
from freeprob._measures.named import MarchenkoPastur
from freeprob._shared.checks import Array, finite, frozen, require, single
from freeprob.infer._edge import FOLLOWERS, gap_count, sizes_and_overlaps, steepening, white_count
from freeprob.infer._fit import fitted, rank_miss, usual_miss
from freeprob.infer._observed import Observed, observe
from freeprob.infer._warnings import emit

_LEVELS = 1e-9, 0.5
_TAIL = 1.5  # the steepening from which the largest eigenvalues are a tail, and not an edge
_TAIL_UNDER_SPIKES = 1.15  # less is enough to doubt spikes, since a tail's gaps pass for them
_SPREAD = 3.5  # times white noise's ratio of its first eigenvalue to the last of the followers,
_TOP_SHARE = 0.2  # or to the end of this share of its eigenvalues


@dataclass(frozen=True, eq=False)
class Spikes:
    """The directions above the noise, largest first, from `spikes`.

    Attributes:
        count: How many there are.
        sizes: The population's variance along each, noise included.
        overlaps: The squared cosine between each sample direction and the true one.
        eigenvalues: The sample's own eigenvalues for them, which overstate the sizes.
        noise_variance: The mean of the population's other eigenvalues, without any null space.
        white: Whether the other eigenvalues pass for white noise's.
        distance: Kolmogorov's distance between those and the law of the fitted noise. It is None for noise that is
            not white, if only the leading eigenvalues were given.
        level: The chance of a false spike that was allowed.
        warnings: What does not fit the model, in words. It is empty if every check passed.
    """

    count: int
    sizes: Array
    overlaps: Array
    eigenvalues: Array
    noise_variance: float
    white: bool
    distance: float | None
    level: float
    warnings: tuple[str, ...]


def spikes(
    samples: Any = None,
    level: float = 0.01,
    *,
    centre: bool = True,
    eigenvalues: ArrayLike | None = None,
    n: int | None = None,
    p: int | None = None,
    trace: float | None = None,
) -> Spikes:
    """Find the directions whose variance stands above the noise, which need not be white.

    A sample eigenvalue λ above the noise comes from the size −1/m(λ), with the squared overlap −m(λ)/(λ·m′(λ)). Here
    m(z) is the mean of 1/(x − z) over the noise's eigenvalues x in the n×n Gram matrix. Up to a sixth of the
    eigenvalues can be spikes. A spectrum that is not noise plus spikes gives a `FitWarning`.

    Args:
        samples, centre, eigenvalues, n: As for `population`.
        level: The chance that noise alone gives a spike, from 1e-9 to 0.5.
        p, trace: The number of features and the sum of all eigenvalues, if only the leading ones are given.

    >>> samples = np.random.default_rng(0).normal(size=(400, 200))
    >>> samples[:, :2] *= [3, 2]  # variances 9 and 4, though this draw has 8.5 and 3.7
    >>> found = spikes(samples)
    >>> found.count, found.sizes.round(), round(found.noise_variance, 1)
    (2, array([8., 4.]), 1.0)
    """
    level = checked_level("level", level)
    result = spikes_of(observe(samples, centre, eigenvalues, n, p, trace), level)
    emit(result.warnings)
    return result


def checked_level(name: str, level: Any) -> float:
    array = finite(name, level)
    require(name, array, (_LEVELS[0] <= array) & (array <= _LEVELS[1]), "between 1e-9 and 0.5")
    return single(name, array)


def spikes_of(observed: Observed, level: float) -> Spikes:
    n, p, seen = observed.n, observed.p, observed.values.size
    unit = observed.trace / p
    values = _completed(observed) / unit

    count, white = white_count(values, n, p, level)
    miss = _white_miss(values[count:], n - count, p - count, seen - count) if count < seen else np.inf
    white = bool(white and miss <= usual_miss(values.size))
    distance: float | None = miss / (values.size - count)
    doubts: tuple[str, ...] = ()
    if not white:
        count = gap_count(values, seen, level) if seen > FOLLOWERS or observed.is_whole() else min(count, seen)
        distance = fitted(values[count:][::-1], n - count, p - count).distance if observed.is_whole() else None
        doubts = tuple(_doubts(observed, values, count))

    sizes, overlaps = sizes_and_overlaps(values, count, n)
    return Spikes(
        count=count,
        sizes=frozen(unit * sizes),
        overlaps=frozen(overlaps),
        eigenvalues=frozen(observed.values[::-1][:count]),
        noise_variance=float(unit * (values[count:].sum() + np.sum(values[:count] - sizes)) / (p - count)),
        white=white,
        distance=distance,
        level=level,
        warnings=observed.warnings + doubts,
    )


def _white_law(n: int, p: int) -> Law:
    """Of white noise's positive eigenvalues, over their mean."""
    return MarchenkoPastur(min(n, p) / max(n, p))


def _white_values(n: int, p: int, ranks: Array) -> Array:
    """At ranks that count from 0 at the largest."""
    return _white_law(n, p).ppf(1 - (ranks + 0.5) / min(n, p))


def _completed(observed: Observed) -> Array:
    """Largest first. Eigenvalues that were not given have white noise's shape, and the rest of the trace."""
    values = observed.values[::-1]
    if observed.is_whole():
        return values
    rest = _white_values(observed.n, observed.p, np.arange(values.size, min(observed.n, observed.p)))
    share = max(observed.trace - values.sum(), np.finfo(float).eps * observed.trace) / rest.sum()
    return np.append(values, np.minimum(share * rest, values[-1]))


def _white_miss(noise: Array, n: int, p: int, seen: int) -> float:
    return rank_miss(noise.size * _white_law(n, p).sf(noise[:seen] / noise.mean()))


def _doubts(observed: Observed, values: Array, count: int) -> Iterator[str]:
    """About noise that is not white."""
    noise = values[count : observed.values.size]
    if noise.size <= FOLLOWERS - (count > 0):
        remedy = "See the population's whole spectrum" if observed.is_whole() else "Give more eigenvalues"
        yield (
            "These eigenvalues are not white noise plus a few spikes, and they are too few to test against other "
            f"noise, so the count of spikes is uncertain. {remedy}."
        )
        return
    last = min(FOLLOWERS, int(_TOP_SHARE * values.size)) - 1
    white_first, white_last = _white_values(observed.n - count, observed.p - count, np.array([0, last]))
    is_spread = noise[0] / noise[last] > _SPREAD * white_first / white_last
    if is_spread or steepening(noise) > (_TAIL_UNDER_SPIKES if count else _TAIL):
        yield (
            "The spectrum is not noise plus spikes: its largest eigenvalues trail off without an edge, as in a power "
            "law. So the count of spikes does not tell signal from noise. Use the population's spectrum or its "
            "effective dimension, and standardise the columns if their units differ."
        )
