"""The spread of `simulate`'s means over seeds, against what it reports: python benchmarks/error_bars.py [SEEDS]"""

import sys

import numpy as np
from common import GRID, describe_machine, header, row

import freeprob as fp

N, ELL = np.transpose(GRID)[:, :, None]

if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 100
    describe_machine(device=True)
    model = fp.models.effective_dimension(fp.FreePoisson(1), N, ELL, np.geomspace(1e-4, 1e-1, 10))
    header("trials at d = 64", *(f"variance ÷ reported at {pair}" for pair in GRID), "over the grid")
    for trials in (128, 16):
        runs = [fp.simulate(model, 64, trials=trials, seed=seed, progress=False) for seed in range(seeds)]
        ratios = np.var([run.mean for run in runs], axis=0, ddof=1) / np.mean([run.stderr**2 for run in runs], axis=0)
        row(trials, *ratios.mean(axis=1), ratios.mean())
