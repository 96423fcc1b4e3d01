"""Files that carry the format version, and appear whole or not at all."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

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
        remedy = "What was saved before is intact, and the same command resumes from it"
        raise OSError(error.errno, f"cannot write {path}: {error.strerror}. {remedy}") from None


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


def require_version(version: Any) -> None:
    if version != FORMAT_VERSION:
        raise ValueError(f"it has format version {version}, and this release reads {FORMAT_VERSION}; upgrade freeprob")
