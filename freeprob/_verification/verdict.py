"""Compare a prediction with simulations at several sizes. Nothing here knows a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from freeprob._checks import Array, count, frozen, numbers, require, single, unwrap, whole
from freeprob._table import format_table

MAX_DEFAULT_SIZE = 2048
MOST_ROUNDING = 0.05  # the share of a mean that a prediction may supply to its own test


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
        scale = np.maximum(np.abs(self.prediction), np.abs(self.extrapolated))
        reach = np.ravel(self.tolerance / np.where(scale > 0, scale, np.inf))
        shown = " to ".join(dict.fromkeys(f"{100 * share:.2g}%" for share in (reach.min(), reach.max())))
        return (
            f"{self.quantity}, extrapolated from d = {', '.join(map(str, self.sizes))}\n"
            f"{format_table(columns, rough=('error', 'bias'))}\n"
            f"{'PASSED' if self.passed else 'FAILED'}: {np.sum(agrees)} of {agrees.size} agree within {shown} "
            f"(p = {self.pvalue:.2g}, level {self.level:g})"
            + ("\nSome of these comparisons are loose: larger sizes tighten them." if reach.max() > 0.03 else "")
        )

    def plot(self, path: str | PathLike[str] | None = None) -> Any:
        """A matplotlib figure of the comparison and of the approach in 1/d, saved to `path` if one is given."""
        from freeprob._plots.verdict import plot_verdict

        return plot_verdict(self, path)


def checked_level(level: Any) -> float:
    array = numbers("level", level)
    require("level", array, (array > 0) & (array < 1), "between 0 and 1")
    return single("level", array)


def schedule(least: int, sizes: Any, trials: int | None, effort: Any = 1) -> tuple[list[int], Array]:
    """The user's sizes, or multiples of `least`, and a row of trials for each. `effort` scales the default."""
    if sizes is None:
        sizes = [least * k for k in ([1, 2, 4, 8] if least <= 24 else [1, 2, 3, 4])]
        if sizes[-1] > MAX_DEFAULT_SIZE:
            raise ValueError(
                f"a verdict here needs sizes up to d = {sizes[-1]:,}, past the default limit of "
                f"{MAX_DEFAULT_SIZE:,}; pass sizes to run it anyway"
            )
    sizes = np.unique(whole("sizes", sizes, 2)).tolist()
    if len(sizes) < 3:
        raise ValueError(f"sizes must hold at least 3 different values to extrapolate from, got {sizes}")
    fewest = effort * max(16, 8192 // sizes[-1]) if trials is None else count("trials", trials, 8, 10**7)
    return sizes, np.array([np.broadcast_to(fewest * min(sizes[-1], 64 * d) // d, np.shape(effort)) for d in sizes])


def judge(
    quantity: str,
    parameters: Mapping[str, Array],
    prediction: Array,
    sizes: list[int],
    trials: Array,
    means: Array,
    stderrs: Array,
    doubts: Array | float,
    level: float,
) -> Verdict:
    """Fit mean(d) = limit + b/d + b₂/d² to independent rows, and test limit = prediction.

    `doubts` bounds, for each mean, what the model knows not to be a power series in 1/d.
    """
    # The floor is rounding: it keeps a quantity with no randomness from failing on its last digits.
    spread = np.hypot(np.hypot(stderrs, doubts), 1e-12 * np.abs(means).max(axis=0) + 1e-300)
    (limit, bias), noise = _fit(np.array(sizes), means, spread, degree=2)
    # The next term is unknown. Take it to be no larger than the last one that was kept.
    (cruder, _), _ = _fit(np.array(sizes[-2:]), means[-2:], spread[-2:], degree=1)
    error = np.hypot(noise, limit - cruder)
    freedom = trials.min() - 1
    pvalue = min(1.0, 2 * limit.size * float(stdtr(freedom, -np.max(np.abs(limit - prediction) / error))))
    tolerance = -stdtrit(freedom, level / (2 * limit.size)) * error
    arrays = {"prediction": prediction, "extrapolated": limit, "error": error, "tolerance": tolerance, "bias": bias}
    arrays |= {"means": means, "stderrs": stderrs, "trials": trials}
    return Verdict(
        quantity=quantity,
        passed=pvalue >= level,
        pvalue=pvalue,
        level=level,
        parameters={name: unwrap(frozen(values)) for name, values in parameters.items()},
        sizes=tuple(sizes),
        **{name: unwrap(frozen(values)) for name, values in arrays.items()},
    )


def _fit(sizes: Array, means: Array, spread: Array, degree: int) -> tuple[Array, Array]:
    """By weighted least squares in 1/d: the first two coefficients, and the standard error of the first."""
    spread, means = np.moveaxis(spread, 0, -1), np.moveaxis(means, 0, -1)
    weights = np.maximum(spread.min(axis=-1, keepdims=True) / spread, 1e-6)  # bounds the condition number
    design = np.vander(sizes[0] / sizes, degree + 1, increasing=True) * weights[..., None]
    influence = np.linalg.pinv(design) * weights[..., None, :]
    last = means[..., -1]  # fitting differences keeps the digits that the means share
    limit, slope = np.einsum("...ks,...s->k...", influence[..., :2, :], means - last[..., None])
    return np.stack([last + limit, slope * sizes[0]]), np.hypot.reduce(influence[..., 0, :] * spread, axis=-1)
