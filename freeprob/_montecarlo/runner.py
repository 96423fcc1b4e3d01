"""Run independent trials in chunks, under a memory budget, on every core or device, or on an executor."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from freeprob._montecarlo.jobs import Footprint, Job, Rows, Seeded, jax_hardware, plan_for
from freeprob._shared.checks import Array, positive, single
from freeprob._shared.machine import blas_threads, cores
from freeprob._shared.seeds import checked_seed

DEFAULT_MEMORY = 2**31
_MOSTLY_COMPILATION = 256  # the size up to which compiling a chunk takes longer than running it
_TASKS = 64  # that an executor is given at a time
_MOST_ROUNDS = 128  # of chunks in one task, which bounds the size of its result
_unpacked = lru_cache(4)(cloudpickle.loads)  # so that a worker compiles a run once. Runs come only from `each_chunk`

Measure = Callable[[Array], Array]


@dataclass(frozen=True)
class Settings:
    """What every simulation takes."""

    seed: int = 0
    memory: float = DEFAULT_MEMORY
    progress: bool = True
    executor: Executor | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", checked_seed(self.seed))
        object.__setattr__(self, "memory", single("memory", positive("memory", self.memory)))
        if self.executor is not None and not hasattr(self.executor, "shutdown"):
            raise TypeError(
                f"executor must be a concurrent.futures.Executor, such as a Dask client's get_executor(), got "
                f"{self.executor!r}"
            )


class Run(NamedTuple):
    """Trials of a job. `measure` turns their rows into rows of statistics, where the trials ran."""

    job: Job
    footprint: Footprint
    trials: int
    measure: Measure = np.asarray
    group: int = 1  # trials in a row that share draws


class _Order(NamedTuple):
    """All that a worker is sent."""

    run: Run
    seed: int
    memory: float


class _Chunk(NamedTuple):
    first: int  # the number of its first trial
    shape: tuple[int, ...]  # of one trial's result, before it was measured
    rows: Rows


def each_chunk(run: Run, settings: Settings) -> Iterator[Rows]:
    """The statistics of all trials, in order, some rows at a time."""
    if settings.executor is None:
        chunks = _chunks_here(_Order(run, settings.seed, settings.memory), run.trials, range(run.trials))
    else:
        chunks = _chunks_on(settings.executor, _Order(run, settings.seed, settings.memory))
    shape = None
    for chunk in chunks:
        shape = chunk.shape if shape is None else shape
        require_shape(run.job.d, chunk.first, chunk.shape, 0, shape)
        yield chunk.rows


def compile_together(runs: Sequence[Run], settings: Settings) -> None:
    """Run a chunk of each at once, and drop it. Small sizes spend most of their time compiling, on few cores."""
    small = [run for run in runs if run.job.hardware is jax_hardware and run.job.d <= _MOSTLY_COMPILATION]
    needed = sum(sum(run.footprint) * run.job.small_chunk() for run in small)
    if len(small) < 2 or settings.executor is not None or 2 * needed > settings.memory:
        return
    hardware = jax_hardware()  # here, since a default device is this thread's own

    def first_chunk(run: Run) -> None:
        plan = plan_for(run.job, run.footprint, run.trials, settings.memory, hardware)
        hardware.call(run.job, plan, Seeded((settings.seed, run.job.d, *run.job.stream), range(1), run.group), 0)

    if not hardware.batched:
        with blas_threads(1), ThreadPoolExecutor(len(small)) as pool:
            list(pool.map(first_chunk, small))


def mistake(d: int, trial: int, text: str) -> ValueError:
    return ValueError(f"at d = {d}, in trial {trial}, the sampler {text}")


def require_shape(d: int, trial: int, shape: tuple[int, ...], earlier: int, earlier_shape: tuple[int, ...]) -> None:
    if shape != earlier_shape:
        raise mistake(d, trial, f"gave values of shape {shape}, but of shape {earlier_shape} in trial {earlier}")


def require_finite(d: int, numbers: Any, rows: Array) -> None:
    finite = np.isfinite(rows).all(axis=tuple(range(1, rows.ndim)))
    if not finite.all():
        raise mistake(d, numbers[finite.argmin()], "returned NaN or infinity")


def _chunks_here(order: _Order, most: int, numbers: range) -> Iterator[_Chunk]:
    """Plan for `most` trials on this process's hardware, and run those with the given numbers."""
    run, seed, memory = order
    job = run.job
    hardware = job.hardware()
    plan = plan_for(job, run.footprint, most, memory, hardware)

    def chunk(start: int) -> _Chunk:
        some = numbers[start : start + plan.trials]
        rows = hardware.call(job, plan, Seeded((seed, job.d, *job.stream), some, run.group), start // plan.trials)
        require_finite(job.d, some, rows.values)
        return _Chunk(first=some[0], shape=rows.values.shape[1:], rows=rows._replace(values=run.measure(rows.values)))

    with blas_threads(max(1, len(cores()) // plan.workers)), ThreadPoolExecutor(plan.workers) as pool:
        yield from _in_order(pool, chunk, range(0, len(numbers), plan.trials), 2 * plan.workers)


def _chunks_on(executor: Executor, order: _Order) -> Iterator[_Chunk]:
    try:
        packed = cloudpickle.dumps(order)
    except Exception as error:
        raise TypeError(f"the sampler cannot be sent to an executor, since it cannot be pickled: {error}") from error
    numbers = range(order.run.trials)
    at_once = executor.submit(_capacity_there, packed).result()
    size = at_once * min(-(-len(numbers) // (at_once * _TASKS)), _MOST_ROUNDS)
    tasks = (numbers[start : start + size] for start in range(0, len(numbers), size))
    for chunks in _in_order(executor, partial(_chunks_there, packed, size), tasks, _TASKS):
        yield from chunks


def _capacity_there(packed: bytes) -> int:
    """The trials that keep a worker's cores or devices busy for one round."""
    run, _, memory = _unpacked(packed)
    plan = plan_for(run.job, run.footprint, run.trials, memory, run.job.hardware())
    return plan.workers * plan.trials


def _chunks_there(packed: bytes, most: int, numbers: range) -> list[_Chunk]:
    return list(_chunks_here(_unpacked(packed), most, numbers))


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
