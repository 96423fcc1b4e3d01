"""The population that fits a sample's eigenvalues, and how closely it does."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from freeprob._shared.checks import Array
from freeprob.infer._candidates import averaged_quantiles
from freeprob.infer._edge import gap_count, sizes_and_overlaps, white_count
from freeprob.infer._equations import equations_of
from freeprob.infer._forward import Forward

_SPIKE_LEVEL = 0.01
_MATCHING_STEPS = 4  # they repair the largest eigenvalues. More would follow the noise


class Fit(NamedTuple):
    population: Array  # p eigenvalues, in increasing order
    variances: Array  # along the sample's eigenvectors
    elsewhere: float  # along each direction that the sample misses
    distance: float
    forward: Forward  # for the population over its mean

    def count_below(self, x: Array) -> Array:
        """The expected number of the sample's positive eigenvalues."""
        return self.forward.count_below(x / self.population.mean())


def fitted(values: Array, n: int, p: int) -> Fit:
    """From the min(n, p) positive eigenvalues, in increasing order."""
    unit = values.sum() / p
    values = values / unit
    population = _first_estimate(values, n, p)
    for _ in range(_MATCHING_STEPS):
        population = Forward(population, n).matched_to(values)
    population /= population.mean()
    forward = Forward(population, n)
    return Fit(
        population=unit * population,
        variances=unit * forward.variances,
        elsewhere=unit * _missed_variance(population, n),
        distance=rank_miss(forward.count_below(values)) / values.size,
        forward=forward,
    )


def _first_estimate(values: Array, n: int, p: int) -> Array:
    """Spikes are set aside, since one eigenvalue weighs too little in the equations to be found there."""
    leading = values[::-1]
    count, white = white_count(leading, n, p, _SPIKE_LEVEL)
    if not white:
        count = gap_count(leading, leading.size, _SPIKE_LEVEL)
    bulk = values[: values.size - count] * n / (n - count)
    quantiles = averaged_quantiles(equations_of(bulk, n - count, p - count), p - count)
    return np.sort(np.append(quantiles, sizes_and_overlaps(leading, count, n)[0]))


def rank_miss(expected_ranks: Array) -> float:
    """The most by which a law miscounts the values below a point, from its count at each of them."""
    return float(np.abs(expected_ranks - np.arange(expected_ranks.size) - 0.5).max() + 0.5)


def usual_miss(size: int) -> float:
    """What `rank_miss` stays below for the right law. Eigenvalues repel, so it grows only as a logarithm."""
    return 1 + np.log(size) / 2


def _missed_variance(population: Array, n: int) -> float:
    """κ/(c − 1), where Σ t/(t + κ) = n."""
    spare = population.size / n - 1
    if spare <= 0:
        return 0.0
    bounds = np.log(spare * population[[0, -1]] * [0.5, 2])
    return np.exp(brentq(lambda log: np.sum(population / (population + np.exp(log))) - n, *bounds)) / spare
