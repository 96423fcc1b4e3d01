"""Attention, wide networks and ridge regression, each beside the real object."""

import math
from itertools import product
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator

import freeprob as fp
from freeprob._shared.checks import Array
from paper_figures._style import COLOURS, Drawn, compare, log_ticks, look, panels


def _over_histogram(
    axes: Any, values: Array, laws: dict[str, fp.Law], name: str = "squared singular value", hidden: float = 0.05
) -> dict[str, Any]:
    """The densities of the values' logarithms, without that share of the smallest."""
    counts, bins = np.histogram(np.log(values[values > 0]), 50, np.log(np.quantile(values, [hidden, 1])))
    heights, x = counts / values.size / np.diff(bins), np.exp(np.linspace(bins[0], bins[-1] + 0.2, 300))
    axes.stairs(heights, np.exp(bins), fill=True, color="0.82")
    densities = {label: x * law.pdf(x) for label, law in laws.items()}
    for (label, density), style, colour in zip(densities.items(), ["-", "--"], COLOURS, strict=False):
        axes.plot(x, density, style, color=colour, label=label)
    axes.set(xscale="log", xlabel=name, ylabel="density of its logarithm")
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


def residual(seed: int) -> Drawn:
    """Jacobians of plain and residual ReLU networks: only the residual one keeps its spread at any depth."""
    d, trials, depth = 256, 8, 8
    figure, (left, middle, right) = panels(f"ReLU networks with Gaussian weights; {trials} of width {d} in grey", 3)
    limit = fp.models.resnet(math.inf).prediction
    plain = fp.models.jacobian(depth, "relu", "gaussian")
    skipping = fp.models.resnet(depth)
    numbers: dict[str, Any] = {}
    for axes, name, model, others in [(left, "plain", plain, {}), (middle, "residual", skipping, {"depth ∞": limit})]:
        values = fp.simulate(model, d, trials=trials, seed=seed, progress=False).eigenvalues
        assert values is not None
        hidden = 1.15 * model.prediction.cdf(0)  # the zeros, and the tail that rounding swamps
        numbers[name] = _over_histogram(axes, values, {"predicted": model.prediction} | others, hidden=hidden)
    left.set_title(f"Plain, depth {depth}: half of the values are 0")
    middle.set_title(f"Residual, depth {depth}")
    middle.set_ylim(top=1.3 * middle.get_ylim()[1])

    depths = [2**k for k in range(7)]
    for k, name in enumerate(("plain", "residual")):
        laws = [fp.models.resnet(n).prediction if k else fp.jacobian_law(n, "relu", "gaussian") for n in depths]
        spreads = np.array([law.std() / law.mean() for law in laws])
        right.plot(depths, spreads, label=name, **look(k))
        numbers[name] |= {"depths": depths, "spreads": spreads}
    log_ticks(right, depths, "depth")
    right.set(title="Predicted spread", ylabel="standard deviation/mean", ylim=(0, None))
    right.legend()
    return figure, {"d": d, "trials": trials, "depth": depth}, numbers


def kernels(seed: int) -> Drawn:
    """The conjugate and tangent kernels of tanh networks, by depth."""
    n, width, trials, depths = 400, 800, 4, (1, 3, 6)
    title = f"Tanh layers of width {width} on {n} Gaussian inputs with {2 * n} features; {trials} networks in grey"
    figure, all_axes = panels(title, 2 * len(depths), across=len(depths), height=2.7)
    numbers = {}
    for axes, (build, depth) in zip(all_axes, product((fp.models.nngp, fp.models.ntk), depths), strict=True):
        model = build(fp.MarchenkoPastur(0.5), [width] * depth, "tanh", n=n)
        values = fp.simulate(model, n, trials=trials, seed=seed, progress=False).eigenvalues
        assert values is not None
        name = f"{build.__name__.upper()}, depth {depth}"
        numbers[name] = _over_histogram(axes, values, {"predicted": model.prediction}, "eigenvalue", hidden=0)
        axes.get_legend().remove()
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if build is fp.models.ntk else (1,)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_title(name)
    return figure, {"n": n, "width": width, "trials": trials}, numbers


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


FIGURES = attention, jacobian, residual, kernels, ridge
