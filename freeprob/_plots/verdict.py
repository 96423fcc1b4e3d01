"""Predictions beside simulations."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from freeprob._plots.canvas import curves, new_figure, saved

if TYPE_CHECKING:
    from freeprob._verification.verdict import Verdict


def _draw_comparison(
    axes: Any, parameters: Mapping[str, Any], prediction: Any, measured: Any = None, error: Any = None
) -> None:
    """The prediction as lines against the last parameter, and any measurements as points with error bars."""
    name, x, groups = curves(parameters)
    for label, colour, rows in groups:
        marker = {"marker": "_", "markersize": 18} if rows.size == 1 else {}
        axes.plot(x[rows], np.ravel(prediction)[rows], color=colour, label=label or None, **marker)
        if measured is not None:
            axes.errorbar(x[rows], np.ravel(measured)[rows], np.ravel(error)[rows], fmt="o", ms=3.5, color=colour)
    axes.set(xlabel=name, xscale="log" if x.min() > 0 and x.max() > 20 * x.min() else "linear")
    if groups[0][0] and len(groups) <= 12:
        axes.legend(frameon=False, fontsize=9)


def plot_comparison(title: str, quantity: str, path: str | PathLike[str], *curve: Any) -> Figure:
    figure, (axes,) = new_figure(1, title)
    _draw_comparison(axes, *curve)
    axes.set_ylabel(quantity)
    return saved(figure, path)


def plot_verdict(verdict: "Verdict", path: str | PathLike[str] | None) -> Figure:
    outcome = "passed" if verdict.passed else "FAILED"
    figure, (left, right) = new_figure(2, f"{verdict.quantity}: {outcome} (p = {verdict.pvalue:.2g})")
    _draw_comparison(left, verdict.parameters, verdict.prediction, verdict.extrapolated, verdict.tolerance)
    left.set_title("Prediction (lines) and extrapolated simulation (points)", fontsize=10)
    left.set_ylabel(verdict.quantity.partition(" for ")[0], parse_math=False)

    inverse = 1 / np.array(verdict.sizes)
    gaps = (verdict.means - verdict.prediction).reshape(inverse.size, -1)
    stderrs = verdict.stderrs.reshape(gaps.shape)
    miss, tolerance = np.ravel(verdict.extrapolated - verdict.prediction), np.ravel(verdict.tolerance)
    name, x, groups = curves(verdict.parameters)
    for _, colour, rows in groups:
        worst = rows[np.argmax(np.abs(miss[rows]) / tolerance[rows])]
        label = f"{name} = {x[worst]:.3g}"
        right.errorbar(inverse, gaps[:, worst], stderrs[:, worst], fmt="o-", ms=3.5, color=colour, label=label)
        right.plot([0, inverse[-1]], [miss[worst], gaps[-1, worst]], ":", color=colour)
        right.errorbar(0, miss[worst], tolerance[worst], fmt="s", ms=4, capsize=3, color=colour)
    right.axhline(0, color="0.5", linewidth=0.8)
    right.set_xticks([0, *inverse], ["∞", *map(str, verdict.sizes)])
    right.set(xlabel="d, spaced as 1/d", ylabel="simulation − prediction")
    right.set_title("Approach to the limit, at each curve's worst point", fontsize=10)
    if len(groups) <= 12:
        right.legend(frameon=False, fontsize=9)
    return saved(figure, path)
