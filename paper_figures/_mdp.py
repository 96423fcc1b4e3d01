"""The linearly solvable MDP experiment."""

from functools import cache
from typing import Any

import numpy as np

from frp_rl import lsmdp
from frp_rl.lsmdp._display import draw, rows_of
from paper_figures._style import Drawn, panels

SEEDS = 4000


@cache
def _rows(seed: int, *graphs: tuple[str, int], replay: bool = False) -> list[dict[str, Any]]:
    rows = []
    for name, states in graphs:
        adjacency, seeds = lsmdp.graph(name, states), SEEDS if states < 20 else SEEDS // 8
        rows += rows_of(name, adjacency, lsmdp.experiment(adjacency, seeds, seed=seed, replay=replay, progress=False))
    return rows


_BOTH = ("tree", 15), ("lattice", 16)


def mdp_graphs(seed: int) -> Drawn:
    """The tree and the lattice, with their values for one draw of the costs."""
    figure, both = panels("The two state spaces, shaded by the least cost of reaching the goal (★)", 2)
    numbers = {}
    for axes, (name, size) in zip(both, _BOTH, strict=True):
        adjacency, costs, states = lsmdp.graph(name), np.random.default_rng(seed).random(size), np.arange(size)
        level, value = np.log2(states + 1).astype(int), lsmdp.solve(adjacency, costs, scale=0.9).value
        x, y = ((states + 1.5) / 2**level, -level) if name == "tree" else (states % 4, -(states // 4))
        for edge in np.argwhere(np.triu(adjacency)):
            axes.plot(x[edge], y[edge], color="0.6", zorder=0)
        figure.colorbar(axes.scatter(x, y, 220, value, cmap="cividis", edgecolors="k"), shrink=0.7, label="value")
        axes.plot(x[-1], y[-1], "w*", ms=10)
        axes.set_title(f"{name} of {size} states")
        axes.margins(0.1)
        axes.axis("off")
        numbers[name] = {"adjacency": adjacency, "costs": costs, "value": value}
    return figure, {"scale": 0.9}, numbers


def mdp_published(seed: int) -> Drawn:
    """The published curves, on the authors' ten seeds and on thousands."""
    figure, grid = panels("The published policy's error falls with word length on both graphs", 4, 2, 3)
    numbers = {"the authors' ten seeds": _rows(seed, *_BOTH, replay=True), f"{SEEDS:,} seeds": _rows(seed, *_BOTH)}
    for k, axes in enumerate(grid):
        title = list(numbers)[k % 2]
        draw(axes, numbers[title], ["kl", "l1"][k // 2], {"published": "-"})
        axes.set(title=title, ylim=[(12, 22), (1.3, 2)][k // 2])
    return figure, {"seeds": SEEDS}, numbers


def mdp_controls(seed: int) -> Drawn:
    """The controls: the fall follows the powers of one permutation, not hierarchy."""
    figure, grid = panels(
        f"Controls on the MDP experiment ({SEEDS:,} seeds; {SEEDS // 8} on the large graphs)", 4, 2, 3.2
    )
    both, flat = _rows(seed, *_BOTH), _rows(seed, ("path", 15), ("ring", 15))
    large = _rows(seed, ("tree", 63), ("lattice", 64))
    draw(grid[0], both, "fall", {"published, constant z": "-", "published, random word": ":"})
    draw(grid[1], both + flat, "fall", {"published": "-"})
    draw(grid[2], large, "fall", {"published": "-"})
    draw(grid[3], both, "kl", {"true dynamics": "-", "do nothing": ":"})
    titles = ["The fall needs the first word, but not z", "Graphs without hierarchy fall as far"]
    titles += "On larger graphs it nearly vanishes", "On the true graph, depth changes little"
    for axes, title in zip(grid, titles, strict=True):
        axes.set(title=title, ylim=(0, 0.4) if axes is grid[3] else (-0.3, 3))
    return figure, {"seeds": SEEDS, "seeds on the large graphs": SEEDS // 8}, both + flat + large


FIGURES = mdp_graphs, mdp_published, mdp_controls
