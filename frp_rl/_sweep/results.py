"""What a sweep stores: the list of its runs, each run's result, and a summary that holds both."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

import freeprob
from freeprob._shared.checks import finite
from frp_rl._config import Config
from frp_rl._evaluation import Evaluation
from frp_rl._files import default_preset, migrated, read_document, stored_config, stored_form, write_document

MANIFEST, RESULT = "sweep.json", "result.json"


class Result(NamedTuple):
    evaluation: Evaluation
    curve: dict[str, list[float | None]]  # steps, train_mer, train_mmer and test_mer at each test, or None
    d: int
    freeprob: str  # the version that tested it


class Run(NamedTuple):
    config: Config
    result: Result | None


def read_sweep(path: Path) -> dict[str, Run]:
    """The runs of a sweep folder or of a summary file, by name."""
    if not path.is_file() and not (path / MANIFEST).is_file():
        raise ValueError(f"{path} is not a sweep: it is neither a summary file nor a folder with {MANIFEST}")
    runs = read_document(path if path.is_file() else path / MANIFEST, _runs)
    for name, run in runs.items():
        if (stored := path / name / RESULT).is_file():
            try:
                runs[name] = Run(run.config, read_document(stored, _result))
            except ValueError as error:
                raise ValueError(f"{error}. If it is damaged, delete it, and the sweep will make it again") from None
    return runs


def is_summary(path: Path) -> bool:
    try:
        return bool(read_document(path, _runs))
    except ValueError:
        return False


def _runs(document: Any) -> dict[str, Run]:
    if strange := [name for name in document["runs"] if not re.fullmatch(r"[\w+-]+", name)]:
        raise ValueError(f"{strange[0]!r} is not the name of a run")
    return {name: _run(entry, document["format_version"]) for name, entry in document["runs"].items()}


def _run(entry: Any, version: int) -> Run:
    return Run(stored_config(migrated(entry["config"], version)), _result(entry) if "evaluation" in entry else None)


def _result(entry: Any) -> Result:
    evaluation = Evaluation(**entry["evaluation"])
    finite("a run's return and chance", [evaluation.total_return, evaluation.chance])
    return Result(evaluation, entry["curve"], entry["d"], entry["freeprob"])


def _entry(result: Result | None) -> dict[str, Any]:
    return result._asdict() | {"evaluation": asdict(result.evaluation)} if result else {}


def write_summary(path: Path, runs: dict[str, Run], **notes: str) -> None:
    entries = {name: {"config": stored_form(run.config)} | _entry(run.result) for name, run in runs.items()}
    write_document(path, {"runs": entries} | notes, indent=None)


def write_result(folder: Path, evaluation: Evaluation, history: list[dict[str, Any]], d: int) -> None:
    best, rows = None, []
    for row in history:
        train = round(row["train_mer"], 5) if row["episodes"] else None
        best = max((value for value in (best, train) if value is not None), default=None)
        if "test_mer" in row:
            rows.append((row["steps"], train, best, round(row["test_mer"], 5) if row["test_episodes"] else None))
    curve = {name: [row[k] for row in rows] for k, name in enumerate(["steps", "train_mer", "train_mmer", "test_mer"])}
    write_document(folder / RESULT, _entry(Result(evaluation, curve, d, freeprob.__version__)))


def unfinished(folder: Path, configs: Sequence[Config], *, record: bool) -> dict[str, Config]:
    """Those of the runs that have no result, by name. With `record`, new ones are added to the folder's list."""
    if not record:
        return _unfinished(folder, configs)[0]
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".sweep-lock"):
        waiting, names = _unfinished(folder, configs)
        listed = {name: Run(config, None) for config, name in names.items()}
        write_summary(folder / MANIFEST, listed, default_preset=default_preset(folder / MANIFEST))
    return waiting


def _unfinished(folder: Path, configs: Sequence[Config]) -> tuple[dict[str, Config], dict[Config, str]]:
    runs = read_sweep(folder) if (folder / MANIFEST).exists() else {}
    names = {run.config: name for name, run in runs.items()}
    for config in configs:
        if config not in names:
            tasks = re.sub(r"[^\w+-]", "-", "+".join(map(str, config.env)))[:100]
            stem = f"{tasks}_{config.memory}{'_blind' * config.blind}_ell{config.ell}_seed{config.seed}"
            names[config] = next(name for k in count(1) if (name := stem + f"_{k}" * (k > 1)) not in runs)
            runs[names[config]] = Run(config, None)
    return {names[config]: config for config in configs if runs[names[config]].result is None}, names
