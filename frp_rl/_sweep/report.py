"""Table 1: means over seeds, and FRP against RP."""

import csv
import io
import re
from collections.abc import Collection, Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy import special

from freeprob._shared.checks import Array
from freeprob._shared.table import format_table
from frp_rl._config import Config
from frp_rl._sweep.results import Run

LEVEL, RESAMPLES, LEAST_SEEDS = 0.95, 20_000, 3
_OWN_COLUMNS = ("env", "memory", "ell", "seed")


def by_setting(runs: Iterable[Run]) -> dict[Config, dict[int, Any]]:
    """The results of runs that differ only in their seeds, by seed."""
    groups: dict[Config, dict[int, Any]] = {}
    for config, result in sorted(runs, key=lambda run: (run.config.env, run.config.memory, run.config.ell)):
        groups.setdefault(replace(config, seed=0), {})[config.seed] = result
    return groups


def differences(configs: Iterable[Config], hidden: Collection[str] = ()) -> dict[Config, str]:
    """For each, as text, the settings that vary among them, have no column, and are not the default."""
    values, usual = {config: asdict(config) for config in configs}, asdict(Config())
    names = [k for k in usual if k not in (*_OWN_COLUMNS, *hidden) and len({one[k] for one in values.values()}) > 1]
    return {c: " ".join(f"{k}={one[k]}" for k in names if one[k] != usual[k]) for c, one in values.items()}


def mean_and_error(values: Any) -> tuple[Any, Any]:
    """Over the first axis. What too few values cannot give is None."""
    values = np.asarray(values, float)
    error = (values.std(axis=0, ddof=1) / len(values) ** 0.5).tolist() if len(values) > 1 else None
    return values.mean(axis=0).tolist() if len(values) else None, error


def interval(gaps: Array) -> list[float]:
    """For their mean: a bootstrap's percentiles, which few seeds make too narrow, stretched as Student's t would be."""
    seeds, tail = len(gaps), (1 - LEVEL) / 2
    means = np.random.default_rng(0).choice(np.sort(gaps), (RESAMPLES, seeds)).mean(axis=1)
    stretch = special.stdtrit(seeds - 1, tail) / special.ndtri(tail) * (seeds / (seeds - 1)) ** 0.5
    return (gaps.mean() + stretch * (np.quantile(means, [tail, 1 - tail]) - gaps.mean())).tolist()


def table(runs: Iterable[Run], compare: str = "return") -> list[dict[str, Any]]:
    groups, rows = by_setting(runs), []

    def scores(config: Config, field: str) -> dict[int, float]:
        found = {seed: getattr(result.evaluation, field) for seed, result in groups.get(config, {}).items() if result}
        return {seed: value for seed, value in found.items() if value is not None}

    for config, settings in sorted(differences(groups).items(), key=lambda item: (item[0].env, item[1])):
        returns, chances, mmers = (list(scores(config, field).values()) for field in ("total_return", "chance", "mmer"))
        row: dict[str, Any] = {"task": "+".join(config.env), "settings": settings, "memory": config.memory}
        row |= {"ell": config.ell, "seeds": len(returns), "missing": len(groups[config]) - len(returns)}
        row["return"], row["return_stderr"] = mean_and_error(returns)
        row["chance"] = mean_and_error(np.multiply(chances, config.trials))[0]
        row["mmer"], row["mmer_stderr"] = mean_and_error(mmers)
        # One seed gives RP and FRP the same initial weights and test episodes, so they are compared in pairs.
        frp, rp = (
            scores(one, "mmer" if compare == "mmer" else "total_return") for one in (config, replace(config, ell=1))
        )
        gaps = np.array([frp[seed] - rp[seed] for seed in frp if seed in rp and config.ell > 1])
        row["frp_minus_rp"] = mean_and_error(gaps)[0]
        row["low"], row["high"] = interval(gaps) if len(gaps) >= LEAST_SEEDS else (None, None)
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
    def number(name: str) -> str:
        return "" if row[name] is None else f"{row[name]:z.2f}".replace("-", "−")

    def with_error(name: str) -> str:
        return " ± ".join(filter(None, [number(name), number(f"{name}_stderr")]))

    return {name: str(row[name]) for name in ("task", "settings", "memory", "ell")} | {
        "seeds": f"{row['seeds']}" + f" of {row['seeds'] + row['missing']}" * bool(row["missing"]),
        "return": with_error("return"),
        "chance": number("chance"),
        "MMER": with_error("mmer"),
        "FRP − RP" + " in MMER" * (compare == "mmer"): number("frp_minus_rp"),
        f"{LEVEL:.0%} interval": "" if row["low"] is None else f"[{number('low')}, {number('high')}]",
    }
