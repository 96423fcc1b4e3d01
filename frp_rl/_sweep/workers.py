"""Run a sweep in local processes, or on a Dask cluster."""

import logging
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import jax
from filelock import FileLock, Timeout

from freeprob._shared.machine import cores
from frp_rl._config import Config
from frp_rl._evaluation import evaluate
from frp_rl._ppo import Trainer
from frp_rl._run import train
from frp_rl._sweep.results import MANIFEST, RESULT, write_result

Submit = Callable[[Path, Config], Future[None]]


def execute(folder: Path, runs: dict[str, Config], submit: Submit) -> Iterator[tuple[str, str | None]]:
    """The name of each run as it ends, and why it failed, if it did."""
    futures = {submit(folder.resolve() / name, config): name for name, config in runs.items()}
    for future in as_completed(futures):
        if future.cancelled():
            raise ConnectionError("the scheduler has gone; start it again, and the same command resumes the sweep")
        error = future.exception()
        yield futures[future], None if error is None else " ".join(str(error).split()) or repr(error)


def _job(folder: Path, config: Config) -> None:
    if not (folder.parent / MANIFEST).is_file():
        raise FileNotFoundError(f"a worker cannot see {folder.parent}; all workers must share it, under that path")
    devices = jax.local_devices()
    folder.mkdir(exist_ok=True)
    # A worker of an interrupted sweep may still be on this run, so wait for it.
    with FileLock(folder / ".job-lock"), jax.default_device(devices[_slot()[0] % len(devices) if devices[1:] else 0]):
        if not (folder / RESULT).exists():
            history = train(config, folder, progress=False)
            write_result(folder, evaluate(folder, seed=config.seed), history, Trainer(config)._env._d)


@cache
def _slot() -> tuple[int, Any]:
    """The least number that no other worker on this host holds. It is kept, as JAX keeps a GPU's memory."""
    (locks := Path.home() / ".cache" / "frp_rl").mkdir(parents=True, exist_ok=True)
    for slot in count():
        with suppress(Timeout):
            return slot, FileLock(locks / f"{socket.gethostname()}-{slot}", thread_local=False).acquire(blocking=False)
    raise AssertionError


def default_workers() -> int:
    """One for each GPU that JAX can use, or else each core."""
    return _usable_gpus() or len(cores())


def _usable_gpus() -> int:
    """Another process asks, so that this one claims none of their memory. A JAX without CUDA finds none."""
    program = "import jax; print(sum(device.platform == 'gpu' for device in jax.local_devices()))"
    settings = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    answer = subprocess.run([sys.executable, "-c", program], env=settings, capture_output=True, text=True)
    if answer.returncode:
        raise OSError(f"JAX could not list its devices: {answer.stderr.strip().rpartition(os.linesep)[2]}")
    return int(answer.stdout.split()[-1])


@contextmanager
def local_workers(workers: int) -> Iterator[Submit]:
    """Each run has a new process, so that a crash takes no other run with it."""
    shares, own = iter([cores()[k::workers] or cores() for k in range(workers)]), threading.local()

    def in_process(folder: Path, config: Config) -> None:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare, (own.cores, compiled)) as process:
            process.submit(_job, folder, config).result()

    with tempfile.TemporaryDirectory() as compiled:
        threads = ThreadPoolExecutor(workers, initializer=lambda: setattr(own, "cores", next(shares)))
        try:
            yield lambda *job: threads.submit(in_process, *job)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for child in multiprocessing.active_children():
                child.kill()
            threads.shutdown()


def _prepare(share: list[int], compiled: str) -> None:
    with suppress(AttributeError):  # only Linux has it
        os.sched_setaffinity(0, share)
    # Seeds share their compiled code.
    jax.config.update("jax_compilation_cache_dir", os.environ.get("JAX_COMPILATION_CACHE_DIR", compiled))

    def end_with(parent: Any) -> None:
        wait([parent.sentinel])
        os._exit(1)  # or an orphan would hold its run's folder against the sweep that resumes it

    threading.Thread(target=end_with, args=[multiprocessing.parent_process()], daemon=True).start()


@contextmanager
def cluster_workers(address: str, timeout: float) -> Iterator[Submit]:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError('--scheduler needs Dask: install the extra, with pip install ".[cluster]"') from None
    for name in ("distributed", "distributed.client"):  # their tracebacks would bury our one line
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError):
        raise ValueError(f"no Dask scheduler answered at {address} within {timeout:g} s; is it running?") from None
    with client, client.get_executor(pure=False) as executor:
        if not client.nthreads():
            print(f"The scheduler at {address} has no workers yet; waiting for them", file=sys.stderr)
        try:
            yield lambda *job: executor.submit(_job, *job)
        finally:
            executor.shutdown(wait=False)  # which cancels what has not started
