"""Words evaluated on matrices."""

from collections.abc import Iterable
from concurrent.futures import Executor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from freeprob._checks import Array, choice, count, frozen, unwrap
from freeprob._progress import progress_bar
from freeprob._simulation.ensembles import batch_map, matmul, sample
from freeprob._simulation.runner import DEFAULT_MEMORY, MAX_COUNT, Estimate, plan, run_trials
from freeprob._words import ENSEMBLES, Word


def evaluate_words(generators: Any, words: Any, columns: int | None = None) -> jax.Array:
    """λ(w), the product of the matrices that w spells, as an array of shape (..., d, columns).

    It works under `jit` and `vmap`, with `columns` static.

    Args:
        generators: Orthogonal or unitary matrices, of shape (n, d, d). An inverse is the conjugate transpose.
        words: A word, a list of words, or an integer array with letters on its last axis, where 0 is padding.
            Traced letters beyond ±n cannot be refused, and give NaN.
        columns: Compute only that many leading columns, at that share of the cost.

    >>> import freeprob as fp, jax
    >>> u = fp.sample_generators(jax.random.key(0), n=2, d=64)
    >>> fp.evaluate_words(u, fp.positive_words(2, 8), columns=4).shape
    (256, 64, 4)
    """
    generators, letters = jnp.asarray(generators), _letters(words)
    if generators.ndim != 3 or generators.shape[1] != generators.shape[2]:
        raise ValueError(f"generators must have the shape (n, d, d), got {generators.shape}; use vmap for a batch")
    n, d, _ = generators.shape
    if not isinstance(letters, jax.core.Tracer) and (largest := int(np.abs(letters).max(initial=0))) > n:
        raise ValueError(f"a word uses generator {largest}, but only {n} were given")
    return _evaluate(generators, letters, d if columns is None else count("columns", columns, 1, d))


def word_gram(generators: Any, words: Any) -> jax.Array:
    """The matrix of ⟨λ(v), λ(w)⟩ = Tr[λ(v)ᴴλ(w)]/d over a list of words. For free generators it tends to I.

    >>> import freeprob as fp, jax
    >>> gram = fp.word_gram(fp.sample_generators(jax.random.key(0), n=2, d=256), fp.cayley_ball(2, 2))
    >>> bool(abs(gram - jax.numpy.eye(17)).max() < 0.03)
    True
    """
    matrices = evaluate_words(generators, words)
    flat = matrices.reshape(-1, matrices.shape[-1] ** 2)
    return matmul(flat.conj(), flat.T) / matrices.shape[-1]


def simulate_expected_trace(
    word: Any,
    d: int,
    ensemble: str = "orthogonal",
    *,
    trials: int = 1000,
    seed: int = 0,
    memory: float = DEFAULT_MEMORY,
    progress: bool = True,
    executor: Executor | None = None,
) -> Estimate:
    """Estimate `expected_trace` from the real part of Tr λ(word)/d. A list of words gives arrays, from shared draws.

    >>> import freeprob as fp
    >>> estimate = fp.simulate_expected_trace("abAB", 3, trials=4000)
    >>> abs(estimate.mean - 1 / 9) < 3 * estimate.stderr
    True
    """
    letters, d, trials = np.asarray(_letters(word)), count("d", d), count("trials", trials, 2, MAX_COUNT)
    seed = count("seed", seed, 0)
    used = np.union1d(np.abs(letters), [0, 1])  # so that a high number costs no unused generators
    letters, n = np.sign(letters) * np.searchsorted(used, np.abs(letters)), used.size - 1
    matrix_bytes = (16 if choice("ensemble", ensemble, ENSEMBLES) == "unitary" else 8) * d * d
    trial_bytes = matrix_bytes * (8 * n + 4 * int(np.prod(letters.shape[:-1])))
    cuts = plan(d, trials, 1, trial_bytes, matrix_bytes, memory, executor)
    with progress_bar("Simulating", trials, progress) as advance:
        draw = partial(_traces, letters=letters, n=n, d=d, ensemble=ensemble)
        mean, stderr = run_trials(draw, np.asarray, trials, (seed, d), cuts, advance)
    return Estimate(unwrap(frozen(mean)), unwrap(frozen(stderr)), d, trials)


def _letters(words: Any) -> Any:
    if isinstance(words, jax.Array | np.ndarray) and jnp.issubdtype(words.dtype, jnp.integer) and words.ndim:
        return words
    words = list(words) if isinstance(words, Iterable) and not isinstance(words, str) else words
    if not isinstance(words, list) or not all(isinstance(word, Word | Iterable) for word in words):
        return np.array(Word(words).letters, int)
    rows = [Word(word).letters for word in words]
    length = max(map(len, rows), default=0)
    return np.array([row + (0,) * (length - len(row)) for row in rows], int).reshape(len(rows), length)


@partial(jax.jit, static_argnums=2)
def _evaluate(generators: jax.Array, letters: jax.Array, columns: int) -> jax.Array:
    n, d, _ = generators.shape
    dtype = jnp.result_type(generators, float)
    identity = jnp.eye(d, dtype=dtype)
    table = jnp.concatenate([generators[::-1].conj().mT, identity[None], generators])  # letter k is row n + k
    rows = jnp.moveaxis(jnp.where(jnp.abs(letters) <= n, letters.astype(int) + n, 2 * n + 1), -1, 0)
    if not len(rows):
        return jnp.broadcast_to(identity[:, :columns], (*letters.shape[:-1], d, columns))

    def prepend(product: jax.Array, row: jax.Array) -> tuple[jax.Array, None]:
        return matmul(jnp.take(table, row, axis=0), product), None

    return lax.scan(prepend, jnp.take(table[..., :columns], rows[-1], axis=0), rows[:-1], reverse=True)[0]


@partial(jax.jit, static_argnames=("n", "d", "ensemble"))
def _traces(key: jax.Array, numbers: Array, letters: Any, n: int, d: int, ensemble: str) -> jax.Array:
    def trial(number: jax.Array) -> jax.Array:
        keys = jax.random.split(jax.random.fold_in(key, number), n)
        generators = sample(keys, d, ensemble, jnp.complex128 if ensemble == "unitary" else jnp.float64)
        return jnp.trace(_evaluate(generators, letters, d), axis1=-2, axis2=-1).real / d

    return batch_map(trial, jnp.asarray(numbers))
