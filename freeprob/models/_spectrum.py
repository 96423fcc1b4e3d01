"""Matrices in free position, for any expression made of free sums, products, powers, mixtures and affine maps."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from freeprob._convolution.equations import Expression, holds_expression, parts_of
from freeprob._convolution.operations import FussCatalan, free_add, free_add_power, free_multiply, free_multiply_power
from freeprob._measures.affine import Affine
from freeprob._measures.convert import LawLike, as_law
from freeprob._measures.discrete import Discrete
from freeprob._measures.law import Law
from freeprob._measures.mixture import Mixture, mixture
from freeprob._montecarlo.experiment import Experiment, doublings, spectral_footprint
from freeprob._montecarlo.jobs import Job
from freeprob._montecarlo.model import Model, built_in
from freeprob.models._rounding import quantiles

if TYPE_CHECKING:
    import jax

    from freeprob._matrices.routes import Route
    from freeprob._montecarlo.devices import Batch

EXAMPLE = {"law": FussCatalan(2)}
_WHOLE = 1 + 1e-12  # a power within this factor of a whole number is that number


def spectrum(law: LawLike) -> Model:
    """The law of a free convolution, against the eigenvalues of the d×d matrices that it describes.
    Of the named laws, only Fuss–Catalan is a convolution.

    A basic law becomes a diagonal matrix of its d mid-quantiles. A free sum is A + UBUᵀ and a free product is
    √B·UAUᵀ·√B, with U Haar orthogonal. The trials solve no equation. A basic law alone gives matrices that are not
    random, so it gets no verdict.

    Args:
        law: A result of free sums, products and powers, perhaps mixed, scaled or shifted.

    >>> import freeprob as fp
    >>> model = fp.models.spectrum(fp.free_add([-1, 1], [-1, 1]))
    >>> fp.simulate(model, d=200, trials=3).eigenvalues.var().round(1).item()
    2.0
    """
    law = as_law(law, "law")
    matrices = cache(partial(_matrices, law))

    def least_sizes(sizes: list[int] | None) -> list[int]:
        if not holds_expression(law):
            raise ValueError(f"{law!r} holds no free convolution, so its matrices are not random and test nothing")
        return doublings(32)

    experiment = Experiment(
        jobs=lambda d: [Job(d=d, draw=matrices(d).draw)],
        footprint=lambda d: spectral_footprint(d * _growth(law)),
        limit=lambda: law,
        rounded=lambda d: matrices(d).law,
        least_sizes=least_sizes,
        remedy=lambda: "pass larger sizes, or a larger width to verify_law",
    )
    return built_in(repr(law), experiment)


class _Matrices(NamedTuple):
    law: Law  # what is really simulated, once spectra and block sizes are rounded
    draw: Callable[["Batch"], Any]  # a spectrum for each trial


def _split_power(law: Expression) -> tuple[int, float]:
    """A power as a number of copies, times a stretch below 2 that a corner of a larger matrix supplies."""
    copies = math.floor(law._power * _WHOLE)
    if law._multiply and law._power > copies * _WHOLE:
        raise ValueError(f"no matrix model is known for a fractional multiplicative power, as in {law!r}")
    return copies, law._power / copies


def _growth(law: Law) -> float:
    """The size of the largest matrix that is drawn, over d."""
    stretch = _split_power(law)[1] if isinstance(law, Expression) else 1
    return stretch * max(map(_growth, parts_of(law)), default=1)


def _matrices(law: Law, d: int) -> _Matrices:
    """Each step is compiled on its own, so that all expressions at one size share their code."""
    if not holds_expression(law):
        values = quantiles(law, d)
        return _Matrices(law=Discrete(values), draw=lambda batch: np.tile(values, (len(batch.numbers), 1)))
    if isinstance(law, Affine):
        return _affine(_matrices(law._law, d), law._scale, law._shift)
    if isinstance(law, Mixture):
        return _blocks(law, d)
    assert isinstance(law, Expression)
    return _pair(law, d) if law._power == 1 else _power(law, d)


def _affine(part: _Matrices, scale: float, shift: float) -> _Matrices:
    draw = part.draw
    return _Matrices(law=scale * part.law + shift, draw=lambda batch: scale * draw(batch) + shift)


def _blocks(law: Mixture, d: int) -> _Matrices:
    sizes = np.diff(np.round(d * np.cumsum(law._shares)).astype(int), prepend=0)
    blocks = [_matrices(part, size) for part, size in zip(law._laws, sizes.tolist(), strict=True) if size]
    draws = [block.draw for block in blocks]

    def draw(batch: "Batch") -> "jax.Array":
        import jax.numpy as jnp

        return jnp.concatenate(_independent(draws, batch), axis=1)

    return _Matrices(law=mixture([block.law for block in blocks], sizes[sizes > 0]), draw=draw)


def _pair(law: Expression, d: int) -> _Matrices:
    laws, draws = zip(*(_matrices(term, d) for term in law._terms), strict=True)
    multiply = law._multiply
    return _Matrices(
        law=(free_multiply if multiply else free_add)(*laws),
        draw=lambda batch: batch.map(_join, *_independent(draws, batch), multiply=multiply),
    )


def _independent(draws: Any, batch: "Batch") -> list[Any]:
    return [draw(batch.branch(k)) for k, draw in enumerate(draws)]


def _power(law: Expression, d: int) -> _Matrices:
    """Copies are joined by doubling. The rest of an additive power is a compression (Nica and Speicher)."""
    copies, stretch = _split_power(law)
    size = round(stretch * d)
    term_law, draw_term = _matrices(law._terms[0], size)
    multiply = law._multiply

    def draw(batch: "Batch") -> Any:
        steps = iter(batch.split(2 * copies.bit_length()))
        total = base = draw_term(next(steps))
        for bit in f"{copies:b}"[1:]:
            total = next(steps).map(_join, total, total, multiply=multiply)
            if bit == "1":
                total = next(steps).map(_join, total, base, multiply=multiply)
        return next(steps).map(_corner, total, rows=d) * (size / d) if size > d else total

    return _Matrices(law=(free_multiply_power if multiply else free_add_power)(term_law, copies * size / d), draw=draw)


def _rotated(key: "jax.Array", values: "jax.Array", rows: int, route: "Route") -> "jax.Array":
    from freeprob._matrices.random import haar
    from freeprob._matrices.routes import matmul

    rotation = haar(key[None], values.size, values.dtype, route)[0, :rows]
    return matmul(rotation * values, rotation.T)


def _join(key: "jax.Array", a: "jax.Array", b: "jax.Array", *, route: "Route", multiply: bool) -> "jax.Array":
    import jax.numpy as jnp

    matrix = _rotated(key, a, a.size, route)
    root = jnp.sqrt(jnp.maximum(b, 0))  # b < 0 is rounding
    return jnp.linalg.eigvalsh(root[:, None] * matrix * root if multiply else matrix + jnp.diag(b))


def _corner(key: "jax.Array", values: "jax.Array", *, route: "Route", rows: int) -> "jax.Array":
    import jax.numpy as jnp

    return jnp.linalg.eigvalsh(_rotated(key, values, rows, route))
