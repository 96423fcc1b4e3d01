"""An expression as it was typed, before any simplification. Simulations follow it, so that they test that too."""

from copy import copy
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from freeprob._measures.law import Law
    from freeprob._measures.maps import Map

MOST_STEPS = 50  # past so many operations the record starts again, so that a long loop builds no deep chain


class Mapped(NamedTuple):
    terms: tuple["Law"]
    scale: float
    shift: float


class Joined(NamedTuple):
    terms: tuple["Law", ...]
    multiply: bool


class Power(NamedTuple):
    terms: tuple["Law"]
    multiply: bool
    power: float


class Applied(NamedTuple):
    terms: tuple["Law"]
    function: "Map"


Step = Mapped | Joined | Power | Applied


def recorded(law: "Law", step: Step) -> "Law":
    """A copy of the law that remembers its last step."""
    steps = 1 + sum(term._steps for term in step.terms)
    if steps > MOST_STEPS:
        return law
    # Such a power has no matrices, but may add up to a whole one, so nothing is recorded on top of it.
    fractional = isinstance(step, Power) and step.multiply and step.power % 1
    result = copy(law)
    result._set(_typed=None if fractional else step, _steps=MOST_STEPS if fractional else steps)
    return result
