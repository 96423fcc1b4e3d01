"""Room for what a solver learns during one search, such as that for quantiles. Nothing outlasts the search."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

_NOTES: ContextVar[dict[Any, Any] | None] = ContextVar("notes", default=None)


@contextmanager
def _taking(notes: dict[Any, Any] | None) -> Iterator[None]:
    token = _NOTES.set(notes)
    try:
        yield
    finally:
        _NOTES.reset(token)


def scratch() -> AbstractContextManager[None]:
    outer = notes()
    return _taking({} if outer is None else outer)


def afresh() -> AbstractContextManager[None]:
    """For what a law keeps, whose last digits must not depend on the call that first needed it."""
    return _taking(None)


def notes() -> dict[Any, Any] | None:
    """None outside a search."""
    return _NOTES.get()
