"""Theorem 5.1 against simulation."""

import numpy as np

import freeprob as fp
from freeprob.models._effective_dimension import checked
from freeprob.models._finite_size import mean_at_size
from frp_rl.lsmdp._experiment import GRID
from paper_figures._style import Drawn, compare, log_ticks, look, panels


def effective_dimension(seed: int) -> Drawn:
    """Effective dimension against the ridge on the paper's grid, for Gaussian X and X = I."""
    d, trials, gamma, numbers = 64, 1024, np.geomspace(1e-4, 1e-1, 10), {}
    title = f"Theorem 5.1 (dashed), with its 1/d term (solid), and {trials:,} simulations at d = p = {d} (points)"
    figure, axes = panels(title, 4, across=2, height=3)
    for column, (name, nu) in enumerate({"Gaussian X": fp.FreePoisson(1), "X = I": fp.PointMass(1)}.items()):
        whole, gaps = axes[column::2]
        numbers[name] = list[dict]()
        for k, (n, ell) in enumerate(GRID):
            model = fp.models.effective_dimension(nu, n, ell, gamma)
            run = fp.simulate(model, d, trials=trials, seed=seed, progress=False)
            limit = model.prediction
            finite = mean_at_size(checked(nu, n, ell, gamma, 1, "orthogonal"), d).values  # NaN where it is refused
            label = f"n = {n}, ℓ = {ell}"
            curve = compare(whole, k, label, gamma, finite, run.mean, run.stderr)
            whole.plot(gamma, limit, "--", color=look(k)["color"], lw=0.8)
            compare(gaps, k, label, gamma, finite - limit, run.mean - limit, run.stderr)
            numbers[name].append(curve | {"theory": limit, "finite_size": [None if np.isnan(v) else v for v in finite]})
        whole.set(title=name, xscale="log", ylabel="$d_{\\rm eff}/d$", ylim=(0.35, 1.01))
        gaps.axhline(0, color="0.5", ls="--", lw=0.8)
        gaps.set(xscale="log", xlabel="ridge γ", ylabel="difference from the limit", ylim=(-0.012, 0.001))
    axes[0].legend()
    return figure, {"d": d, "trials": trials, "grid": GRID}, numbers


def convergence(seed: int) -> Drawn:
    """The simulation's approach to Theorem 5.1, in 1/d, beside the predicted slope."""
    gamma, (n, ell) = 0.01, np.transpose(GRID)
    verdict = fp.verify_effective_dimension(fp.FreePoisson(1), n, ell, gamma, seed=seed, progress=False)
    outcome = f"{'passed' if verdict else 'FAILED'}, p = {verdict.pvalue:.2g}"
    figure, (axes,) = panels(
        f"The gap to Theorem 5.1, and its predicted slope\n(Gaussian X, γ = {gamma}; {outcome})", 1
    )
    inverse = 1 / np.array([np.inf, *verdict.sizes[::-1]])
    gaps = np.vstack([verdict.extrapolated, verdict.means[::-1]]) - verdict.prediction
    errors = np.vstack([verdict.error, verdict.stderrs[::-1]])
    slopes = fp.models.finite_size(fp.FreePoisson(1), n, ell, gamma).prediction
    for k in range(len(GRID)):
        axes.plot(inverse, slopes[k] * inverse, color=look(k)["color"], lw=1.2)
        axes.errorbar(inverse, gaps[:, k], errors[:, k], label=f"n = {n[k]}, ℓ = {ell[k]}", ls="none", **look(k))
    axes.axhline(0, color="0.5", lw=0.8)
    axes.set_xticks(inverse, ["∞", *map(str, verdict.sizes[::-1])])
    axes.set(xlabel="d, spaced as 1/d; the point at ∞ is extrapolated", ylabel="simulation − theorem")
    axes.legend()
    numbers = {"1/d": inverse, "gap": gaps, "error": errors, "passed": verdict.passed, "pvalue": verdict.pvalue}
    numbers["slope"] = slopes
    return figure, {"gamma": gamma, "grid": GRID, "trials": verdict.trials}, numbers


def d_versus_p(seed: int) -> Drawn:
    """The talk's formula is the limit of d_eff/d, and of d_eff/p only for square data."""
    d, trials, gamma, ratios = 64, 64, 0.01, np.array([0.25, 0.5, 1, 2, 4])
    runs = [
        fp.simulate_effective_dimension(fp.FreePoisson(c), 4, 4, gamma, d=d, trials=trials, seed=seed, progress=False)
        for c in ratios
    ]
    mean, stderr = np.transpose([(run.mean, run.stderr) for run in runs])
    fine = np.geomspace(0.25, 4, 41)
    formula = np.array([fp.effective_dimension(fp.FreePoisson(c), 4, 4, gamma) for c in fine])
    figure, (axes,) = panels(f"−ψ(−1/γ) counts against d, not p (n = ℓ = 4, γ = {gamma}, d = {d})", 1)
    for k, (scale, name) in enumerate([(0, "d"), (1, "p")]):
        label = ["−ψ(−1/γ), the talk's formula", "−ψ(−1/γ)/c"][k]
        axes.plot(fine, formula / fine**scale, ["-", "--"][k], color=look(k)["color"], label=label)
        label = f"simulated $d_{{\\rm eff}}/{name}$"
        axes.errorbar(ratios, mean / ratios**scale, stderr / ratios**scale, ls="none", label=label, **look(k))
    log_ticks(axes, ratios, "c = p/d")
    axes.set(ylabel="share", ylim=(0, 1.05))
    axes.legend(loc="lower center")
    numbers = {"c": ratios, "formula": formula[::10], "d_eff/d": mean, "d_eff/p": mean / ratios, "stderr": stderr}
    return figure, {"d": d, "trials": trials, "gamma": gamma, "n": 4, "ell": 4}, numbers


FIGURES = effective_dimension, convergence, d_versus_p
