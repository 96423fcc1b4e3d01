"""A user's JAX sampler: traced once for each size, measured, and run."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from freeprob._matrices.routes import Route, on_accelerator
from freeprob._montecarlo.devices import Batch, full_precision, root_key
from freeprob._montecarlo.jobs import Footprint
from freeprob._montecarlo.model import Sampler
from freeprob._montecarlo.runner import mistake, require_finite
from freeprob._montecarlo.samplers import Reader, is_hermitian
from freeprob._shared.checks import Array, described

_RESULT_COPIES = 6  # for the checks on a result, and its eigenvalues
_UNOPTIMISED: dict[str, Any] = {"xla_backend_optimization_level": 0}
_KEPT = 64  # traces, so that another seed or prediction costs none


@lru_cache(_KEPT)
def _traced(sampler: Sampler, d: int) -> Callable[[jax.Array], jax.Array]:
    """The sampler at one size, as a function that replays its trace. Call it under `full_precision`."""

    def result(key: jax.Array) -> jax.Array:
        array = jnp.asarray(sampler.draw(key, d))
        return array.astype(jnp.result_type(array, np.float32) if jnp.issubdtype(array.dtype, jnp.inexact) else float)

    try:
        return jax.closure_convert(result, root_key((0,)))[0]
    except Exception as error:
        raise mistake(
            d,
            0,
            f"could not be traced by JAX: {described(error)}. If it uses NumPy or branches on its values, drop Sampler "
            "and pass a function of (rng, d)",
        ) from error


@lru_cache(_KEPT)
def footprint(sampler: Sampler, d: int) -> Footprint:
    """From the compiler's own account of one trial. That code never runs, so it is not optimised."""
    with full_precision():
        lowered = jax.jit(_traced(sampler, d)).lower(root_key((0,)))
        usage: Any = lowered.compile(_UNOPTIMISED).memory_analysis()
    return Footprint(trial=usage.temp_size_in_bytes + _RESULT_COPIES * usage.output_size_in_bytes)


def draw(sampler: Sampler, reader: Reader, batch: Batch) -> Array:
    try:
        results = batch.map(_trial, sampler=sampler, d=reader.d).block_until_ready()
    except jax.errors.JaxRuntimeError as error:
        raise mistake(reader.d, batch.numbers[0], f"or a later one of its batch raised {described(error)}") from error
    if batch.route is on_accelerator and reader.takes_matrices(results):
        values, hermitian = map(np.asarray, batch.map(_eigenvalues, results))
        require_finite(reader.d, batch.numbers, values)
        reader.require_hermitian(hermitian, batch.numbers)
        return values
    return reader.read(np.asarray(results), batch.numbers)  # NumPy's eigensolver is the faster one on a CPU


def _trial(key: jax.Array, *, route: Route, sampler: Sampler, d: int) -> jax.Array:
    return _traced(sampler, d)(key)


def _eigenvalues(key: jax.Array, matrix: jax.Array, *, route: Route) -> tuple[jax.Array, jax.Array]:
    finite = jnp.isfinite(matrix)
    values = jnp.linalg.eigvalsh(jnp.where(finite, matrix, 0).astype(jnp.promote_types(matrix.dtype, np.float64)))
    return jnp.where(finite.all(), values, jnp.nan), is_hermitian(matrix)
