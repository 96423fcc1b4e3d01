"""From a description of a sweep to its runs."""

import difflib
import math
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from itertools import product
from pathlib import Path
from typing import Any

from frp_rl._config import Config

MAX_RUNS = 10_000
LIST_SETTINGS = ("encoder", "head", "s5_steps")  # a flat list is one value of these
_KEYS = ["preset", *(field.name for field in fields(Config))]


def read_grids(path: Path) -> list[dict[str, Any]]:
    """Each [[grid]] table over the file's top-level keys, or those keys alone."""
    try:
        common = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not TOML in UTF-8: {error}") from None
    if not common:
        raise ValueError(f"{path} holds no settings")
    grids = common.pop("grid", [{}])
    if not isinstance(grids, list) or not grids or not all(isinstance(grid, dict) for grid in grids):
        raise ValueError(f"in {path}, start each grid with [[grid]]")
    return [common | grid for grid in grids]


def expand(grids: Sequence[Mapping[str, Any]], default_preset: str = "tuned") -> list[Config]:
    """Every combination within each grid, once. Seeds vary last, so that an unfinished sweep is balanced."""
    axes = [{key: _values(key, value) for key, value in grid.items()} for grid in grids]
    if (total := sum(math.prod(map(len, grid.values())) for grid in axes)) > MAX_RUNS:
        raise ValueError(f"a sweep may have {MAX_RUNS:,} runs, got {total:,}")
    settings = [dict(zip(grid, values, strict=True)) for grid in axes for values in product(*grid.values())]
    configs = [Config.preset(one.pop("preset", default_preset), **one) for one in settings]
    return sorted(dict.fromkeys(configs), key=lambda config: config.seed)


def batches(runs: Mapping[str, Config], size: int) -> list[dict[str, Config]]:
    """The runs in their order, in groups of at most that size which differ only in their seeds."""
    groups, filling = list[dict[str, Config]](), dict[Config, dict[str, Config]]()
    for name, config in runs.items():
        setting = replace(config, seed=0)
        if setting not in filling or len(filling[setting]) == size:
            filling[setting] = {}
            groups.append(filling[setting])
        filling[setting][name] = config
    return groups


def _values(key: str, value: Any) -> list[Any]:
    if key in ("out", "workers", "batch", "scheduler", "timeout"):
        raise ValueError(f"{key} is not a setting of the runs; pass --{key} to the command")
    if key not in _KEYS:
        close = difflib.get_close_matches(key, _KEYS, 1)
        hint = f"did you mean {close[0]}?" if close else "the keys are the flags of frp-rl train, with _ for -"
        raise ValueError(f"a sweep has no setting {key!r}; {hint}")
    if not isinstance(value, list | tuple) or (key in LIST_SETTINGS and not any(isinstance(v, list) for v in value)):
        return [value]
    if not value:
        raise ValueError(f"{key} needs at least one value")
    return list(value)
