"""Read a matrix of numbers from a .npy file, or from a text table as people save it."""

import csv
import re
from array import array
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from freeprob._shared.checks import Array, finite

MAX_BYTES = 2**31
MAX_ENTRIES = 2**28
_SEPARATORS = ("\t", ";", "|", ",")  # the comma comes last, since it may be a decimal mark
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-", "?"}
_NUMERIC = re.compile(r"[-+−(]?[.,]?\d[\d.,' \xa0\u202f]*([eE][-+−]?\d+)?[)%-]?|[-+]?(nan|inf|infinity)", re.I)
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([.,]\d{3})+")
Row = tuple[int, list[str]]


def read_matrix(path: Path, skip_rows: int | None = None, skip_columns: int | None = None) -> Array:
    """The file's numbers. Skip counts of None mean: find any header, and refuse what may be an index."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_BYTES // 2**30} GiB")
    try:
        if path.suffix.lower() != ".npy":
            return _read_text(path, skip_rows, skip_columns)
        stored = np.lib.format.open_memmap(path, mode="r")  # reads no data yet, and never unpickles
        if stored.size > MAX_ENTRIES or stored.ndim not in (1, 2) or stored.dtype.kind not in "biuf":
            raise ValueError(
                f"expected a 1-D or 2-D array of up to {MAX_ENTRIES:,} real numbers, got {stored.shape} {stored.dtype}"
            )
        matrix = np.array(stored if stored.ndim == 2 else stored[:, None])[skip_rows:, skip_columns:]
        finite("every entry", matrix)
        return matrix
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text, nor named .npy; save it as CSV UTF-8 or with numpy.save") from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _read_text(path: Path, skip_rows: int | None, skip_columns: int | None) -> Array:
    with path.open(encoding="utf-8-sig") as file:
        lines = (
            (number, "NA" if line.strip() == '""' else line.rstrip("\n\x1a"))
            for number, line in islice(enumerate(file, start=1), skip_rows, None)
            if not _is_blank(line)
        )
        head = list(islice(lines, 200))
        separator = _separator([line for _, line in head[len(head) // 2 :]])
        header: list[str] = []
        while head and skip_rows is None and not _holds_data(head, separator, header, skip_columns):
            header = _split(head.pop(0)[1], separator)
        if not head:
            raise ValueError("found no row of numbers")
        cells = [_split(line, separator) for _, line in head]
        first, width = head[0][0], len(cells[0])
        if separator and len(header) > width:
            raise ValueError(f"line {first} has {width} values, but the header has {len(header)} names")
        if skip_columns is None and 0 < len(header) == width - 1:
            raise ValueError(
                f"line {first} has one value more than the header has names, as row names or decimal commas would "
                f"give; pass --skip-columns 1 for row names, --skip-rows {first - 1} for a title, or write decimal "
                "points"
            )
        named_index = len(header) == width and header[0].lower() in ("", "unnamed: 0")
        start = int(named_index) if skip_columns is None else skip_columns
        matrix = _parse(((number, _split(line, separator)) for number, line in chain(head, lines)), start, width)
    if skip_rows is None and not header and _may_be_names(matrix[0], cells):
        raise ValueError(f"line {first} may be column numbers; pass --skip-rows {first} if so, or 0 if it is data")
    if skip_columns is None and min(matrix.shape[0] - 2, matrix.shape[1] - 1) > 0 and _counts(matrix[:, 0]):
        raise ValueError(f"column {start + 1} may be row numbers; pass --skip-columns {start + 1} if so, or {start}")
    if separator == ";" and (cell := _may_be_thousands(cells)):
        raise ValueError(f"the point in {cell!r} may mark decimals or thousands; save it with commas between columns")
    if separator == "," and not header and skip_rows is None and width == 2 and _may_be_decimals(head):
        raise ValueError(
            f"line {first}: {head[0][1]!r} may be two whole numbers or one with a decimal comma; pass "
            "--skip-rows 0 if there are two columns, or write decimal points"
        )
    return matrix


def _is_blank(line: str) -> bool:
    """Whether a line is empty or a comment. A lone "" is how pandas writes a missing value in one column."""
    empty = not line.strip(' \t\n,;|"\xa0\x1a') and line.strip() != '""'
    return empty or bool(re.match(r"\s*#(?![A-Z/]+[!?0]|N/A)", line))


def _separator(lines: list[str]) -> str | None:
    """The separator that most lines have outside quotes, or None for runs of spaces."""
    bare = [re.sub(r'"[^"]*"', "0", line).strip(" ") for line in lines]
    for mark in _SEPARATORS:
        if 2 * sum(mark in line.strip("\t") for line in bare) > len(bare):
            spaced_decimals = mark == "," and all(re.search(r"\d +[-+]?\d", line) for line in bare)
            return None if spaced_decimals else mark
    return None


def _split(line: str, separator: str | None) -> list[str]:
    reader = csv.reader([line if separator else line.strip()], delimiter=separator or " ", skipinitialspace=True)
    cells = [cell.strip() for cell in next(reader, [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _holds_data(lines: list[tuple[int, str]], separator: str | None, above: list[str], start: int | None) -> bool:
    """Whether the first line looks like data, even damaged data. Such a line is never dropped as a header."""
    whole = _split(lines[0][1], separator)
    if len(whole) > 1 and whole == ["", *map(str, range(len(whole) - 1))]:
        return False  # pandas' default header, above its index
    if not above and lines[1:] and lines[0][1].count('"') == 2 * len(whole) and '"' not in lines[1][1]:
        return False  # quoted names above bare numbers
    cells = whole[start:]
    numeric = sum(bool(_NUMERIC.fullmatch(cell) or re.match(r"[-+<>~]?\.?\d", cell)) for cell in cells)
    gaps = sum(cell.lower() in _MISSING for cell in cells)
    return (
        2 * (numeric + gaps * bool(numeric)) >= len(cells)
        or gaps == len(cells)
        or 0 < numeric < len(above) == len(whole)
    )


def _may_be_names(first: Array, cells: list[list[str]]) -> bool:
    """Whether the first row counts the columns, or has rising whole numbers above rows of decimals."""
    below = [cell for row in cells[1:] for cell in row]
    rising = all(map(str.isdigit, cells[0])) and (np.all(np.diff(first) > 0) if first.size > 1 else first[0] == 0)
    return (first.size > 2 and _counts(first)) or bool(rising and 4 * sum(map(str.isdigit, below)) < len(below))


def _counts(values: Array) -> bool:
    return values[0] in (0, 1) and bool(np.all(np.diff(values) == 1))


def _may_be_decimals(lines: list[tuple[int, str]]) -> bool:
    return all(re.fullmatch(r"\s*[-+]?\d+,\d+([eE][-+]?\d+)?\s*", line) for _, line in lines)


def _may_be_thousands(rows: list[list[str]]) -> str | None:
    """A cell like 1.234, if the other numbers are all like it or under 1000 and whole, as grouping leaves them."""
    cells = [cell for row in rows for cell in row if _NUMERIC.fullmatch(cell)]
    long = [cell for cell in cells if not re.fullmatch(r"[-+−]?\d{1,3}", cell)]
    return long[0] if 0 < len(long) < len(cells) and all("." in c and _GROUPED.fullmatch(c) for c in long) else None


def _parse(rows: Iterator[Row], start: int, width: int) -> Array:
    values = array("d")
    marks: dict[str, str] = {}  # where each decimal mark was first seen
    doubtful, comma_is_decimal = "", False
    for number, cells in rows:
        if len(cells) != width:
            raise ValueError(f"line {number} has {len(cells)} values, but the first row of numbers has {width}")
        if len(values) + width > MAX_ENTRIES:
            raise ValueError(f"the table is over the limit of {MAX_ENTRIES:,} numbers")
        for column, cell in enumerate(cells[start:], start=start + 1):
            try:
                value = float(cell.replace(",", ".").replace("−", "-"))
                if value - value != 0 or "_" in cell:
                    raise ValueError
            except ValueError:
                label = column == 1 < width and cell.lower() not in _MISSING and not _NUMERIC.fullmatch(cell)
                hint = "pass --skip-columns 1 if it holds labels" if label else "correct or remove it"
                hint += f", or pass --skip-rows {number} if the line is a title or header" * (len(values) < width)
                raise ValueError(f"line {number}, column {column}: {cell!r} is not a finite number; {hint}") from None
            values.append(value)
            if "," in cell and not comma_is_decimal:
                comma_is_decimal = not _GROUPED.fullmatch(cell)
                doubtful = marks.setdefault(",", f"{cell!r} on line {number}")
            elif "." in cell and "." not in marks:
                marks["."] = f"{cell!r} on line {number}"
    if len(marks) == 2:
        raise ValueError(f"{marks[',']} and {marks['.']} mix commas and points; save it without digit grouping")
    if doubtful and not comma_is_decimal:
        raise ValueError(f"the comma in {doubtful} may mark decimals or thousands; write decimal points, no grouping")
    if not values:
        raise ValueError("no columns are left after --skip-columns")
    return np.frombuffer(values).reshape(-1, width - start)
