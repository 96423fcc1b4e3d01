"""A density in the complex plane, with its border, its atoms and sampled eigenvalues."""

import textwrap
from os import PathLike

import numpy as np
from matplotlib.figure import Figure

from freeprob._shared.canvas import COLOURS, new_figure, saved
from freeprob._shared.checks import Array

_DARKEST = 0.98  # the quantile of the density at which the colours end, so that a pole does not bleach the rest


def plot_plane(
    title: str,
    grid: Array,
    density: Array,
    border: Array,
    atoms: tuple[Array, Array],
    eigenvalues: Array,
    path: str | PathLike[str] | None,
) -> Figure:
    figure, (axes,) = new_figure(1, textwrap.shorten(title, 160))
    density = np.nan_to_num(density, nan=0, posinf=0)
    if density.any():
        top = 1.25 * np.quantile(density[density > 0], _DARKEST)
        shown = np.ma.masked_equal(density, 0)
        mesh = axes.pcolormesh(grid.real, grid.imag, shown, cmap="Blues", vmin=0, vmax=top, rasterized=True)
        figure.colorbar(mesh, label="density", extend="max" if density.max() > top else "neither")
        axes.plot(border.real, border.imag, ".", color="black", markersize=2, label="border")
    if eigenvalues.size:
        axes.plot(eigenvalues.real, eigenvalues.imag, ".", color=COLOURS[4], markersize=2.5, label="eigenvalues")
    locations, masses = atoms
    if locations.size:
        axes.plot(locations.real, locations.imag, "o", color=COLOURS[1], fillstyle="none", label="atoms, with masses")
    for location, mass in zip(locations, masses, strict=True):
        axes.annotate(f"{mass:.3g}", (location.real, location.imag), xytext=(5, 5), textcoords="offset points")
    axes.set(xlabel="real part", ylabel="imaginary part", aspect="equal")
    figure.legend(loc="outside lower center", ncols=3, frameon=False, markerscale=2)
    return saved(figure, path)
