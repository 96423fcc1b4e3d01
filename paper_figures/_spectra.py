"""The spectra of B = ((U₁ + … + Uₙ)/√n)ˡ and of BX."""

from functools import cache

import jax
import numpy as np

import freeprob as fp
from freeprob._shared.checks import Array
from frp_rl.lsmdp._experiment import GRID
from paper_figures._style import COLOURS, Drawn, compare, panels

D, TRIALS = 64, 128
SETTINGS = {"d": D, "trials": TRIALS, "grid": GRID}
LAWS = {"B": fp.PointMass(1), "BX": fp.FreePoisson(1)}


@cache
def _sampled(seed: int) -> dict[tuple[str, int], Array]:
    """Singular values, by matrix and ℓ, with a row for each trial."""
    rng, rows = np.random.default_rng(seed), dict[tuple[str, int], list[Array]]()
    for key in jax.random.split(jax.random.key(seed), TRIALS):
        generators = np.asarray(fp.haar_orthogonal(key, D, GRID[0][0]), float)
        for n, ell in GRID:
            b = np.linalg.matrix_power(generators[:n].sum(axis=0) / n**0.5, ell)
            for name, matrix in {"B": b, "BX": b @ rng.normal(0, D**-0.5, (D, D))}.items():
                rows.setdefault((name, ell), []).append(np.linalg.svdvals(matrix))
    return {key: np.array(values) for key, values in rows.items()}


def singular_values(seed: int) -> Drawn:
    """Singular values of B and BX, with the predicted densities over the histograms."""
    figure, grid = panels(f"Predicted densities over {TRIALS} draws at d = {D}, with Gaussian X", 8, height=2.6)
    numbers = []
    for axes, (name, n, ell) in zip(grid, [(name, *pair) for name in LAWS for pair in GRID], strict=True):
        law = fp.frp_kernel_law(LAWS[name], n, ell)
        heights, bins = np.histogram(_sampled(seed)[name, ell], 60, density=True)
        s = np.linspace(0, bins[-1], 301)[1:]
        density = 2 * s * law.pdf(s * s)
        axes.stairs(heights, bins, fill=True, color="0.82")
        axes.plot(s, density, color=COLOURS[0])
        axes.set(title=f"{name}: n = {n}, ℓ = {ell}", xlabel="singular value", ylabel="density", yscale="log")
        axes.set_ylim(3e-3, 20)
        numbers.append({"matrix": name, "ell": ell, "bins": bins, "histogram": heights, "s": s, "density": density})
    return figure, SETTINGS, numbers


def moments(seed: int) -> Drawn:
    """The first six moments of the squared singular values of B and BX."""
    figure, both = panels(f"Limits (lines) and {TRIALS} draws at d = {D} (points), whose excess goes like 1/d", 2)
    orders, numbers = np.arange(1, 7), {name: list[dict]() for name in LAWS}
    for axes, name in zip(both, LAWS, strict=True):
        for k, (n, ell) in enumerate(GRID):
            drawn = (_sampled(seed)[name, ell][..., None] ** (2 * orders)).mean(axis=1)
            results = fp.frp_kernel_law(LAWS[name], n, ell).moment(orders), drawn.mean(0), drawn.std(0) / TRIALS**0.5
            numbers[name].append(compare(axes, k, f"n = {n}, ℓ = {ell}", orders, *results))
        axes.set(title=name, xlabel="k", ylabel="mean of $s^{2k}$", yscale="log")
    both[0].legend()
    return figure, SETTINGS, numbers


FIGURES = singular_values, moments
