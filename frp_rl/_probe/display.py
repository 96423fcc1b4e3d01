"""A probe's rows as a table and as a panel."""

from typing import Any

from freeprob._shared.table import format_table
from frp_rl._statistics import LEVEL, POWER, interval_text, number_text

NOTE = f"""ell = 1 is RP. The difference from RP is paired by seed, under the same sampler and words.
detectable: the true difference that the interval would show {POWER:.0%} of the time.
best: the greatest test during training, as in the paper's MMER."""
_SAMPLERS = {"qr": "QR", "haar": "Haar"}


def as_table(result: dict[str, Any]) -> str:
    rows = result["rows"]
    columns = {name: [row[name] for row in rows] for name in ("sampler", "words")}
    columns["ell"] = ["control" if row["control"] else str(row["ell"]) for row in rows]
    for name in ("final", "best"):
        columns[name] = [number_text(row[name], row[f"{name}_stderr"]) for row in rows]
    columns["− RP"] = [number_text(row["minus_rp"]) for row in rows]
    columns[f"{LEVEL:.0%} interval"] = [interval_text(row["low"], row["high"]) for row in rows]
    columns["detectable"] = [number_text(row["detectable"]) for row in rows]
    title = f"{result['title']}: {result['measure']}. Chance is {result['chance']:g}. Control: {rows[-1]['control']}"
    return f"{title}\n{format_table({name: cells for name, cells in columns.items() if any(cells)})}"


def draw(axes: Any, result: dict[str, Any]) -> None:
    """Each arm's difference from RP, with its interval."""
    from freeprob._shared.canvas import COLOURS

    rows = [row for row in result["rows"] if row["minus_rp"] is not None]
    groups = [f"control:\n{row['control']}" if row["control"] else _group(row) for row in rows]
    places = {group: place for place, group in enumerate(dict.fromkeys(groups))}
    ells = sorted({row["ell"] for row in rows} - {1})
    for group, row in zip(groups, rows, strict=True):
        style: dict[str, Any] = {"color": "k", "marker": "*"}
        place: float = places[group]
        if not row["control"]:
            k = ells.index(row["ell"])
            style = {"color": COLOURS[k], "marker": "os^"[k], "label": None if place else f"ℓ = {row['ell']}"}
            place += 0.22 * (k - (len(ells) - 1) / 2)
        axes.errorbar(row["minus_rp"], place, xerr=row["high"] - row["minus_rp"], capsize=2, ms=5, **style)
    axes.axvline(0, color="0.4", lw=0.8)
    axes.set_yticks(list(places.values()), list(places), fontsize=9)
    axes.set(xlabel=f"difference from RP, with a {LEVEL:.0%} interval", ylim=(len(places) - 0.5, -0.5))
    axes.set_title(f"{result['title']}:\n{result['measure']}", fontsize=10)
    if ells:
        axes.legend(frameon=False, fontsize=8)


def _group(row: dict[str, Any]) -> str:
    return f"{_SAMPLERS[row['sampler']]}, {row['words']}"
