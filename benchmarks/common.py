"""Timing, tables and the description of the machine, for every benchmark."""

import os
import platform
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
GRID = ((256, 1), (16, 2), (4, 4), (2, 8))


def seconds(job: Callable[[], Any], repeats: int = 1) -> float:
    """The least wall time of several runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


@contextmanager
def source_at(commit: str) -> Iterator[str]:
    """A temporary folder with the project as it was then."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "archive", commit, "--output", f"{folder}/source.zip"], cwd=ROOT, check=True)
        shutil.unpack_archive(f"{folder}/source.zip", folder)
        yield folder


def describe_machine(device: bool = False) -> None:
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "jax"))
    print(f"{os.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}, {packages}")
    if device:
        import jax

        print(f"JAX devices: {jax.device_count()} × {jax.devices()[0].device_kind}")


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: Any) -> None:
    """A line of a Markdown table, printed as soon as it is known."""
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
