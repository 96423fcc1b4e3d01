"""Finite data matrices X whose XXᵀ follows a law."""

import numpy as np

from freeprob._measures.discrete import Discrete, exactly
from freeprob._measures.law import Law
from freeprob._measures.named import FreePoisson
from freeprob._shared.checks import Array

MOST_QUANTILES = 2**14


def gaussian_columns(law: Law, d: int) -> int | None:
    """The number p of columns of a Gaussian X, or None if the law is not that of one."""
    return round(law.rate * d) if isinstance(law, FreePoisson) else None


def quantiles(law: Law, d: int) -> Array:
    """d eigenvalues that stand for the law: its own, if its masses are multiples of 1/d."""
    return law.ppf((np.arange(d) + 0.5) / d)


def rounds(law: Law, sizes: Array) -> Array:
    """Whether a size changes the law at all. Past MOST_QUANTILES, a density counts as its own quantiles."""
    if law.intervals() and not isinstance(law, FreePoisson):
        return sizes <= MOST_QUANTILES
    shares = np.array([law.rate]) if isinstance(law, FreePoisson) else law.atoms()[1]
    distinct, places = np.unique(sizes, return_inverse=True)
    counts = np.outer(distinct, np.unique(shares))
    missed = np.abs(counts - counts.round()) > 1e-14 * counts
    return np.take(missed.any(axis=1), places).reshape(sizes.shape)


def realised(law: Law, d: int) -> Law:
    """The law that is really simulated at size d, once p is rounded or quantiles are taken."""
    if isinstance(law, FreePoisson):
        if columns := gaussian_columns(law, d):
            return FreePoisson(columns / d, law.jump)
    elif d > MOST_QUANTILES and not law.intervals():  # the same quantiles, counted and not listed
        locations, masses = law.atoms()
        counts = np.diff(np.floor(d * np.cumsum(masses) + 0.5), prepend=0)
        if locations[counts > 0].any():
            return Discrete(locations, counts)
    elif (values := quantiles(law, d)).any():
        return exactly(values)
    raise ValueError(f"d = {d} is too small for {law!r}, whose non-zero part rounds away; use a larger d")


def exact_size(law: Law, most: int) -> int | None:
    """The least d up to `most` whose multiples need no rounding, if there is one."""
    if isinstance(law, FreePoisson):
        shares = np.array([law.rate])
    elif law.intervals() or (shares := law.atoms()[1]).size > most:
        return None
    sizes = np.arange(1, most + 1)
    counts = np.outer(sizes, shares)
    exact = np.isclose(counts, counts.round(), rtol=1e-9, atol=0).all(axis=1)
    return int(sizes[exact][0]) if exact.any() else None
