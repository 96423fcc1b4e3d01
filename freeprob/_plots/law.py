"""A law's density and atoms."""

from __future__ import annotations  # so that help() shows short names

import textwrap
from os import PathLike
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from freeprob._measures.convert import as_law
from freeprob._measures.law import Law
from freeprob._shared.canvas import COLOURS, new_figure, saved
from freeprob._shared.checks import Array, finite


def plot_law(
    mu: Any,
    path: str | PathLike[str] | None = None,
    *,
    eigenvalues: ArrayLike | None = None,
    log: bool = False,
    axes: Any = None,
) -> Figure:
    """Draw the density, with atoms as stems on a scale of their own. Return the figure, saved to `path` if given.

    Args:
        eigenvalues: Values for a histogram behind the density: your own, or those of `sample_eigenvalues`. Any
            that lie on an atom are shown by a ring on its stem instead.
        log: For a spectrum that spans decades: use a logarithmic x axis, and show the mass per unit of log x. What
            lies at or below 0 is left out.
        axes: Matplotlib axes to draw on, in place of a new figure.

    >>> import freeprob as fp
    >>> mu = fp.free_multiply([0, 1, 3, 10], fp.MarchenkoPastur(0.1))
    >>> figure = fp.plot_law(mu, eigenvalues=fp.sample_eigenvalues(mu, d=400))
    """
    law = as_law(mu, "mu")
    values = np.empty(0) if eigenvalues is None else finite("eigenvalues", eigenvalues).ravel()
    if axes is None:
        (axes,) = new_figure(1, textwrap.shorten(repr(law), 160))[1]
    (locations, masses), (low, high) = law.atoms(), law.support()
    on_atoms = np.zeros(values.size, bool)
    if locations.size:
        nearest = np.searchsorted((locations[1:] + locations[:-1]) / 2, values)
        on_atoms = np.abs(values - locations[nearest]) <= 1e-12 * max(-low, high)
        scale = axes.twinx() if law.intervals() or not on_atoms.all() else axes
        masses = np.where(log & (locations <= 0), np.nan, masses)
        scale.vlines(locations, 0, masses, color=COLOURS[1])
        scale.plot(locations, masses, "o", color=COLOURS[1], ms=4)
        if on_atoms.any():
            shares = np.bincount(nearest[on_atoms], minlength=locations.size) / values.size
            scale.plot(locations, shares, "o", color="0.4", ms=8, fillstyle="none")
        scale.set_ylim(0, 1.15 * law.atoms()[1].max())
        scale.set_ylabel("mass of atom", color=COLOURS[1])
        scale.spines[["top", "left"]].set_visible(scale is axes)
        scale.spines["top"].set_visible(False)
    if law.intervals() or not on_atoms.all():
        _draw_density(axes, law, values[~on_atoms], values.size, log)
    axes.set(xlabel="x", xscale="log" if log else "linear")
    return saved(axes.figure, path)


def _draw_density(axes: Any, law: Law, values: Array, total: int, log: bool) -> None:
    tallest, (forward, back) = 0.0, (np.log, np.exp) if log else (np.asarray, np.asarray)
    floor = 1e-15 * abs(law.support()[1]) if log else -np.inf
    if (values := values[values > floor]).size:
        counts, bins = np.histogram(forward(values), int(np.clip(values.size**0.5, 10, 80)))
        heights = counts / total / np.diff(bins)
        axes.stairs(heights, back(bins), fill=True, color="0.82")
        tallest = heights.max()
    for low, high in (forward([max(low, floor), high]) for low, high in law.intervals() if high > floor):
        u = low + (high - low) * np.sin(np.linspace(0, np.pi / 2, 402)[1:-1]) ** 2
        density = law.pdf(back(u)) * (back(u) if log else 1)
        axes.plot(back([low, *u, high]), [0, *np.minimum(density, 1e300), 0], color=COLOURS[0])
        tallest = max(tallest, np.interp(np.linspace(low, high, 101)[1:-1], u, density).max())  # a pole is cut off
    axes.set(ylabel="density of log x" if log else "density", ylim=(0, 1.1 * tallest or 1))
