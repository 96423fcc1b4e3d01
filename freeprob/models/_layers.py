"""What the models of deep networks share: products of layers whose variance drifts, and verdicts that suit a depth."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from freeprob._convolution.simplify import Term, product_of
from freeprob._measures.law import Law
from freeprob._montecarlo.experiment import Experiment, doublings, spectral_footprint, usual_effort
from freeprob._montecarlo.jobs import Job
from freeprob._shared.checks import Array

MOST_KINDS = 190  # of layers with different laws, which leaves a product room for its other terms
MOST_NESTED = 100  # layers whose laws lie one within the other, which Python follows by recursion
_ALIKE = 1e-6  # in log variance. Such layers share the law at their mean, which errs by the square of this
_MOST_DECADES = 50
_SHALLOW_SIZE = 16  # the smallest in a shallow network's verdict, whose sizes then double
_SHALLOW_EFFORT = 8  # enough to catch a scale that is 3% off
_MOST_WANDER = 0.45  # at the smallest size, up to which three terms of the series in 1/d are enough
_WANDERING_EFFORT = 4


def product_of_layers(layer_at: Callable[[float], Law], variances: Array, *others: Term) -> Law:
    """The free product of a law for each variance, and of any other terms."""
    terms: list[Term] = []
    for run in _runs(variances):
        law = layer_at(float(np.exp(np.log(run).mean())) if np.ptp(run) else float(run[0]))
        if not law.mean():
            raise ValueError(f"the activation's slope is 0 everywhere that inputs of variance {run[0]:.3g} reach")
        terms.append(Term(law, run.size))
        if len(terms) > MOST_KINDS:
            raise ValueError(
                f"the variance still changes after {MOST_KINDS} layers, which is the most that are followed; lower "
                "the depth, or choose weights and biases with a fixed point, and start at it"
            )
    require_in_range(sum(power * np.log10(law.mean()) for law, power in terms), variances.size)
    return product_of([*terms, *others])


def require_in_range(decades: float, depth: int) -> None:
    if abs(decades) > _MOST_DECADES:
        factor = 10 ** (decades / depth)
        raise ValueError(f"each layer scales the spectrum by {factor:.3g}, which passes 1e±50 at depth {depth}")


def _runs(variances: Array) -> Iterator[Array]:
    while variances.size:
        apart = np.abs(np.log(variances / variances[0])) > _ALIKE
        length = int(apart.argmax()) if apart.any() else variances.size
        yield variances[:length]
        variances = variances[length:]


def size_for(depth: int) -> int:
    """The smallest in a verdict: four times the depth, in steps of 32."""
    return 32 * math.ceil(depth / 8)


def deep_experiment(law: Law, depth: int, draw_at: Callable[[int], Callable[..., Any]]) -> Experiment:
    """For networks of width d, whose corrections go with depth/d."""
    least = _SHALLOW_SIZE if 4 * depth <= _SHALLOW_SIZE else size_for(depth)
    return Experiment(
        jobs=lambda d: [Job(d=d, draw=draw_at(d))],
        footprint=spectral_footprint,
        limit=lambda: law,
        least_sizes=lambda sizes: doublings(least),
        effort=lambda least: _SHALLOW_EFFORT if least == _SHALLOW_SIZE else usual_effort(least),
    )


def wandering(experiment: Experiment, scatter: float, least: int) -> Experiment:
    """For eigenvalues that scale with squared lengths, whose relative variance is scatter/d."""
    least *= max(1, math.ceil(scatter / _MOST_WANDER**2 / least))
    return replace(
        experiment,
        least_sizes=lambda sizes: doublings(least),
        multiples=lambda least: (1, 2, 3, 4),
        effort=lambda least: _WANDERING_EFFORT,
        wander=lambda d: math.sqrt(scatter / d),
    )
