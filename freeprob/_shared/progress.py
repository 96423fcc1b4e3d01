"""Progress of long runs, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

_QUIET_SECONDS = 2.0
_LOG_SECONDS = 10.0


@contextmanager
def progress_bar(description: str, total: float, show: bool) -> Iterator[Callable[[float], None]]:
    """Yield a function that records work done. A terminal gets a bar, a log a line now and then."""
    if not show:
        yield lambda work: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    bar = Progress(
        console=console, transient=True, redirect_stdout=False, redirect_stderr=False, speed_estimate_period=1e9
    )
    task = bar.add_task(description, total=total)
    due = time.monotonic() + (_QUIET_SECONDS if live else _LOG_SECONDS)

    def advance(work: float) -> None:
        nonlocal due
        bar.advance(task, work)
        if time.monotonic() >= due:
            due = time.monotonic() + _LOG_SECONDS
            if live:
                bar.start()
            else:
                left = timedelta(seconds=round(bar.tasks[0].time_remaining or 0))
                line = f"{description}: {bar.tasks[0].percentage:.0f}%"
                console.out(f"{line}, about {left} left" if left else line, highlight=False)

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
