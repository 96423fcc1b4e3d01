"""The time to a given error bar, beside the direct method: python benchmarks/simulation.py [D ...]

The direct method draws SciPy's Haar matrices, multiplies out every word, and takes an SVD. The figure of merit is
time × variance of the mean, which does not depend on the number of trials. Variances are averaged over ten γ.
"""

import sys
from functools import partial

import numpy as np
from common import GRID, describe_machine, header, row, seconds
from scipy.stats import ortho_group

import freeprob as fp

GAMMA = np.geomspace(1e-4, 1e-1, 10)
TRIALS = 1024


def baseline(n: int, ell: int, d: int, trials: int) -> np.ndarray:
    """A row of d_eff/d for each trial."""
    rng, shares = np.random.default_rng(0), []
    for _ in range(trials):
        generators = [ortho_group.rvs(d, random_state=rng) for _ in range(n)]
        words = generators
        for _ in range(ell - 1):  # words share their prefixes, which favours the baseline
            words = [word @ generator for word in words for generator in generators]
        data = rng.standard_normal((d, d)) / d**0.5
        squares = np.linalg.svd(sum(words) @ data / len(words) ** 0.5, compute_uv=False)[:, None] ** 2
        shares.append((squares / (squares + GAMMA)).mean(axis=0))
    return np.array(shares)


def direct(n: int, ell: int, d: int) -> tuple[float, float]:
    """The time and the variance of the mean of TRIALS. Above d = 64, both are scaled from fewer."""
    shares = []
    if d <= 64:
        time = seconds(lambda: shares.extend(baseline(n, ell, d, TRIALS)))
        return time, np.var(shares, axis=0, ddof=1).mean() / TRIALS
    plain = fp.simulate_effective_dimension(fp.FreePoisson(1), n, ell, GAMMA, d=d, trials=128, progress=False)
    return seconds(partial(baseline, n, ell, d, 4)) * TRIALS / 4, np.mean(plain.stderr**2) * 128 / TRIALS


def ours(n: int, ell: int, d: int) -> tuple[float, float, float]:
    """The first call's time, the median of the others, and the variance. One run knows that only to a third."""
    model = fp.models.effective_dimension(fp.FreePoisson(1), n, ell, GAMMA)
    runs = []
    times = [
        seconds(lambda seed=seed: runs.append(fp.simulate(model, d, trials=TRIALS, seed=seed, progress=False)))
        for seed in range(16 if d <= 64 else 3)
    ]
    return times[0], np.median(times[1:]), np.mean([run.stderr**2 for run in runs])


def compare(d: int) -> None:
    totals = np.zeros(3)
    for n, ell in GRID:
        cold, warm, variance = ours(n, ell, d)
        time, plain_variance = direct(n, ell, d)
        merits = np.array([time * plain_variance, cold * variance, warm * variance])
        totals += merits
        row(d, (n, ell), time, cold, warm, plain_variance / variance, *merits[0] / merits[1:])
    row(d, "summed", *"––––", *totals[0] / totals[1:])


if __name__ == "__main__":
    describe_machine(device=True)
    header(
        "d", "(n, ℓ)", "direct, s", "first call, s", "warm, s", "variance, direct ÷ ours", "gain, cold", "gain, warm"
    )
    for size in map(int, sys.argv[1:] or (64, 256)):
        compare(size)
