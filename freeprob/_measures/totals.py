"""Totals over a law's atoms and its continuous part together: the cdf, the survival function and expectations."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from freeprob._shared.checks import Array, elementwise
from freeprob._shared.progress import each
from freeprob._shared.roots import EPS

if TYPE_CHECKING:
    from freeprob._measures.law import Law

_WHOLE = 1 - 8 * EPS  # what the masses of all parts may sum to


def running_sums(masses: Array) -> Array:
    """From 0 on. Knuth's two-sum recovers the error of each addition, so k of n equal masses sum to k/n."""
    sums = np.append(0, np.cumsum(masses))
    added = np.diff(sums)
    errors = (sums[:-1] - (sums[1:] - added)) + (masses - added)
    return sums + np.append(0, np.cumsum(errors))


def distribution(law: "Law", x: Array) -> Array:
    return _with_atoms(law, x, law._tail(x, upper=False))


def rough_distribution(law: "Law", x: Array) -> Array:
    """The cdf with an absolute error of rounding, which costs less where it is small."""
    return _with_atoms(law, x, law._mass_below(x))


def _with_atoms(law: "Law", x: Array, continuous: Array) -> Array:
    locations, masses = law.atoms()
    passed = np.searchsorted(locations, x, side="right")
    total = running_sums(masses)[passed] + continuous
    whole = (x >= law._hull()[1]) | ((passed == locations.size) & (total >= _WHOLE))
    return np.where(whole, 1.0, np.clip(total, 0, 1))


def survival(law: "Law", x: Array) -> Array:
    locations, masses = law.atoms()
    ahead = locations.size - np.searchsorted(locations, x, side="right")
    total = running_sums(masses[::-1])[ahead] + law._tail(x, upper=True)
    whole = (x < law._hull()[0]) | ((ahead == locations.size) & (total >= _WHOLE))
    return np.where(whole, 1.0, np.clip(total, 0, 1))


def expectation(law: "Law", func: Any, low: float, high: float) -> float:
    def function(x: Array) -> Array:
        values = elementwise("func", func, x)
        if np.any(undefined := np.isnan(values)):
            raise ValueError(f"func must be a number on the law's support, but it is NaN at {x[undefined][0]:.12g}")
        return values

    locations, masses = law.atoms()
    kept = (locations >= low) & (locations <= high)
    parts = each("Integrating", lambda arc: arc.integral(function, low, high), law._arcs)
    return math.fsum(parts) + (float(function(locations[kept]) @ masses[kept]) if kept.any() else 0.0)
