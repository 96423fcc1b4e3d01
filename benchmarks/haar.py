"""Haar matrices a second, beside SciPy and JAX's own sampler: python benchmarks/haar.py"""

from functools import partial

import jax
from common import describe_machine, header, row, seconds
from scipy.stats import ortho_group

import freeprob as fp


def compare(d: int, dtype: str) -> None:
    count, key = max(4, 2**23 // d**2), jax.random.key(0)
    theirs = jax.jit(lambda key: jax.random.orthogonal(key, d, (count,), dtype))
    jobs = (
        partial(ortho_group.rvs, d, count, random_state=0),
        lambda: theirs(key).block_until_ready(),
        lambda: fp.haar_orthogonal(key, d, count, dtype=dtype).block_until_ready(),
    )
    scipy, builtin, ours = (count / seconds(job, 4) for job in jobs)
    row(d, dtype, *(f"{rate:,.0f}" for rate in (scipy, builtin, ours)), ours / scipy, ours / builtin)


if __name__ == "__main__":
    describe_machine(device=True)
    header("d", "dtype", "SciPy (float64)", "`jax.random.orthogonal`", "freeprob", "÷ SciPy", "÷ JAX")
    with jax.enable_x64(True):
        for size in (64, 256, 1024):
            for precision in ("float32", "float64"):
                compare(size, precision)
