"""Gaussian, Haar and permutation matrices."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from freeprob._matrices.routes import Route, each, matmul

_RANKED_IN_PAIRS = 32  # up to this size, comparing all pairs is much faster than XLA's sort


def gaussian(key: Array, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Standard normals, always drawn in float32, so that a key gives the same values in any precision."""
    size = math.prod(shape)  # a flat draw is faster
    if jnp.issubdtype(dtype, jnp.complexfloating):
        real, imaginary = jax.random.normal(key, (2, size), jnp.float32)
        return lax.complex(real, imaginary).astype(dtype).reshape(shape) * math.sqrt(0.5)
    return jax.random.normal(key, (size,), jnp.float32).astype(dtype).reshape(shape)


def haar(keys: Array, d: int, dtype: DTypeLike, route: Route) -> Array:
    """A Haar matrix for each of a 1-D array of keys: unitary if `dtype` is complex, and otherwise orthogonal."""
    normals = jax.vmap(lambda key: gaussian(key, ((d + 1) // 2 * (d + 1),), dtype))(keys)
    return each(route, lambda flat: _reflections(flat.reshape(-1, d + 1)), normals)


def _reflections(normals: Array) -> Array:
    """The Haar matrix made of d Householder reflections (Stewart, 1980), from ⌈d/2⌉×(d + 1) normals.

    Reflection i sends a Gaussian vector x of length d − i to the axis, along w = x + phase(x₀)|x|e₀. With
    the w as the rows of W, the product is I − WᴴT⁻¹W, where T is the lower triangle of WWᴴ with its
    diagonal halved. Undoing the phases makes it Haar.
    """
    d = normals.shape[1] - 1
    identity = jnp.eye(d, dtype=normals.dtype)
    # Row i of the normals holds rows i and d − 1 − i of the triangle.
    x = jnp.triu(jnp.concatenate([normals[:, 1:], normals[: d // 2][::-1, ::-1][:, 1:]]))
    gram = matmul(x, x.conj().T)
    lead = jnp.diagonal(x)
    phase = jnp.where(lead == 0, 1, jnp.sign(lead))
    shift = phase * jnp.sqrt(jnp.diagonal(gram).real)
    w = x + identity * shift
    triangle = (gram + x * shift.conj()).conj().T
    solved = lax.linalg.triangular_solve(triangle, w.conj().T, left_side=False, lower=True)
    return phase[:, None] * (matmul(solved, w) - identity)


def permutations(keys: Array, d: int, dtype: Any) -> Array:
    """A uniform permutation matrix for each of a 1-D array of keys."""
    if d > _RANKED_IN_PAIRS:
        images = jax.vmap(lambda key: jax.random.permutation(key, d))(keys)
    else:
        images = _ranks(jax.vmap(lambda key: jax.random.bits(key, (d,), jnp.uint32), out_axes=1)(keys)).T
    return jax.nn.one_hot(images, d, dtype=dtype)


def _ranks(draws: Array) -> Array:
    """Within each column. Of two equal numbers, the earlier has the lower rank."""
    places = np.arange(len(draws))[:, None]

    def count_one(k: Array, ranks: Array) -> Array:
        return ranks + jnp.where(k < places, draws[k] <= draws, draws[k] < draws)

    return lax.fori_loop(0, len(draws), count_one, jnp.zeros(draws.shape, jnp.int32))
