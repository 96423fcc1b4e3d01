"""Compare a prediction with simulations at several sizes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from freeprob._montecarlo.model import Model
from freeprob._montecarlo.probes import Entries, probes_of
from freeprob._shared.checks import Array, frozen, unwrap
from freeprob._shared.table import format_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LOOSE = 0.03  # a tolerance above this share of its value is pointed out
_LAST_DIGITS = 1e-12  # of a mean: a floor on its error, so that a quantity with no randomness does not fail on rounding
_LEAST_WEIGHT = 1e-6  # of a size in the fit, which bounds the condition number


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """Whether simulations, extrapolated to d = ∞, agree with a prediction. It prints as a table.

    A pass means that no value is further from its prediction than `tolerance`. It cannot exclude a smaller
    error. The fields from `prediction` to `bias` have the broadcast shape of the arguments.

    Attributes:
        quantity: What was predicted.
        passed: Whether `pvalue` is at least `level`. It is also the verdict's truth value.
        pvalue: The least p-value of the comparisons, times their number (Bonferroni), and at most 1.
        level: The greatest chance that a true prediction fails, over all comparisons together.
        parameters: The values of the arguments, by name.
        prediction: The values under test.
        extrapolated: The simulations' limit.
        error: The standard error of that limit, from sampling noise and the terms that the fit leaves out.
        tolerance: The largest |extrapolated − prediction| that passes.
        bias: The b in mean(d) ≈ limit + b/d.
        sizes: The simulated sizes d.
        means: The simulated means, with a row for each size, less any offset from rounding the law to that size.
        stderrs: Their standard errors.
        trials: The number of trials behind each mean.
        rate: The power of 1/d in whose series the means were fitted. In `bias`, 1/d then stands for that power.
        freedom: The degrees of freedom of each test: how well its sampling noise is known.
    """

    quantity: str
    passed: bool
    pvalue: float
    level: float
    parameters: Mapping[str, Any]
    prediction: Any
    extrapolated: Any
    error: Any
    tolerance: Any
    bias: Any
    sizes: tuple[int, ...]
    means: Array
    stderrs: Array
    trials: Array
    rate: float = 1
    freedom: Any = None

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        agrees = np.abs(self.extrapolated - self.prediction) <= self.tolerance
        columns = {
            **self.parameters,
            "prediction": self.prediction,
            "extrapolated": self.extrapolated,
            "error": self.error,
            "bias": self.bias,
            "agrees": np.where(agrees, "yes", "NO"),
        }
        reach, loose = self._reach()
        lines = [
            f"{self.quantity}, extrapolated from d = {', '.join(map(str, self.sizes))}",
            format_table(columns, rough=("error", "bias")),
            f"{'PASSED' if self.passed else 'FAILED'}: {np.sum(agrees)} of {agrees.size} agree within {reach} "
            f"(p = {self.pvalue:.2g}, level {self.level:g})",
        ]
        if loose:
            lines.append("Some of these comparisons are loose: larger sizes tighten them.")
        return "\n".join(lines)

    def _reach(self) -> tuple[str, bool]:
        """The range of the tolerances in words, and whether any is loose. A prediction of 0 has no shares."""
        tolerance = np.ravel(self.tolerance)
        zero = np.ravel(self.prediction) == 0
        scale = np.ravel(np.maximum(np.abs(self.prediction), np.abs(self.extrapolated)))
        shares = tolerance[~zero] / scale[~zero]
        parts = [_span(100 * shares, "{:.2g}%"), _span(tolerance[zero], "±{:.2g}")]
        return " and ".join(filter(None, parts)), bool(np.any(shares > _LOOSE))

    def against(self, rival: Any) -> "Verdict":
        """The verdict of the same simulations on another prediction: numbers, a law, or a `Model` for its prediction.

        Nothing is simulated again. A rival law is probed at the same points as the first. An array in the shape of
        `prediction` stands for those values, and not for eigenvalues.

        >>> import freeprob as fp
        >>> verdict = fp.verify(fp.Model(0.5, lambda rng, d: rng.random(d).mean()))
        >>> verdict.passed, verdict.against(0.55).passed
        (True, False)
        """
        probes = probes_of(self.parameters, np.shape(self.prediction))
        rival = rival.prediction if isinstance(rival, Model) else rival
        if isinstance(rival, np.ndarray) and rival.shape == probes.shape:
            probes = Entries(probes.shape, {})
        prediction = probes.of_prediction(rival)
        freedom = self.trials.min() - 1 if self.freedom is None else self.freedom  # as in a pickle of release 0.1
        pvalue = _pvalue(self.extrapolated - prediction, self.error, freedom)
        return replace(self, passed=pvalue >= self.level, pvalue=pvalue, prediction=_sealed(prediction))

    def plot(self, path: str | PathLike[str] | None = None) -> "Figure":
        """A matplotlib figure of the comparison and of the approach in 1/d, saved to `path` if one is given."""
        from freeprob._plots.verdict import plot_verdict

        return plot_verdict(self, path)


def _span(values: Array, form: str) -> str:
    ends = [values.min(), values.max()] if values.size else []
    return " to ".join(dict.fromkeys(map(form.format, ends)))


class Evidence(NamedTuple):
    """Independent simulations. The arrays have a row for each size."""

    sizes: list[int]
    trials: Array
    groups: Array  # of trials, that are independent
    means: Array
    stderrs: Array
    doubts: Any = 0.0  # a bound on what in each mean is not a power series in 1/d


def judge(
    quantity: str, parameters: Mapping[str, Array], prediction: Array, evidence: Evidence, level: float, rate: float = 1
) -> Verdict:
    """Fit mean(d) = limit + b·h + b₂·h² with h = 1/d to the power `rate`, and test limit = prediction.

    A complex value is tested by its distance, against the error of both parts together, which is conservative.
    """
    means = evidence.means
    steps = np.power(evidence.sizes, -float(rate))
    floor = _LAST_DIGITS * np.abs(means).max(axis=0) + 1e-300
    spread = np.hypot(np.hypot(evidence.stderrs, evidence.doubts), floor)
    fit = _fit(steps, means, spread, degree=2)
    # The next term is unknown. Take it to be no larger than the last one that was kept.
    line = _fit(steps[-2:], means[-2:], spread[-2:], degree=1)
    error = np.hypot(fit.noise, np.abs(fit.limit - line.limit))
    freedom = _freedom(fit, evidence.stderrs, evidence.groups)
    pvalue = _pvalue(fit.limit - prediction, error, freedom)
    return Verdict(
        quantity=quantity,
        passed=pvalue >= level,
        pvalue=pvalue,
        level=level,
        parameters={name: _sealed(values) for name, values in parameters.items()},
        prediction=_sealed(prediction),
        extrapolated=_sealed(fit.limit),
        error=_sealed(error),
        tolerance=_sealed(-stdtrit(freedom, level / (2 * error.size)) * error),
        bias=_sealed(fit.slope),
        sizes=tuple(evidence.sizes),
        means=_sealed(means),
        stderrs=_sealed(evidence.stderrs),
        trials=_sealed(evidence.trials),
        rate=rate,
        freedom=_sealed(freedom),
    )


def _sealed(values: Any) -> Any:
    return unwrap(frozen(values))


@np.errstate(over="ignore")
def _pvalue(miss: Any, error: Any, freedom: Any) -> float:
    """Of two-sided t tests, with Bonferroni's correction."""
    tail = np.min(stdtr(freedom, -np.abs(miss) / error))
    return min(1.0, 2 * np.size(miss) * float(tail))


