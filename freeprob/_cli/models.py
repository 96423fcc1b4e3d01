"""`freeprob verify --model`, for attention, Jacobians and ridge regression."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

import freeprob as fp
from freeprob._checks import positive
from freeprob._cli.flags import Counts, Maybe, Numbers, Switch
from freeprob._cli.output import checked_plot, print_json
from freeprob._cli.spectrum import SpectrumFlags


@dataclass(frozen=True)
class _Model:
    model: Literal["attention", "jacobian", "ridge"]
    """The prediction to test."""
    seed: int = 0
    """It alone fixes the draws."""
    level: float = 0.01
    """The greatest chance that a true prediction fails."""
    sizes: Counts = ()
    """At least three matrix sizes, in place of those that the model needs."""
    trials: Maybe[int] = None
    """The number of trials at the largest size."""
    memory_gib: float = 2.0
    """The budget for working arrays."""
    json: Switch = False
    """Print JSON in place of the table."""
    plot: Maybe[Path] = None
    """Save a figure to this file: .png, .pdf or .svg."""

    def verdict(self, **options: Any) -> Any:
        raise NotImplementedError

    def run(self) -> int:
        checked_plot(self.plot)
        memory, sizes = positive("--memory-gib", self.memory_gib) * 2**30, self.sizes or None
        verdict = self.verdict(seed=self.seed, level=self.level, sizes=sizes, trials=self.trials, memory=memory)
        if self.json:
            fields = {name: getattr(verdict, name) for name in ("quantity", "passed", "pvalue", "level", "sizes")}
            rows = {
                name: getattr(verdict, name) for name in ("prediction", "extrapolated", "error", "tolerance", "bias")
            }
            print_json("verify", {"model": self.model, "seed": self.seed} | fields, verdict.parameters | rows)
        else:
            print(verdict)
        if self.plot:
            verdict.plot(self.plot)
        return 0 if verdict.passed else 1


@dataclass(frozen=True)
class _Attention(_Model):
    """Test the law of attention's squared singular values against real softmax matrices.

    Example: freeprob verify --model attention --beta 0.5 --ratio 2
    """

    beta: float = 0.5
    """The inverse temperature. The sizes needed grow like exp(4β²)."""
    ratio: float = 1
    """Tokens over the length of a key."""

    def verdict(self, **options: Any) -> Any:
        return fp.verify_attention(self.beta, self.ratio, **options)


@dataclass(frozen=True)
class _Jacobian(_Model):
    """Test the law of a wide network's Jacobian against real networks.

    Example: freeprob verify --model jacobian --depth 4 --activation tanh --weights gaussian
    """

    depth: int = 3
    """The number of layers."""
    activation: Literal["linear", "relu", "hard-tanh", "tanh"] = "relu"
    """The nonlinearity."""
    weights: Literal["orthogonal", "gaussian"] = "orthogonal"
    """Their law."""
    variance: Maybe[float] = None
    """The variance of a layer's input at the fixed point. The default is 1."""
    weight_variance: Maybe[float] = None
    """The default is the critical one."""
    bias_variance: Maybe[float] = None
    """In place of --variance, which then follows from it. With --weight-variance alone it is 0."""

    def verdict(self, **options: Any) -> Any:
        options |= {name: getattr(self, name) for name in ("variance", "weight_variance", "bias_variance")}
        return fp.verify_jacobian(self.depth, self.activation, self.weights, **options)


@dataclass(frozen=True)
class _Ridge(SpectrumFlags, _Model):
    """Test the risk of ridge regression against fitted regressions. The law or file gives the covariance.

    Example: freeprob verify --model ridge --law uniform 0.1 2 --ratio 0.5 2 --ridge 0 0.1
    """

    ratio: Numbers = (0.5, 2)
    """Features over samples. The default is 0.5 2."""
    ridge: Numbers = (0.1,)
    """Ridges, each of which meets every ratio. The default is 0.1."""
    signal: float = 1
    """The squared length of the true coefficients."""
    noise: float = 1
    """The variance of the noise."""

    def verdict(self, **options: Any) -> Any:
        spectrum = self.spectrum()
        law = spectrum.law / (spectrum.p or 1)  # a data file gives XXᵀ, which is p times the covariance
        return fp.verify_ridge_risk(
            law, self.ratio, np.c_[list(self.ridge)], signal=self.signal, noise=self.noise, **options
        )


MODELS = {"attention": _Attention, "jacobian": _Jacobian, "ridge": _Ridge}
