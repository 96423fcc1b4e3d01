"""Run independent trials in chunks, under a memory budget, on every core or device. It knows no model."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
import numpy as np
import scipy.linalg  # noqa: F401  (loads the LAPACK that JAX calls, so that its threads can be limited)
from threadpoolctl import ThreadpoolController

from freeprob._checks import Array

DEFAULT_MEMORY = 2**31
MAX_COUNT = 2**31 - 1  # keys are derived from 32-bit counters
_blas = cache(ThreadpoolController)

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


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def plan(d: int, trials: int, matrices: int, trial_bytes: int, matrix_bytes: int, memory: float) -> Plan:
    """Fit workers × trials × (trial_bytes + matrices × matrix_bytes) into `memory`, or refuse."""
    least = trial_bytes + matrix_bytes
    if least > memory:
        raise ValueError(
            f"one trial at d = {d:,} needs {least / 2**30:,.3g} GiB, over the memory budget of "
            f"{memory / 2**30:,.3g} GiB; lower d or raise memory"
        )
    devices = jax.local_devices()
    if devices[0].platform == "cpu":
        # Small chunks stay in cache and balance the cores. Fixed shapes let all runs at one d share code.
        workers, trials, matrices = max(cores(), len(devices)), min(32, -(-(2**15) // d**2)), 2
    else:
        workers, trials = len(devices), -(-trials // len(devices))
    workers = min(workers, int(memory // least))
    share = memory // workers
    trials = min(trials, int(share // least))
    return Plan(workers, trials, min(matrices, int((share // trials - trial_bytes) // matrix_bytes)))


def root_key(seed: tuple[int, ...]) -> jax.Array:
    state = jax.numpy.asarray(np.random.SeedSequence(seed).generate_state(2))
    return jax.random.wrap_key_data(state, impl="threefry2x32")


def each_chunk(draw: Draw, measure: Measure, trials: int, seed: tuple[int, ...], cuts: Plan) -> Iterator[Array]:
    """The statistics of all trials, in order, some rows at a time.

    `draw(key, numbers)` is compiled code that runs the trials with those numbers, each on its own key
    `fold_in(key, number)`. `measure` turns its rows into rows of statistics, in NumPy.
    """
    devices = jax.local_devices()
    keys = [jax.device_put(root_key(seed), device) for device in devices]

    def chunk(index: int) -> Array:
        first = index * cuts.trials
        with jax.enable_x64(True):  # local to this thread
            rows = draw(keys[index % len(keys)], np.arange(first, first + cuts.trials, dtype=np.uint32))
            return measure(np.asarray(rows, float)[: trials - first])

    with _blas().limit(limits=max(1, cores() // cuts.workers), user_api="blas"):
        yield from _in_order(chunk, -(-trials // cuts.trials), cuts.workers)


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


def _in_order(task: Callable[[int], Array], tasks: int, workers: int) -> Iterator[Array]:
    """Results in order. Few tasks are queued at a time, so memory stays flat and an interrupt is quick."""
    pool, pending = ThreadPoolExecutor(workers), deque[Future[Array]]()
    try:
        for index in range(tasks):
            pending.append(pool.submit(task, index))
            if len(pending) >= 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
