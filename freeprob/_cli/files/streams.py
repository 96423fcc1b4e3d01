"""Text from a file, a gzip file or a pipe, within the limits of size."""

import gzip
import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from freeprob._shared.checks import MAX_ENTRIES

MAX_BYTES = 2**31
MAX_LINE = 2**26
_BLOCK = 2**20
_CELL_OR_GAP = bytes(byte not in b" \t\r\n,;|" for byte in range(256))


@contextmanager
def text_of(path: Path) -> Iterator[io.TextIOWrapper]:
    """It is measured first, in bounded memory. "-" is standard input, and a pipe is copied so as to be read twice."""
    with ExitStack() as stack:
        opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
        piped = str(path) == "-"
        source = sys.stdin.buffer if piped else stack.enter_context(opener(path, "rb"))
        copy = stack.enter_context(TemporaryFile()) if piped or not path.is_file() else None
        for block in _within_limits(source):
            if copy:
                copy.write(block)
        file = copy or source
        file.seek(0)
        yield stack.enter_context(io.TextIOWrapper(file, encoding="utf-8-sig"))


def _within_limits(source: Any) -> Iterator[bytes]:
    size = cells = line = 0
    while block := source.read(_BLOCK):
        size += len(block)
        cells += block.translate(_CELL_OR_GAP).count(b"\1\0")
        line = 0 if b"\n" in block or b"\r" in block else line + len(block)
        if size > MAX_BYTES or cells > MAX_ENTRIES or line > MAX_LINE:
            raise ValueError(
                f"the text is over the limit of {MAX_BYTES // 2**30} GiB, {MAX_ENTRIES:,} cells, or "
                f"{MAX_LINE // 2**20} MiB in a line"
            )
        yield block
