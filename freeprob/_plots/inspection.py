"""A sample's eigenvalues beside the population that was fitted to them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from freeprob._shared.canvas import COLOURS, new_figure, saved
from freeprob._shared.checks import Array

_LINEAR_RANGE = 12  # the largest eigenvalue over the median, up to which the axis is linear
_BINS = 12, 60
_CURVE_POINTS = 600


def plot_inspection(
    title: str, path: Path, *, sample: Array, population: Array, spikes: int, count_below: Callable[[Array], Array]
) -> None:
    """The eigenvalues are positive, and largest first. `count_below` is what the fit expects of the sample's."""
    figure, (histogram, scree) = new_figure(2, title)
    _draw_histogram(histogram, sample, count_below)
    _draw_scree(scree, sample, population)
    if spikes:
        style = {"color": COLOURS[1], "label": f"{spikes} spike{'s' * (spikes > 1)}", "zorder": 3}
        histogram.scatter(sample[:spikes], np.full(spikes, 1 + 0.04 * histogram.get_ylim()[1]), marker="v", **style)
        scree.scatter(np.arange(1, spikes + 1), sample[:spikes], **style)
    for axes in (histogram, scree):
        axes.legend(frameon=False)
    saved(figure, path)


def _draw_histogram(axes: Any, sample: Array, count_below: Callable[[Array], Array]) -> None:
    is_log = sample[0] > _LINEAR_RANGE * np.median(sample)
    forward, back = (np.log, np.exp) if is_log else (np.asarray, np.asarray)
    low, high = forward(sample[[-1, 0]] * [0.99, 1.01])
    counts, edges = np.histogram(forward(sample), int(np.clip(2 * sample.size**0.5, *_BINS)), (low, high))
    axes.stairs(counts, back(edges), fill=True, color="0.8", label="sample")
    half = (edges[1] - edges[0]) / 2
    centres = np.linspace(low + half, high + half, _CURVE_POINTS)
    expected = count_below(back(centres + half)) - count_below(back(centres - half))
    axes.plot(back(centres), expected, color=COLOURS[0], label="fitted law")
    axes.set(xlabel="eigenvalue", ylabel="eigenvalues in a bin", xscale="log" if is_log else "linear")
    axes.set_ylim(0, 1.25 * max(counts.max(), expected.max()))  # room for the legend


def _draw_scree(axes: Any, sample: Array, population: Array) -> None:
    axes.plot(np.arange(1, sample.size + 1), sample, ".", color="0.55", label="sample")
    axes.plot(np.arange(1, population.size + 1), population, color=COLOURS[2], label="estimated population")
    axes.set(xlabel="rank", ylabel="eigenvalue", xscale="log", yscale="log")
