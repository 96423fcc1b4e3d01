"""The verdict on Theorem 5.1."""

import math
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freeprob._checks import Array, broadcast, count, finite
from freeprob._measures.law import Law
from freeprob._models.frp import checked, effective_dimension
from freeprob._simulation.frp import simulate_sizes
from freeprob._simulation.runner import DEFAULT_MEMORY
from freeprob._simulation.spectra import exact_size, realised
from freeprob._verification.verdict import MOST_ROUNDING, Verdict, checked_level, judge, schedule


def verify_effective_dimension(
    nu: Any,
    n: ArrayLike,
    ell: ArrayLike,
    gamma: ArrayLike,
    *,
    c: ArrayLike = 1,
    seed: int = 0,
    prediction: ArrayLike | None = None,
    level: float = 0.01,
    sizes: ArrayLike | None = None,
    trials: int | None = None,
    ensemble: str = "orthogonal",
    memory: float = DEFAULT_MEMORY,
    progress: bool = True,
    executor: Executor | None = None,
) -> Verdict:
    """Test `effective_dimension` against simulations, fitted by limit + b/d + b₂/d² over several sizes d.

    The other arguments are those of `simulate_effective_dimension`.

    Args:
        prediction: Rival values of d_eff/(c·d), to test in place of the theorem's.
        level: The greatest chance that a true prediction fails, over all values of n, ell and gamma together.
        sizes: At least three sizes d. The default is 16, 32, 64 and 128, or what the law and ell need.
        trials: The number at the largest size. Smaller sizes get more, in proportion to 1/d.

    >>> import freeprob as fp
    >>> fp.verify_effective_dimension(fp.FreePoisson(1), 2, 8, 0.01).passed
    True
    >>> fp.verify_effective_dimension(fp.FreePoisson(1), 2, 8, 0.01, prediction=0.55).passed
    False
    """
    law, n, ell, gamma, c = checked(nu, n, ell, gamma, c)
    count("the number of values of n, ell and gamma", gamma.size)
    level, share = checked_level(level), effective_dimension(law, n, ell, gamma)
    claim = share / c if prediction is None else finite("prediction", prediction)
    n, ell, gamma, c, claim = broadcast(n=n, ell=ell, gamma=gamma, c=c, prediction=claim)
    effort = np.maximum(64 // (n + 6), 1)  # few generators make a trial cheap, and its result noisy

    def rounding(d: int) -> Array:
        """The effect of rounding p, or the masses, to size d, which is not smooth in d."""
        return effective_dimension(realised(law, d), n, ell, gamma) - share

    for least in _least_sizes(law, n, ell):
        chosen, counts = schedule(least, sizes, trials, effort)
        if all(np.all(np.abs(rounding(d)) <= MOST_ROUNDING * share) for d in chosen):
            break
    else:
        exact = exact_size(law, 2**12)
        raise ValueError(
            f"sizes {chosen} are too small to represent {law!r}: rounding it moves d_eff by over "
            f"{MOST_ROUNDING:.0%}; pass {f'multiples of {exact} as' if exact else 'larger'} sizes"
        )
    sizes = chosen
    options = ensemble, "float64", memory, progress, executor
    means, stderrs = simulate_sizes(law, n, ell, gamma, sizes, counts, seed, *options)

    doubts = np.empty_like(means)
    for row, d in enumerate(sizes):
        means[row] -= (offset := rounding(d))
        doubts[row] = np.hypot(_transient(realised(law, d), n, ell, gamma, d), offset * (1 / d + abs(offset) / share))

    quantity = f"{'d_eff/d' if np.all(c == 1) else 'd_eff/p'} for {law!r}"
    parameters = {"n": n, "ell": ell} | ({} if np.all(c == 1) else {"c": c}) | {"gamma": gamma}
    return judge(quantity, parameters, claim, sizes, counts, means / c, stderrs / c, doubts / c, level)


def _transient(law: Law, n: Array, ell: Array, gamma: Array, d: int) -> Array:
    """Until the ridge hides several eigenvalues, the mean is not yet a power series in 1/d. This is the excess."""
    share, lower = (effective_dimension(law, n, ell, gamma * factor) for factor in (1, 0.999))
    hidden = np.maximum(1 - law.cdf(0) - share, 0)  # ∫ γ/(t + γ) over t > 0
    return np.maximum(hidden - (lower - share) / 0.001, 0) * np.exp(-d * hidden) / 2  # the same with a square


def _least_sizes(law: Law, n: Array, ell: Array) -> list[int]:
    """Candidates for the smallest size: enough for a rank of 4 and a small ell/d, and free of rounding if cheap."""
    least = max(16, round(4 / max(1 - law.cdf(0), 1e-9)), 2 * int(np.where(n > 1, ell, 1).max()))
    candidates = [least] + [least << k for k in range(1, 6) if least << k <= 512]
    steps = [exact_size(law, max(64, min(2 * size, 512))) or 1 for size in candidates]
    return [step * math.ceil(size / step) for size, step in zip(candidates, steps, strict=True)]
