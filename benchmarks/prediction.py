"""The prediction beside one call of SciPy's brentq for each γ: python benchmarks/prediction.py"""

from collections.abc import Callable

import numpy as np
from common import describe_machine, header, row, seconds
from scipy.optimize import brentq

import freeprob as fp

N, ELL = 2, 8


def compare(name: str, nu: object, share: Callable[[float], float], values: int, d: int = 64) -> None:
    gammas = np.geomspace(1e-4, 1e2, values)

    def solve(gamma: float) -> float:
        def equation(log_kappa: float) -> float:
            y = share(np.exp(log_kappa))
            return log_kappa - np.log(gamma) - ELL * np.log((1 - y / N) / (1 - y))

        return share(np.exp(brentq(equation, np.log(gamma), np.log(gamma + 100), xtol=1e-14)))

    theirs = seconds(lambda: [solve(gamma) for gamma in gammas])
    ours = seconds(lambda: fp.effective_dimension(nu, N, ELL, gammas), 5)
    finite = seconds(lambda: fp.effective_dimension(nu, N, ELL, gammas, d=d), 5)
    row(name, f"{values:,}", theirs, ours, theirs / ours, f"{d:,}", finite / ours)


if __name__ == "__main__":
    describe_machine()
    header("ν", "values of γ", "brentq, s", "freeprob, s", "speed-up", "d", "with the 1/d term ÷ without")
    compare("`FreePoisson(1)`", fp.FreePoisson(1), lambda k: 2 / (2 + k + np.sqrt(k * (k + 4))), 100_000)
    compare("`Uniform(0, 1)`", fp.Uniform(0, 1), lambda k: 1 - k * np.log1p(1 / k), 100_000)
    few = np.geomspace(0.1, 10, 64)
    compare("64 eigenvalues", few, lambda k: np.mean(few / (few + k)), 100_000)
    spectrum = np.random.default_rng(0).lognormal(size=100_000)
    compare("100,000 eigenvalues", spectrum, lambda k: np.mean(spectrum / (spectrum + k)), 100, spectrum.size)
