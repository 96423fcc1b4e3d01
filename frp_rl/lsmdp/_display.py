"""The experiment's table, and its curves."""

from itertools import cycle
from typing import Any

import numpy as np

from freeprob._shared.canvas import COLOURS
from freeprob._shared.checks import Array
from frp_rl._statistics import mean_and_error
from frp_rl.lsmdp import Errors, predicted_kl


def rows_of(name: str, adjacency: Array, errors: Errors) -> list[dict[str, Any]]:
    """`fall` is the KL at the first pair less this one's, with the error of that paired difference."""
    rows = []
    for policy, kl in errors.kl.items():
        for k, (n, ell) in enumerate(errors.grid):
            row: dict[str, Any] = {"graph": name, "states": len(adjacency), "policy": policy, "n": n, "ell": ell}
            for label, values in {"kl": kl[:, k], "l1": errors.l1[policy][:, k], "fall": kl[:, 0] - kl[:, k]}.items():
                row[label], row[f"{label}_stderr"] = mean_and_error(values)
            predictable = policy == "published" and len(adjacency) > 3
            rows.append(row | {"predicted_kl": predicted_kl(adjacency, ell) if predictable else None})
    return rows


def draw(axes: Any, rows: list[dict[str, Any]], measure: str, styles: dict[str, str]) -> None:
    """A colour for each graph, and a line style for each policy that is shown."""
    graphs = dict.fromkeys((row["graph"], row["states"]) for row in rows)
    for (name, states), colour, marker in zip(graphs, cycle(COLOURS), cycle("os^D")):
        for policy, style in styles.items():
            own = [row for row in rows if (row["graph"], row["states"], row["policy"]) == (name, states, policy)]
            columns = {key: [row[key] for row in sorted(own, key=lambda row: row["ell"])] for key in own[0]}
            label = f"{name} of {states}" + f": {policy.removeprefix('published, ')}" * (len(styles) > 1)
            curve = columns["ell"], columns[measure], columns[f"{measure}_stderr"]
            axes.errorbar(*curve, fmt=marker + style, ms=4, color=colour, label=label, mfc=[colour, "w"][style == ":"])
            if measure == "kl" and columns["predicted_kl"][0] is not None:
                axes.plot(curve[0], columns["predicted_kl"], "x", color=colour)
    if measure == "kl" and "published" in styles:
        axes.plot([], [], "x", color="0.3", label="predicted")
    ticks = np.unique([row["ell"] for row in rows])
    axes.set(xscale="log", xlabel="word length ℓ", ylabel={"kl": "KL, nats", "l1": "L1", "fall": "fall in KL"}[measure])
    axes.set_xticks(ticks, map(str, ticks))
    axes.set_xticks([], minor=True)
    axes.legend(frameon=False, fontsize=8)
