"""Batches of pytrees."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax


def layout(tree: Any) -> Any:
    """The tree with each leaf's type and shape in its place, such as "float32[4]"."""
    return jax.tree.map(lambda leaf: f"{leaf.dtype}{list(leaf.shape)}", jax.eval_shape(lambda same: same, tree))


def select(where: Array, chosen: Any, other: Any) -> Any:
    """Rows of the first pytree where `where` holds, and of the second elsewhere."""
    return jax.tree.map(lambda a, b: jnp.where(where.reshape(-1, *[1] * (a.ndim - 1)), a, b), chosen, other)


def renewed(where: Array, draw: Callable[[], Any], old: Any) -> Any:
    """`select(where, draw(), old)`. A CPU skips a draw that no row needs. A GPU would wait for the host to decide."""

    def always() -> Any:
        return select(where, draw(), old)

    return lax.platform_dependent(cpu=lambda: lax.cond(_anywhere(where), always, lambda: old), default=always)


@jax.custom_batching.custom_vmap
def _anywhere(where: Array) -> Array:
    """Under vmap, in any seed. With an answer for each seed, a branch would run both of its arms."""
    return where.any()


_anywhere.def_vmap(lambda size, batched, where: (_anywhere(where), False))


def together(function: Callable[..., Any]) -> Callable[[list[Any]], list[Any]]:
    """Compile a function for a list of argument tuples, which it takes as one batch."""

    @jax.jit
    def batched(calls: list[Any]) -> list[Any]:
        if len(calls) == 1:  # so that a single run keeps its rounding
            return [function(*calls[0])]
        results = jax.vmap(function)(*jax.tree.map(lambda *leaves: jnp.stack(leaves), *calls))
        return [rows_of(results, row) for row in range(len(calls))]

    return batched


def rows_of(tree: Any, rows: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[rows], tree)
