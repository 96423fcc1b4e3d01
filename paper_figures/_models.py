"""Attention, deep Jacobians and ridge regression, each beside the real object."""

from typing import Any

import numpy as np

import freeprob as fp
from freeprob._shared.checks import Array
from paper_figures._style import COLOURS, Drawn, compare, panels


def _over_histogram(axes: Any, values: Array, laws: dict[str, fp.Law]) -> dict[str, Any]:
    """The densities of the values' logarithms, without the smallest twentieth."""
    counts, bins = np.histogram(np.log(values[values > 0]), 50, np.log(np.quantile(values, [0.05, 1])))
    heights, x = counts / values.size / np.diff(bins), np.exp(np.linspace(bins[0], bins[-1] + 0.2, 300))
    axes.stairs(heights, np.exp(bins), fill=True, color="0.82")
    densities = {label: x * law.pdf(x) for label, law in laws.items()}
    for (label, density), style, colour in zip(densities.items(), ["-", "--"], COLOURS, strict=False):
        axes.plot(x, density, style, color=colour, label=label)
    axes.set(xscale="log", xlabel="squared singular value", ylabel="density of its logarithm")
    axes.tick_params("x", which="minor", labelbottom=False)
    axes.legend(loc="upper left")
    return {"bins": np.exp(bins), "histogram": heights, "x": x} | densities


def attention(seed: int) -> Drawn:
    """Softmax attention's spectrum, which is not Marchenko–Pastur."""
    d, trials, numbers = 1024, 8, {}
    figure, both = panels(f"{trials} softmax matrices on {d} tokens, with keys of that length", 2)
    for axes, beta in zip(both, (0.5, 1), strict=True):
        law, values = fp.attention_law(beta), fp.simulate_attention(beta, d=d, trials=trials, seed=seed, progress=False)
        laws = {"predicted": law, "Marchenko–Pastur": fp.MarchenkoPastur(1, law.mean())}
        numbers[beta] = _over_histogram(axes, values, laws)
        axes.set_title(f"β = {beta}")
    return figure, {"d": d, "trials": trials, "ratio": 1}, numbers


def jacobian(seed: int) -> Drawn:
    """Jacobians of critical tanh networks, with orthogonal and Gaussian weights."""
    d, trials, depth, variance, numbers = 256, 16, 8, 0.1, {}
    figure, both = panels(f"{trials} critical tanh networks of depth {depth} and width {d}, at variance {variance}", 2)
    for axes, weights in zip(both, ("orthogonal", "gaussian"), strict=True):
        options: dict[str, Any] = {"d": d, "trials": trials, "seed": seed, "progress": False}
        values = fp.simulate_jacobian(depth, "tanh", weights, variance=variance, **options)
        laws = {"predicted": fp.jacobian_law(depth, "tanh", weights, variance=variance)}
        numbers[weights] = _over_histogram(axes, values, laws)
        axes.set_xlim(left=min(0.09, axes.get_xlim()[0]))
        axes.set_title(f"{weights.title()} weights")
    return figure, {"d": d, "trials": trials, "depth": depth, "variance": variance}, numbers


def ridge(seed: int) -> Drawn:
    """Ridge regression on projected features: depth lowers the risk, unless noise meets too small a ridge."""
    d, trials, ridges, numbers = 256, 16, np.geomspace(1e-3, 10, 13), {0.1: list[Any](), 1: []}
    figure, both = panels(f"Predicted risk (lines) and fits with {d} features and {d // 2} samples (points)", 2)
    for k, (n, ell) in enumerate([(1, 1), (256, 1), (4, 4), (2, 8)]):
        law, label = fp.frp_kernel_law(fp.PointMass(1), n, ell), f"n = {n}, ℓ = {ell}" if n > 1 else "no projection"
        noises = np.c_[list(numbers)]
        limit = fp.ridge_risk(law, 2, ridges, noise=noises)
        run = fp.simulate_ridge_risk(law, 2, ridges, noise=noises, d=d, trials=trials, seed=seed, progress=False)
        for axes, noise, *risks in zip(both, numbers, limit.risk, run.mean.risk, run.stderr.risk, strict=True):
            numbers[noise].append(compare(axes, k, label, ridges, *risks))
            axes.set(
                title=f"signal 1, noise {noise}", xscale="log", yscale="log", xlabel="ridge λ", ylabel="excess risk"
            )
    both[1].legend()
    return figure, {"d": d, "trials": trials, "ratio": 2, "signal": 1}, numbers


FIGURES = attention, jacobian, ridge
