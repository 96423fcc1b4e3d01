"""A text table as people save it. What is ambiguous is refused."""

import csv
import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from statistics import mode
from typing import NamedTuple

import numpy as np

from freeprob._cli.files.columns import Choice, Table
from freeprob._shared.checks import Array

_HEAD = 1000  # lines, from which the layout is found
_SEPARATORS = ("\t", ";", "|", ",")  # the comma comes last, since it may be a decimal mark
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-", "?"}
_NUMBER_LIKE = re.compile(r"[-+−<>~(]?[.,]?\d.*|(?i:[-+]?(nan|inf|infinity))|#(#{3,}|\d+|NV|[A-ZÄÖÜ/0]+[!?])")
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([.,]\d{3})+")
Line = tuple[int, str]


class _Layout(NamedTuple):
    separator: str | None  # None for runs of spaces
    width: int = 0
    numeric: tuple[int, ...] = ()  # the columns that hold numbers

    def cells(self, line: str) -> list[str]:
        text = line if self.separator else line.strip()
        return [
            cell.strip() for cell in next(csv.reader([text], delimiter=self.separator or " ", skipinitialspace=True))
        ]

    def filled(self, line: str) -> list[str]:
        cells = self.cells(line)
        return cells[: max((k + 1 for k, cell in enumerate(cells) if cell), default=0)]

    def holds_data(self, cells: list[str], above: list[str]) -> bool:
        """Even damaged data, which is never dropped as a header or comment."""
        chosen = cells if len(cells) > self.width == 1 else [cells[k] for k in self.numeric if k < len(cells)]
        numbers = sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in chosen)
        gaps = sum(cell.lower() in _MISSING for cell in chosen)
        if not numbers:
            return 0 < gaps == len(chosen) and any(chosen)
        return 2 * (numbers + gaps) >= len(chosen) or len(above) == len(cells)

    def is_comment(self, line: str) -> bool:
        if not line.lstrip().startswith("#"):
            return False
        readings = (self.filled(line), self.filled(line.strip().lstrip("# ") or "#"))
        return not any(len(cells) == self.width and self.holds_data(cells, []) for cells in readings)


def read_text(file: Iterable[str], skip_rows: int | None, choice: Choice) -> Table:
    numbered = ((number, line.rstrip("\n\x1a")) for number, line in enumerate(file, start=1))
    above = list(islice(numbered, skip_rows or 0))
    # A lone "" is how pandas writes a missing value in one column.
    lines = ((n, "NA" if line == '""' else line) for n, line in numbered if line.strip(' \t,;|"\xa0') or line == '""')
    head = list(islice(lines, _HEAD))
    if head and head[0][1].startswith("%%MatrixMarket"):
        raise ValueError("this is a MatrixMarket file; give it a name that ends in .mtx")
    layout = _layout([line for _, line in head if not line.lstrip().startswith("#")], choice.skip or 0)
    if not layout.numeric:  # every row may start with #
        layout = _layout([line for _, line in head], choice.skip or 0)
    header: list[str] = []
    while head and (layout.is_comment(head[0][1]) or (skip_rows is None and _is_header(head, header, layout))):
        above.append(head.pop(0))
        header = header if layout.is_comment(above[-1][1]) else layout.filled(above[-1][1])
    if not head:
        raise ValueError("found no row of numbers")

    first, line = head[0]
    width = max(len(layout.filled(line)), min(len(layout.cells(line)), max(len(header), layout.width)))
    if layout.separator and len(header) > width:
        raise ValueError(f"line {first} has {width} values, but the header has {len(header)} names")
    named = [(text, cells) for _, text in above if len(cells := layout.filled(text.lstrip("# ") or "#")) == width]
    text, names = named[-1] if named else ("", [])
    row_names = not names and 0 < len(header) == width - 1
    selection = choice.select(["", *header] if row_names else names, width, guessed=text.lstrip().startswith("#"))
    if row_names and 0 not in selection.decided:
        raise ValueError(
            f"line {first} has one value more than the header has names, as row names or decimal commas would give; "
            f"pass {choice.advice('drop', [0])} for row names, --skip-rows {first - 1} for a title, or write points"
        )
    left_out = array("q", [number for number, _ in above])
    matrix = _parse(_rows(chain(head, lines), layout, width, left_out), selection.kept, choice)
    rows = [[row[k] for k in selection.kept] for _, row in _rows(head, layout, width, array("q"))]
    headed = 0 < len(header) == len(set(header))  # names that repeat have a second level below them
    if skip_rows is None and (_is_axis(matrix) or (not headed and _may_be_names(matrix[0], rows))):
        raise ValueError(f"line {first} may be column numbers; pass --skip-rows {first} if so, or {first - 1} if not")
    choice.refuse_row_numbers(matrix, selection, named=bool(names))
    if layout.separator == ";" and (cell := _may_be_thousands(list(chain(*rows)))):
        raise ValueError(f"the point in {cell!r} may mark decimals or thousands; save it with commas between columns")
    texts = (line for _, line in head if not layout.is_comment(line))
    if not header and skip_rows is None and all(re.fullmatch(r"\s*[-+]?\d+,\d+([eE][-+]?\d+)?\s*", r) for r in texts):
        raise ValueError(
            f"line {first}: {line!r} may be two whole numbers or one with a decimal comma; pass --skip-rows 0 if "
            "there are two columns, or write decimal points"
        )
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
    return layout._replace(width=mode(map(len, rows)), numeric=tuple(numeric))


