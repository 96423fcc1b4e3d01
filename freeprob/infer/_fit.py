"""The population that fits a sample's eigenvalues, and how closely it does."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from freeprob._shared.checks import Array
from freeprob.infer._candidates import averaged_quantiles
from freeprob.infer._edge import count_spikes, sources
from freeprob.infer._equations import equations_of
from freeprob.infer._forward import Forward
from freeprob.infer._misfit import rank_miss

_SPIKE_LEVEL = 0.01
_MANY_SAMPLES = 10  # for each feature, from which the sample itself is tried as the population,
_CLEARLY = 2  # and kept if it predicts itself this many times better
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
    population = _matched(_first_estimate(values, n, p), values, n)
    if n > _MANY_SAMPLES * p and _CLEARLY * _error(values, values, n) < _error(population, values, n):
        population = _matched(values, values, n)  # the sample resolves more than the equations' grid does
    forward = Forward(population, n)
    return Fit(
        population=unit * population,
        variances=unit * forward.variances,
        elsewhere=unit * _missed_variance(population, n),
        distance=rank_miss(forward.count_below(values)) / values.size,
        forward=forward,
    )


def _matched(population: Array, values: Array, n: int) -> Array:
    for _ in range(_MATCHING_STEPS):
        population = Forward(population, n).matched_to(values)
    return population / population.mean()


def _error(population: Array, values: Array, n: int) -> float:
    return np.abs(Forward(population, n).eigenvalues - values).sum()


def _first_estimate(values: Array, n: int, p: int) -> Array:
    """Spikes are set aside, since one eigenvalue weighs too little in the equations to be found there."""
    leading = values[::-1]
    count = count_spikes(leading, leading.size, n, p, _SPIKE_LEVEL)[0]
    bulk = values[: values.size - count] * n / (n - count)
    quantiles = averaged_quantiles(equations_of(bulk, n - count, p - count), p - count)
    return np.sort(np.append(quantiles, sources(leading, count, n).sizes))


def _missed_variance(population: Array, n: int) -> float:
    """κ/(c − 1), where Σ t/(t + κ) = n."""
    spare = population.size / n - 1
    if spare <= 0:
        return 0.0
    bounds = np.log(spare * population[[0, -1]] * [0.5, 2])
    return np.exp(brentq(lambda log: np.sum(population / (population + np.exp(log))) - n, *bounds)) / spare
