"""Run independent trials in chunks, under a memory budget, on every core or device. It knows no model."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

import cloudpickle
import jax
import numpy as np
import scipy.linalg  # noqa: F401  (loads the LAPACK that JAX calls, so that its threads can be limited)
from threadpoolctl import ThreadpoolController

from freeprob._checks import Array, positive, single

DEFAULT_MEMORY = 2**31
MAX_COUNT = 2**31 - 1  # keys are derived from 32-bit counters
_TASKS = 64  # that an executor is given at a time
_blas = cache(ThreadpoolController)
_unpacked = lru_cache(4)(cloudpickle.loads)  # a worker compiles a job once, and jobs come only from `each_chunk`

Draw = Callable[[jax.Array, Array], Any]
Measure = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Estimate:
    """A Monte Carlo mean over `trials` draws of d×d matrices, with its standard error.

    `stderr` covers sampling noise alone. The mean also differs from the limit by a term of order 1/d.
    """

    mean: Any
    stderr: Any
    d: int
    trials: int


@dataclass(frozen=True)
class Plan:
    """How a run is cut up. None of this changes its result."""

    workers: int
    trials: int  # in one chunk
    matrices: int  # that one trial draws at once
    executor: Executor | None = None


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(os.cpu_count() or 1))


def plan(
    d: int,
    trials: int,
    matrices: int,
    trial_bytes: int,
    matrix_bytes: int,
    memory: float,
    executor: Executor | None = None,
) -> Plan:
    """Fit workers × trials × (trial_bytes + matrices × matrix_bytes) into `memory`, or refuse."""
    if executor is not None and not hasattr(executor, "shutdown"):
        raise TypeError(f"executor must be a concurrent.futures.Executor, got {executor!r}")
    least, memory = trial_bytes + matrix_bytes, single("memory", positive("memory", memory))
    if least > memory:
        raise ValueError(
            f"one trial at d = {d:,} needs {least / 2**30:,.3g} GiB, over the memory budget of "
            f"{memory / 2**30:,.3g} GiB; lower d or raise memory"
        )
    devices = jax.local_devices()
    if devices[0].platform == "cpu":
        # Small chunks stay in cache and balance the cores. Fixed shapes let all runs at one d share code.
        workers, trials, matrices = max(len(cores()), len(devices)), min(32, -(-(2**15) // d**2)), 2
    else:
        workers, trials = len(devices), -(-trials // len(devices))
    workers = min(workers, int(memory // least))
    share = memory // workers
    trials = min(trials, int(share // least))
    return Plan(workers, trials, min(matrices, int((share // trials - trial_bytes) // matrix_bytes)), executor)


def root_key(seed: tuple[int, ...]) -> jax.Array:
    state = jax.numpy.asarray(np.random.SeedSequence(seed).generate_state(2))
    return jax.random.wrap_key_data(state, impl="threefry2x32")


def each_chunk(draw: Draw, measure: Measure, trials: int, seed: tuple[int, ...], cuts: Plan) -> Iterator[Array]:
    """The statistics of all trials, in order, some rows at a time.

    `draw(key, numbers)` is compiled code that runs the trials with those numbers, each on its own key
    `fold_in(key, number)`. `measure` turns its rows into rows of statistics, in NumPy.
    """
    chunks = range(-(-trials // cuts.trials))
    if cuts.executor is None:
        yield from _chunks_here(draw, measure, trials, seed, cuts, chunks)
        return
    job = cloudpickle.dumps(partial(_chunks_here, draw, measure, trials, seed, replace(cuts, executor=None)))
    size = min(-(-len(chunks) // _TASKS), 256)
    tasks = [chunks[first : first + size] for first in chunks[::size]]
    for results in _in_order(cuts.executor, partial(_chunks_there, job), tasks, _TASKS):
        yield from results


def _chunks_there(job: bytes, chunks: range) -> list[Array]:
    return list(_unpacked(job)(chunks))


def _chunks_here(
    draw: Draw, measure: Measure, trials: int, seed: tuple[int, ...], cuts: Plan, chunks: range
) -> Iterator[Array]:
    devices = jax.local_devices()
    keys = [jax.device_put(root_key(seed), device) for device in devices]

    def chunk(index: int) -> Array:
        first = index * cuts.trials
        with jax.enable_x64(True):  # local to this thread
            rows = draw(keys[index % len(keys)], np.arange(first, first + cuts.trials, dtype=np.uint32))
            return measure(np.asarray(rows, float)[: trials - first])

    with (
        _blas().limit(limits=max(1, len(cores()) // cuts.workers), user_api="blas"),
        ThreadPoolExecutor(cuts.workers) as pool,
    ):
        yield from _in_order(pool, chunk, chunks, 2 * cuts.workers)


def run_trials(
    draw: Draw, measure: Measure, trials: int, seed: tuple[int, ...], cuts: Plan, advance: Callable[[float], None]
) -> tuple[Array, Array]:
    """The mean and standard error of the statistics of `each_chunk`."""
    seen, mean, squares = 0, np.zeros(()), np.zeros(())
    for values in each_chunk(draw, measure, trials, seed, cuts):
        size, centre = len(values), values.mean(axis=0)
        squares = squares + ((values - centre) ** 2).sum(axis=0)
        squares += (centre - mean) ** 2 * (seen * size / (seen + size))
        seen += size
        mean = mean + (centre - mean) * (size / seen)
        advance(size)
    return mean, np.sqrt(squares / (trials * (trials - 1)))


def _in_order(pool: Executor, task: Callable[[Any], Any], arguments: Iterable[Any], queued: int) -> Iterator[Any]:
    """Results in order. Few tasks are queued at a time, so memory stays flat and an interrupt is quick."""
    pending = deque[Future[Any]]()
    try:
        for argument in arguments:
            pending.append(pool.submit(task, argument))
            if len(pending) >= queued:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
