"""What the runner is given, and how it cuts that up for the hardware that it finds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from freeprob._shared.checks import Array
from freeprob._shared.machine import cores

MAX_COUNT = 2**31 - 1  # keys are derived from 32-bit counters
NEGLIGIBLE = 0.1  # rounding may bias a value by this share of it, and a mean by this share of its standard error
_CACHED_ENTRIES = 2**15  # a chunk on a CPU has about this many matrix entries, so that it stays in cache
_MOST_CPU_TRIALS = 32  # and no more trials than this, so that the cores stay balanced
_CPU_MATRICES = 2  # that a trial draws at once. A fixed number lets all n share compiled code
_ACCELERATOR_WORKSPACE = 3  # times the footprint: its eigensolver keeps vectors, of a matrix of twice the size


class Rows(NamedTuple):
    """The results of some trials, a row for each."""

    values: Any
    rounding: Any = None  # a bound on how far rounding has biased each value, where that can matter

    def resolved(self) -> Any:
        return self.rounding <= NEGLIGIBLE * abs(self.values)


class Footprint(NamedTuple):
    """The bytes that one trial needs: `trial`, and `matrix` for each generator that it holds at once."""

    trial: int
    matrix: int = 0


class Plan(NamedTuple):
    """How trials are cut up. None of this changes their result."""

    workers: int
    trials: int  # in one chunk
    matrices: int  # that one trial draws at once


class Seeded(NamedTuple):
    """Some trials. Each has its own seed, from the entropy and its number, and `group` in a row may share draws."""

    entropy: tuple[int, ...]
    numbers: range
    group: int = 1


class Hardware(NamedTuple):
    """Where a job runs in this process."""

    workers: int
    batched: bool  # whether a chunk's trials run all at once
    call: Callable[["Job", Plan, Seeded, int], Rows]  # the last argument is the chunk's place in its run


def numpy_hardware() -> Hardware:
    return Hardware(workers=len(cores()), batched=False, call=lambda job, plan, trials, place: Rows(job.draw(trials)))


def jax_hardware() -> Hardware:
    from freeprob._montecarlo.devices import local_hardware

    return local_hardware()


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    """A stream of independent trials at one size. It holds nothing about the hardware, so any worker can take it.

    Attributes:
        draw: From a `devices.Batch`, or for NumPy from `Seeded`, an array with a row for each trial, or `Rows`.
        hardware: Finds what the job can run on, in the process that runs it.
        where: The entries of the prediction that a row fills.
        stream: Sets its seeds apart from those of other jobs at that size.
        matrices: The most generators that a trial could draw at once.
        sharing: The most trials in a row that can share draws, as a power of 2. Such groups are independent.
        cost: Of a trial that shares nothing, relative to the other jobs at that size.
        cpu_chunk: The trials in a chunk on a CPU, where d does not tell.
        unresolved: The message for the values, given as a mask, that rounding has spoilt.
    """

    d: int
    draw: Callable[[Any], Any]
    hardware: Callable[[], Hardware] = jax_hardware
    where: Any = ...
    stream: tuple[int, ...] = ()
    matrices: int = 1
    sharing: int | None = None
    cost: float = 1
    cpu_chunk: int | None = None
    unresolved: Callable[[Array], str] = repr

    def small_chunk(self) -> int:
        return self.cpu_chunk or min(_MOST_CPU_TRIALS, -(-_CACHED_ENTRIES // self.d**2))


def require_room(d: int, footprint: Footprint, memory: float) -> None:
    if sum(footprint) > memory:
        raise ValueError(
            f"one trial at d = {d:,} needs {sum(footprint) / 2**30:,.3g} GiB, over the memory budget of "
            f"{memory / 2**30:,.3g} GiB; lower d or raise memory"
        )


def plan_for(job: Job, footprint: Footprint, trials: int, memory: float, hardware: Hardware) -> Plan:
    """Fit workers × trials × (footprint.trial + matrices × footprint.matrix) into the memory, or refuse."""
    trial_bytes = footprint.trial * (_ACCELERATOR_WORKSPACE if hardware.batched else 1)
    require_room(job.d, footprint._replace(trial=trial_bytes), memory)
    least = trial_bytes + footprint.matrix
    workers = _fitting(memory, least, hardware.workers)
    share = memory / workers
    if hardware.batched:
        each = -(-trials // workers)
        chunks = -(-each // _fitting(share, least, each))
        chunk = -(-each // chunks)  # equal chunks, since a short one is padded
    else:
        chunk = _fitting(share, least, job.small_chunk())
    wanted = job.matrices if hardware.batched else _CPU_MATRICES
    return Plan(workers=workers, trials=chunk, matrices=_fitting(share / chunk - trial_bytes, footprint.matrix, wanted))


def _fitting(room: float, size: int, wanted: int) -> int:
    return max(1, min(wanted, int(room // max(size, 1))))
