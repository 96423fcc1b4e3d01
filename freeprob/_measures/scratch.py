"""Room for what a solver learns during one search, such as that for quantiles. Nothing outlasts the search."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_NOTES: ContextVar[dict[Any, Any] | None] = ContextVar("notes", default=None)


@contextmanager
def scratch() -> Iterator[None]:
    outer = _NOTES.get()
    token = _NOTES.set({} if outer is None else outer)
    try:
        yield
    finally:
        _NOTES.reset(token)


def notes() -> dict[Any, Any] | None:
    """None outside a search."""
    return _NOTES.get()
