"""A user's JAX sampler: traced once for each size, measured, and run."""

import reprlib
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from freeprob._matrices.routes import Route, on_accelerator
from freeprob._matrices.tracing import FROZEN_RANDOMNESS, ignores_key, varies
from freeprob._montecarlo.devices import Batch, full_precision, root_key
from freeprob._montecarlo.jobs import Footprint
from freeprob._montecarlo.model import Sampler
from freeprob._montecarlo.runner import mistake, require_finite
from freeprob._montecarlo.samplers import Reader, is_hermitian, working_type
from freeprob._shared.checks import Array, described

_RESULT_COPIES = 6  # for the checks on a result, and its eigenvalues
_UNOPTIMISED: dict[str, Any] = {"xla_backend_optimization_level": 0}
_KEPT = 16  # traces: enough for the sizes of a verdict
_DROP_SAMPLER = "drop Sampler and pass a function of (rng, d)"


@lru_cache(_KEPT)
def _traced(sampler: Sampler, d: int) -> Callable[[jax.Array], jax.Array]:
    """The sampler at one size, as a function that replays its trace. Call it under `full_precision`."""

    def drawn(key: jax.Array) -> Any:
        try:
            return sampler.draw(key, d)
        except Exception as error:
            advice = f"If it uses NumPy or branches on its values, {_DROP_SAMPLER}"
            raise mistake(d, 0, f"could not be traced by JAX: {described(error)}. {advice}") from error

    def result(key: jax.Array) -> jax.Array:
        returned = drawn(key)
        try:
            array = jnp.asarray(returned)
        except (TypeError, ValueError) as error:
            raise mistake(d, 0, f"returned {reprlib.repr(returned)}, which is not one array") from error
        return array.astype(working_type(array.dtype))

    replay = jax.closure_convert(result, root_key((0,)))[0]
    if ignores_key(replay) and varies(result):
        raise mistake(d, 0, f"{FROZEN_RANDOMNESS}; {_DROP_SAMPLER}")
    return replay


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
        return values.astype(np.finfo(np.result_type(results.dtype, np.float32)).dtype)
    return reader.read(np.asarray(results), batch.numbers)  # NumPy's eigensolver is the faster one on a CPU


def _trial(key: jax.Array, *, route: Route, sampler: Sampler, d: int) -> jax.Array:
    return _traced(sampler, d)(key)


def _eigenvalues(key: jax.Array, matrix: jax.Array, *, route: Route) -> tuple[jax.Array, jax.Array]:
    matrix = matrix.astype(jnp.promote_types(matrix.dtype, np.float32))
    finite = jnp.isfinite(matrix)
    values = jnp.linalg.eigvalsh(jnp.where(finite, matrix, 0).astype(jnp.promote_types(matrix.dtype, np.float64)))
    return jnp.where(finite.all(), values, jnp.nan), is_hermitian(matrix)
