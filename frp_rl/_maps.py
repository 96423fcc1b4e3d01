"""The observation maps: words in training, and what takes their place in a test."""

from typing import get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import freeprob as fp
from freeprob._shared.checks import choice
from frp_rl._config import Config, MapName, name_of

MAX_ENTRIES = 2**29  # in one array
_LEAST_D = 4
_MOST_SHORTENING = 2**24  # entries, which are drawn on the host and compiled into the program


class Maps:
    """Matrices of the shape (keep, length), for observations that are padded or projected down to `length`."""

    def __init__(self, config: Config, longest: int, longest_known: int) -> None:
        self._config = config
        self.d = config.d or max(longest_known, _LEAST_D)
        self.keep = config.keep or self.d
        self.length = min(longest, self.d)
        if self.keep > self.d:
            raise ValueError(f"keep = {self.keep} is larger than d = {self.d}; raise d")
        if config.words * self.d**2 > MAX_ENTRIES:
            raise ValueError(f"{config.words:,} words at d = {self.d} are over {MAX_ENTRIES:,} numbers; lower either")

    def of_words(self, key: Array) -> Array:
        config = self._config
        words = fp.positive_words(config.generators, config.ell)
        return config.sigma * fp.evaluate_words(self._generators(key), words, self.length)[:, : self.keep]

    def _generators(self, key: Array) -> Array:
        n, sampler = self._config.generators, self._config.sampler
        if sampler == "qr":
            return lax.map(lambda x: jnp.linalg.qr(x)[0], jax.random.normal(key, (n, self.d, self.d)))
        generators = fp.sample_generators(key, n, self.d, "orthogonal" if sampler == "haar" else sampler)
        if jnp.iscomplexobj(generators):
            raise TypeError(f"an observation map must be real, but the ensemble {name_of(sampler)!r} is complex")
        return generators

    def for_test(self, name: str, key: Array, count: int) -> Array:
        """`count` Haar maps, or one fixed map, for a single task."""
        length, keep = self.length, self.keep
        scale = self._config.test_sigma or self._config.sigma
        if choice("the map", name, get_args(MapName)) == "haar":
            keys = jax.random.split(key, count)
            return scale * lax.map(lambda one: fp.haar_orthogonal(one, self.d)[:keep, :length], keys)
        if keep < length or (name == "identity" and keep != length):
            need = "" if name == "identity" else "at least "
            raise ValueError(f"the {name} map needs training with keep = {need}{length}, but the agent sees {keep}")
        return jnp.asarray(scale * tiling(keep, length, keep // length if name == "tiling" else 1))[None]


def tiling(rows: int, length: int, copies: int) -> np.ndarray:
    """The map that repeats a vector, keeps its norm, and fills up with zeros."""
    return np.pad(np.tile(np.eye(length), (copies, 1)) / copies**0.5, ((0, rows - copies * length), (0, 0)))


def shortening(length: int, d: int) -> np.ndarray:
    """√(length/d) times d orthonormal columns, which on average keeps a vector's squared norm.

    Stored agents depend on it, so it comes from the one stream of NumPy's that no release will change.
    """
    if length * d > _MOST_SHORTENING:
        raise ValueError(
            f"projecting an observation of length {length:,} down to d = {d} takes over {_MOST_SHORTENING:,} numbers; "
            "lower d, or shorten it in the task"
        )
    q, r = np.linalg.qr(np.random.RandomState(0).standard_normal((length, d)))
    return (q * np.sign(np.diag(r)) * (length / d) ** 0.5).astype(np.float32)