class _Fit(NamedTuple):
    influence: Array  # of each size's mean on the limit, in a row for each size
    limit: Array
    slope: Array
    noise: Array  # the standard error of the limit


def _freedom(fit: _Fit, stderrs: Array, groups: Array) -> Array:
    """Welch and Satterthwaite's, from the independent groups of trials at each size, and at most their sum."""
    shares = (fit.influence * stderrs / fit.noise) ** 2
    return 1 / np.maximum((shares**2 / (groups - 1)).sum(axis=0), 1 / (groups - 1).sum(axis=0))


def _fit(steps: Array, means: Array, spread: Array, degree: int) -> _Fit:
    """A polynomial in the steps, by weighted least squares."""
    spread = np.moveaxis(spread, 0, -1)
    means = np.moveaxis(means, 0, -1)
    weights = np.maximum(spread.min(axis=-1, keepdims=True) / spread, _LEAST_WEIGHT)
    design = np.vander(steps / steps[0], degree + 1, increasing=True) * weights[..., None]
    influence = np.linalg.pinv(design) * weights[..., None, :]
    last = means[..., -1]  # fitting differences keeps the digits that the means share
    limit, slope = np.einsum("...ks,...s->k...", influence[..., :2, :], means - last[..., None])
    return _Fit(
        influence=np.moveaxis(influence[..., 0, :], -1, 0),
        limit=last + limit,
        slope=slope / steps[0],
        noise=np.hypot.reduce(influence[..., 0, :] * spread, axis=-1),
    )
