"""Gaussian, Haar, Hadamard and permutation matrices."""

import math
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from freeprob._matrices.routes import Route, each, matmul, on_cpu

_RANKED_IN_PAIRS = 32  # up to this size, comparing all pairs is much faster than XLA's sort


def gaussian(key: Array, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Standard normals, always drawn in float32, so that a key gives the same values in any precision."""
    size = math.prod(shape)  # a flat draw is faster
    if jnp.issubdtype(dtype, jnp.complexfloating):
        real, imaginary = jax.random.normal(key, (2, size), jnp.float32)
        return lax.complex(real, imaginary).astype(dtype).reshape(shape) * math.sqrt(0.5)
    return jax.random.normal(key, (size,), jnp.float32).astype(dtype).reshape(shape)


def haar(keys: Array, d: int, dtype: DTypeLike, route: Route) -> Array:
    """A Haar matrix for each of a 1-D array of keys: unitary if `dtype` is complex, and otherwise orthogonal.

    It is made of d Householder reflections (Stewart, 1980), from ⌈d/2⌉×(d + 1) normals. Reflection i sends a Gaussian
    vector x of length d − i to the axis, along w = x + phase(x₀)|x|e₀. Undoing the phases makes their product Haar.
    """
    normals = jax.vmap(lambda key: gaussian(key, ((d + 1) // 2 * (d + 1),), dtype))(keys)
    # LAPACK's product cannot batch, and rounds differently. Code that others trace, such as training, keeps the other.
    multiply = _by_lapack if route is on_cpu else _by_products
    return each(route, lambda flat: multiply(_triangle(flat.reshape(-1, d + 1))), normals)


def _triangle(normals: Array) -> Array:
    """The vectors x, as rows that start on the diagonal. Row i of the normals holds rows i and d − 1 − i."""
    d = normals.shape[1] - 1
    return jnp.triu(jnp.concatenate([normals[:, 1:], normals[: d // 2][::-1, ::-1][:, 1:]]))


def _by_lapack(x: Array) -> Array:
    """It takes a quarter of the arithmetic of `_by_products`."""
    lead = jnp.diagonal(x)
    phase = jnp.where(lead == 0, 1, jnp.sign(lead))
    length = jnp.linalg.norm(x, axis=1)
    scaled = x / (lead + phase * length)[:, None]  # w/w₀, off the diagonal
    product = lax.linalg.householder_product(scaled.conj().T, (1 + jnp.abs(lead) / length).astype(x.dtype))
    return -phase[:, None] * product.conj().T


def _by_products(x: Array) -> Array:
    """With the w as the rows of W, it is I − WᴴT⁻¹W, where T is the lower triangle of WWᴴ with its diagonal halved."""
    identity = jnp.eye(len(x), dtype=x.dtype)
    gram = matmul(x, x.conj().T)
    lead = jnp.diagonal(x)
    phase = jnp.where(lead == 0, 1, jnp.sign(lead))
    shift = phase * jnp.sqrt(jnp.diagonal(gram).real)
    w = x + identity * shift
    triangle = (gram + x * shift.conj()).conj().T
    solved = lax.linalg.triangular_solve(triangle, w.conj().T, left_side=False, lower=True)
    return phase[:, None] * (matmul(solved, w) - identity)


def ginibre(keys: Array, d: int, dtype: DTypeLike, route: Route) -> Array:
    """A matrix of N(0, 1/d) entries for each of a 1-D array of keys."""
    return jax.vmap(lambda key: gaussian(key, (d, d), dtype))(keys) / math.sqrt(d)


def hadamard(keys: Array, d: int, dtype: DTypeLike, route: Route, blocks: int) -> Array:
    """HD₁·HD₂⋯ for each of a 1-D array of keys. At the sizes in use, dense products beat the fast transform."""
    sylvester = reduce(jnp.kron, [np.array([[1, 1], [1, -1]], np.int8)] * (d.bit_length() - 1), jnp.ones((1, 1), dtype))
    sylvester /= math.sqrt(d)

    def one(key: Array) -> Array:
        signs = jax.random.rademacher(key, (blocks, d), jnp.int8)
        return reduce(matmul, [sylvester * diagonal for diagonal in signs])

    return each(route, one, keys)


def permutations(keys: Array, d: int, dtype: DTypeLike, route: Route) -> Array:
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
