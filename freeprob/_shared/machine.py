"""What this process may use."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


def cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):  # only Linux has it
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


@contextmanager
def blas_threads(most: int) -> Iterator[None]:
    """The limit is the whole process's. So of several threads, the first in sets it and the last out lifts it."""
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_blas().limit(limits=most, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (loads the LAPACK that JAX calls, so that its threads can be limited too)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
