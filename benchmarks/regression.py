"""This checkout beside an earlier commit, on the benchmarks' jobs: python benchmarks/regression.py COMMIT [ROUNDS]

Each has a process of its own. They take turns on one job at a time, so that both meet the same load on the machine.
"""

import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from common import GRID, ROOT, describe_machine, header, row, seconds, source_at


def load_from(source: str) -> None:
    sys.path[:0] = [source, f"{source}/tests"]


@cache
def jobs() -> dict[str, Callable]:
    """Only released names are used, so that any commit can run them."""
    import jax
    from eight_jobs import JOBS
    from families import FREE

    import freeprob as fp
    from frp_rl import Config, Trainer, lsmdp

    nu = fp.FreePoisson(1)
    grids = [(job, job.grid()) for job in JOBS.values()]
    n, ell = np.transpose(GRID)[:, :, None]
    simulate = partial(fp.simulate_effective_dimension, nu, gamma=np.geomspace(1e-4, 1e-1, 10), progress=False)
    trainer = Trainer(Config())
    update = partial(jax.jit(trainer.update), jax.jit(trainer.init)(0))
    command = [sys.executable, "-c", "from freeprob._cli.main import main; main(['verify'])"]
    return {
        "prediction, 100,000 γ": partial(fp.effective_dimension, nu, 2, 8, np.geomspace(1e-4, 1e2, 10**5)),
        "eight convolutions": lambda: [job.build().pdf(x) for job, x in grids],
        "the grid at d = 64": partial(simulate, n, ell, d=64, trials=32),
        "the grid at d = 256": partial(simulate, n, ell, d=256, trials=2),
        "(2, 8) at d = 64": partial(simulate, 2, 8, d=64),
        "Haar matrices": lambda: fp.haar_orthogonal(jax.random.key(0), 64, 2048).block_until_ready(),
        "`sample_eigenvalues`": partial(fp.sample_eigenvalues, JOBS["d"].build(), 64, trials=256),
        "`simulate_jacobian`": partial(fp.simulate_jacobian, 100, d=256, progress=False),
        "`simulate_ridge_risk`": partial(fp.simulate_ridge_risk, [1, 2], 2, 0.1, d=128),
        "`freeness_test`": partial(fp.freeness_test, FREE["D with UDUᵀ"], trials=8, progress=False),
        "MDPs, 2,000 seeds": partial(lsmdp.experiment, lsmdp.graph("tree"), progress=False),
        "a training update": lambda: jax.block_until_ready(update()),
        "`freeprob verify`, cold": partial(
            subprocess.run, command, cwd=Path(fp.__file__).parents[1], capture_output=True, check=True
        ),
    }


def names() -> list[str]:
    return list(jobs())


def timed(name: str) -> float:
    return seconds(jobs()[name])


if __name__ == "__main__":
    commit, rounds = [*sys.argv[1:], 15][:2]
    describe_machine()
    with source_at(commit) as earlier:
        sides = [ProcessPoolExecutor(1, get_context("spawn"), load_from, (str(path),)) for path in (earlier, ROOT)]
        header("job", f"{commit}, median s", "now, median s", "median of the ratios", "first call, now ÷ then")
        listed, _ = (side.submit(names).result() for side in sides)
        for name in listed:
            turns = 3 if "cold" in name else 1 + int(rounds)
            times = np.array([[side.submit(timed, name).result() for side in sides] for _ in range(turns)])
            warm = times if "cold" in name else times[1:]
            row(name, *np.median(warm, axis=0), np.median(warm[:, 1] / warm[:, 0]), times[0, 1] / times[0, 0])
