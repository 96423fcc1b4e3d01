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
from freeprob._models.attention import attention_law
from freeprob._models.frp import effective_dimension, effective_ridge, frp_kernel_law
from freeprob._models.ridge import RidgeRisk, ridge_risk
from freeprob._roots import ConvergenceError
from freeprob._words import Word, cayley_ball, positive_words

__version__ = "0.1.0"

__all__ = [
    "Arcsine",
    "ConvergenceError",
    "Discrete",
    "Estimate",
    "FreePoisson",
    "FreenessVerdict",
    "FussCatalan",
    "KestenMcKay",
    "Law",
    "MarchenkoPastur",
    "PointMass",
    "RidgeRisk",
    "Semicircle",
    "Uniform",
    "Verdict",
    "Wachter",
    "Word",
    "as_law",
    "attention_law",
    "cayley_ball",
    "effective_dimension",
    "effective_ridge",
    "evaluate_words",
    "expected_trace",
    "free_add",
    "free_add_power",
    "free_compress",
    "free_multiply",
    "free_multiply_power",
    "freeness_test",
    "from_density",
    "frp_kernel_law",
    "haar_orthogonal",
    "jacobian_law",
    "jax_effective_dimension",
    "mixture",
    "plot_law",
    "positive_words",
    "ridge_risk",
    "sample_eigenvalues",
    "sample_generators",
    "simulate_attention",
    "simulate_effective_dimension",
    "simulate_expected_trace",
    "simulate_jacobian",
    "simulate_ridge_risk",
    "verify_attention",
    "verify_effective_dimension",
    "verify_jacobian",
    "verify_law",
    "verify_ridge_risk",
    "word_gram",
]

_LAZY = {
    "Estimate": "_simulation.runner",
    "FreenessVerdict": "_verification.freeness",
    "Verdict": "_verification.verdict",
    "evaluate_words": "_simulation.words",
    "expected_trace": "exact._weingarten",
    "freeness_test": "_verification.freeness",
    "haar_orthogonal": "_simulation.ensembles",
    "jacobian_law": "_models.jacobian",
    "jax_effective_dimension": "_models.frp_gradient",
    "plot_law": "_plots.law",
    "sample_eigenvalues": "_simulation.convolution",
    "sample_generators": "_simulation.ensembles",
    "simulate_attention": "_simulation.networks",
    "simulate_effective_dimension": "_simulation.frp",
    "simulate_expected_trace": "_simulation.words",
    "simulate_jacobian": "_simulation.networks",
    "simulate_ridge_risk": "_simulation.ridge",
    "verify_attention": "_verification.networks",
    "verify_effective_dimension": "_verification.frp",
    "verify_jacobian": "_verification.networks",
    "verify_law": "_verification.convolution",
    "verify_ridge_risk": "_verification.ridge",
    "word_gram": "_simulation.words",
}

if TYPE_CHECKING:
    from freeprob._models.frp_gradient import jax_effective_dimension
    from freeprob._models.jacobian import jacobian_law
    from freeprob._plots.law import plot_law
    from freeprob._simulation.convolution import sample_eigenvalues
    from freeprob._simulation.ensembles import haar_orthogonal, sample_generators
    from freeprob._simulation.frp import simulate_effective_dimension
    from freeprob._simulation.networks import simulate_attention, simulate_jacobian
    from freeprob._simulation.ridge import simulate_ridge_risk
    from freeprob._simulation.runner import Estimate
    from freeprob._simulation.words import evaluate_words, simulate_expected_trace, word_gram
    from freeprob._verification.convolution import verify_law
    from freeprob._verification.freeness import FreenessVerdict, freeness_test
    from freeprob._verification.frp import verify_effective_dimension
    from freeprob._verification.networks import verify_attention, verify_jacobian
    from freeprob._verification.ridge import verify_ridge_risk
    from freeprob._verification.verdict import Verdict
    from freeprob.exact._weingarten import expected_trace
else:

    def __getattr__(name: str) -> object:
        if name in ("exact", "testing"):
            return import_module(f"freeprob.{name}")
        if name not in _LAZY:
            raise AttributeError(f"module 'freeprob' has no attribute {name!r}")
        return getattr(import_module(f"freeprob.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
