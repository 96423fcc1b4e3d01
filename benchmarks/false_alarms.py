"""How often the verdict fails the true theorem, and how often it catches one that is 3% off.

python benchmarks/false_alarms.py [SEEDS]
"""

import sys

import numpy as np
from common import GRID, describe_machine, header, row

import freeprob as fp

N, ELL = np.transpose(GRID)[:, :, None]
GAMMA = np.geomspace(1e-4, 1e-1, 10)
SETTINGS = {
    "`FreePoisson(0.25)`, (4, 4)": (fp.FreePoisson(0.25), 4, 4),
    "`FreePoisson(4)`, (4, 4)": (fp.FreePoisson(4), 4, 4),
    "`FreePoisson(1)`, the paper's grid": (fp.FreePoisson(1), N, ELL),
}

if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 100
    describe_machine(device=True)
    header("ten γ at", "seeds", "alarms at level 0.01", "at 0.05", "at 0.2", "3% errors caught", "widest tolerance")
    for name, setting in SETTINGS.items():
        verdicts = [fp.verify_effective_dimension(*setting, GAMMA, seed=seed, progress=False) for seed in range(seeds)]
        alarms = [sum(verdict.pvalue < level for verdict in verdicts) for level in (0.01, 0.05, 0.2)]
        caught = [abs(v.extrapolated - off * v.prediction) > v.tolerance for v in verdicts for off in (0.97, 1.03)]
        widest = max(np.max(verdict.tolerance / verdict.prediction) for verdict in verdicts)
        row(name, seeds, *alarms, f"{np.mean(caught):.1%}", f"{widest:.2%}")
