"""The choice between code for a CPU and code for an accelerator, as a value.

A route is called as `route(*arguments, cpu=f, default=g)`. The runner knows its device, and so traces one branch.
`on_any` serves code that others trace: it leaves the choice to the compiler.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

Route = Callable[..., Any]

# Anything less lets an NVIDIA GPU round float32 factors to TF32's 10 bits.
matmul = partial(jnp.matmul, precision=lax.Precision.HIGHEST)

on_any: Route = lax.platform_dependent


def on_cpu(*arguments: Any, cpu: Callable[..., Any], default: Callable[..., Any]) -> Any:
    return cpu(*arguments)


def on_accelerator(*arguments: Any, cpu: Callable[..., Any], default: Callable[..., Any]) -> Any:
    return default(*arguments)


def each(route: Route, function: Callable[[Any], Any], batch: Any) -> Any:
    """Apply a function along the first axis: all at once on an accelerator, one by one on a CPU.

    On a CPU that keeps each matrix in cache. It also avoids a deadlock in jaxlib 0.10, where concurrent
    batched LAPACK calls wait for the thread pool that they occupy.
    """
    return route(batch, cpu=partial(lax.map, function), default=jax.vmap(function))
