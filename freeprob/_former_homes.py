"""A pickle names a class by its module. These modules have moved, and stand-ins keep users' pickles readable."""

import sys
from functools import partial
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

_NEW_HOMES = {
    "freeprob._models": "freeprob.models",
    "freeprob._models.activations": "freeprob.models._activations",
    "freeprob._models.ridge": "freeprob.models._ridge",
    "freeprob._roots": "freeprob._shared.roots",
    "freeprob._simulation": "freeprob._montecarlo",
    "freeprob._simulation.runner": "freeprob._montecarlo.simulation",
    "freeprob._verification": "freeprob._montecarlo",
    "freeprob._verification.freeness": "freeprob._freeness.verdict",
    "freeprob._verification.verdict": "freeprob._montecarlo.verdict",
}


def register() -> None:
    for former, home in _NEW_HOMES.items():
        stand_in = ModuleType(former)
        vars(stand_in).update(__path__=[], __getattr__=partial(_forwarded, home))
        sys.modules[former] = stand_in


def _forwarded(home: str, name: str) -> Any:
    if name.startswith("__"):  # tools that scan sys.modules must not set off imports
        raise AttributeError(name)
    return resolve_name(f"{home}:{name}")
