"""The verdict on Theorem 5.1."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freeprob._checks import Array, broadcast, count, finite
from freeprob._measures.law import Law
from freeprob._models.frp import checked, effective_dimension
from freeprob._simulation.frp import simulate_sizes
from freeprob._simulation.runner import DEFAULT_MEMORY
from freeprob._simulation.spectra import exact_size, realised
from freeprob._verification.verdict import Verdict, checked_level, judge, schedule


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
    sizes, counts = schedule(_least_size(law, n, ell), sizes, trials, effort)
    means, stderrs = simulate_sizes(law, n, ell, gamma, sizes, counts, seed, ensemble, "float64", memory, progress)

    doubts = np.empty_like(means)
    for row, d in enumerate(sizes):
        simulated = realised(law, d)
        expected = effective_dimension(simulated, n, ell, gamma)
        rounding = expected - share  # of p, or of the masses to multiples of 1/d: it is not smooth in d
        means[row] -= rounding
        # Until the ridge hides several eigenvalues, the mean is not yet a power series in 1/d.
        hidden = np.maximum(1 - simulated.cdf(0) - expected, 0)
        doubts[row] = np.hypot(hidden * np.exp(-d * hidden) / 2, rounding / d)

    quantity = f"{'d_eff/d' if np.all(c == 1) else 'd_eff/p'} for {law!r}"
    parameters = {"n": n, "ell": ell} | ({} if np.all(c == 1) else {"c": c}) | {"gamma": gamma}
    return judge(quantity, parameters, claim, sizes, counts, means / c, stderrs / c, doubts / c, level)


def _least_size(law: Law, n: Array, ell: Array) -> int:
    """Large enough for a rank of 4 and a small ell/d, and free of rounding where a modest size is."""
    least = max(16, round(4 / max(1 - law.cdf(0), 1e-9)), 2 * int(np.where(n > 1, ell, 1).max()))
    step = exact_size(law, max(64, min(least, 512))) or 1
    return step * math.ceil(least / step)
