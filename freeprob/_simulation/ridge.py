"""Ridge regressions, fitted to Gaussian data."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from freeprob._checks import Array, count, frozen, require, unwrap
from freeprob._models.ridge import RidgeRisk, checked_ridge
from freeprob._progress import progress_bar
from freeprob._simulation.ensembles import batch_map, gaussian, matmul
from freeprob._simulation.runner import DEFAULT_MEMORY, MAX_COUNT, Estimate, plan, run_trials
from freeprob._simulation.spectra import quantiles

LEAST_BIAS = 1e-20  # as a share of the signal's variance: below it a fit has only rounding
_TARGETS = 16  # responses fitted to each design


def simulate_ridge_risk(
    covariance: Any,
    ratio: ArrayLike,
    ridge: ArrayLike,
    *,
    d: int,
    signal: ArrayLike = 1,
    noise: ArrayLike = 1,
    trials: int = 128,
    seed: int = 0,
    memory: float = DEFAULT_MEMORY,
    progress: bool = True,
    executor: Executor | None = None,
) -> Estimate:
    """Estimate `ridge_risk` from regressions on d features. `mean` and `stderr` each have its fields.

    The covariance has the law's d mid-quantiles as eigenvalues, and there are d/ratio samples, rounded. The other
    keywords are those of `simulate_effective_dimension`.

    >>> round(simulate_ridge_risk([1], 2, 0, d=100).mean.risk, 1)
    1.5
    """
    law, *arrays = checked_ridge(covariance, ratio, ridge, signal, noise)
    d, trials = count("d", d, 1, 2**16), count("trials", trials, 2, MAX_COUNT)
    with progress_bar("Fitting", trials * np.unique(arrays[0]).size, progress) as advance:
        results = fit_many(quantiles(law, d), arrays, trials, seed, memory, executor, advance)
    mean, stderr = (RidgeRisk(*(unwrap(frozen(part)) for part in parts)) for parts in results)
    return Estimate(mean, stderr, d, trials)


def sample_counts(d: int, ratio: Array) -> Array:
    require("ratio", ratio, np.round(d / ratio) > 0, f"small enough to leave a sample at d = {d}")
    return np.round(d / ratio)


def fit_many(
    spectrum: Array,
    arrays: list[Array],
    trials: int,
    seed: int,
    memory: float,
    executor: Executor | None,
    advance: Callable[[float], None],
) -> Array:
    """The means and then the standard errors, each of bias, variance, degrees of freedom and risk."""
    (ratio, ridge, signal, noise), d, seed = arrays, spectrum.size, count("seed", seed, 0)
    results, runs = np.empty((2, 4, *ratio.shape)), []
    for value in np.unique(ratio):
        chosen, samples = ratio == value, int(sample_counts(d, value))
        size = 64 * (d + _TARGETS) * (samples + _TARGETS) + 64 * int(chosen.sum())
        runs.append((chosen, samples, plan(d, trials, 1, size, 1, memory, executor)))
    for chosen, samples, cuts in runs:
        draw = partial(_fits, spectrum=spectrum, ridges=ridge[chosen], samples=samples)
        measure = partial(_weighted, signal=signal[chosen], noise=noise[chosen])
        results[:, :, chosen] = run_trials(draw, measure, trials, (seed, d, samples), cuts, advance)
    return results


def _weighted(rows: Array, signal: Array, noise: Array) -> Array:
    bias, variance = signal * rows[:, 0], noise * rows[:, 1]
    return np.stack([bias, variance, rows[:, 2], bias + variance], axis=1)


@partial(jax.jit, static_argnames="samples")
def _fits(key: jax.Array, numbers: Array, spectrum: Any, ridges: Any, samples: int) -> jax.Array:
    d = spectrum.size

    def trial(number: jax.Array) -> jax.Array:
        normals = gaussian(jax.random.fold_in(key, number), (samples * d + (samples + d) * _TARGETS,), float)
        x = normals[: samples * d].reshape(samples, d) * jnp.sqrt(spectrum)
        theta, errors = jnp.split(normals[samples * d :].reshape(-1, _TARGETS), [d])
        u, s, vt = jnp.linalg.svd(x, full_matrices=False)
        responses = matmul(u.T, jnp.hstack([matmul(x, theta), errors]))  # without noise, and of noise alone

        def fitted(ridge: jax.Array) -> jax.Array:
            gain = jnp.where(s > 1e-13 * s[0], s / (s * s + samples * ridge), 0)
            miss = matmul(vt.T, gain[:, None] * responses).at[:, :_TARGETS].subtract(theta)
            bias, variance = matmul(spectrum, miss**2).reshape(2, -1).mean(axis=1)
            return jnp.stack(
                [jnp.where(bias > LEAST_BIAS * spectrum.sum(), bias / d, 0), variance, jnp.sum(s * gain) / d]
            )

        return jax.lax.map(fitted, ridges).T

    return batch_map(trial, numbers)
