"""What every `freeprob verify` shares: its flags, and how it reports."""

from dataclasses import dataclass
from typing import Any

import freeprob as fp
from freeprob._shared.checks import positive
from freeprob._shared.flags import Counts, Maybe
from freeprob._shared.output import print_json


@dataclass(frozen=True)
class RandomFlags:
    seed: int = 0
    """It alone fixes the draws."""
    memory_gib: float = 2.0
    """The budget for working arrays."""

    def settings(self) -> dict[str, Any]:
        return {"seed": self.seed, "memory": positive("--memory-gib", self.memory_gib) * 2**30}


@dataclass(frozen=True)
class VerdictFlags(RandomFlags):
    level: float = 0.01
    """The greatest chance that a true prediction fails, over all rows together."""
    sizes: Counts = ()
    """At least three matrix sizes, in place of those that the model needs."""
    trials: Maybe[int] = None
    """The number of trials at the largest size."""

    def verdict_on(self, model: "fp.Model") -> "fp.Verdict":
        return fp.verify(model, sizes=self.sizes or None, trials=self.trials, level=self.level, **self.settings())


def print_verdict(verdict: "fp.Verdict", fields: dict[str, Any], columns: dict[str, Any]) -> None:
    """As JSON, after a command's own fields and columns."""
    whole = {name: getattr(verdict, name) for name in ("quantity", "passed", "conclusive", "pvalue", "level", "sizes")}
    whole["allowance"] = verdict.allowance
    rows = {name: getattr(verdict, name) for name in ("prediction", "extrapolated", "error", "tolerance", "bias")}
    if len(verdict.sizes) == 1:
        rows["bias"] = None
    print_json("verify", fields | whole, columns | rows)
