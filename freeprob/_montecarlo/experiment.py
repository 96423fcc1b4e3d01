"""All that the runner and the verdict need to know of a sampler."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from freeprob._measures.law import Law
from freeprob._montecarlo.jobs import Footprint, Job, Rows
from freeprob._shared.checks import Array

if TYPE_CHECKING:
    import jax

Prediction = Law | Array
DOUBLING = (1, 2, 4, 8)
_DOUBLING_UP_TO = 24  # from a larger smallest size, doubling costs too much
_SPECTRAL_MATRICES = 14  # in float64: the factors, a Haar sampler's six arrays, and the eigensolver's


def usual_effort(least: int) -> int:
    """The error of a spectrum's statistic falls like 1/d, so trials in proportion to 1/d² keep it level."""
    return max(1, 2**14 // least**2)


def usual_multiples(least: int) -> tuple[int, ...]:
    return DOUBLING if least <= _DOUBLING_UP_TO else (1, 2, 3, 4)


def doublings(least: int) -> list[int]:
    """Candidates for the smallest size, where a larger one makes rounding finer."""
    return [least << k for k in range(5)]


def spectral_footprint(size: float) -> Footprint:
    """Of a trial that builds a matrix from a few factors of at most this size, and takes its eigenvalues."""
    return Footprint(trial=_SPECTRAL_MATRICES * 8 * math.ceil(size) ** 2)


class Observed(NamedTuple):
    """What a verdict's simulations showed. Each array has a row for each size, and broadcasts with the others."""

    d: Array
    trials: Array
    means: Array
    reach: Array  # how far a trial strayed from the first


class OneSize(NamedTuple):
    """Of a claim about given data, whose bias cannot be extrapolated away."""

    d: int
    allowance: float  # the relative error that a verdict allows beyond the sampling error


@dataclass(frozen=True, kw_only=True, eq=False)
class Experiment:
    """A user's sampler gives the first three fields. A built-in model knows more, which sharpens its verdict.

    Attributes:
        jobs: At a size d, the jobs that between them fill the prediction. A spectrum has one.
        footprint: At a size d, the most that a trial needs. It is asked first, and allocates nothing.
        shape: Of the numbers that a trial returns, or None for a spectrum.
        parameters: The arguments that tell those numbers apart, each in that shape.
        limit: What the trials tend to, by the model's own theory.
        rounded: At a size d, that limit for the spectra and proportions that are really drawn, once they are whole.
        least_sizes: Candidates for a verdict's smallest size, given the user's `sizes`. It may refuse those.
        multiples: From the smallest size, the multiples of it that are the default sizes.
        effort: From the smallest size, a factor on the default trials: one, or one for each number.
        retries: How often a verdict may raise its default trials, where noise leaves it too loose.
        doubts: A bound on what in each mean is not a power series in 1/d.
        remedy: What to do when rounding is too coarse for a verdict.
        wander: At a size d, how far an eigenvalue strays with the lengths of a few random vectors, as a share of it.
            A narrower probe would not follow a series in 1/d.
        one_size: For a spectrum that can be drawn at one size only.
    """

    jobs: Callable[[int], Sequence[Job]]
    footprint: Callable[[int], Footprint]
    shape: tuple[int, ...] | None = None
    parameters: Mapping[str, Array] = field(default_factory=dict)
    limit: Callable[[], Prediction] | None = None
    rounded: Callable[[int], Prediction] | None = None
    least_sizes: Callable[[list[int] | None], Sequence[int]] = lambda sizes: doublings(32)
    multiples: Callable[[int], Sequence[int]] = usual_multiples
    effort: Callable[[int], Any] = usual_effort
    retries: int = 0
    doubts: Callable[[Observed], Any] = lambda seen: 0.0
    remedy: Callable[[], str] = lambda: "pass larger sizes"
    wander: Callable[[int], float] = lambda d: 0.0
    one_size: OneSize | None = None

    def one_trial(self, key: "jax.Array", d: int) -> "jax.Array":
        """A built-in model's trial as a pure JAX function, for users to build on. What rounding swamps is NaN."""
        import jax.numpy as jnp

        from freeprob._matrices.routes import on_any
        from freeprob._montecarlo.devices import Batch

        def drawn(job: Job) -> "jax.Array":
            result = job.draw(Batch(key=key, numbers=np.zeros(1, np.uint32), route=on_any, matrices=1))
            rows = result if isinstance(result, Rows) else Rows(result)
            return jnp.where(rows.rounding is None or rows.resolved(), rows.values, jnp.nan)[0]

        if self.shape is None:
            return drawn(*self.jobs(d))
        values = jnp.zeros(math.prod(self.shape))
        places = np.arange(values.size).reshape(self.shape)
        for job in self.jobs(d):
            values = values.at[places[job.where]].set(drawn(job))
        return values.reshape(self.shape)
