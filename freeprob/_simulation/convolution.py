"""Matrices in free position, for any expression made of free sums, products, powers, mixtures and affine maps."""

import math
from concurrent.futures import Executor
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from freeprob._checks import Array, count, positive, single
from freeprob._convolution.equations import Expression, holds_expression, parts_of
from freeprob._convolution.operations import free_add, free_add_power, free_multiply, free_multiply_power
from freeprob._measures.affine import Affine
from freeprob._measures.convert import as_law
from freeprob._measures.discrete import Discrete
from freeprob._measures.law import Law
from freeprob._measures.mixture import Mixture, mixture
from freeprob._progress import progress_bar
from freeprob._simulation.ensembles import batch_map, matmul, sample
from freeprob._simulation.runner import DEFAULT_MEMORY, MAX_COUNT, Draw, Plan, each_chunk, plan
from freeprob._simulation.spectra import quantiles


class MatrixModel(NamedTuple):
    law: Law  # what is really simulated, once spectra and block sizes are rounded
    draw: Draw  # from a key and the numbers of some trials, a spectrum for each


def sample_eigenvalues(
    mu: Any,
    d: int,
    *,
    trials: int = 1,
    seed: int = 0,
    memory: float = DEFAULT_MEMORY,
    progress: bool = True,
    executor: Executor | None = None,
) -> Array:
    """The sorted eigenvalues of random d×d matrices that follow the expression `mu`, with a row for each trial.

    A basic law becomes a diagonal matrix of its d mid-quantiles. A free sum is A + UBUᵀ and a free product is
    √B·UAUᵀ·√B, with U Haar orthogonal. No free convolution is solved. The keywords are those of
    `simulate_effective_dimension`.

    >>> import freeprob as fp
    >>> values = fp.sample_eigenvalues(fp.free_add([-1, 1], [-1, 1]), d=200, trials=3)
    >>> values.shape, values.var().round(1).item()
    ((3, 200), 2.0)
    """
    law, d = as_law(mu, "mu"), count("d", d)
    plan_for(growth(law), d, 1, memory, executor)  # refuses a size before any quantile is taken
    return collect_spectra(matrix_model(law, d).draw, d, growth(law), trials, seed, memory, progress, executor)


def collect_spectra(
    draw: Draw, d: int, stretch: float, trials: int, seed: int, memory: float, progress: bool, executor: Executor | None
) -> Array:
    trials = count("trials", trials, 1, MAX_COUNT)
    seed, memory = count("seed", seed, 0), single("memory", positive("memory", memory))
    if 8 * d * trials > memory / 2:
        raise ValueError(f"{trials:,} trials of {d:,} eigenvalues need over half of memory = {memory:.3g} bytes")
    cuts, result, done = plan_for(stretch, d, trials, memory - 8 * d * trials, executor), np.empty((trials, d)), 0
    with progress_bar("Sampling", trials, progress) as advance:
        for rows in each_chunk(draw, np.sort, trials, (seed, d), cuts):
            result[done : (done := done + len(rows))] = rows
            advance(len(rows))
    return result


def plan_for(stretch: float, d: int, trials: int, memory: float, executor: Executor | None) -> Plan:
    largest = math.ceil(d * stretch)
    return plan(largest, trials, 1, 64 * largest**2, 48 * largest**2, memory, executor)


def _split_power(law: Expression) -> tuple[int, float]:
    """A power as a number of copies, times a stretch below 2 that a corner of a larger matrix supplies."""
    copies = math.floor(law._power * (1 + 1e-12))
    if law._multiply and law._power > copies * (1 + 1e-12):
        raise ValueError(f"no matrix model is known for a fractional multiplicative power, as in {law!r}")
    return copies, law._power / copies


def growth(law: Law) -> float:
    """The size of the largest matrix in the model, over d."""
    stretch = _split_power(law)[1] if isinstance(law, Expression) else 1
    return stretch * max(map(growth, parts_of(law)), default=1)


def matrix_model(law: Law, d: int) -> MatrixModel:
    if not holds_expression(law):
        values = quantiles(law, d)
        return MatrixModel(Discrete(values), lambda _, numbers: np.tile(values, (len(numbers), 1)))
    if isinstance(law, Affine):
        part, scale, shift = matrix_model(law._law, d), law._scale, law._shift
        return MatrixModel(scale * part.law + shift, lambda *trials: scale * part.draw(*trials) + shift)
    if isinstance(law, Mixture):
        sizes = np.diff(np.round(d * np.cumsum(law._shares)).astype(int), prepend=0)
        blocks = [matrix_model(part, size) for part, size in zip(law._laws, sizes.tolist(), strict=True) if size]
        return MatrixModel(
            mixture([block.law for block in blocks], sizes[sizes > 0]),
            lambda *trials: np.concatenate(_independent(blocks, *trials), axis=1),
        )
    assert isinstance(law, Expression)
    if law._power != 1:
        return _power_model(law, d)
    pair = [matrix_model(term, d) for term in law._terms]
    return MatrixModel(
        (free_multiply if law._multiply else free_add)(*(term.law for term in pair)),
        lambda key, numbers: np.asarray(_join(key, numbers, *_independent(pair, key, numbers), law._multiply)),
    )


def _independent(models: list[MatrixModel], key: jax.Array, numbers: Array) -> list[Array]:
    # Trials take the numbers up to MAX_COUNT, so the parts take those above.
    return [model.draw(jax.random.fold_in(key, MAX_COUNT + 1 + k), numbers) for k, model in enumerate(models)]


def _power_model(law: Expression, d: int) -> MatrixModel:
    """Copies are joined by doubling. The rest of an additive power is a compression (Nica and Speicher)."""
    copies, stretch = _split_power(law)
    size = round(stretch * d)
    term = matrix_model(law._terms[0], size)

    def draw(key: jax.Array, numbers: Array) -> Array:
        keys = iter(jax.random.split(key, 2 * copies.bit_length()))
        total = base = term.draw(next(keys), numbers)
        for bit in f"{copies:b}"[1:]:
            total = _join(next(keys), numbers, total, total, law._multiply)
            if bit == "1":
                total = _join(next(keys), numbers, total, base, law._multiply)
        return np.asarray(_corner(next(keys), numbers, total, d) if size > d else total) * (size / d)

    return MatrixModel((free_multiply_power if law._multiply else free_add_power)(term.law, copies * size / d), draw)


def _rotated(key: jax.Array, number: jax.Array, values: jax.Array, rows: int) -> jax.Array:
    rotation = sample(jax.random.fold_in(key, number)[None], values.size, "orthogonal", values.dtype)[0, :rows]
    return matmul(rotation * values, rotation.T)


@partial(jax.jit, static_argnums=4)
def _join(key: jax.Array, numbers: Array, first: Any, second: Any, multiply: bool) -> Any:
    def trial(inputs: Any) -> jax.Array:
        number, a, b = inputs
        matrix, root = _rotated(key, number, a, a.size), jnp.sqrt(jnp.maximum(b, 0))  # b < 0 is rounding
        return jnp.linalg.eigvalsh(root[:, None] * matrix * root if multiply else matrix + jnp.diag(b))

    return batch_map(trial, (numbers, first, second))


@partial(jax.jit, static_argnums=3)
def _corner(key: jax.Array, numbers: Array, values: Any, rows: int) -> Any:
    return batch_map(lambda pair: jnp.linalg.eigvalsh(_rotated(key, pair[0], pair[1], rows)), (numbers, values))
