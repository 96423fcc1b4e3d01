"""A probe's results as tables and as a figure."""

from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from freeprob._shared.canvas import COLOURS
from freeprob._shared.table import format_table
from frp_rl._statistics import LEVEL, POWER, interval_text, number_text

NOTE = f"""ell = 1 is RP. Differences are paired by seed. Their {LEVEL:.0%} intervals ignore how many there are.
detectable: the true difference in the final test that its interval would show {POWER:.0%} of the time.
best: the greatest test during training, as in the paper's MMER."""


def as_tables(result: dict[str, Any]) -> str:
    arms, differences = result["arms"], result["differences"]
    own = {name: [str(arm[name]) for arm in arms] for name in ("sampler", "words", "ell")}
    own |= {name: [number_text(arm[name], arm[f"{name}_stderr"]) for arm in arms] for name in ("final", "best")}
    own["note"] = ["control" * arm["control"] for arm in arms]
    paired = {name: [row[name] for row in differences] for name in ("difference", "given")}
    paired |= {name: [_with_interval(row[name]) for row in differences] for name in ("final", "best")}
    paired["detectable"] = [number_text(row["final"]["detectable"]) for row in differences]
    title = f"{result['title']}: {result['measure']}. Chance is {result['chance']:g}. Control: {result['control']}"
    tables = [format_table({name: cells for name, cells in table.items() if any(cells)}) for table in (own, paired)]
    return "\n\n".join([title, *tables])


def _with_interval(gap: dict[str, float] | None) -> str:
    return f"{number_text(gap['mean'])} {interval_text(gap['low'], gap['high'])}" if gap else ""


def as_figure(results: list[dict[str, Any]], title: str) -> Figure:
    """A row for each experiment: every arm's own result, and then the paired differences."""
    figure = Figure(figsize=(9, 0.4 + 3.8 * len(results)), dpi=150, layout="constrained")
    figure.suptitle(title, fontsize=11)
    for result, (left, right) in zip(results, figure.subplots(len(results), 2, squeeze=False), strict=True):
        _draw_arms(left, result)
        _draw_differences(right, result["differences"])
    return figure


def _draw_arms(axes: Any, result: dict[str, Any]) -> None:
    arms = [arm for arm in result["arms"] if not arm["control"]]
    for k, (label, group) in enumerate(groupby(arms, lambda arm: f"{arm['sampler']}, {arm['words']}")):
        ells, means, errors = np.transpose([(arm["ell"], arm["final"], arm["final_stderr"]) for arm in group])
        places = np.arange(ells.size) + 0.06 * (k - 1.5)
        axes.errorbar(places, means, errors, fmt="os^D"[k] + "-", ms=4, lw=1, color=COLOURS[k], label=label)
    axes.set_xticks(range(ells.size), [f"{ell:g}" + " (RP)" * int(ell == 1) for ell in ells])
    if result["chance"] >= axes.get_ylim()[0]:
        axes.axhline(result["chance"], color="0.4", ls=":", lw=1, label="chance")
    axes.set(xlabel="word length ℓ", ylabel="final test ± a standard error")
    axes.set_title(f"{result['title']}:\n{result['measure']}", fontsize=10)
    axes.legend(fontsize=8)


def _draw_differences(axes: Any, rows: list[dict[str, Any]]) -> None:
    means, highs = np.transpose([(row["final"]["mean"], row["final"]["high"]) for row in rows])
    axes.errorbar(means, range(len(rows)), xerr=highs - means, fmt="ko", ms=3, lw=1, capsize=2)
    axes.axvline(0, color="0.4", lw=0.8)
    axes.set_yticks(range(len(rows)), [f"{row['difference']} ({row['given']})" for row in rows], fontsize=8)
    axes.set(xlabel=f"paired difference, {LEVEL:.0%} interval", ylim=(len(rows), -1))
