"""The flags that say how to read a file, and the account of what was read."""

import csv
import gzip
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from tyro.conf import arg

from freeprob._cli.files.binary import NAMED_SUFFIXES, SUFFIXES, read_binary
from freeprob._cli.files.columns import Choice, Table
from freeprob._cli.files.streams import text_of
from freeprob._cli.files.text import read_text
from freeprob._shared.checks import count
from freeprob._shared.flags import Maybe

_MOST_SHOWN = 12  # rows or columns, in a sentence. JSON has them all


class Reading(NamedTuple):
    path: Path
    table: Table

    def name(self) -> str:
        file = "standard input" if str(self.path) == "-" else self.path.name
        return f"{self.table.array} in {file}" if self.table.array else file

    def is_text(self) -> bool:
        return self.path.suffix.lower() not in SUFFIXES

    def summary(self) -> str:
        matrix, rows, columns, _ = self.table
        names = (f"{position} {name!r}" if name else str(position) for position, name in columns.items())
        parts = [_listed("line" if self.is_text() else "row", _runs(rows)), _listed("column", names)]
        left_out = " and ".join(filter(None, parts)) or "nothing"
        return f"read {len(matrix)}×{matrix.shape[1]} numbers, and left out {left_out}"

    def fields(self) -> dict[str, Any]:
        matrix, rows, columns, array = self.table
        return {
            "file": str(self.path),
            "array": array,
            "shape": matrix.shape,
            "rows_left_out": list(rows),
            "columns_left_out": [{"position": position, "name": name or None} for position, name in columns.items()],
        }


def _runs(numbers: Iterable[int]) -> Iterable[str]:
    for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in run)
        yield f"{first}-{rest[-1]}" if rest else str(first)


def _listed(noun: str, items: Iterable[str]) -> str:
    shown = list(islice(items, _MOST_SHOWN + 1))
    plural = "s" * (len(shown) > 1 or "-" in "".join(shown).partition(" ")[0])
    return f"{noun}{plural} {', '.join(shown[:_MOST_SHOWN] + ['…'] * (len(shown) > _MOST_SHOWN))}" if shown else ""


@dataclass(frozen=True)
class FileFlags:
    array: Annotated[tuple[str, ...], arg(metavar="NAME", help_behavior_hint="")] = ()
    """The array to read, from a file that holds several."""
    columns: Annotated[tuple[str, ...], arg(metavar="{drop,keep,only} COLUMN ...", help_behavior_hint="")] = ()
    """Columns to drop, to keep whatever their names, or to read alone. A column is a name, a position from 1, or a
    range, as in: --columns drop species 7-9 keep target"""
    skip_rows: Maybe[int] = None
    """Lines to skip at the top of the file, where a header cannot be told from data."""
    skip_columns: Maybe[int] = None
    """Columns to skip at the left of the file."""

    def read_real(self, path: Path) -> Reading:
        """For a command that takes one real matrix."""
        if len(self.array) > 1:
            raise ValueError(f"--array takes one name here, got {len(self.array)}")
        reading = self.read(path, self.array[0] if self.array else None)
        if reading.table.matrix.dtype.kind == "c":
            raise ValueError(f"{path} must hold real numbers, but has complex ones")
        return reading

    def read(self, path: Path, array: str | None) -> Reading:
        skip_rows = None if self.skip_rows is None else count("--skip-rows", self.skip_rows, 0)
        choice = Choice(
            self.columns, None if self.skip_columns is None else count("--skip-columns", self.skip_columns, 0)
        )
        try:
            if array is not None and path.suffix.lower() not in NAMED_SUFFIXES:
                raise ValueError("this format has no named arrays, so drop --array; --columns chooses columns")
            if path.suffix.lower() in SUFFIXES:
                return Reading(path, read_binary(path, array, skip_rows or 0, choice))
            with text_of(path) as file:
                return Reading(path, read_text(file, skip_rows, choice))
        except UnicodeError:
            raise ValueError(
                f"{path} is not UTF-8 text, nor named {', '.join(SUFFIXES)}; save it as CSV UTF-8"
            ) from None
        except (ValueError, csv.Error, gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise ValueError(f"{path}: {error}") from None
