"""A check on users' JAX functions."""

from collections.abc import Callable
from typing import Any

import jax

FROZEN_RANDOMNESS = (
    "ignores its key but is random, as with NumPy's or SciPy's generators, and JAX would freeze one draw"
)


def ignores_key(function: Callable[[jax.Array], Any]) -> bool:
    trace = jax.make_jaxpr(function)(_any_key()).jaxpr
    return not any(value is trace.invars[0] for step in trace.eqns for value in step.invars)


def varies(function: Callable[[jax.Array], Any]) -> bool:
    """Whether two traces differ. Numbers from outside JAX become constants of the program."""
    return _program(function) != _program(function)


def _program(function: Callable[[jax.Array], Any]) -> str:
    return jax.jit(lambda key: function(key)).lower(_any_key()).as_text()  # a new function, so that it is traced anew


def _any_key() -> Any:
    return jax.eval_shape(lambda: jax.random.key(0, impl="threefry2x32"))
