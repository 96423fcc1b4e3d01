"""Which columns of a table are features."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from freeprob._shared.checks import Array

_NO_FEATURE = re.compile(
    r"(row |sample |class |label )?(index|idx)|rowid|(label|target) \d+"
    r"|(id|label|target|class|date)s?|date ?time|time ?stamp"
    r"|.* (id|label|date|timestamp)|(id|date|timestamp) \D.*|unnamed 0( \d+)?|(index )?level 0|index level \d+"
)
_UNNAMED = re.compile(r"(unnamed \d+)?")
_VERBS = ("drop", "keep", "only")
_LONG = 8  # rows, over which a column does not count upwards by chance
Levels = Sequence[Sequence[str]]  # the rows of a header, each with a name for every column


class Table(NamedTuple):
    matrix: Array
    rows_left_out: Sequence[int]  # counted from 1, and in a text file by lines
    columns_left_out: dict[int, str]  # their names, by position from 1
    array: str | None = None


class Selection(NamedTuple):
    """Columns count from 0 here."""

    kept: list[int]
    left_out: dict[int, str]  # as in a `Table`
    decided: set[int]  # by the user
    named: bool


class Choice(NamedTuple):
    """What the flags say."""

    words: tuple[str, ...] = ()
    skip: int | None = None

    def advice(self, verb: str, columns: Iterable[int]) -> str:
        """The flag that does so to these columns too."""
        return shlex.join(["--columns", *self.words, verb, *(str(column + 1) for column in columns)])

    def select(self, levels: Levels, width: int, guessed: bool = False, indices: Iterable[int] = ()) -> Selection:
        """Columns that the user did not mention go by their names. If those are only `guessed`, the user is asked."""
        wishes = self._wishes(levels, width)
        names = levels[0] if levels else [""] * width
        suspects = sorted(set(indices).union(*map(_no_features, levels)) - wishes.keys())
        dropped = {column for column, keep in wishes.items() if not keep}.union(suspects)
        if suspects and (guessed or len(dropped) == width):
            raise ValueError(
                f"column {suspects[0] + 1} is named {names[suspects[0]] or '#'!r}; {self._either(suspects)}"
            )
        if len(dropped) == width:
            raise ValueError("no columns are left after --columns and --skip-columns")
        return Selection(
            kept=[column for column in range(width) if column not in dropped],
            left_out={column + 1: names[column] for column in sorted(dropped)},
            decided=set(wishes),
            named=bool(levels),
        )

    def refuse_row_numbers(self, matrix: Array, selection: Selection) -> None:
        if len(matrix) < 3 or len(selection.kept) < 2:
            return
        first = (np.arange(len(selection.kept)) == 0) & (self.skip is None)
        from_the_top = (matrix[0] == 0) | (matrix[0] == 1)
        likely = (first & from_the_top) | ((len(matrix) >= _LONG) & (from_the_top | (not selection.named)))
        counting = [selection.kept[k] for k in np.flatnonzero(likely) if np.all(matrix[1:, k] == matrix[:-1, k] + 1.0)]
        if suspects := [column for column in counting if column not in selection.decided and column != self.skip]:
            raise ValueError(f"column {suspects[0] + 1} may be row numbers; {self._either(suspects)}")

    def _either(self, columns: list[int]) -> str:
        return f"pass {self.advice('drop', columns)} if it is no feature, or {self.advice('keep', columns)} if it is"

    def _wishes(self, levels: Levels, width: int) -> dict[int, bool]:
        """Whether to keep each column that the flags mention."""
        wishes = {0: True} if self.skip == 0 else dict.fromkeys(range(min(self.skip or 0, width)), False)
        verb = "only"
        for word in self.words:
            if word in _VERBS:
                verb = word
                continue
            if verb == "only":
                wishes = dict.fromkeys(range(width), False) | wishes
            wishes |= dict.fromkeys(_positions(word, levels, width), verb != "drop")
        if self.words and self.words[-1] in _VERBS:
            raise ValueError(f"--columns {verb} must be followed by names or positions")
        return wishes


def _positions(word: str, levels: Levels, width: int) -> Sequence[int]:
    if ends := re.fullmatch(r"(\d+)(?:-(\d+))?", word):
        first, last = int(ends[1]), int(ends[2] or ends[1])
        if not 1 <= first <= last <= width:
            raise ValueError(f"--columns takes positions from 1 to {width}, got {word}")
        return range(first - 1, last)
    if found := [column for names in levels for column, name in enumerate(names) if name == word]:
        return found
    known = f"the names are {', '.join(map(repr, levels[0][:20]))}" if levels else "the columns have no names"
    raise ValueError(f"no column is named {word!r}: {known}; give --columns a position from 1 to {width}")


def _no_features(names: Sequence[str]) -> list[int]:
    """By the words of their names, so that userId, User ID and user_id are alike. An index may have no name."""
    spaced = (re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name) for name in names)
    plain = [re.sub(r"[\W_]+", " ", name).strip().lower() for name in spaced]
    unnamed = next((k for k, name in enumerate(names) if not _UNNAMED.fullmatch(name.lower().replace(":", ""))), 0)
    return [column for column, name in enumerate(plain) if column < unnamed or _NO_FEATURE.fullmatch(name)]
