"""The verdict on a free convolution."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freeprob._checks import Array, broadcast, count, finite, positive
from freeprob._convolution.equations import holds_expression
from freeprob._measures.convert import as_law
from freeprob._measures.law import Law
from freeprob._progress import progress_bar
from freeprob._simulation.convolution import MatrixModel, growth, matrix_model, plan_for
from freeprob._simulation.runner import DEFAULT_MEMORY, run_trials
from freeprob._verification.verdict import MOST_ROUNDING, Verdict, checked_level, judge, schedule

MAX_POINTS = 1000


def verify_law(
    mu: Any,
    *,
    prediction: Any = None,
    x: ArrayLike | None = None,
    width: ArrayLike | None = None,
    seed: int = 0,
    level: float = 0.01,
    sizes: ArrayLike | None = None,
    trials: int | None = None,
    memory: float = DEFAULT_MEMORY,
    progress: bool = True,
    executor: Executor | None = None,
) -> Verdict:
    """Test the law of an expression against the matrices of `sample_eigenvalues`, extrapolated to d = ∞.

    Both sides are smoothed to −Im G(x + i·width)/π, which takes in atoms too and has an expansion in 1/d. The
    keywords not listed here are those of `verify_effective_dimension`.

    Args:
        prediction: A rival law, to test in place of `mu` against the matrices that `mu` describes.
        x: Where to compare. The default is 13 even points across the support.
        width: The half-width of the smoothing. The default is a twelfth of the support's.

    >>> import freeprob as fp
    >>> mu = fp.free_add([-1, 1], fp.Uniform(-1, 1))
    >>> fp.verify_law(mu).passed, fp.verify_law(mu, prediction=fp.Uniform(-2, 2)).passed  # the classical sum
    (True, False)
    """
    law = as_law(mu, "mu")
    if not holds_expression(law):
        raise ValueError(f"{law!r} holds no free convolution, so its matrices are not random and test nothing")
    options = prediction, x, width, seed, level, sizes, trials, memory, progress, executor
    return verify_spectra(repr(law), law, partial(matrix_model, law), growth(law), 32, 0, *options)


def verify_spectra(
    name: str,
    law: Law,
    model_at: Callable[[int], MatrixModel],
    stretch: float,
    smallest: int,
    tails: float,
    /,
    prediction: Any = None,
    x: ArrayLike | None = None,
    width: ArrayLike | None = None,
    seed: int = 0,
    level: float = 0.01,
    sizes: ArrayLike | None = None,
    trials: int | None = None,
    memory: float = DEFAULT_MEMORY,
    progress: bool = True,
    executor: Executor | None = None,
) -> Verdict:
    """The same for any random spectra that should follow `law`, from matrices of up to `stretch` times the size.

    Heavy-tailed entries break the series in 1/d: a share tails/d of its first term is then in doubt.
    """
    level, seed, (low, high) = checked_level(level), count("seed", seed, 0), law.support()
    if low == high and width is None:
        raise ValueError(f"{name} has the single value {low:g}, so there is no spread to compare")
    x, width = broadcast(
        x=np.linspace(low, high, 13) if x is None else finite("x", x),
        width=positive("width", (high - low) / 12 if width is None else width),
    )
    count("the number of values of x and width", x.size, 1, MAX_POINTS)

    def smoothed(some: Law) -> Array:
        return -np.imag(some.cauchy(x + 1j * width)) / np.pi

    def measure(values: Array) -> Array:
        kernels = [
            (w / np.pi / ((values - at) ** 2 + w * w)).mean(axis=1) for at, w in zip(x.flat, width.flat, strict=True)
        ]
        return np.stack(kernels, axis=1).reshape(-1, *x.shape)

    own = smoothed(law)
    claim = own if prediction is None else smoothed(as_law(prediction, "prediction"))
    for least in (smallest << k for k in range(5)):
        chosen, counts = schedule(least, sizes, trials, np.full(x.shape, max(1, 2**14 // least**2)))
        if chosen[0] < tails:
            raise ValueError(f"{name} has heavy tails, so a verdict needs sizes of at least {tails:,.0f}")
        plans = [plan_for(stretch, d, int(row.max()), memory, executor) for d, row in zip(chosen, counts, strict=True)]
        models = [model_at(d) for d in chosen]
        offsets = np.array([smoothed(model.law) - own for model in models])
        if np.all(np.abs(offsets) <= MOST_ROUNDING * own):
            break
    else:
        raise ValueError(
            f"sizes {chosen} are too small to represent {name}: rounding its terms moves the smoothed density by "
            f"over {MOST_ROUNDING:.0%}; pass larger sizes or a larger width"
        )

    means, stderrs = np.empty((2, len(chosen), *x.shape))
    draws = [int(row.max()) for row in counts]
    with progress_bar("Simulating", np.dot(draws, np.power(chosen, 2.5)), progress) as advance:
        for row, (d, model, cuts) in enumerate(zip(chosen, models, plans, strict=True)):
            step = partial(lambda size, d: advance(size * d**2.5), d=d)
            means[row], stderrs[row] = run_trials(model.draw, measure, draws[row], (seed, d), cuts, step)
    doubts = np.array([offset * (1 / d + abs(offset) / own) for d, offset in zip(chosen, offsets, strict=True)])
    slope = (means[0] - offsets[0] - means[-1] + offsets[-1]) / (1 / chosen[0] - 1 / chosen[-1])
    doubts = np.hypot(doubts, np.multiply.outer(tails / np.square(chosen), slope))
    # No sample shows an event rarer than once in all trials, and one moves an eigenvalue.
    doubts = np.hypot(doubts, np.multiply.outer(1 / np.multiply(chosen, draws), 1 / (np.pi * width)))
    quantity, parameters = f"smoothed density for {name}", {"width": width, "x": x}
    return judge(quantity, parameters, claim, chosen, counts, means - offsets, stderrs, doubts, level)
