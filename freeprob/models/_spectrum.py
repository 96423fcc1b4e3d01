"""Matrices in free position, for any expression made of free sums, products, powers, mixtures and functions."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from freeprob._convolution.expression import Expression, holds_expression
from freeprob._convolution.operations import FussCatalan, free_add, free_add_power, free_multiply, free_multiply_power
from freeprob._convolution.products import Multiplicative
from freeprob._measures.affine import Affine
from freeprob._measures.convert import LawLike, as_law
from freeprob._measures.discrete import exactly
from freeprob._measures.image import Image
from freeprob._measures.law import Law
from freeprob._measures.maps import Map
from freeprob._measures.mixture import Mixture, mixture
from freeprob._measures.typed import Applied, Joined, Mapped, Power, Step
from freeprob._montecarlo.experiment import Experiment, doublings, spectral_footprint
from freeprob._montecarlo.jobs import Job
from freeprob._montecarlo.model import Model, built_in
from freeprob.models._rounding import exact_size, quantiles

if TYPE_CHECKING:
    import jax

    from freeprob._matrices.routes import Route
    from freeprob._montecarlo.devices import Batch

EXAMPLE = {"law": FussCatalan(2)}
_WHOLE = 1 + 1e-12  # a power within this factor of a whole number is that number
_ON_KERNEL = 1e-13  # as a share of the scale: how far a solver may put an eigenvalue from an atom at 0
_LEAST_SIZE = 32
_MOST_EXACT_SIZE = 128  # up to which a verdict prefers a smallest size that rounds no mass


def spectrum(law: LawLike) -> Model:
    """The law of a free convolution, against the eigenvalues of the d×d matrices that it describes.
    Of the named laws, only Fuss–Catalan is a convolution.

    A basic law becomes a diagonal matrix of its d mid-quantiles. A free sum is A + UBUᵀ and a free product is
    √B·UAUᵀ·√B, with U Haar orthogonal. The trials follow the expression as it was typed, and solve no equation. A
    basic law alone gives matrices that are not random, so it gets no verdict.

    Args:
        law: A result of free sums, products and powers, perhaps mixed or put through functions.

    >>> import freeprob as fp
    >>> model = fp.models.spectrum(fp.free_add([-1, 1], [-1, 1]))
    >>> fp.simulate(model, d=200, trials=3).eigenvalues.var().round(1).item()
    2.0
    """
    law = as_law(law, "law")
    return built_in(repr(law), experiment(law, AS_TYPED))


def experiment(law: Law, reading: "_Reading") -> Experiment:
    matrices = cache(partial(_matrices, reading, law))

    def least_sizes(sizes: list[int] | None) -> list[int]:
        if not holds_expression(law):
            raise ValueError(f"{law!r} holds no free convolution, so its matrices are not random and test nothing")
        exact = math.lcm(*(exact_size(leaf, _MOST_EXACT_SIZE) or 1 for leaf in _leaves(reading, law)))
        return doublings(exact * math.ceil(_LEAST_SIZE / exact) if exact <= _MOST_EXACT_SIZE else _LEAST_SIZE)

    return Experiment(
        jobs=lambda d: [Job(d=d, draw=matrices(d).draw)],
        footprint=lambda d: spectral_footprint(d * _growth(reading, law)),
        limit=lambda: law,
        rounded=lambda d: matrices(d).law,
        least_sizes=least_sizes,
        remedy=lambda: "pass larger sizes, or a larger width to verify_law",
    )


class _Matrices(NamedTuple):
    law: Law  # what is really simulated, once spectra and block sizes are rounded
    draw: Callable[["Batch"], Any]  # a spectrum for each trial


class _Reading(NamedTuple):
    """How an expression becomes matrices."""

    last_step: Callable[[Law], Step | None]  # None for a basic law or a mixture
    product: Callable[[Sequence[Law]], Callable[..., Any]]  # for these factors, the trial that multiplies two

    def parts(self, law: Law) -> Sequence[Law]:
        if step := self.last_step(law):
            return step.terms
        return law._laws if isinstance(law, Mixture) and holds_expression(law) else ()

    def join(self, step: Joined | Power) -> Callable[..., Any]:
        return self.product(step.terms) if step.multiply else _sum


def _simplified_step(law: Law) -> Step | None:
    if isinstance(law, Affine) and holds_expression(law):
        return Mapped((law._law,), law._scale, law._shift)
    if isinstance(law, Image) and holds_expression(law):
        return Applied((law._law,), law._function)
    if not isinstance(law, Expression):
        return None
    multiply = isinstance(law._operation, Multiplicative)
    power = law._operation.power
    return Joined(law._terms, multiply) if power == 1 else Power((law._terms[0],), multiply, power)


def _any_product(factors: Sequence[Law]) -> Callable[..., Any]:
    return _positive_product if all(factor._hull()[0] >= 0 for factor in factors) else _signed_product


AS_TYPED = _Reading(last_step=lambda law: law._typed or _simplified_step(law), product=_any_product)
SIMPLIFIED = _Reading(last_step=_simplified_step, product=lambda factors: _product)  # as `sample_eigenvalues` draws


def _leaves(reading: _Reading, law: Law) -> list[Law]:
    return [leaf for part in reading.parts(law) for leaf in _leaves(reading, part)] or [law]


def _split_power(step: Power) -> tuple[int, float]:
    """A power as a number of copies, times a stretch below 2 that a corner of a larger matrix supplies."""
    copies = math.floor(step.power * _WHOLE)
    if step.multiply and step.power > copies * _WHOLE:
        raise ValueError(
            f"no matrix model is known for a fractional multiplicative power, as {step.power!r} of {step.terms[0]!r}"
        )
    return copies, step.power / copies


def _growth(reading: _Reading, law: Law) -> float:
    """The size of the largest matrix that is drawn, over d."""
    step = reading.last_step(law)
    stretch = _split_power(step)[1] if isinstance(step, Power) else 1
    return stretch * max((_growth(reading, part) for part in reading.parts(law)), default=1)


def _matrices(reading: _Reading, law: Law, d: int) -> _Matrices:
    """Each step is compiled on its own, so that all expressions at one size share their code."""
    match step := reading.last_step(law):
        case Mapped():
            return _mapped(_matrices(reading, step.terms[0], d), step.scale, step.shift)
        case Applied():
            return _applied(_matrices(reading, step.terms[0], d), step.function, step.terms[0])
        case Joined():
            return _joined(reading, step, d)
        case Power():
            return _power(reading, step, d)
    if isinstance(law, Mixture) and reading.parts(law):
        return _blocks(reading, law, d)
    values = quantiles(law, d)
    return _Matrices(law=exactly(values), draw=lambda batch: np.tile(values, (len(batch.numbers), 1)))


def _mapped(part: _Matrices, scale: float, shift: float) -> _Matrices:
    draw = part.draw
    return _Matrices(law=scale * part.law + shift, draw=lambda batch: scale * draw(batch) + shift)


def _applied(part: _Matrices, function: Map, law: Law) -> _Matrices:
    """A root magnifies rounding at 0, so that is removed first."""
    low, high = law.support()
    noise = _ON_KERNEL * max(-low, high) * law._atom_mass(np.zeros(1)).any()
    part_draw = part.draw

    @np.errstate(all="ignore")
    def draw(batch: "Batch") -> Any:
        values = np.asarray(part_draw(batch))
        values = np.where((np.abs(values) < noise) | ((values < 0) & (low >= 0)), 0, values)
        return function.bounded(values.ravel()).reshape(values.shape)

    with np.errstate(all="ignore"):
        return _Matrices(law=part.law._image(function), draw=draw)


def _blocks(reading: _Reading, law: Mixture, d: int) -> _Matrices:
    sizes = np.diff(np.round(d * np.cumsum(law._shares)).astype(int), prepend=0)
    blocks = [_matrices(reading, part, size) for part, size in zip(law._laws, sizes.tolist(), strict=True) if size]
    draws = [block.draw for block in blocks]

    def draw(batch: "Batch") -> "jax.Array":
        import jax.numpy as jnp

        return jnp.concatenate([block(batch.branch(k)) for k, block in enumerate(draws)], axis=1)

    return _Matrices(law=mixture([block.law for block in blocks], sizes[sizes > 0]), draw=draw)


def _joined(reading: _Reading, step: Joined, d: int) -> _Matrices:
    laws, draws = zip(*(_matrices(reading, term, d) for term in step.terms), strict=True)
    join = reading.join(step)

    def draw(batch: "Batch") -> Any:
        total = draws[0](batch.branch(0))
        for k, term in enumerate(draws[1:], start=1):
            turn = batch if k == 1 else batch.branch(len(draws) + k)
            total = turn.map(join, total, term(batch.branch(k)))
        return total

    return _Matrices(law=(free_multiply if step.multiply else free_add)(*laws), draw=draw)


def _power(reading: _Reading, step: Power, d: int) -> _Matrices:
    """Copies are joined by doubling. The rest of an additive power is a compression (Nica and Speicher)."""
    copies, stretch = _split_power(step)
    size = round(stretch * d)
    term_law, draw_term = _matrices(reading, step.terms[0], size)
    join = reading.join(step)

    def draw(batch: "Batch") -> Any:
        turns = iter(batch.split(2 * copies.bit_length()))
        total = base = draw_term(next(turns))
        for bit in f"{copies:b}"[1:]:
            total = next(turns).map(join, total, total)
            if bit == "1":
                total = next(turns).map(join, total, base)
        return next(turns).map(_corner, total, rows=d) * (size / d) if size > d else total

    law = (free_multiply_power if step.multiply else free_add_power)(term_law, copies * size / d)
    return _Matrices(law=law, draw=draw)


def _rotated(key: "jax.Array", values: "jax.Array", rows: int, route: "Route") -> "jax.Array":
    from freeprob._matrices.random import haar
    from freeprob._matrices.routes import matmul

    rotation = haar(key[None], values.size, values.dtype, route)[0, :rows]
    return matmul(rotation * values, rotation.T)


def _sum(key: "jax.Array", a: "jax.Array", b: "jax.Array", *, route: "Route") -> "jax.Array":
    import jax.numpy as jnp

    return jnp.linalg.eigvalsh(_rotated(key, a, a.size, route) + jnp.diag(b))


def _root(values: "jax.Array") -> "jax.Array":
    return values.clip(0) ** 0.5  # what is below 0 is rounding


def _product(key: "jax.Array", a: "jax.Array", b: "jax.Array", *, route: "Route") -> "jax.Array":
    """For b ≥ 0."""
    import jax.numpy as jnp

    return jnp.linalg.eigvalsh(_root(b)[:, None] * _rotated(key, a, a.size, route) * _root(b))


def _positive_product(key: "jax.Array", a: "jax.Array", b: "jax.Array", *, route: "Route") -> "jax.Array":
    """For a, b ≥ 0. Singular values resolve twice as many decades as eigenvalues."""
    from freeprob._matrices.decompositions import singular_values
    from freeprob._matrices.random import haar

    return singular_values(_root(b)[:, None] * haar(key[None], a.size, a.dtype, route)[0] * _root(a), route) ** 2


def _signed_product(key: "jax.Array", a: "jax.Array", b: "jax.Array", *, route: "Route") -> "jax.Array":
    """One factor has a single sign, and its values show which."""
    import jax.numpy as jnp

    def overlap(values: "jax.Array") -> "jax.Array":
        return jnp.minimum(values.max(), -values.min()) / abs(values).max()

    mixed, plain = jnp.where(overlap(b) > overlap(a), jnp.stack([b, a]), jnp.stack([a, b]))
    sign = jnp.sign(plain.sum())
    return _product(key, sign * mixed, sign * plain, route=route)


def _corner(key: "jax.Array", values: "jax.Array", *, route: "Route", rows: int) -> "jax.Array":
    import jax.numpy as jnp

    return jnp.linalg.eigvalsh(_rotated(key, values, rows, route))
