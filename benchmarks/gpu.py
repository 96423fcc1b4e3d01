"""Check an accelerator's answers against the CPU's, and time it: python benchmarks/gpu.py

It runs from a checkout that is not installed, and needs no network and none of the commands' libraries. Without an
accelerator it runs the same code on the CPU, at small sizes. A wrong answer ends it with status 1.
"""

import sys
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import jax
import jax.numpy as jnp
import numpy as np
from common import GRID, describe_machine, header, row, seconds
from simulation import GAMMA, baseline

import freeprob as fp
import frp_rl
from freeprob._matrices.decompositions import bidiagonal_form, ridge_sums, singular_values
from freeprob._matrices.routes import matmul, on_accelerator
from freeprob._montecarlo.devices import as_accelerator, full_precision

REAL = jax.default_backend() != "cpu"
# For each size d, the matrices in a batch.
BATCHES = {64: 1024, 256: 128} if REAL else {16: 64, 32: 32}
SEEDS = 16 if REAL else 2
AGREEMENT = 1e-5  # the normals are drawn in float32, and devices may round them differently


def on_cpu(job):
    with jax.default_device("cpu"):
        return job()


def on_device(job):
    with as_accelerator():
        return job()


def warm_seconds(job) -> float:
    jax.block_until_ready(job())
    return seconds(lambda: jax.block_until_ready(job()), 2)


def answers_agree() -> bool:
    ridges = np.geomspace(1e-10, 1, 6)
    models = {
        "d_eff, square X": fp.models.effective_dimension(fp.FreePoisson(1), 2, 8, ridges),
        "d_eff, singular X": fp.models.effective_dimension([0, 0, 1, 5], 4, 4, ridges, ensemble="permutation"),
        "d_eff, wide X": fp.models.effective_dimension(fp.FreePoisson(8), 16, 2, ridges, ensemble="unitary"),
        "spectrum": fp.models.spectrum(fp.free_add([-1, 1], fp.Uniform(0, 1))),
        "attention": fp.models.attention(0.5),
        "jacobian": fp.models.jacobian(3, "tanh"),
        "ridge": fp.models.ridge([0.2, 1.8], [0.5, 2], 0.1),
    }
    d = min(BATCHES)
    header(f"model at d = {d}", "largest difference from the CPU's mean, over the largest mean")
    differences = []
    for name, model in models.items():
        job = partial(fp.simulate, model, d, trials=64, progress=False)
        expected = on_cpu(job).mean
        differences.append(float(np.abs(on_device(job).mean - expected).max() / np.abs(expected).max()))
        row(name, differences[-1])
    return all(difference < AGREEMENT for difference in differences)


def time_grid() -> None:
    header("d", "(n, ℓ)", "direct method, µs a trial", "CPU's route, µs", "device's route, µs", "direct ÷ device")
    for d, trials in BATCHES.items():
        for n, ell in GRID:
            job = partial(
                fp.simulate, fp.models.effective_dimension(fp.FreePoisson(1), n, ell, GAMMA), d, progress=False
            )
            direct = seconds(partial(baseline, n, ell, d, 2)) / 2
            cpu = warm_seconds(partial(on_cpu, partial(job, trials=trials))) / trials
            device = warm_seconds(partial(on_device, partial(job, trials=trials))) / trials
            row(d, (n, ell), *(f"{1e6 * time:,.0f}" for time in (direct, cpu, device)), direct / device)


def from_squares(squares):
    return (squares[:, None] / (squares[:, None] + GAMMA)).sum(axis=0)


def by_cholesky(y):
    identity = jnp.eye(len(y))

    def at(ridge):
        factor = jnp.linalg.cholesky(matmul(y, y.T) + ridge * identity)
        return len(y) - ridge * (jax.scipy.linalg.solve_triangular(factor, identity, lower=True) ** 2).sum()

    return jax.lax.map(at, GAMMA)


DECOMPOSITIONS = {
    "SVD": lambda y: from_squares(jnp.linalg.svd(y, full_matrices=False, compute_uv=False) ** 2),
    "bidiagonal form (in use)": lambda y: ridge_sums(bidiagonal_form(y, on_accelerator), jnp.asarray(GAMMA))[0],
    "`eigh` of [[0, Y], [Yᵀ, 0]]": lambda y: from_squares(singular_values(y, on_accelerator) ** 2),
    "`eigh` of YYᵀ": lambda y: from_squares(jnp.linalg.eigvalsh(matmul(y, y.T))),
    "Cholesky for each γ": by_cholesky,
}


def time_decompositions() -> None:
    header("d", "d_eff at ten γ by", "µs a matrix", "SVD ÷ this", "relative error")
    for d, count in BATCHES.items():
        factors = np.random.default_rng(0).normal(0, d**-0.5, (4, count // 4, d, d))
        matrices = factors[0] @ factors[1] @ factors[2] @ factors[3]
        exact = np.array([from_squares(values**2) for values in np.linalg.svd(matrices, compute_uv=False)])
        first = None
        for name, function in DECOMPOSITIONS.items():
            job = partial(jax.jit(jax.vmap(function)), jnp.asarray(matrices))
            time = warm_seconds(job) / len(matrices)
            first = first or time
            row(d, name, f"{1e6 * time:,.1f}", first / time, float(np.abs(job() / exact - 1).max()))


def time_haar() -> None:
    header("d", "dtype", "`jax.random.orthogonal`, µs a matrix", "freeprob, µs", "speed-up")
    key = jax.random.key(0)
    for d, count in BATCHES.items():
        for dtype in ("float32", "float64"):
            theirs = jax.jit(partial(jax.random.orthogonal, n=d, shape=(count,), dtype=dtype))
            ours = partial(fp.haar_orthogonal, d=d, shape=count, dtype=dtype)
            times = [warm_seconds(partial(job, key)) / count for job in (theirs, ours)]
            row(d, dtype, *(f"{1e6 * time:,.1f}" for time in times), times[0] / times[1])


def time_training() -> None:
    preset = "laptop" if REAL else "smoke"
    header("preset", "one seed, ms an update", f"{SEEDS} seeds at once, ms", "speed-up over one at a time")
    trainer = frp_rl.Trainer(frp_rl.Config.preset(preset))
    states = jax.jit(jax.vmap(trainer.init))(jnp.arange(SEEDS))
    alone = warm_seconds(partial(jax.jit(trainer.update), jax.tree.map(lambda rows: rows[0], states)))
    together = warm_seconds(partial(jax.jit(jax.vmap(trainer.update)), states))
    row(preset, 1e3 * alone, 1e3 * together, SEEDS * alone / together)


if __name__ == "__main__":
    describe_machine(device=True)
    if not answers_agree():
        sys.exit("The device's answers differ from the CPU's.")
    time_grid()
    if REAL:  # before the other parts, which have no budget
        print(f"\nPeak device memory: {jax.devices()[0].memory_stats()['peak_bytes_in_use'] / 2**31:.2f} of the budget")
    with full_precision():
        time_decompositions()
        time_haar()
    time_training()
