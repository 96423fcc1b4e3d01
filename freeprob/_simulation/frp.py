"""Monte Carlo for the effective dimension under free random projection."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import ArrayLike

from freeprob._checks import Array, choice, count, frozen, unwrap, whole
from freeprob._measures.law import Law
from freeprob._measures.named import FreePoisson
from freeprob._models.frp import checked
from freeprob._progress import progress_bar
from freeprob._simulation.ensembles import batch_map, gaussian, matmul, sample
from freeprob._simulation.runner import DEFAULT_MEMORY, MAX_COUNT, Estimate, Plan, plan, run_trials
from freeprob._simulation.spectra import gaussian_columns, quantiles, realised
from freeprob._words import ENSEMBLES

PRECISIONS = ("float64", "float32")


def simulate_effective_dimension(
    nu: Any,
    n: ArrayLike,
    ell: ArrayLike,
    gamma: ArrayLike,
    *,
    d: int,
    c: ArrayLike = 1,
    trials: int = 128,
    seed: int = 0,
    ensemble: str = "orthogonal",
    precision: str = "float64",
    memory: float = DEFAULT_MEMORY,
    progress: bool = True,
    executor: Executor | None = None,
) -> Estimate:
    """Estimate E Tr[K(K + γ)⁻¹]/(c·d) on d×d matrices, for K = XᵀBᵀBX and B = ((U₁ + … + Uₙ)/√n)ˡ.

    X is Gaussian for `FreePoisson` and `MarchenkoPastur`. For any other law, XXᵀ has its d mid-quantiles
    as eigenvalues. The law fixes p; c only divides the result. One singular value decomposition of BX
    serves every γ. The first four arguments and c are those of `effective_dimension`.

    Args:
        d: The size of the matrices.
        trials: The number of independent draws, at least 2.
        seed: It alone fixes the draws, whatever the memory budget, cores or devices.
        ensemble: The law of the Uᵢ: "orthogonal" or "unitary" (Haar), or "permutation".
        precision: "float64" or "float32". A γ that it cannot resolve raises ValueError.
        memory: The budget for working arrays, in bytes.
        progress: Whether a long run reports on standard error.
        executor: Workers to run the trials, such as a Dask client's `get_executor()`. The result is the same, and
            the memory budget is each task's.

    >>> import freeprob as fp
    >>> estimate = fp.simulate_effective_dimension(fp.FreePoisson(1), 2, 8, 0.01, d=64)
    >>> round(estimate.mean, 2), estimate.stderr < 0.002
    (0.53, True)
    """
    d, trials = count("d", d), count("trials", trials, 2, MAX_COUNT)
    law, n, ell, gamma, c = checked(nu, n, ell, gamma, c)
    options = ensemble, precision, memory, progress, executor
    (mean,), (stderr,) = simulate_sizes(law, n, ell, gamma, [d], np.full((1, *n.shape), trials), seed, *options)
    return Estimate(unwrap(frozen(mean / c)), unwrap(frozen(stderr / c)), d, trials)


def simulate_sizes(
    law: Law,
    n: Array,
    ell: Array,
    gamma: Array,
    sizes: Sequence[int],
    trials: Array,
    seed: int,
    ensemble: str,
    precision: str,
    memory: float,
    progress: bool,
    executor: Executor | None,
) -> tuple[Array, Array]:
    """Means and standard errors of d_eff/d, with a row for each size. The rows are independent."""
    seed = count("seed", seed, 0)
    dtype = np.dtype(choice("precision", precision, PRECISIONS))
    if choice("ensemble", ensemble, ENSEMBLES) == "unitary":
        dtype = np.result_type(dtype, np.complex64)
    whole("n", n, 1, MAX_COUNT)
    pairs = sorted(set(zip(n.ravel().tolist(), ell.ravel().tolist(), strict=True)))

    # Plan every run before starting any, so that a refusal comes at once.
    runs = []
    for row, d in enumerate(sizes):
        trial_bytes = dtype.itemsize * d * (10 * d + 5 * (gaussian_columns(law, d) or d)) + 128 * (gamma.size + 4 * d)
        for pair in pairs:
            draws = int(trials[row, ...][(n == pair[0]) & (ell == pair[1])].max())
            cuts = plan(d, draws, pair[0], trial_bytes, 6 * dtype.itemsize * d * d, memory, executor)
            runs.append((row, d, draws, pair, cuts))
        realised(law, d)

    def cost(d: int, generators: int) -> float:
        return d**2.5 * (generators + 6)

    means, stderrs = np.empty((2, len(sizes), *gamma.shape))
    total = sum(draws * cost(d, pair[0]) for _, d, draws, pair, _ in runs)
    with progress_bar("Simulating", total, progress) as advance:
        for row, d, draws, (generators, length), chunking in runs:
            chosen = (n == generators) & (ell == length)
            draw, unit = _sampler(law, generators, length, d, ensemble, dtype, chunking)
            step = partial(lambda size, each: advance(size * each), each=cost(d, generators))
            measure = partial(_shares, gamma=gamma[chosen], unit=unit, d=d, ell=length, precision=precision)
            (mean, bias), (stderr, _) = run_trials(draw, measure, draws, (seed, d), chunking, step)
            _require_resolved(bias <= stderr / 10 + 16 * np.finfo(dtype).eps * mean, gamma[chosen], length, precision)
            means[row, ...][chosen], stderrs[row, ...][chosen] = mean, stderr
    return means, stderrs


def _sampler(
    law: Law, n: int, ell: int, d: int, ensemble: str, dtype: Any, cuts: Plan
) -> tuple[Callable[[jax.Array, Array], jax.Array], float]:
    """The compiled trials, and the unit in which their squared singular values come."""
    columns, unit = gaussian_columns(law, d), law.support()[1]
    scales = np.sqrt((np.full(1, law.jump / d) if isinstance(law, FreePoisson) else quantiles(law, d)) / unit)
    shapes = {"d": d, "columns": columns, "ensemble": ensemble, "block": cuts.matrices}
    return partial(_singular_values, n=n, ell=ell, scales=scales.astype(dtype), **shapes), unit


@partial(jax.jit, static_argnames=("d", "columns", "ensemble", "block"))
def _singular_values(
    key: jax.Array,
    numbers: Array,
    n: Any,
    ell: Any,
    scales: Any,
    d: int,
    columns: int | None,
    ensemble: str,
    block: int,
) -> jax.Array:
    def trial(number: jax.Array) -> jax.Array:
        generator_key, data_key = jax.random.split(jax.random.fold_in(key, number))
        mixer = _generator_sum(generator_key, n, d, ensemble, scales.dtype, block) / jnp.sqrt(n).astype(scales.dtype)
        projected = _power_times(mixer, ell, _data(data_key, scales, d, columns, ensemble))
        finite = jnp.isfinite(projected)  # LAPACK must not see an overflow
        values = jnp.linalg.svd(jnp.where(finite, projected, 0), compute_uv=False)
        return jnp.where(finite.all(), values, jnp.nan)

    return batch_map(trial, jnp.asarray(numbers))


def _generators(key: jax.Array, numbers: jax.Array, d: int, ensemble: str, dtype: Any) -> jax.Array:
    return sample(jax.vmap(partial(jax.random.fold_in, key))(numbers), d, ensemble, dtype)


def _generator_sum(key: jax.Array, n: Any, d: int, ensemble: str, dtype: Any, block: int) -> jax.Array:
    def add_block(index: jax.Array, total: jax.Array) -> jax.Array:
        numbers = index * block + jnp.arange(block)
        matrices = jnp.where((numbers < n)[:, None, None], _generators(key, numbers, d, ensemble, dtype), 0)
        return total + (sum(matrices) if block <= 4 else matrices.sum(axis=0))

    return lax.fori_loop(0, -(-n // block), add_block, jnp.zeros((d, d), dtype))


def _data(key: jax.Array, scales: jax.Array, d: int, columns: int | None, ensemble: str) -> jax.Array:
    if columns:
        return gaussian(key, (d * columns,), scales.real.dtype).reshape(d, columns) * scales
    if ensemble == "permutation":  # a diagonal matrix is not free from permutations, but a rotated one is
        return sample(key[None], d, "orthogonal", scales.dtype)[0] * scales
    return jnp.diag(scales)


def _power_times(matrix: jax.Array, power: Any, data: jax.Array) -> jax.Array:
    """matrix^power @ data, by repeated squaring. The power is traced, so that it costs no compilation."""

    def halve(state: tuple[Any, ...]) -> tuple[Any, ...]:
        square, left, product = state
        product = lax.cond(left % 2 == 1, lambda: matmul(square, product), lambda: product)
        return matmul(square, square), left // 2, product

    square, _, product = lax.while_loop(lambda state: state[1] > 1, halve, (matrix, power, data))
    return matmul(square, product)


@np.errstate(all="ignore")
def _shares(singular: Array, gamma: Array, unit: float, d: int, ell: int, precision: str) -> Array:
    """For each trial and γ: Σ σ²/(σ² + γ)/d, and how far rounding may have moved it.

    Rounding adds noise of about ε·σ_max to BX. Its first-order effect has mean zero and shows in the
    standard error. What biases the mean is that it lifts each σ² by up to its square.
    """
    squares = singular[:, :, None] ** 2
    noise = ell * (np.finfo(precision).eps * singular[:, :1, None]) ** 2
    result = np.empty((len(singular), 2, gamma.size))
    for start in range(0, gamma.size, 16):
        ridge = gamma[start : start + 16] / unit
        share, most, least = (1 / (1 + ridge / s) for s in (squares, squares + noise, np.maximum(squares - noise, 0)))
        result[:, :, start : start + 16] = np.stack([share, most - least], axis=1).sum(axis=2) / d
    _require_resolved((result[:, 1] <= result[:, 0] / 10).all(axis=0), gamma, ell, precision)  # stop early
    return result


def _require_resolved(resolved: Any, gamma: Array, ell: int, precision: str) -> None:
    if not resolved.all():
        remedy = "use float64" if precision == "float32" else "raise gamma or lower ell"
        raise ValueError(
            f"precision {precision} cannot resolve gamma = {gamma[~resolved].max():g} at ell = {ell}: rounding in "
            f"the largest singular values of BX swamps those near √gamma; {remedy}"
        )
