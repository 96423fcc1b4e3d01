"""A text table as people save it. What is ambiguous is refused."""

import csv
import re
from array import array
from collections.abc import Iterable
from itertools import chain, islice
from statistics import mode
from typing import NamedTuple

import numpy as np

from freeprob._cli.files.columns import Choice, Selection, Table
from freeprob._shared.checks import Array

_HEAD = 1000  # lines, from which the layout is found
_SEPARATORS = ("\t", ";", "|", ",")  # the comma comes last, since it may be a decimal mark
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-", "?"}
_SHEET_ERROR = r"#{4,12}|#\d+|#N/?[A-Z]{1,2}|#\S+[!?]|Err:\d+"
_NUMBER_LIKE = re.compile(rf"[-+−<>~(]?[.,]?\d.*|(?i:[-+]?(nan|inf|infinity))|{_SHEET_ERROR}")
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([.,]\d{3})+")
_REMARK = re.compile(r"\s*#+(\s+|$)")
Line = tuple[int, str]


class _Layout(NamedTuple):
    separator: str | None  # None for runs of spaces
    width: int = 0
    numeric: tuple[int, ...] = ()  # the columns that hold numbers

    def cells(self, line: str) -> list[str]:
        text = line if self.separator else line.strip()
        reader = csv.reader([text], delimiter=self.separator or " ", skipinitialspace=True)
        return [cell.strip() for cell in next(reader, [])]

    def filled(self, line: str) -> list[str]:
        cells = self.cells(line)
        return cells[: max((k + 1 for k, cell in enumerate(cells) if cell), default=0)]

    def holds_data(self, cells: list[str], names: int = 0) -> bool:
        """Even damaged data, which is never dropped as a header or comment."""
        chosen = cells if len(cells) > self.width == 1 else [cells[k] for k in self.numeric if k < len(cells)]
        numbers = sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in chosen)
        gaps = sum(cell.lower() in _MISSING for cell in chosen)
        if not numbers:
            return gaps == len(chosen) and any(chosen)
        return 2 * (numbers + gaps) >= len(chosen) or names == len(cells)

    def is_comment(self, number: int, line: str) -> bool:
        if not line.lstrip().startswith("#"):
            return False
        bare = self.filled(line.strip().lstrip("# \t"))
        if _REMARK.match(line) and len(bare) == self.width and all(_number(bare[k]) is not None for k in self.numeric):
            raise ValueError(
                f"line {number} starts with #, but has the shape of a row; remove the # to read it, and the line to "
                "leave it out, or pass --skip-rows if it is above the data"
            )
        cells = self.filled(line)
        remark = _REMARK.match(line) and not _NUMBER_LIKE.fullmatch(cells[0])
        return bool(remark) or len(cells) != self.width or not (self.holds_data(cells) or self.holds_data(bare))


def read_text(file: Iterable[str], skip_rows: int | None, choice: Choice) -> Table:
    numbered = ((number, line.rstrip("\n\x1a")) for number, line in enumerate(file, start=1))
    above = list(islice(numbered, skip_rows or 0))
    # A lone "" is how pandas writes a missing value in one column.
    lines = ((n, "NA" if line == '""' else line) for n, line in numbered if line.strip(' \t,;|"\xa0') or line == '""')
    head = list(islice(lines, _HEAD))
    if head and head[0][1].startswith("%%MatrixMarket"):
        raise ValueError("this is a MatrixMarket file; give it a name that ends in .mtx, and decompress it if need be")
    layout = _layout([line for _, line in head if not line.lstrip().startswith("#")], choice.skip or 0)
    if not layout.numeric:  # every row may start with #
        layout = _layout([line for _, line in head], choice.skip or 0)
    header: list[str] = []
    while head and (layout.is_comment(*head[0]) or (skip_rows is None and _is_header(head, len(header), layout))):
        header = header if layout.is_comment(*head[0]) else layout.filled(head[0][1])
        above.append(head.pop(0))
    if not head:
        raise ValueError("found no row of numbers")
    selection = _selection(head[0], above, header, layout, choice)
    left_out = array("q", [number for number, _ in above])
    matrix = _parse(chain(head, lines), layout, selection, choice, left_out)
    sample = (layout.cells(line) for number, line in head if not layout.is_comment(number, line))
    rows = [[cells[k] for k in selection.kept] for cells in sample]
    if skip_rows is None:
        _refuse_doubtful_start(head[0][0], matrix, rows, header, layout)
    choice.refuse_row_numbers(matrix, selection)
    long = [cell for cell in chain(*rows) if not re.fullmatch(r"[-+−]?\d{1,3}", cell)]  # grouping leaves the rest
    if layout.separator == ";" and 0 < len(long) < len(rows) * len(rows[0]) and all(map(_GROUPED.fullmatch, long)):
        raise ValueError(f"{long[0]!r} may have decimals or thousands; save it with commas between columns")
    return Table(matrix=matrix, rows_left_out=left_out, columns_left_out=selection.left_out)


