"""Files that carry the format version, and appear whole or not at all."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from frp_rl._config import Config

FORMAT_VERSION = 1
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


def write_document(path: Path, fields: dict[str, Any], indent: int | None = 2) -> None:
    write_file(path, json.dumps({"format_version": FORMAT_VERSION} | fields, indent=indent).encode() + b"\n")


def read_document(path: Path, build: Callable[[Any], _T]) -> _T:
    try:
        document = json.loads(path.read_bytes())
        require_version(document["format_version"])
        return build(document)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"cannot read {path}: {reason}") from None


def stored_form(config: Config) -> dict[str, Any]:
    return {name: value for name, value in asdict(config).items() if name != "n"}


def stored_config(settings: dict[str, Any]) -> Config:
    """Today's defaults must not stand in for what a run used. A setting added later needs its old value here."""
    if missing := [name for name in stored_form(Config()) if name not in settings]:
        raise KeyError(missing[0])
    return Config(**settings)


def require_version(version: Any) -> None:
    if version != FORMAT_VERSION:
        raise ValueError(
            f"it has format version {version!r}, and this release reads {FORMAT_VERSION}; upgrade freeprob"
        )
