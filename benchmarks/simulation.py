"""The simulation beside the direct method: SciPy's Haar matrices, every word multiplied out, and an SVD.

python benchmarks/simulation.py [D ...]
"""

import sys
from functools import partial

import numpy as np
from common import GRID, describe_machine, header, row, seconds
from scipy.stats import ortho_group

import freeprob as fp

GAMMA = np.geomspace(1e-4, 1e-1, 10)


def baseline(n: int, ell: int, d: int, trials: int) -> np.ndarray:
    rng, shares = np.random.default_rng(0), []
    for _ in range(trials):
        generators = [ortho_group.rvs(d, random_state=rng) for _ in range(n)]
        words = generators
        for _ in range(ell - 1):  # words share their prefixes, which favours the baseline
            words = [word @ generator for word in words for generator in generators]
        data = rng.standard_normal((d, d)) / d**0.5
        squares = np.linalg.svd(sum(words) @ data / len(words) ** 0.5, compute_uv=False)[:, None] ** 2
        shares.append((squares / (squares + GAMMA)).mean(axis=0))
    return np.mean(shares, axis=0)


def compare(d: int) -> None:
    trials, repeats = (128, 3) if d <= 64 else (max(2, 2**19 // d**2), 1)
    totals = np.zeros(3)
    for n, ell in GRID:
        ours = partial(fp.simulate_effective_dimension, fp.FreePoisson(1), n, ell, GAMMA, d=d, trials=trials)
        ours = partial(ours, progress=False)
        times = seconds(partial(baseline, n, ell, d, trials), repeats), seconds(ours), seconds(ours, repeats)
        totals += times
        row(d, trials, (n, ell), *times, times[0] / times[2])
    row(d, trials, "all", *totals, totals[0] / totals[2])


if __name__ == "__main__":
    describe_machine(device=True)
    header("d", "trials", "(n, ℓ)", "baseline, s", "first call, s", "warm, s", "speed-up, warm")
    for size in map(int, sys.argv[1:] or (64, 256, 1024)):
        compare(size)
