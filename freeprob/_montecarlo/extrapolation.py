"""From means at several sizes to their limit, its error, and a test of the fit."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtrc

from freeprob._shared.checks import Array

_LAST_DIGITS = 1e-12  # of a mean: a floor on its error, so that a quantity with no randomness does not fail on rounding
_LEAST_WEIGHT = 1e-6  # of a size in the fit, which bounds the condition number
# At the smallest size, a sound series may have a cubic term of this share of its larger fitted one. A bias like
# d^(−2/3), fitted in 1/d, looks like a share above 0.3.
_CUBIC_SHARE = 0.1
_NOISY = 0.25  # the share of an error from which more trials are the way to lower it


class Evidence(NamedTuple):
    """Independent simulations. The arrays have a row for each size, except for the last."""

    sizes: list[int]
    trials: Array
    groups: Array  # of trials, that are independent
    means: Array
    stderrs: Array
    doubts: Array  # a bound on what in each mean is not a power series in 1/d
    precision: Array  # of the type that the trials returned


class Limit(NamedTuple):
    value: Array
    error: Array
    freedom: Array  # the degrees of freedom of that error
    slope: Array
    noisy: Array  # whether the error is mostly sampling noise
    fit_pvalue: Any  # the chance of residuals so large, if the means follow the series


def extrapolate(evidence: Evidence, rate: float) -> Limit:
    """Fit mean(d) = limit + b·h + b₂·h², with h = 1/d to the power `rate`."""
    means = evidence.means
    if len(means) == 1:
        return _as_it_is(evidence)
    steps = (evidence.sizes[0] / np.array(evidence.sizes)) ** rate
    floor = _LAST_DIGITS * np.abs(means).max(axis=0) + 1e-300
    spread = np.hypot(np.hypot(evidence.stderrs, evidence.doubts), floor)
    fit = _fit(steps, means, spread, degree=2)
    # The next term is unknown. Take it to be no larger than the last one that was kept.
    line = _fit(steps[-2:], means[-2:], spread[-2:], degree=1)
    error = np.hypot(fit.noise, np.abs(fit.terms[0] - line.terms[0]))
    sampling = fit.influence * evidence.stderrs
    freedom = _freedom((sampling / fit.noise) ** 2, evidence.groups)
    return Limit(
        value=fit.terms[0],
        error=error,
        freedom=freedom,
        slope=fit.terms[1] * evidence.sizes[0] ** rate,
        noisy=np.hypot.reduce(sampling, axis=0) > _NOISY * error,
        fit_pvalue=np.where(_settles(steps, means), 1, _fit_pvalue(fit, steps, spread, freedom)),
    )


def _as_it_is(evidence: Evidence) -> Limit:
    """One size gives nothing to fit."""
    (mean,) = evidence.means
    error = np.hypot(evidence.stderrs[0], evidence.doubts[0])
    unknown = np.full(mean.shape, np.nan)
    return Limit(
        value=mean, error=error, freedom=evidence.groups[0] - 1, slope=unknown, noisy=np.array(True), fit_pvalue=1
    )


def _freedom(shares: Array, groups: Array) -> Array:
    """Welch and Satterthwaite's, from the independent groups of trials at each size, and at most their sum."""
    return 1 / np.maximum((shares**2 / (groups - 1)).sum(axis=0), 1 / (groups - 1).sum(axis=0))


class _Fit(NamedTuple):
    terms: Array  # the coefficients, from the limit up
    influence: Array  # of each size's mean on the limit
    noise: Array  # the standard error of the limit
    misfit: Array  # the length of the residuals, each over its spread


def _fit(steps: Array, means: Array, spread: Array, degree: int) -> _Fit:
    """A polynomial in the steps, by weighted least squares."""
    spread = np.moveaxis(spread, 0, -1)
    last = means[-1]  # fitting differences keeps the digits that the means share
    differences = np.moveaxis(means - last, 0, -1)
    least = spread.min(axis=-1, keepdims=True)
    weights = np.maximum(least / spread, _LEAST_WEIGHT)
    powers = np.vander(steps, degree + 1, increasing=True)
    influence = np.linalg.pinv(powers * weights[..., None]) * weights[..., None, :]
    terms = np.einsum("...ks,...s->k...", influence, differences)
    residuals = differences - np.einsum("sk,k...->...s", powers, terms)
    terms[0] += last
    return _Fit(
        terms=terms,
        influence=np.moveaxis(influence[..., 0, :], -1, 0),
        noise=np.hypot.reduce(influence[..., 0, :] * spread, axis=-1),
        misfit=np.hypot.reduce(np.abs(residuals) / spread, axis=-1),
    )


@np.errstate(over="ignore")
def _fit_pvalue(fit: _Fit, steps: Array, spread: Array, freedom: Array) -> Any:
    """An F test of the residuals, beyond what a modest cubic term would leave. Three sizes leave none to test."""
    spare = len(steps) - len(fit.terms)
    if not spare:
        return 1
    cubic = np.multiply.outer(steps**3, _CUBIC_SHARE * np.abs(fit.terms[1:]).max(axis=0))
    excess = np.maximum(fit.misfit - _fit(steps, cubic, spread, degree=2).misfit, 0)
    return fdtrc(spare, freedom, excess**2 / spare)


def _settles(steps: Array, means: Array) -> Array:
    """Whether the means level off faster than the series does. The error covers that, however poor the fit."""
    slopes = np.diff(np.moveaxis(means, 0, -1)) / np.diff(steps)
    earlier = slopes[..., :-1]
    later = slopes[..., 1:]
    return np.all(np.abs(2 * later - earlier) <= np.abs(earlier), axis=-1)  # each is between 0 and the one before
