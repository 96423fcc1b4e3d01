"""The verdict on the risk of ridge regression."""

from concurrent.futures import Executor
from dataclasses import astuple
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freeprob._checks import Array, count, finite, require, whole
from freeprob._models.ridge import RidgeRisk, checked_ridge, ridge_risk
from freeprob._progress import progress_bar
from freeprob._simulation.ridge import LEAST_BIAS, fit_many, sample_counts
from freeprob._simulation.runner import DEFAULT_MEMORY
from freeprob._simulation.spectra import quantiles
from freeprob._verification.verdict import MOST_ROUNDING, Verdict, checked_level, judge, schedule


def verify_ridge_risk(
    covariance: Any,
    ratio: ArrayLike,
    ridge: ArrayLike,
    *,
    signal: ArrayLike = 1,
    noise: ArrayLike = 1,
    prediction: RidgeRisk | None = None,
    seed: int = 0,
    level: float = 0.01,
    sizes: ArrayLike | None = None,
    trials: int | None = None,
    memory: float = DEFAULT_MEMORY,
    progress: bool = True,
    executor: Executor | None = None,
) -> Verdict:
    """Test `ridge_risk`, or a rival `prediction`, against fitted regressions extrapolated to d = ∞.

    The verdict's first axis holds bias, variance and degrees of freedom. Its own field `bias` is, as always, the
    coefficient of 1/d. The other keywords are those of `verify_effective_dimension`.

    >>> verify_ridge_risk([0.2, 1.8], 2, 0.1).passed
    True
    """
    law, *arrays = checked_ridge(covariance, ratio, ridge, signal, noise)
    ratio, ridge, signal, noise = arrays
    count("the number of values of ratio and ridge", ratio.size, 1, 1000)
    if not isinstance(prediction, RidgeRisk | None):
        raise TypeError(f"prediction must be a result of ridge_risk, got {prediction!r}")

    def predicted(spectrum: Any, ratio: Array) -> Array:
        return np.array(astuple(ridge_risk(spectrum, ratio, ridge, signal=signal, noise=noise))[:3])

    own, level = predicted(law, ratio), checked_level(level)
    claim = (
        own
        if prediction is None
        else np.array([np.broadcast_to(part, ratio.shape) for part in astuple(prediction)[:3]])
    )
    # A fit is a power series in 1/d once it leaves several samples, and several features, unused.
    spare = np.minimum(1 / ratio - own[2], np.where(ridge > 0, np.inf, 1)).clip(np.abs(1 / ratio - 1 + law.cdf(0)))
    spare, smallest = np.minimum(spare, 1 / ratio), 512 if sizes is None else whole("sizes", sizes).min()
    remedy = "further from where the rank equals the samples, and leave 8 of them; or raise the ridge or sizes"
    require("ratio", ratio, spare * smallest >= 8, remedy)
    finite("prediction", claim)
    for least in [size for size in (32, 64, 128, 256, 512) if size * spare.min() >= 8] or [smallest]:
        chosen, counts = schedule(least, sizes, trials, np.full(own.shape, max(1, 128 // least)))
        spectra = [quantiles(law, d) for d in chosen]
        offsets = np.array([predicted(s, s.size / sample_counts(s.size, ratio)) - own for s in spectra])
        if np.all(np.abs(offsets) <= MOST_ROUNDING * own):
            break
    else:
        raise ValueError(
            f"sizes {chosen} are too small to represent {law!r} and the ratio: rounding moves the risk by over "
            f"{MOST_ROUNDING:.0%}; pass larger sizes"
        )

    draws, results = [int(row.max()) for row in counts], []
    with progress_bar("Fitting", np.dot(draws, np.power(chosen, 2.5)) * np.unique(ratio).size, progress) as advance:
        for spectrum, number in zip(spectra, draws, strict=True):
            step = partial(lambda size, d: advance(size * d**2.5), d=spectrum.size)
            results.append(fit_many(spectrum, arrays, number, seed, memory, executor, step))
    means, stderrs = np.swapaxes(results, 0, 1)[:, :, :3]
    doubts = np.array([o * (1 / d + abs(o) / np.maximum(own, 1e-300)) for d, o in zip(chosen, offsets, strict=True)])
    doubts[:, 0] = np.hypot(doubts[:, 0], LEAST_BIAS * signal * law.mean())
    parts = np.array(["bias", "variance", "degrees of freedom"]).reshape(3, *[1] * ratio.ndim)
    axes = {"ridge": ridge, "ratio": ratio} if np.ptp(ratio) else {"ratio": ratio, "ridge": ridge}
    parameters = {name: np.broadcast_to(values, own.shape) for name, values in ({"part": parts} | axes).items()}
    return judge(f"ridge risk for {law!r}", parameters, claim, chosen, counts, means - offsets, stderrs, doubts, level)
