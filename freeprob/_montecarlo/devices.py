"""Run a job's trials in JAX: their keys, their compilation and their devices."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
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
    group: int = 1  # trials in a row that may share draws

    def map(self, trial: Callable[..., Any], *rows: Any, **arguments: Any) -> Any:
        """`trial(key, *row, route=route, **arguments)` for each trial, compiled as in `apply`."""
        return self.apply(_each_trial, self.key, self.numbers, *rows, trial=trial, **arguments)

    def apply(self, step: Callable[..., Any], *inputs: Any, **arguments: Any) -> Any:
        """`step(*inputs, route=route, **arguments)`, compiled.

        Arrays among the arguments are traced. The others must be hashable, and each new value costs a compilation.
        """
        arrays = {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}
        constants = tuple((name, value) for name, value in arguments.items() if name not in arrays)
        return _compiled(step, self.route, constants, inputs, arrays)

    def key_words(self, first: Any, second: Any) -> Array:
        """The data of a Threefry key for each pair of 32-bit numbers: this batch's key, plus the pair.

        Threefry gives unrelated streams under any two keys, however close. Hashing the numbers, as `fold_in` does,
        would take half a second to compile.
        """
        pairs = np.stack(np.broadcast_arrays(first, second), axis=-1).astype(np.uint32)
        return self._words + pairs

    @cached_property
    def _words(self) -> Array:
        return np.asarray(jax.random.key_data(self.key))

    def branch(self, number: int) -> "Batch":
        """The same trials with independent keys. Trials take the numbers up to MAX_COUNT, and branches those above."""
        return replace(self, key=jax.random.fold_in(self.key, np.uint32(MAX_COUNT + 1 + number)))

    def split(self, count: int) -> list["Batch"]:
        return [replace(self, key=key) for key in jax.random.split(self.key, count)]


@partial(jax.jit, static_argnums=(0, 1, 2))
def _compiled(step: Callable[..., Any], route: Route, constants: Any, inputs: Any, arrays: Any) -> Any:
    return step(*inputs, route=route, **dict(constants), **arrays)


def _each_trial(
    key: jax.Array, numbers: jax.Array, *rows: Any, route: Route, trial: Callable[..., Any], **arguments: Any
) -> Any:
    def one(inputs: Any) -> Any:
        number, row = inputs
        return trial(jax.random.fold_in(key, number), *row, route=route, **arguments)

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


@lru_cache(64)
def _key_on(device: Any, entropy: tuple[int, ...]) -> jax.Array:
    return jax.device_put(root_key(entropy), device)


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
    device = devices[place % len(devices)]
    with full_precision(), jax.default_device(device):
        result = job.draw(
            Batch(
                key=_key_on(device, trials.entropy),
                numbers=numbers,
                route=route,
                matrices=plan.matrices,
                group=trials.group,
            )
        )
        rows = result if isinstance(result, Rows) else Rows(result)
        return jax.tree.map(lambda array: np.asarray(array)[: len(trials.numbers)], rows)