def _is_header(lines: list[Line], above: list[str], layout: _Layout) -> bool:
    cells = layout.filled(lines[0][1])
    from_pandas = len(cells) > 1 and cells == ["", *map(str, range(len(cells) - 1))]
    quoted = not above and len(lines) > 1 and lines[0][1].count('"') == 2 * len(cells) and '"' not in lines[1][1]
    return from_pandas or quoted or not layout.holds_data(cells, above)


def _is_axis(matrix: Array) -> bool:
    """Whether the first row is monotone, and either far from all others or unlike the next in being evenly spaced."""
    steps = np.diff(matrix[:2])
    if min(matrix.shape) < 3 or abs(np.sign(steps[0]).sum()) < steps.shape[1]:
        return False
    even = [np.allclose(row, row[0], rtol=1e-6, atol=0) for row in steps]
    far_off = np.abs(matrix[0]).min() > 10 * max(matrix[1:].max(), -matrix[1:].min())
    return far_off or (steps.shape[1] > 2 and even[0] and not even[1])


def _may_be_names(first: Array, cells: list[list[str]]) -> bool:
    """Whether the first row counts the columns, or has whole numbers in a pattern above rows of decimals."""
    steps = np.diff(first)
    whole = [np.mean([cell.isdigit() for cell in row]) for row in cells]
    levels = 2 if whole[:2] == [1, 1] else 1  # pandas may write two
    rising = bool(np.all(steps > 0)) if steps.size else first[0] == 0
    patterned = rising or (1 < len(set(first)) <= first.size / 2)
    above_decimals = whole[0] == 1 and 4 * sum(whole[levels:]) < len(whole) - levels
    return bool(above_decimals and patterned) or (steps.size > 1 and first[0] in (0, 1) and bool(np.all(steps == 1)))


def _may_be_thousands(cells: list[str]) -> str | None:
    """A cell like 1.234, if the other numbers are all like it or under 1000 and whole, as grouping leaves them."""
    long = [cell for cell in cells if not re.fullmatch(r"[-+−]?\d{1,3}", cell)]
    return long[0] if 0 < len(long) < len(cells) and all("." in c and _GROUPED.fullmatch(c) for c in long) else None


def _rows(lines: Iterable[Line], layout: _Layout, width: int, comments: array) -> Iterator[tuple[int, list[str]]]:
    for number, line in lines:
        if layout.is_comment(line):
            comments.append(number)
        elif len(cells := layout.cells(line)) < width or any(cells[width:]):
            raise ValueError(f"line {number} has {len(layout.filled(line))} values, but the first row has {width}")
        else:
            yield number, cells


def _number(cell: str) -> float | None:
    try:
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return value if value - value == 0 and "_" not in cell else None


def _parse(rows: Iterator[tuple[int, list[str]]], kept: list[int], choice: Choice) -> Array:
    values = array("d")
    marks: dict[str, str] = {}  # where each kind of mark was first seen
    for number, row in rows:
        cells = [row[k] for k in kept]
        if None in (numbers := list(map(_number, cells))):
            bad = [k for k, value in zip(kept, numbers, strict=True) if value is None]
            found = "a missing value" if row[bad[0]].lower() in _MISSING else "not a finite number"
            hint = f", or pass {choice.advice('drop', bad)}" * (len(bad) < len(kept))
            hint += f", or pass --skip-rows {number} if the line is a title or header" * (not values)
            raise ValueError(f"line {number}, column {bad[0] + 1}: {row[bad[0]]!r} is {found}; correct it{hint}")
        values.extend(numbers)  # type: ignore[arg-type]
        for cell in cells:
            mark = ("group" if _GROUPED.fullmatch(cell) else ",") if "," in cell else "." if "." in cell else ""
            if mark not in marks:
                marks[mark] = f"{cell!r} on line {number}"
    if re.fullmatch(r"(grand )?totals?|sum", row[0], re.IGNORECASE):
        raise ValueError(f"line {number} is labelled {row[0]!r}, so it is no sample; remove it")
    if "." in marks and (comma := marks.get(",") or marks.get("group")):
        raise ValueError(f"{comma} and {marks['.']} mix commas and points; save it without digit grouping")
    if "group" in marks and "," not in marks:
        raise ValueError(f"the comma in {marks['group']} may mark decimals or thousands; write points, no grouping")
    return np.frombuffer(values).reshape(-1, len(kept))
