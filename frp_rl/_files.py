"""Files that carry the format version, and appear whole or not at all."""

import json
import os
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from frp_rl._config import Config
from frp_rl._tasks.task import Task

FORMAT_VERSION = 2
_ADDED_IN_2 = {"blind": False, "fresh_trials": False, "value_scale": None, "s5_frequencies": "hippo"}  # as they were
_DEFAULT_PRESETS = {1: "laptop", 2: "tuned"}  # by format version
_T = TypeVar("_T")


def write_file(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, f"cannot write {path}: {error.strerror}. What was saved before is intact") from None


def write_document(path: Path, entries: dict[str, Any], indent: int | None = 2) -> None:
    write_file(path, json.dumps({"format_version": FORMAT_VERSION} | entries, indent=indent).encode() + b"\n")


def read_document(path: Path, build: Callable[[Any], _T]) -> _T:
    try:
        document = json.loads(path.read_bytes())
        require_version(document["format_version"])
        return build(document)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"cannot read {path}: {reason}") from None


def require_version(version: Any) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"it has format version {version!r}, and this release reads up to {FORMAT_VERSION}; upgrade freeprob"
        )


def default_preset(path: Path) -> str:
    """The preset of a command that names none: the one that was the default when this file's folder was begun."""
    if not path.is_file():
        return _DEFAULT_PRESETS[FORMAT_VERSION]
    return read_document(path, lambda found: found.get("default_preset", _DEFAULT_PRESETS[found["format_version"]]))


def stored_form(config: Config) -> dict[str, Any]:
    return {field.name: _stored(getattr(config, field.name)) for field in fields(config) if field.name != "n"}


def _stored(value: Any) -> Any:
    """A file cannot hold a user's object, so it holds enough to tell which one it was."""
    if isinstance(value, tuple):
        return [_stored(item) for item in value]
    if not hasattr(value, "name"):
        return value
    sizes = ("observations", "actions", "max_steps", "continuous", "observation_unit", "reward_unit")
    return {"own": value.name} | {size: getattr(value, size) for size in sizes if isinstance(value, Task)}


def migrated(settings: dict[str, Any], version: int) -> dict[str, Any]:
    """Today's defaults must not stand in for what a run used. A setting added later gets its old value here."""
    settings = _ADDED_IN_2 | settings if version == 1 else settings
    if missing := [name for name in stored_form(Config()) if name not in settings]:
        raise KeyError(missing[0])
    return settings


def stored_config(settings: dict[str, Any]) -> Config:
    needed = [
        f"{name} {item['own']!r}"
        for name, value in settings.items()
        for item in (value if isinstance(value, list) else [value])
        if isinstance(item, dict)
    ]
    if needed:
        raise ValueError(
            f"the run needs your own {' and '.join(needed)}, which a file cannot hold. Open it from Python, with the "
            "Config that trained it: frp_rl.evaluate(folder, config=config)"
        )
    return Config(**settings)
