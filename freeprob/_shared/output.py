"""Results on standard output."""

import json
from typing import Any

import numpy as np

import freeprob
from freeprob._shared.table import records

FORMAT_VERSION = 1


def print_json(command: str, fields: dict[str, Any], columns: dict[str, Any]) -> None:
    """One object, whose `rows` has an entry for each element of the broadcast columns."""
    print_document(command, fields | {"rows": records(columns)})


def print_document(command: str, fields: dict[str, Any]) -> None:
    document = {"format_version": FORMAT_VERSION, "freeprob": freeprob.__version__, "command": command}
    print(json.dumps(document | fields, indent=2, allow_nan=False, default=np.ndarray.tolist))


def checked_plot(path: Any) -> None:
    """Refuse a bad file name before the work, not after it."""
    if path is not None:
        from freeprob._shared.canvas import checked_path

        checked_path(path)
