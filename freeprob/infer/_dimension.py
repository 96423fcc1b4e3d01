"""A population's effective dimension, straight from its sample wherever that can be."""

import numpy as np
from scipy.optimize import brentq

from freeprob._shared.checks import Array
from freeprob.infer._observed import Observed


def dimension_of(eigenvalues: Array, ridge: float) -> float:
    return float(np.sum(eigenvalues / (eigenvalues + ridge)))


def least_ridge(observed: Observed) -> float:
    """The ridge at which the population keeps n dimensions. The sample cannot show more."""
    return 1 / np.mean(1 / observed.values) if observed.p >= observed.n else 0.0


def population_dimension(observed: Observed, estimate: Array, ridge: float) -> float:
    """The estimated eigenvalues serve only below the least ridge."""
    values, n = observed.values, observed.n
    if ridge <= least_ridge(observed):
        return max(dimension_of(estimate, ridge), float(n))
    unused = n - values.size

    def excess(share: float) -> float:
        """Of 1 − D/n over r/ridge, as a share of the latter."""
        return (np.sum(1 / (values / ridge + share)) + (unused and unused / share)) / n - 1

    return dimension_of(values, ridge * brentq(excess, unused / n / 2, 2, xtol=1e-15))
