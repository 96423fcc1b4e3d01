"""Free probability that checks its own predictions.

The names in `__all__`, here and in `freeprob.exact` and `freeprob.testing`, are the public interface. Those that
need JAX, SymPy or matplotlib load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from freeprob._convolution.operations import (
    FussCatalan,
    free_add,
    free_add_power,
    free_compress,
    free_multiply,
    free_multiply_power,
)
from freeprob._measures.convert import as_law
from freeprob._measures.density import from_density
from freeprob._measures.discrete import Discrete, PointMass
from freeprob._measures.jacobi import Arcsine, KestenMcKay, Wachter
from freeprob._measures.law import Law
from freeprob._measures.mixture import mixture
from freeprob._measures.named import FreePoisson, MarchenkoPastur, Semicircle, Uniform
from freeprob._models.frp import effective_dimension, effective_ridge, frp_kernel_law
from freeprob._roots import ConvergenceError

__version__ = "0.1.0"

__all__ = [
    "Arcsine",
    "ConvergenceError",
    "Discrete",
    "Estimate",
    "FreePoisson",
    "FussCatalan",
    "KestenMcKay",
    "Law",
    "MarchenkoPastur",
    "PointMass",
    "Semicircle",
    "Uniform",
    "Verdict",
    "Wachter",
    "as_law",
    "effective_dimension",
    "effective_ridge",
    "free_add",
    "free_add_power",
    "free_compress",
    "free_multiply",
    "free_multiply_power",
    "from_density",
    "frp_kernel_law",
    "haar_orthogonal",
    "mixture",
    "plot_law",
    "sample_eigenvalues",
    "simulate_effective_dimension",
    "verify_effective_dimension",
    "verify_law",
]

_LAZY = {
    "Estimate": "_simulation.runner",
    "Verdict": "_verification.verdict",
    "haar_orthogonal": "_simulation.ensembles",
    "plot_law": "_plots.law",
    "sample_eigenvalues": "_simulation.convolution",
    "simulate_effective_dimension": "_simulation.frp",
    "verify_effective_dimension": "_verification.frp",
    "verify_law": "_verification.convolution",
}

if TYPE_CHECKING:
    from freeprob._plots.law import plot_law
    from freeprob._simulation.convolution import sample_eigenvalues
    from freeprob._simulation.ensembles import haar_orthogonal
    from freeprob._simulation.frp import simulate_effective_dimension
    from freeprob._simulation.runner import Estimate
    from freeprob._verification.convolution import verify_law
    from freeprob._verification.frp import verify_effective_dimension
    from freeprob._verification.verdict import Verdict
else:

    def __getattr__(name: str) -> object:
        if name in ("exact", "testing"):
            return import_module(f"freeprob.{name}")
        if name not in _LAZY:
            raise AttributeError(f"module 'freeprob' has no attribute {name!r}")
        return getattr(import_module(f"freeprob.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
