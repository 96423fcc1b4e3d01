"""The 1/d term against simulations, wherever d = 64 allows it on the paper's grid: python benchmarks/finite_size.py"""

import numpy as np
from common import GRID, describe_machine, header, row

import freeprob as fp

GAMMA = np.geomspace(1e-4, 1e-1, 10)


def allowed(nu: fp.Law, n: int, ell: int, gamma: float) -> bool:
    try:
        fp.effective_dimension(nu, n, ell, gamma, d=64)
    except ValueError:
        return False
    return True


if __name__ == "__main__":
    describe_machine(device=True)
    header("X", "(n, ℓ)", "γ allowed", "agree", "p", "largest miss ÷ b", "widest tolerance ÷ b", "next term at 64 ÷ b")
    for name, nu in {"Gaussian": fp.FreePoisson(1), "I": fp.PointMass(1)}.items():
        for n, ell in GRID:
            model = fp.models.finite_size(nu, n, ell, [gamma for gamma in GAMMA if allowed(nu, n, ell, gamma)])
            verdict = fp.verify(model, sizes=[32, 64, 128, 256], trials=2048, progress=False)
            b = verdict.prediction
            miss = np.abs(verdict.extrapolated - b)
            shares = [f"{np.max(size / -b):.0%}" for size in (miss, verdict.tolerance, np.abs(verdict.means[1] - b))]
            row(name, (n, ell), b.size, int(np.sum(miss <= verdict.tolerance)), verdict.pvalue, *shares)
