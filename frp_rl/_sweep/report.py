"""Table 1: means over seeds, and FRP against RP."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from freeprob._shared.table import format_table
from frp_rl._config import Config
from frp_rl._statistics import LEVEL, beats, interval_text, mean_and_error, number_text, summary
from frp_rl._sweep.results import Run

LEAST_SEEDS = 3  # for an interval
_OWN_COLUMNS = ("env", "memory", "ell", "seed")
_GAME = "env", "tested", "trials", "fresh_trials", "action_map", "reward_input", "test_map"  # what a blind agent plays
Groups = dict[Config, dict[int, Any]]


def by_setting(runs: Iterable[Run]) -> Groups:
    """The results of runs that differ only in their seeds, by seed."""
    groups: Groups = {}
    for config, result in sorted(runs, key=lambda run: (run.config.env, run.config.memory, run.config.ell)):
        groups.setdefault(replace(config, seed=0), {})[config.seed] = result
    return groups


def differences(configs: Iterable[Config]) -> dict[Config, str]:
    """For each, as text, the settings that vary among them, have no column, and are not the default."""
    values, usual = {config: asdict(config) for config in configs}, asdict(Config())
    names = [k for k in usual if k not in _OWN_COLUMNS and len({one[k] for one in values.values()}) > 1]
    return {c: " ".join(f"{k}={one[k]}" for k in names if one[k] != usual[k]) for c, one in values.items()}


def scores(results: dict[int, Any], measure: str = "return") -> dict[int, float]:
    """The final return, or another field of the evaluation, by seed, for the seeds that have it."""
    field = "total_return" if measure == "return" else measure
    found = {seed: getattr(result.evaluation, field) for seed, result in results.items() if result}
    return {seed: value for seed, value in found.items() if value is not None}


def gains(groups: Groups, config: Config, measure: str) -> dict[int, float]:
    """FRP minus RP, by seed. One seed gives both the same initial weights and test episodes."""
    frp, rp = (scores(groups.get(one, {}), measure) for one in (config, replace(config, ell=1)))
    return {seed: frp[seed] - rp[seed] for seed in frp if seed in rp and config.ell > 1}


def blind_returns(groups: Groups, config: Config) -> list[float]:
    """Of the best blind agents in the same game. Whatever their size, they show what it pays without observations."""
    rivals = [one for one in groups if one.blind and all(getattr(one, k) == getattr(config, k) for k in _GAME)]
    found = [returns for one in rivals if (returns := list(scores(groups[one]).values()))]
    return max(found, key=lambda returns: (len(returns) > 1, np.mean(returns)), default=[])


def table(runs: Iterable[Run], compare: str = "return") -> list[dict[str, Any]]:
    groups, rows = by_setting(runs), []
    for config, settings in sorted(differences(groups).items(), key=lambda item: (item[0].env, item[1])):
        returns, chances, mmers = (list(scores(groups[config], name).values()) for name in ("return", "chance", "mmer"))
        row: dict[str, Any] = {"task": "+".join(map(str, config.env)), "settings": settings}
        row |= {"memory": config.memory, "ell": config.ell}
        row |= {"seeds": len(returns), "missing": len(groups[config]) - len(returns)}
        row["return"], row["return_stderr"] = mean_and_error(returns)
        row["chance"] = mean_and_error(np.multiply(chances, config.trials))[0]
        row["mmer"], row["mmer_stderr"] = mean_and_error(mmers)
        gaps = list(gains(groups, config, compare).values())
        row["frp_minus_rp"] = mean_and_error(gaps)[0]
        row |= {end: summary(gaps)[end] if len(gaps) >= LEAST_SEEDS else None for end in ("low", "high")}
        blind = [] if config.blind else blind_returns(groups, config)
        row["blind"], row["blind_stderr"] = mean_and_error(blind)
        better = beats(returns, blind)
        row["uninformative"] = None if better is None else not better
        rows.append(row)
    return rows


def render(rows: list[dict[str, Any]], style: str, compare: str = "return") -> str:
    if style == "csv":
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerows([rows[0], *([_inert(cell) for cell in row.values()] for row in rows)])
        return text.getvalue().rstrip("\n")
    cells = [_cells(row, compare) for row in rows]
    columns = {name: [row[name] for row in cells] for name in cells[0] if any(row[name] for row in cells)}
    if style == "text":
        return format_table(columns)
    lines = [list(columns), *zip(*columns.values(), strict=True)]
    if style == "markdown":
        head, *body = (
            "| " + " | ".join(re.sub(r"[\\|_*`<>&$~]|\](?=\()", r"\\\g<0>", c) for c in line) + " |" for line in lines
        )
        return "\n".join([head, "|" + " --- |" * len(columns), *body])
    head, *body = (" & ".join(cell.translate(_LATEX) for cell in line) + r" \\" for line in lines)
    return "\n".join([rf"\begin{{tabular}}{{{'r' * len(columns)}}}", head, r"\hline", *body, r"\end{tabular}"])


_LATEX = str.maketrans(
    {symbol: rf"\{symbol}" for symbol in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$", "−": "$-$"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def _cells(row: dict[str, Any], compare: str) -> dict[str, str]:
    seeds = f"{row['seeds']}" + f" of {row['seeds'] + row['missing']}" * bool(row["missing"])
    return {name: str(row[name]) for name in ("task", "settings", "memory", "ell")} | {
        "seeds": seeds,
        "return": number_text(row["return"], row["return_stderr"]),
        "chance": number_text(row["chance"]),
        "blind": number_text(row["blind"], row["blind_stderr"]),
        "MMER": number_text(row["mmer"], row["mmer_stderr"]),
        "FRP − RP" + " in MMER" * (compare == "mmer"): number_text(row["frp_minus_rp"]),
        f"{LEVEL:.0%} interval": interval_text(row["low"], row["high"]),
        "note": "uninformative" if row["uninformative"] else "",
    }
