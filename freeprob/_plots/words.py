"""Inner products of words against the size of the matrices."""

from itertools import cycle
from os import PathLike

from matplotlib.figure import Figure

from freeprob._shared.canvas import COLOURS, new_figure, saved
from freeprob._shared.checks import Array


def plot_orthonormality(
    title: str,
    path: str | PathLike[str],
    v: Array,
    w: Array,
    d: Array,
    exact: Array,
    mean: Array,
    stderr: Array,
    rms: Array,
) -> Figure:
    """The last four arrays have a row for each pair of words."""
    figure, (left, right) = new_figure(2, title)
    for k, colour in zip(range(len(exact)), cycle(COLOURS)):
        left.plot(d, d * exact[k], color=colour, label=f"v = {v.flat[k]}, w = {w.flat[k]}")
        left.errorbar(d, d * mean[k], d * stderr[k], fmt="o", ms=3.5, color=colour)
        right.plot(d, rms[k], "o-", ms=3.5, color=colour)
    right.plot(d, 1 / d, "--", color="0.5", label="1/d")
    left.set(xscale="log", xlabel="d", ylabel="d × mean inner product")
    right.set(xscale="log", yscale="log", xlabel="d", ylabel="root mean square")
    left.set_title("Exact (lines) and simulated (points)", fontsize=10)
    right.set_title("Size of the inner product in one draw", fontsize=10)
    for axes in (left, right):
        axes.set_xticks(d, map(str, d))
        axes.set_xticks([], minor=True)
    for axes in (left, right) if len(exact) <= len(COLOURS) else (right,):
        axes.legend(frameon=False, fontsize=9)
    return saved(figure, path)
