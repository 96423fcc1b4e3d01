"""The one style: Okabe and Ito's colours, with markers that repeat the distinction."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from freeprob._shared.canvas import COLOURS

Drawn = tuple[Figure, dict[str, Any], Any]  # with its settings and its numbers
STYLE: Any = {
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # which journals accept
}


def panels(title: str, count: int, across: int = 4, height: float = 3.5) -> tuple[Figure, Any]:
    rows, columns = -(-count // across), min(count, across)
    figure = Figure(figsize=(max(6.4, 0.6 + 3.5 * columns), 0.5 + height * rows), dpi=150, layout="constrained")
    figure.suptitle(title, parse_math=False, wrap=True, fontsize=11)
    return figure, [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def look(k: int) -> dict[str, Any]:
    return {"color": COLOURS[k % len(COLOURS)], "marker": "os^Dv<>"[k % len(COLOURS)]}


def compare(axes: Any, k: int, label: str, x: Any, theory: Any, mean: Any, stderr: Any) -> dict[str, Any]:
    """Theory as a line, and simulation as points."""
    axes.plot(x, theory, color=look(k)["color"], lw=1.2)
    axes.errorbar(x, mean, stderr, ls="none", label=label, **look(k))
    return {"curve": label, "x": x, "theory": theory, "mean": mean, "stderr": stderr}


def log_ticks(axes: Any, values: Any, label: str) -> None:
    ticks = np.unique(values)
    axes.set(xscale="log", xlabel=label)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_xticks([], minor=True)
