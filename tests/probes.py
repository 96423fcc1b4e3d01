"""Tiny tasks whose values are known."""

import jax
import jax.numpy as jnp

from frp_rl import Task

ONE = jnp.ones(1)


def _cue(key):
    bit = jax.random.bernoulli(key)
    return (bit, 0), 2.0 * bit[None] - 1


def _recall(state, action, key):
    bit, time = state
    return (bit, time + 1), 0 * ONE, (time == 2) & (action == bit), False


constant = Task(lambda key: (0, ONE), lambda state, action, key: (state, ONE, 1.0, False), 2, 3)
recall = Task(_cue, _recall, 2, 3)  # name, at the third step, a bit that only the first showed
aim = Task(lambda key: (0, ONE), lambda state, a, key: (state, ONE, -((a[0] - 0.7) ** 2), True), 1, 1, continuous=True)
bandit = Task(
    lambda key: (jax.random.randint(key, (), 0, 2), ONE), lambda arm, a, key: (arm, ONE, a == arm, True), 2, 1
)
# Its reward is NaN, and its state is a key, which a checkpoint must also hold.
broken = Task(lambda key: (key, ONE), lambda own, action, key: (key, ONE, jnp.nan, False), 2, 3)
