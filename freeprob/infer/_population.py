"""The population behind a sample."""

from __future__ import annotations  # so that help() shows short names

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from freeprob._convolution.operations import free_multiply
from freeprob._measures.discrete import exactly
from freeprob._measures.law import Law
from freeprob._measures.named import MarchenkoPastur
from freeprob._shared.checks import Array, count, frozen, positive, unwrap
from freeprob.infer._fit import fitted, usual_miss
from freeprob.infer._observed import Observed, observe
from freeprob.infer._warnings import emit

_TOLERATED_DISTANCE = 0.02  # beyond what chance gives


class Population:
    """An estimate of the covariance Σ behind a sample, from `population`.

    Attributes:
        eigenvalues: Those of Σ, one for each feature and largest first. They sum to the sample's trace.
        n: The degrees of freedom that the fit used.
        distance: Kolmogorov's distance between the sample's positive eigenvalues and the law that the fit expects
            of them. A good fit has about 2/min(n, p).
        warnings: What does not fit the model, in words. It is empty if every check passed.
    """

    def __init__(self, observed: Observed) -> None:
        self._observed = observed
        self._fit = fitted(observed.values, observed.n, observed.p)
        self.eigenvalues: Array = frozen(np.pad(self._fit.population[::-1], (0, observed.features - observed.p)))
        self.n: int = observed.n
        self.distance: float = self._fit.distance
        self.warnings: tuple[str, ...] = observed.warnings
        if self.distance > usual_miss(observed.values.size) / observed.values.size + _TOLERATED_DISTANCE:
            self.warnings += (
                f"No population fits these eigenvalues well (Kolmogorov distance {self.distance:.2g}). The model needs "
                f"{self.n:,} independent samples that were not whitened. Check n, and what was done to the data.",
            )

    def __repr__(self) -> str:
        span = f"{self.eigenvalues.size:,} eigenvalues in [{self.eigenvalues[-1]:.4g}, {self.eigenvalues[0]:.4g}]"
        return f"Population(<{span}>, n={self.n}, distance={self.distance:.2g}, warnings={len(self.warnings)})"

    @cached_property
    def law(self) -> Law:
        """The law of `eigenvalues`. It is `ridge_risk`'s covariance, and N·law is `effective_dimension`'s nu."""
        return exactly(self.eigenvalues)

    @cached_property
    def covariance(self) -> Array:
        """The sample's eigenvectors v, each with the estimate of vᵀΣv as its eigenvalue (Ledoit and Péché).

        That is the closest such matrix to Σ. Its spectrum is narrower than `eigenvalues`, since each v mixes Σ's
        directions. It is singular only where the population is, as for a constant or repeated column.
        """
        if self._observed.basis is None:
            raise ValueError("the covariance needs eigenvectors, so give population() the samples")
        return self._observed.basis.matrix(self._fit.variances, self._fit.elsewhere)

    def effective_dimension(self, ridge: ArrayLike) -> Any:
        """Tr[Σ(Σ + ridge)⁻¹]: a number of dimensions, for a ridge in the units of the eigenvalues.

        It is the sample's own Σ λ/(λ + r), at the smaller ridge r = ridge·(1 − result/n). With more features than
        samples, a small ridge has no such r. The result then comes from `eigenvalues`, with a `FitWarning`.
        """
        ridges = positive("ridge", ridge)
        if np.any(ridges < self._least_ridge):
            emit([self._about_small_ridges()])
        return unwrap(np.vectorize(self._dimension, otypes=[float])(ridges))

    def sample_law(self, n: int) -> Law:
        """The law of the eigenvalues of XᵀX/n for n new samples, zeros included: law ⊠ MarchenkoPastur(p/n).

        If the fit had more features than samples, a larger n extrapolates, and gives a `FitWarning`.
        """
        n = count("n", n)
        if self.n < min(n, self._observed.p):
            emit([f"The spectrum at n = {n:,} extrapolates: {self._unseen()}."])
        return free_multiply(self.law, MarchenkoPastur(self.eigenvalues.size / n))

    def _unseen(self) -> str:
        return f"{self.n:,} samples say little about the smallest of {self._observed.p:,} eigenvalues"

    def _about_small_ridges(self) -> str:
        return f"The effective dimension extrapolates at ridges below {self._least_ridge:.3g}: {self._unseen()}."

    @cached_property
    def _least_ridge(self) -> float:
        return 1 / np.mean(1 / self._observed.values) if self._observed.p >= self.n else 0.0

    def _dimension(self, ridge: float) -> float:
        if ridge <= self._least_ridge:
            return max(dimension_of(self._fit.population, ridge), float(self.n))  # which it is at the least ridge
        values = self._observed.values
        unused = self.n - values.size

        def excess(share: float) -> float:
            """Of 1 − D/n over r/ridge, as a share of the latter."""
            return (np.sum(1 / (values / ridge + share)) + (unused and unused / share)) / self.n - 1

        return dimension_of(values, ridge * brentq(excess, unused / self.n / 2, 2, xtol=1e-15))


def dimension_of(eigenvalues: Array, ridge: float) -> float:
    return float(np.sum(eigenvalues / (eigenvalues + ridge)))


def population(
    samples: Any = None,
    centre: bool = True,
    *,
    eigenvalues: ArrayLike | None = None,
    n: int | None = None,
    p: int | None = None,
) -> Population:
    """Estimate the spectrum of the covariance Σ from which independent samples were drawn.

    The eigenvalues of XᵀX/n follow H ⊠ MarchenkoPastur(p/n), where H is the law of Σ's. This undoes that product, for
    any ratio p/n. Data that do not fit the model give a `FitWarning`.

    Args:
        samples: A real matrix X with a sample in each row.
        centre: Whether to subtract each column's mean, which costs one degree of freedom.
        eigenvalues: In place of samples, all eigenvalues of XᵀX/n, in any order.
        n: The degrees of freedom: the number of samples, less 1 for centring and 1 for each other regressor that was
            removed. It is needed with eigenvalues.
        p: The number of features, if the eigenvalues come without their p − n zeros.

    >>> rng = np.random.default_rng(0)
    >>> samples = rng.normal(size=(300, 100)) * np.repeat([1, 2], 50)  # variances 1 and 4
    >>> fit = population(samples)
    >>> fit.eigenvalues[[25, 75]].round(1)
    array([4., 1.])
    >>> round(fit.effective_dimension(1))  # 50·4/5 + 50·1/2
    65
    """
    result = Population(observe(samples, centre, eigenvalues, n, p))
    emit(result.warnings)
    return result
