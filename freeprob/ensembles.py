"""Families of random generators. Wherever `ensemble=` is taken, it is one of these, its name, or your own."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from freeprob._shared.checks import choice, described

if TYPE_CHECKING:
    from jax import Array

    from freeprob._matrices.routes import Route

__all__ = ["Ensemble", "orthogonal", "permutation", "unitary"]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A family of random d×d matrices, from which generators are drawn independently.

    Attributes:
        name: What tables and messages call it.
        draw: `draw(key, d, dtype)` returns one matrix, in pure JAX. `dtype` is the real type to compute in, and the
            matrix may be real or complex. Where a word has an inverse, the conjugate transpose stands for it.

    >>> import freeprob as fp, jax
    >>> signs = Ensemble("signs", lambda key, d, dtype: jax.numpy.diag(jax.random.rademacher(key, (d,), dtype)))
    >>> fp.simulate_expected_trace("abAB", 8, signs).mean  # they commute, so they are not free
    1.0
    """

    name: str
    draw: Callable[["Array", int, Any], "Array"] = field(repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not callable(self.draw):
            raise TypeError(
                f"Ensemble takes a name and a function draw(key, d, dtype), got {self.name!r}, {self.draw!r}"
            )

    def _is_invariant(self) -> bool:
        """Whether it is known to be free from every fixed matrix, as Haar matrices are."""
        return False

    def _untraced(self) -> "Ensemble":
        """A copy that JAX has not seen: a variable that `draw` reads may have changed since it was last traced."""
        return replace(self)

    def _dtype(self, d: int, real: Any) -> np.dtype:
        """The type of its matrices, when they are computed in a real type."""
        import jax

        with jax.enable_x64(True):
            return jax.eval_shape(lambda: self._checked_draw(d, real, jax.random.key(0))).dtype

    def _many(self, keys: "Array", d: int, real: Any, route: "Route") -> "Array":
        """A matrix for each of a 1-D array of keys."""
        from freeprob._matrices.routes import each
        from freeprob._matrices.tracing import FROZEN_RANDOMNESS, ignores_key, varies

        draw = partial(self._checked_draw, d, real)
        if ignores_key(draw) and varies(draw):
            raise ValueError(f"the ensemble {self.name!r} {FROZEN_RANDOMNESS}; draw with jax.random")
        return each(route, draw, keys)

    def _checked_draw(self, d: int, real: Any, key: "Array") -> "Array":
        import jax.numpy as jnp

        try:
            matrix = jnp.asarray(self.draw(key, d, real))
        except Exception as error:
            raise ValueError(
                f"the ensemble {self.name!r} could not be traced at d = {d}: {described(error)}. "
                "Its draw(key, d, dtype) must be pure JAX"
            ) from error
        if matrix.shape != (d, d):
            raise ValueError(f"the ensemble {self.name!r} must draw a {d}×{d} matrix at d = {d}, got {matrix.shape}")
        return matrix.astype(_complex(real) if jnp.iscomplexobj(matrix) else real)


@dataclass(frozen=True, repr=False)
class _Uniform(Ensemble):
    """The uniform law on a group. Its matrices are drawn many at a time."""

    draw: Any = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "draw", self._one)

    def __repr__(self) -> str:
        return f"ensembles.{self.name}"

    def __reduce__(self) -> str:
        return self.name

    def _one(self, key: "Array", d: int, dtype: Any = float) -> "Array":
        import jax

        from freeprob._matrices.routes import on_any

        return self._many(key[None], d, jax.dtypes.canonicalize_dtype(dtype), on_any)[0]

    def _untraced(self) -> Ensemble:
        return self

    def _is_invariant(self) -> bool:
        return self.name != "permutation"

    def _dtype(self, d: int, real: Any) -> np.dtype:
        return _complex(real) if self.name == "unitary" else np.dtype(real)

    def _many(self, keys: "Array", d: int, real: Any, route: "Route") -> "Array":
        from freeprob._matrices.random import haar, permutations

        if self.name == "permutation":
            return permutations(keys, d, real)
        return haar(keys, d, self._dtype(d, real), route)


def _complex(real: Any) -> np.dtype:
    return np.result_type(real, np.complex64)


orthogonal: Ensemble = _Uniform("orthogonal")
"""Haar matrices on O(d)."""
unitary: Ensemble = _Uniform("unitary")
"""Haar matrices on U(d)."""
permutation: Ensemble = _Uniform("permutation")
"""Uniform permutation matrices."""

_NAMED = {ensemble.name: ensemble for ensemble in (orthogonal, unitary, permutation)}


def _as_ensemble(value: "Ensemble | str") -> Ensemble:
    if isinstance(value, Ensemble):
        return value
    if not isinstance(value, str):
        raise TypeError(f"ensemble must be a name or an ensembles.Ensemble(name, draw), got {value!r}")
    return _NAMED[choice("ensemble", value, _NAMED)]
