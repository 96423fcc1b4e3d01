"""The actor and critic, and the distribution of actions."""

from itertools import pairwise
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from frp_rl._config import Config
from frp_rl._memories import GRU, S5, Linear
from frp_rl._meta import ActionSpace
from frp_rl._own_memory import Memory, OwnLayer


class Policy(NamedTuple):
    """Categorical or Gaussian, by environment, on the leading coordinates that its task uses."""

    head: Array  # logits or means
    log_std: Array
    used: Array
    continuous: Array

    def _log_softmax(self) -> Array:
        return jax.nn.log_softmax(jnp.where(self.used, self.head, -1e30))

    def sample(self, key: Array) -> Array:
        chosen = jax.nn.one_hot(jax.random.categorical(key, self._log_softmax()), self.head.shape[-1])
        drawn = self.head + jnp.exp(self.log_std) * jax.random.normal(key, self.head.shape)
        return jnp.where(self.continuous, drawn * self.used, chosen)

    def log_prob(self, action: Array) -> Array:
        """Up to a constant."""
        gaussian = -(((action - self.head) * jnp.exp(-self.log_std)) ** 2) / 2 - self.log_std
        return jnp.where(self.continuous, gaussian, action * self._log_softmax()).sum(axis=-1, where=self.used)

    def entropy(self) -> Array:
        logs, gaussian = self._log_softmax(), self.log_std + jnp.log(2 * jnp.pi * jnp.e) / 2
        return jnp.where(self.continuous, gaussian, -jnp.exp(logs) * logs).sum(axis=-1, where=self.used)


class Agent(eqx.Module):
    encoder: list[Linear]
    memory: GRU | S5 | OwnLayer
    actor: list[Linear]
    critic: list[Linear]
    log_std: Array

    def __init__(self, key: Array, config: Config, inputs: int, actions: int) -> None:
        keys, width = jax.random.split(key, 4), config.width
        self.encoder = _layers(keys[0], [inputs, *config.encoder, width], 2**0.5, 2**0.5)
        self.memory = _memory(keys[1], config)
        self.actor = _layers(keys[2], [width, *config.head, actions], 2, 0.01)
        self.critic = _layers(keys[3], [width, *config.head, 1], 2, 1)
        self.log_std = jnp.zeros(())

    def step(self, state: Any, inputs: Array, start: Array, space: ActionSpace) -> tuple[Any, Policy, Array]:
        state, features = self.memory.step(state, jax.nn.leaky_relu(_apply(self.encoder, inputs)), start)
        return state, *self._heads(features, space)

    def sequence(self, state: Any, inputs: Array, starts: Array, space: ActionSpace) -> tuple[Policy, Array]:
        return self._heads(self.memory.sequence(state, jax.nn.leaky_relu(_apply(self.encoder, inputs)), starts), space)

    def _heads(self, features: Array, space: ActionSpace) -> tuple[Policy, Array]:
        head = space.turn(_apply(self.actor, features))
        used = space.used(head.shape[-1])
        return Policy(head, self.log_std, used, space.continuous[..., None]), _apply(self.critic, features)[..., 0]


def _memory(key: Array, config: Config) -> GRU | S5 | OwnLayer:
    if isinstance(config.memory, Memory):
        return OwnLayer(key, config.memory, config.width)
    if config.memory == "gru":
        return GRU(key, config.width)
    return S5(key, config.width, config.s5_layers, config.s5_steps, config.s5_frequencies)


def _layers(key: Array, widths: list[int], gain: float, last_gain: float) -> list[Linear]:
    gains = [gain] * (len(widths) - 2) + [last_gain]
    return [
        Linear(k, *shape, g)
        for k, shape, g in zip(jax.random.split(key, len(gains)), pairwise(widths), gains, strict=True)
    ]


def _apply(layers: list[Linear], x: Array) -> Array:
    flat = x.reshape(-1, x.shape[-1])
    for layer in layers[:-1]:
        flat = jax.nn.leaky_relu(layer(flat))
    return layers[-1](flat).reshape(*x.shape[:-1], -1)
