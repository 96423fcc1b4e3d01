"""This checkout beside an earlier commit, on the benchmarks' jobs: python benchmarks/regression.py COMMIT [ROUNDS]

The two take turns, each in a new process, and each figure is the least over the rounds.
"""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from common import GRID, describe_machine, header, row, seconds

ROOT = Path(__file__).resolve().parents[1]


def timings() -> Iterator[tuple[str, float]]:
    """Only released names are used, so that any commit can run them."""
    sys.path.append(str(ROOT / "tests"))
    import freeprob as fp
    from freeprob._cli.main import main

    with contextlib.redirect_stdout(io.StringIO()):
        yield "`freeprob verify`, cold", seconds(partial(main, ["verify"]))

    import jax
    from eight_jobs import JOBS
    from families import FREE

    from frp_rl import Config, Trainer, lsmdp

    nu = fp.FreePoisson(1)
    yield "prediction, 100,000 γ", seconds(partial(fp.effective_dimension, nu, 2, 8, np.geomspace(1e-4, 1e2, 10**5)), 9)
    grids = [(job, job.grid()) for job in JOBS.values()]
    yield "eight convolutions", seconds(lambda: [job.build().pdf(x) for job, x in grids], 3)
    n, ell = np.transpose(GRID)[:, :, None]
    simulate = partial(fp.simulate_effective_dimension, nu, gamma=np.geomspace(1e-4, 1e-1, 10), progress=False)
    yield "the grid at d = 256, first call", seconds(partial(simulate, n, ell, d=256, trials=8))
    yield "the grid at d = 256", seconds(partial(simulate, n, ell, d=256, trials=8))
    yield "the grid at d = 64", seconds(partial(simulate, n, ell, d=64), 2)
    yield "(2, 8) at d = 64", seconds(partial(simulate, 2, 8, d=64), 9)
    yield "Haar matrices", seconds(lambda: fp.haar_orthogonal(jax.random.key(0), 64, 2048).block_until_ready(), 4)
    yield "`sample_eigenvalues`", seconds(partial(fp.sample_eigenvalues, JOBS["d"].build(), 64, trials=256), 4)
    yield "`simulate_jacobian`", seconds(partial(fp.simulate_jacobian, 100, d=256, progress=False), 3)
    yield "`simulate_ridge_risk`", seconds(partial(fp.simulate_ridge_risk, [1, 2], 2, 0.1, d=128), 4)
    yield "`freeness_test`", seconds(partial(fp.freeness_test, FREE["D with UDUᵀ"], progress=False))
    yield "MDPs, 2,000 seeds", seconds(partial(lsmdp.experiment, lsmdp.graph("tree"), progress=False), 3)
    trainer = Trainer(Config())
    update = partial(jax.jit(trainer.update), jax.jit(trainer.init)(0))
    yield "a training update", seconds(lambda: jax.block_until_ready(update()), 5)


def measured(source: Path | str) -> dict[str, float]:
    settings = os.environ | {"PYTHONPATH": str(source)}
    return json.loads(subprocess.check_output([sys.executable, __file__, "--here"], env=settings))


if __name__ == "__main__":
    if sys.argv[1:] == ["--here"]:
        print(json.dumps(dict(timings())))
        sys.exit()
    commit, rounds = [*sys.argv[1:], 3][:2]
    describe_machine()
    with tempfile.TemporaryDirectory() as earlier:
        subprocess.run(["git", "archive", commit, "--output", f"{earlier}/source.zip"], cwd=ROOT, check=True)
        shutil.unpack_archive(f"{earlier}/source.zip", earlier)
        pairs = [(measured(earlier), measured(ROOT)) for _ in range(int(rounds))]
    header("job", f"{commit}, s", "now, s", f"now ÷ {commit}")
    for name in pairs[0][0]:
        then, now = (min(pair[side][name] for pair in pairs) for side in (0, 1))
        row(name, then, now, now / then)
