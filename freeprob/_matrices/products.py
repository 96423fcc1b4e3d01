"""Sums and powers whose lengths are traced, so that a new length costs no compilation."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from freeprob._matrices.routes import matmul

_UNROLLED = 4  # up to this many matrices, adding them one by one is faster than a reduction


def sum_of_draws(draw: Callable[[Array], Array], key: Array, count: Array, block: int, zero: Array) -> Array:
    """The sum of `count` matrices, drawn a block of keys at a time. Matrix k has the key `fold_in(key, k)`."""

    def add_block(index: Array, total: Array) -> Array:
        numbers = index * block + jnp.arange(block)
        keys = jax.vmap(partial(jax.random.fold_in, key))(numbers)
        matrices = jnp.where((numbers < count)[:, None, None], draw(keys), 0)
        return total + (sum(matrices) if block <= _UNROLLED else matrices.sum(axis=0))

    return lax.fori_loop(0, -(-count // block), add_block, zero)


class _Squaring(NamedTuple):
    """The result is square^power @ product throughout."""

    square: Array
    power: Array
    product: Array


def power_times(matrix: Array, power: Array, data: Array) -> Array:
    """matrix^power @ data for a power of at least 1, by repeated squaring."""

    def halve(state: _Squaring) -> _Squaring:
        square, power, product = state
        product = lax.cond(power % 2 == 1, lambda: matmul(square, product), lambda: product)
        return _Squaring(square=matmul(square, square), power=power // 2, product=product)

    last = lax.while_loop(lambda state: state.power > 1, halve, _Squaring(square=matrix, power=power, product=data))
    return matmul(last.square, last.product)
