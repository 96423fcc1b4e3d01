"""Random generators: Haar orthogonal, Haar unitary and permutation matrices."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from freeprob._checks import choice, count, whole
from freeprob._words import ENSEMBLES

MAX_HAAR_ENTRIES = 2**31

# Anything less lets an NVIDIA GPU round float32 factors to TF32's 10 bits.
matmul = partial(jnp.matmul, precision=lax.Precision.HIGHEST)


def batch_map(function: Callable[[Any], Array], batch: Any) -> Array:
    """Apply a function along the first axis: all at once on an accelerator, one by one on a CPU.

    On a CPU that keeps each matrix in cache. It also avoids a deadlock in jaxlib 0.10, where concurrent
    batched LAPACK calls wait for the thread pool that they occupy.
    """
    return lax.platform_dependent(batch, cpu=partial(lax.map, function), default=jax.vmap(function))


def gaussian(key: Array, shape: tuple[int, ...], dtype: Any) -> Array:
    """Standard normals, always drawn in float32, so that a key gives the same values in any precision."""
    if jnp.issubdtype(dtype, jnp.complexfloating):
        real, imaginary = jax.random.normal(key, (2, *shape), jnp.float32)
        return lax.complex(real, imaginary).astype(dtype) * math.sqrt(0.5)
    return jax.random.normal(key, shape, jnp.float32).astype(dtype)


def _reflections(normals: Array) -> Array:
    """The Haar matrix made of d Householder reflections (Stewart, 1980), from ⌈d/2⌉×(d + 1) normals.

    Reflection i sends a Gaussian vector x of length d − i to the axis, along w = x + phase(x₀)|x|e₀. With
    the w as the rows of W, the product is I − WᴴT⁻¹W, where T is the lower triangle of WWᴴ with its
    diagonal halved. Undoing the phases makes it Haar.
    """
    d = normals.shape[1] - 1
    # Row i of the normals holds rows i and d − 1 − i of the triangle.
    x = jnp.triu(jnp.concatenate([normals[:, 1:], normals[: d // 2][::-1, ::-1][:, 1:]]))
    gram, lead, identity = matmul(x, x.conj().T), jnp.diagonal(x), jnp.eye(d, dtype=x.dtype)
    phase = jnp.where(lead == 0, 1, jnp.sign(lead))
    shift = phase * jnp.sqrt(jnp.diagonal(gram).real)
    w = x + identity * shift
    triangle = (gram + x * shift.conj()).conj().T
    solved = lax.linalg.triangular_solve(triangle, w.conj().T, left_side=False, lower=True)
    return phase[:, None] * (matmul(solved, w) - identity)


def _permutations(keys: Array, d: int) -> Array:
    if d > 32:
        return jax.vmap(lambda key: jax.random.permutation(key, d))(keys)
    # The ranks of random numbers. A few are compared in pairs much faster than XLA sorts them.
    draws, places = jax.vmap(lambda key: jax.random.bits(key, (d,), jnp.uint32), out_axes=1)(keys), np.c_[:d]

    def count_one(k: Array, ranks: Array) -> Array:
        return ranks + jnp.where(k < places, draws[k] <= draws, draws[k] < draws)

    return lax.fori_loop(0, d, count_one, jnp.zeros(draws.shape, jnp.int32)).T


def sample(keys: Array, d: int, ensemble: str, dtype: Any) -> Array:
    """One d×d matrix for each of a 1-D array of keys. `dtype` is complex for the unitary ensemble."""
    if ensemble == "permutation":
        return jax.nn.one_hot(_permutations(keys, d), d, dtype=dtype)
    normals = jax.vmap(lambda key: gaussian(key, ((d + 1) // 2 * (d + 1),), dtype))(keys)
    return batch_map(lambda flat: _reflections(flat.reshape(-1, d + 1)), normals)


def haar_orthogonal(key: Array, d: int, shape: int | tuple[int, ...] = (), *, dtype: Any = float) -> Array:
    """Independent Haar-distributed matrices on O(d), as a JAX array of shape (*shape, d, d).

    It works under `jit` and `vmap`. The default dtype is JAX's default float, and one key gives the same
    matrices, to rounding, in float32 and float64.

    >>> import jax
    >>> u = haar_orthogonal(jax.random.key(0), 4, (3,))
    >>> u.shape, bool(abs(u @ u.mT - jax.numpy.eye(4)).max() < 1e-2)
    ((3, 4, 4), True)
    """
    return _checked_sample(key, d, shape, "orthogonal", dtype)


def sample_generators(key: Array, n: int, d: int, ensemble: str = "orthogonal", *, dtype: Any = float) -> Array:
    """n independent "orthogonal" or "unitary" Haar matrices, or "permutation" matrices, in the shape (n, d, d).

    It is like `haar_orthogonal`. Unitary matrices have the complex type of the real `dtype`.

    >>> import jax
    >>> sample_generators(jax.random.key(0), 2, 3, "permutation").sum(axis=1).tolist()
    [[1.0, 1.0, 1.0], [1.0, 1.0, 1.0]]
    """
    return _checked_sample(key, d, count("n", n), choice("ensemble", ensemble, ENSEMBLES), dtype)


def _checked_sample(key: Array, d: int, shape: int | tuple[int, ...], ensemble: str, dtype: Any) -> Array:
    if not isinstance(key, jax.Array | np.ndarray):
        raise TypeError(f"key must be a JAX key, such as jax.random.key(0), got {key!r}")
    d, shape = count("d", d), tuple(whole("shape", shape, 0).ravel().tolist())
    if math.prod(shape) * d * d > MAX_HAAR_ENTRIES:
        raise ValueError(f"shape {shape} at d = {d} is over {MAX_HAAR_ENTRIES:,} entries; draw fewer at a time")
    dtype = jax.dtypes.canonicalize_dtype(dtype)
    if dtype not in (np.float32, np.float64):
        raise TypeError(f"dtype must be float32 or float64, got {dtype}")
    return _sample(key, d, shape, ensemble, np.result_type(dtype, np.complex64) if ensemble == "unitary" else dtype)


@partial(jax.jit, static_argnums=(1, 2, 3, 4))
def _sample(key: Array, d: int, shape: tuple[int, ...], ensemble: str, dtype: Any) -> Array:
    return sample(jax.random.split(key, math.prod(shape)), d, ensemble, dtype).reshape(*shape, d, d)
