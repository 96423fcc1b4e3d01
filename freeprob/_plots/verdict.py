"""Predictions beside simulations."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from freeprob._shared.canvas import COLOURS, curves, new_figure, saved

if TYPE_CHECKING:
    from freeprob._montecarlo.verdict import Verdict

_MOST_WIDTHS = 4  # that get a curve each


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
    if x.dtype.kind == "i" and axes.get_xscale() == "linear":
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if groups[0][0] and len(groups) <= 12:
        axes.legend(frameon=False, fontsize=9)


def plot_comparison(title: str, quantity: str, path: str | PathLike[str], *curve: Any, finite: Any = None) -> Figure:
    figure, (axes,) = new_figure(1, title)
    _draw_comparison(axes, *curve)
    if finite is not None:
        _, x, groups = curves(curve[0])
        for _, colour, rows in groups:
            axes.plot(x[rows], np.array(finite, float)[rows], "--", marker="." * (rows.size == 1), color=colour, lw=1)
        axes.set_title("The limit (solid), and the mean at that size (dashed)", fontsize=10)
    axes.set_ylabel(quantity)
    return saved(figure, path)


def plot_verdict(verdict: "Verdict", path: str | PathLike[str] | None) -> Figure:
    figure, (left, right) = new_figure(2, f"{verdict.quantity}: {verdict._outcome()} (p = {verdict.pvalue:.2g})")
    if verdict.parameters.keys() == {"x", "width"} and np.unique(verdict.parameters["width"]).size > _MOST_WIDTHS:
        _draw_probes(left, verdict)
        _draw_approach(right, _as_shares(verdict), labelled=True)
        return saved(figure, path)
    if len(verdict.sizes) == 1:
        _draw_one_size(left, right, verdict)
        return saved(figure, path)
    alone = not verdict.parameters
    verdict = _real_parts(replace(verdict, parameters={"index": 0}) if alone else verdict)
    _draw_comparison(left, verdict.parameters, verdict.prediction, verdict.extrapolated, verdict.tolerance)
    left.set_title("Prediction (lines) and extrapolated simulation (points)", fontsize=10)
    left.set_ylabel(verdict.quantity.partition(" for ")[0], parse_math=False)
    if alone:
        left.set(xlabel="", xticks=[])
    _draw_approach(right, verdict, labelled=not alone)
    return saved(figure, path)


def _draw_one_size(left: Any, right: Any, verdict: "Verdict") -> None:
    _draw_comparison(left, verdict.parameters, verdict.prediction, verdict.extrapolated, verdict.tolerance)
    left.set_title("Prediction (line) and simulation (points)", fontsize=10)
    left.set_ylabel(verdict.quantity.partition(" for ")[0], parse_math=False)
    percent = 100 / verdict.extrapolated
    miss = percent * (verdict.extrapolated - verdict.prediction)
    sampling = percent * verdict.tolerance - 100 * verdict.allowance
    _draw_comparison(right, verdict.parameters, 0 * miss, miss, sampling)
    right.axhspan(-100 * verdict.allowance, 100 * verdict.allowance, color="0.92", zorder=0)
    right.set_title("Their difference, and the allowance (grey)", fontsize=10)
    right.set_ylabel("simulation − prediction, %")


def _as_shares(verdict: "Verdict") -> "Verdict":
    """A probe's value times π·width is a share of the eigenvalues, whatever its scale."""
    factor = np.pi * verdict.parameters["width"]
    names = ("prediction", "extrapolated", "tolerance", "means", "stderrs")
    shares: dict[str, Any] = {name: getattr(verdict, name) * factor for name in names}
    return replace(verdict, parameters={"x": verdict.parameters["x"]}, **shares)


def _draw_probes(axes: Any, verdict: "Verdict") -> None:
    """Side by side, since their places and widths may span many decades."""
    shares = _as_shares(verdict)
    pairs = zip(np.ravel(verdict.parameters["x"]), np.ravel(verdict.parameters["width"]), strict=True)
    labels = [f"{x:.3g} ± {width:.2g}" for x, width in pairs]
    places = np.arange(len(labels))
    axes.bar(places, np.ravel(shares.prediction), color=COLOURS[0], alpha=0.35)
    axes.errorbar(places, np.ravel(shares.extrapolated), np.ravel(shares.tolerance), fmt="o", ms=3.5, color=COLOURS[0])
    axes.set_xticks(places, labels, rotation=90, fontsize=7)
    axes.set(xlabel="x ± width", ylabel="share of eigenvalues, smoothed")
    axes.set_title("Prediction (bars) and extrapolated simulation (points)", fontsize=10)


def _real_parts(verdict: "Verdict") -> "Verdict":
    """Complex values become two curves, each with the error bars of both."""
    if not (np.iscomplexobj(verdict.prediction) or np.iscomplexobj(verdict.means)):
        return verdict

    def parts(values: Any) -> Any:
        return np.stack([np.real(values), np.imag(values)], axis=-1)

    def twice(values: Any) -> Any:
        return np.stack([values, values], axis=-1)

    names = np.broadcast_to(["real part", "imaginary part"], (*np.shape(verdict.prediction), 2))
    return replace(
        verdict,
        parameters={"part": names} | {name: twice(values) for name, values in verdict.parameters.items()},
        prediction=parts(verdict.prediction),
        extrapolated=parts(verdict.extrapolated),
        means=parts(verdict.means),
        tolerance=twice(verdict.tolerance),
        stderrs=twice(verdict.stderrs),
    )


def _draw_approach(axes: Any, verdict: "Verdict", labelled: bool) -> None:
    steps = np.power(verdict.sizes, -float(verdict.rate))
    gaps = (verdict.means - verdict.prediction).reshape(steps.size, -1)
    stderrs = verdict.stderrs.reshape(gaps.shape)
    miss = np.ravel(verdict.extrapolated - verdict.prediction)
    tolerance = np.ravel(verdict.tolerance)
    name, x, groups = curves(verdict.parameters)
    for _, colour, rows in groups:
        worst = rows[np.argmax(np.abs(miss[rows]) / tolerance[rows])]
        label = f"{name} = {x[worst]:.3g}"
        axes.errorbar(steps, gaps[:, worst], stderrs[:, worst], fmt="o-", ms=3.5, color=colour, label=label)
        axes.plot([0, steps[-1]], [miss[worst], gaps[-1, worst]], ":", color=colour)
        axes.errorbar(0, miss[worst], tolerance[worst], fmt="s", ms=4, capsize=3, color=colour)
    axes.axhline(0, color="0.5", linewidth=0.8)
    axes.set_xticks([0, *steps], ["∞", *map(str, verdict.sizes)])
    spacing = "1/d" if verdict.rate == 1 else f"1/d^{verdict.rate:.3g}"
    axes.set(xlabel=f"d, spaced as {spacing}", ylabel="simulation − prediction")
    axes.set_title("Approach to the limit" + ", at each curve's worst point" * labelled, fontsize=10)
    if labelled and len(groups) <= 12:
        axes.legend(frameon=False, fontsize=9)
