"""How often verdicts fail a true claim, and catch a wrong one: python benchmarks/false_alarms.py [SEEDS] [CASE ...]

Every built-in model runs its command's example, with default sizes. Rivals meet the same simulations.
"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from common import GRID, describe_machine, header, row

import freeprob as fp
from freeprob._cli.models import built_in_models, example_of

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from families import FREE, conjugates, goe, haar, ramp, spiked

LEVELS = (0.01, 0.05, 0.2)
RIVALS = ("3% scale", "5% moved", "2% atom", "lower tail")
QUANTILES = 4000
TRIALS = {"finite-size": 2048, "ridge": 64, "spectrum": 384}  # fewer than by default, to save time
N, ELL = np.transpose(GRID)[:, :, None]


def wishart(rng: np.random.Generator, d: int) -> np.ndarray:
    x = rng.normal(size=(d, d))
    return x @ x.T / d


def models() -> dict[str, fp.Model]:
    found = {name: build(**example_of(build)) for name, build in built_in_models().items()}
    # Its command's default is the paper's grid.
    found["effective-dimension"] = fp.models.effective_dimension(fp.FreePoisson(1), N, ELL, np.geomspace(1e-4, 0.1, 10))
    found["user-law"] = fp.Model(fp.MarchenkoPastur(1), wishart)
    found["user-number"] = fp.Model(1, lambda rng, d: d / 2 / rng.chisquare(d / 2))
    return found


def rivals(prediction: object) -> list:
    """The bulk is the law without its atoms."""
    if not isinstance(prediction, fp.Law):
        return [1.03 * prediction]
    values = prediction.ppf((np.arange(QUANTILES) + 0.5) / QUANTILES)
    bulk = np.flatnonzero(~np.isin(values, prediction.atoms()[0]))
    part = QUANTILES // 20
    moved = values.copy()
    moved[bulk[bulk.size * 3 // 10 :][:part]] = values[bulk[bulk.size * 6 // 10 :][:part]]
    tail = values.copy()
    tail[bulk[:part]] = (values[bulk[:part]] + values[bulk[0]]) / 2
    atom = fp.mixture([prediction, fp.PointMass(np.median(values[bulk]))], [0.98, 0.02])
    return [1.03 * prediction, fp.Discrete(moved), atom, fp.Discrete(tail)]


def report(name: str, test: partial, seeds: int, wrong: list = ()) -> None:
    start = time.perf_counter()
    verdicts = [test(seed=seed, progress=False) for seed in range(seeds)]
    each = (time.perf_counter() - start) / seeds
    unsure = sum(not getattr(verdict, "conclusive", True) for verdict in verdicts)  # a freeness test would raise
    alarms = [sum(verdict.pvalue <= level for verdict in verdicts) for level in LEVELS]
    judged = [[verdict.against(rival) for verdict in verdicts] for rival in wrong]
    caught = [sum(one.conclusive and not one.passed for one in several) for several in judged]
    row(name, sum(not verdict for verdict in verdicts), unsure, *alarms[1:], *(caught + ["–"] * 4)[:4], each)


def fixed_pair(seed: int, progress: bool) -> fp.FreenessVerdict:
    rng = np.random.default_rng([seed, 1])
    return fp.freeness_test(
        [ramp(48), conjugates(spiked(rng, goe(rng, 48)), haar(rng, 48))[1]], seed=seed, progress=progress
    )


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 100
    describe_machine(device=True)
    header(f"of {seeds} seeds", "not passed", "of those, inconclusive", "p ≤ 0.05", "p ≤ 0.2", *RIVALS, "s each")
    tests = {"freeness-fixed": fixed_pair, "freeness-sampler": partial(fp.freeness_test, FREE["D with UDUᵀ"])}
    claims = models()
    for case in sys.argv[2:] or [*claims, *tests]:
        if case in tests:
            report(case, tests[case], seeds)
        else:
            report(
                case, partial(fp.verify, claims[case], trials=TRIALS.get(case)), seeds, rivals(claims[case].prediction)
            )
