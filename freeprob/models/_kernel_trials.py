"""A real network at initialisation, and its kernels."""

import math

import jax
import jax.numpy as jnp

from freeprob._matrices.random import gaussian, haar
from freeprob._matrices.routes import Route, matmul
from freeprob.models._activations import Function


def trial(
    key: jax.Array,
    *,
    route: Route,
    rows: jax.Array,
    standardisation: jax.Array,
    widths: tuple[int, ...],
    function: Function,
    tangent: bool,
    rotate: bool,
) -> jax.Array:
    """With `rotate`, `rows` holds singular values, whose vectors are drawn at random."""
    input_key, network_key = jax.random.split(key)
    if rotate:
        rows = haar(input_key[None], len(rows), float, route)[0] * rows
        rows /= jnp.linalg.norm(rows, axis=1, keepdims=True)
    mean, deviation = standardisation
    weights = drawn_weights(network_key, rows.shape[1], widths)
    kernel = sampled_kernel(weights, rows, lambda x: (function(x) - mean) / deviation, tangent)
    return jnp.maximum(jnp.linalg.eigvalsh(kernel), 0)


def drawn_weights(key: jax.Array, features: int, widths: tuple[int, ...]) -> list[jax.Array]:
    """A matrix for each layer, which multiplies rows from the right, and then the output's signs."""
    *keys, last = jax.random.split(key, len(widths) + 1)
    shapes = zip((features, *widths), widths, strict=False)
    matrices = [gaussian(key, shape, float) for key, shape in zip(keys, shapes, strict=True)]
    return [*matrices, jax.random.rademacher(last, widths[-1:], matrices[0].dtype)]


def sampled_kernel(weights: list[jax.Array], rows: jax.Array, sigma: Function, tangent: bool) -> jax.Array:
    """A layer's gradient is the outer product of its input and of what flows back, so its Gram matrix factorises."""
    *matrices, output = weights
    features = [rows]
    slopes = []
    for matrix in matrices:
        sums = matmul(features[-1], matrix)
        values, slope = jax.jvp(jax.vmap(jax.vmap(sigma)), (sums,), (jnp.ones_like(sums),))
        features.append(values / math.sqrt(matrix.shape[1]))
        slopes.append(slope / math.sqrt(matrix.shape[1]))
    kernel = matmul(features[-1], features[-1].T)
    if tangent:
        back = output
        for matrix, slope, below in zip(matrices[::-1], slopes[::-1], features[-2::-1], strict=True):
            back = back * slope
            kernel += matmul(back, back.T) * matmul(below, below.T)
            back = matmul(back, matrix.T)
    return kernel
