"""Seeds and generators, as users give them."""

from typing import Any

import numpy as np

from freeprob._shared.checks import count


def numpy_generator(rng: Any) -> np.random.Generator:
    """From None, a seed, a NumPy generator or a JAX key."""
    if type(rng).__module__.startswith("jax"):
        import jax

        typed = jax.dtypes.issubdtype(rng.dtype, jax.dtypes.prng_key)
        rng = np.asarray(jax.random.key_data(rng) if typed else rng).tolist()
    try:
        return np.random.default_rng(rng)
    except TypeError:
        raise TypeError(f"rng must be a whole number from 0 up, a NumPy generator or a JAX key, got {rng!r}") from None


def checked_seed(seed: Any) -> int:
    try:
        return count("seed", seed, 0)
    except TypeError:
        raise TypeError(
            f"seed must be a whole number, so that a run can be repeated, got {type(seed).__name__}; for fresh draws, "
            "pass seed=numpy.random.default_rng().integers(2**32)"
        ) from None
