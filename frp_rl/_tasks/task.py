"""What a task is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp

from freeprob._shared.checks import count, positive


@dataclass(frozen=True)
class Task:
    """An episodic task, as two pure JAX functions on one environment. The state is any pytree of arrays.

    Attributes:
        reset: `reset(key)` returns (state, observation). An observation is a vector, one-hot if it is discrete.
        step: `step(state, action, key)` returns (state, observation, reward, done).
        actions: The number of discrete actions, or the length of a continuous action.
        max_steps: A trial is cut after this many steps.
        continuous: Whether `step` takes a vector of any real numbers, in place of an index.
        observation_unit: The size of a typical observation, by which `Config.normalise` divides.
        reward_unit: Likewise, the size of a typical reward.

    >>> guess = Task(
    ...     reset=lambda key: (jax.random.randint(key, (), 0, 3), jnp.ones(1)),
    ...     step=lambda secret, action, key: (secret, jnp.ones(1), action == secret, False),
    ...     actions=3,
    ...     max_steps=5,
    ... )
    >>> guess.observations
    1
    """

    reset: Callable[[jax.Array], tuple[Any, Any]]
    step: Callable[[Any, jax.Array, jax.Array], tuple[Any, Any, Any, Any]]
    actions: int
    max_steps: int
    continuous: bool = False
    observation_unit: float = 1.0
    reward_unit: float = 1.0

    def __post_init__(self) -> None:
        count("actions", self.actions)
        count("max_steps", self.max_steps, 1, 10**6)
        positive("a task's units", [self.observation_unit, self.reward_unit])

    @cached_property
    def observations(self) -> int:
        """The length of an observation."""

        def first_step(key: jax.Array) -> Any:
            state, first = self.reset(key)
            action = jnp.zeros(self.actions) if self.continuous else jnp.zeros((), int)
            following, *results = self.step(state, action, key)
            return jax.tree.map(jnp.asarray, (state, following)), [jnp.asarray(value) for value in (first, *results)]

        states, results = jax.eval_shape(first_step, jax.random.key(0))
        before, after = jax.tree.map(lambda leaf: f"{leaf.dtype}{list(leaf.shape)}", states)
        if before != after:
            raise ValueError(f"a task's state must keep its types and shapes; reset gave {before}, and step {after}")
        shapes = [value.shape for value in results]
        if len(shapes[0]) != 1 or shapes[1:] != [shapes[0], (), ()]:
            raise ValueError(
                "a task must give vectors of one length as observations, and scalars as reward and done; reset gave "
                f"the shape {shapes[0]}, and step {', '.join(map(str, shapes[1:]))}"
            )
        return shapes[0][0]
