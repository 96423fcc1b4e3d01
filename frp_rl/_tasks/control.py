"""Classic control with the velocities hidden. A state is the physical one."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from frp_rl._tasks.task import Task


def cartpole(max_steps: int) -> Task:
    """Balance a pole by pushing its cart left or right (Barto, Sutton and Anderson, 1983). The optimum is 1."""
    mass, pole_mass, half_length, gravity, push, tick = 1.1, 0.1, 0.5, 9.8, 10.0, 0.02

    def reset(key: Array) -> tuple[Array, Array]:
        state = jax.random.uniform(key, (4,), minval=-0.05, maxval=0.05)
        return state, state[::2]

    def step(state: Array, action: Array, _: Array) -> tuple[Any, ...]:
        _, speed, angle, spin = state
        sin, cos, lever = jnp.sin(angle), jnp.cos(angle), pole_mass * half_length / mass
        drive = push * (2 * action - 1) / mass + lever * spin**2 * sin
        torque = (gravity * sin - cos * drive) / (4 / 3 * half_length - lever * cos**2)
        state = state + tick * jnp.stack([speed, drive - lever * torque * cos, spin, torque])
        fallen = (jnp.abs(state[0]) > 2.4) | (jnp.abs(state[2]) > math.radians(12))
        return state, state[::2], 1 / max_steps, fallen

    return Task(reset, step, 2, max_steps, observation_unit=0.1, reward_unit=1 / max_steps)


def pendulum(max_steps: int) -> Task:
    """Swing a pendulum up, with a torque that is clipped to ±2. A trial's return lies in [−1, 1]."""
    worst_cost, tick = 16.2736044, 0.05

    def seen(state: Array) -> Array:
        return jnp.stack([jnp.cos(state[0]), jnp.sin(state[0])])

    def reset(key: Array) -> tuple[Array, Array]:
        state = jax.random.uniform(key, (2,), minval=-1, maxval=1) * jnp.array([jnp.pi, 1])
        return state, seen(state)

    def step(state: Array, action: Array, _: Array) -> tuple[Any, ...]:
        (angle, spin), torque = state, jnp.clip(action[0], -2, 2)
        cost = ((angle + jnp.pi) % (2 * jnp.pi) - jnp.pi) ** 2 + spin**2 / 10 + torque**2 / 1000
        spin = jnp.clip(spin + tick * (15 * jnp.sin(angle) + 3 * torque), -8, 8)
        state = jnp.stack([angle + tick * spin, spin])
        return state, seen(state), (1 - 2 * cost / worst_cost) / max_steps, False

    return Task(reset, step, 1, max_steps, continuous=True, reward_unit=1 / max_steps)
