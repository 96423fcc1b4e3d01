"""Run a job's trials in JAX: their keys, their compilation and their devices."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import numpy as np

from freeprob._matrices.routes import Route, each, on_accelerator, on_cpu
from freeprob._montecarlo.jobs import MAX_COUNT, Hardware, Job, Plan, Rows, Seeded
from freeprob._shared.checks import Array
from freeprob._shared.machine import cores

_rehearsing = ContextVar("rehearsing", default=False)


@dataclass(frozen=True, kw_only=True, eq=False)
class Batch:
    """Some trials. Trial k has the key `fold_in(key, k)`, whatever batch it is in."""

    key: jax.Array
    numbers: Array
    route: Route
    matrices: int  # that a trial may draw at once

    def map(self, trial: Callable[..., Any], *rows: Any, **arguments: Any) -> Any:
        """`trial(key, *row, route=route, **arguments)` for each trial, compiled.

        Arrays among the arguments are traced. The others must be hashable, and each new value costs a compilation.
        """
        arrays = {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}
        constants = tuple((name, value) for name, value in arguments.items() if name not in arrays)
        return _compiled(trial, self.route, constants, self.key, self.numbers, rows, arrays)

    def branch(self, number: int) -> "Batch":
        """The same trials with independent keys. Trials take the numbers up to MAX_COUNT, and branches those above."""
        return replace(self, key=jax.random.fold_in(self.key, np.uint32(MAX_COUNT + 1 + number)))

    def split(self, count: int) -> list["Batch"]:
        return [replace(self, key=key) for key in jax.random.split(self.key, count)]


@partial(jax.jit, static_argnums=(0, 1, 2))
def _compiled(
    trial: Callable[..., Any], route: Route, constants: Any, key: jax.Array, numbers: Array, rows: Any, arrays: Any
) -> Any:
    def one(inputs: Any) -> Any:
        number, row = inputs
        return trial(jax.random.fold_in(key, number), *row, route=route, **dict(constants), **arrays)

    return each(route, one, (numbers, rows))


@contextmanager
def full_precision() -> Iterator[None]:
    """Float64 and no TF32, in this thread alone."""
    with jax.enable_x64(True), jax.default_matmul_precision("highest"):
        yield


@contextmanager
def as_accelerator() -> Iterator[None]:
    """Take an accelerator's plan and decompositions on any device, so that a CPU can test and time them."""
    token = _rehearsing.set(True)
    try:
        yield
    finally:
        _rehearsing.reset(token)


def root_key(entropy: tuple[int, ...]) -> jax.Array:
    state = jax.numpy.asarray(np.random.SeedSequence(entropy).generate_state(2))
    return jax.random.wrap_key_data(state, impl="threefry2x32")


def local_hardware() -> Hardware:
    devices = _chosen_devices()
    if devices[0].platform == "cpu" and not _rehearsing.get():
        return Hardware(workers=max(len(cores()), len(devices)), batched=False, call=partial(_call, devices, on_cpu))
    return Hardware(workers=len(devices), batched=True, call=partial(_call, devices, on_accelerator))


def _chosen_devices() -> list[Any]:
    """All local devices, or what `jax.default_device` names: one device, or a platform."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)


def _call(devices: list[Any], route: Route, job: Job, plan: Plan, trials: Seeded, place: int) -> Rows:
    # A short chunk repeats its last trial, so that it needs no compilation of its own.
    numbers = np.pad(np.array(trials.numbers, np.uint32), (0, plan.trials - len(trials.numbers)), "edge")
    with full_precision(), jax.default_device(devices[place % len(devices)]):
        result = job.draw(Batch(key=root_key(trials.entropy), numbers=numbers, route=route, matrices=plan.matrices))
        rows = result if isinstance(result, Rows) else Rows(result)
        return jax.tree.map(lambda array: np.asarray(array)[: len(trials.numbers)], rows)
