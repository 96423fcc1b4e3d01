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
from contextlib import ExitStack, contextmanager, suppress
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
from frp_rl._run import train_seeds
from frp_rl._sweep.results import MANIFEST, RESULT, write_result

Batch = dict[str, Config]  # by the name of each run
Submit = Callable[[Path, Batch], Future[dict[str, str]]]


def execute(folder: Path, batches: list[Batch], submit: Submit) -> Iterator[tuple[str, str | None]]:
    """The name of each run as it ends, and why it failed, if it did."""
    futures = {submit(folder.resolve(), batch): batch for batch in batches}
    for future in as_completed(futures):
        if future.cancelled():
            raise ConnectionError("the scheduler has gone; start it again, and the same command resumes the sweep")
        error = future.exception()
        for name in futures[future]:
            yield name, future.result().get(name) if error is None else _one_line(error)


def _one_line(error: BaseException) -> str:
    return " ".join(str(error).split()) or repr(error)


def _job(sweep: Path, batch: Batch) -> dict[str, str]:
    """Train and test a batch of seeds, and say why any of them failed."""
    if not (sweep / MANIFEST).is_file():
        raise FileNotFoundError(f"a worker cannot see {sweep}; all workers must share it, under that path")
    devices, failures = jax.local_devices(), {}
    with ExitStack() as locks, jax.default_device(devices[_slot()[0] % len(devices) if devices[1:] else 0]):
        for name in sorted(batch):  # a worker of an interrupted sweep may still be on a run, so wait for it
            (sweep / name).mkdir(exist_ok=True)
            locks.enter_context(FileLock(sweep / name / ".job-lock"))
        waiting = {sweep / name: config for name, config in batch.items() if not (sweep / name / RESULT).exists()}
        for folder, outcome in (train_seeds(waiting, progress=False) if waiting else {}).items():
            config = waiting[folder]
            try:
                if isinstance(outcome, Exception):
                    raise outcome
                write_result(folder, evaluate(folder, seed=config.seed), outcome, Trainer(config)._env._maps.d)
            except (ValueError, OSError, FloatingPointError) as error:
                failures[folder.name] = _one_line(error)
    return failures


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
    """Each batch has a new process, so that a crash takes no other with it."""
    shares, own = iter([cores()[k::workers] or cores() for k in range(workers)]), threading.local()

    def in_process(sweep: Path, batch: Batch) -> dict[str, str]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare, (own.cores, compiled)) as process:
            return process.submit(_job, sweep, batch).result()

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