def _layout(lines: list[str], skipped: int) -> _Layout:
    """From the later half of the lines, since titles come first. The separator is what most have outside quotes."""
    body = lines[len(lines) // 2 :]
    bare = [re.sub(r'"[^"]*"', "0", line).strip(" ") for line in body]
    mark = next((mark for mark in _SEPARATORS if 2 * sum(mark in line.strip("\t") for line in bare) > len(bare)), None)
    spaced_decimals = mark == "," and all(re.search(r"\d +[-+]?\d", line) for line in bare)
    layout = _Layout(None if spaced_decimals else mark)
    rows = [layout.filled(line) for line in reversed(body)] or [[]]
    numeric = {k for row in rows for k, cell in enumerate(row) if k >= skipped and _NUMBER_LIKE.fullmatch(cell)}
    width = mode(map(len, rows))
    return layout._replace(width=width, numeric=tuple(k for k in numeric if k < width))


def _is_header(lines: list[Line], names_above: int, layout: _Layout) -> bool:
    cells = layout.filled(lines[0][1])
    from_pandas = len(cells) > 1 and cells == ["", *map(str, range(len(cells) - 1))]
    quoted = not names_above and len(lines) > 1 and lines[0][1].count('"') == 2 * len(cells) and '"' not in lines[1][1]
    return from_pandas or quoted or not layout.holds_data(cells, names_above)


def _selection(first: Line, above: list[Line], header: list[str], layout: _Layout, choice: Choice) -> Selection:
    """By the lines above the data that have a cell for each column. A comment serves only if nothing else does."""
    number, line = first
    width = max(len(layout.filled(line)), min(len(layout.cells(line)), max(len(header), layout.width)))
    if layout.separator and len(header) > width:
        raise ValueError(f"line {number} has {width} values, but the header has {len(header)} names")
    levels = [cells for _, text in above if len(cells := layout.filled(text)) == width and "#" not in cells[0][:1]]
    if not levels and 0 < len(header) == width - 1:
        if 0 in (selection := choice.select([["", *header]], width)).decided:
            return selection
        raise ValueError(
            f"line {number} has one value more than the header has names, as row names or decimal commas would give; "
            f"pass {choice.advice('drop', [0])} for row names, --skip-rows {number - 1} for a title, or write points"
        )
    comments = (layout.filled(text.lstrip("# \t")) for _, text in above)
    guesses = [cells for cells in comments if len(cells) == width and not any(map(_NUMBER_LIKE.fullmatch, cells))]
    return choice.select(levels or guesses, width, guessed=not levels)


def _refuse_doubtful_start(
    number: int, matrix: Array, rows: list[list[str]], header: list[str], layout: _Layout
) -> None:
    steps = np.diff(matrix[:2])
    monotone = min(matrix.shape) > 2 and abs(np.sign(steps[0]).sum()) == steps.shape[1]
    even = [row.size > 2 and np.allclose(row, row[0], rtol=1e-6, atol=0) for row in steps]
    axis = monotone and (even == [True, False] or np.abs(matrix[0]).min() > 10 * np.abs(matrix[1:]).max())
    whole = [np.mean([cell.isdigit() for cell in row]) for row in rows]
    levels = 2 if whole[:2] == [1, 1] else 1  # pandas may write two
    above_decimals = whole[0] == 1 and 4 * sum(whole[levels:]) < len(whole) - levels
    rising = np.all(steps[0] > 0) if steps.size else matrix[0, 0] == 0
    repeating = 1 < len(set(rows[0])) <= len(rows[0]) / 2
    counting = steps.shape[1] > 1 and matrix[0, 0] in (0, 1) and np.all(steps[0] == 1)
    named = 0 < len(header) == len(set(header))  # names that repeat have a second level below them
    if axis or (not named and (counting or (above_decimals and (rising or repeating)))):
        raise ValueError(
            f"line {number} may be column numbers; pass --skip-rows {number} if so, or {number - 1} if not"
        )
    pairs = (re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", ",".join(row)) for row in rows)
    if layout.separator == "," and layout.width == 2 and not header and all(pairs):
        raise ValueError(
            f"line {number} may hold two whole numbers or one with a decimal comma; pass --skip-rows 0 if there are "
            "two columns, or write decimal points"
        )


def _number(cell: str) -> float | None:
    try:
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return value if value - value == 0 and "_" not in cell else None


def _parse(lines: Iterable[Line], layout: _Layout, selection: Selection, choice: Choice, comments: array) -> Array:
    kept = selection.kept
    width = len(kept) + len(selection.left_out)
    values = array("d")
    marks: dict[str, str] = {}  # where each kind of mark was first seen
    for number, line in lines:
        if layout.is_comment(number, line):
            comments.append(number)
            continue
        if len(row := layout.cells(line)) < width or any(row[width:]):
            raise ValueError(f"line {number} has {len(layout.filled(line))} values, but the first row has {width}")
        if row[0].lower() in ("total", "totals", "grand total", "sum"):
            raise ValueError(f"line {number} is labelled {row[0]!r}, so it is no sample; remove it")
        if None in (numbers := [_number(row[k]) for k in kept]):
            bad = [k for k, value in zip(kept, numbers, strict=True) if value is None]
            found = "a missing value" if row[bad[0]].lower() in _MISSING else "not a finite number"
            title = "" if values else f", or pass --skip-rows {number} if the line is a title or header"
            droppable = len(bad) < len(kept) and width <= layout.width
            hint = f", or pass {choice.advice('drop', bad)}" if droppable else title
            raise ValueError(f"line {number}, column {bad[0] + 1}: {row[bad[0]]!r} is {found}; correct it{hint}")
        values.extend(numbers)  # type: ignore[arg-type]
        for cell in (row[k] for k in kept):
            mark = ("group" if _GROUPED.fullmatch(cell) else ",") if "," in cell else "." if "." in cell else ""
            if mark not in marks:
                marks[mark] = f"{cell!r} on line {number}"
    if "." in marks and (comma := marks.get(",") or marks.get("group")):
        raise ValueError(f"{comma} and {marks['.']} mix commas and points; save it without digit grouping")
    if "group" in marks and "," not in marks:
        raise ValueError(f"the comma in {marks['group']} may mark decimals or thousands; write points, no grouping")
    return np.frombuffer(values).reshape(-1, len(kept))
