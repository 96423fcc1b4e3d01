"""Algorithm 1: meta-episodes of tasks that are seen through random maps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import freeprob as fp
from freeprob._shared.checks import choice
from frp_rl._config import Config
from frp_rl._tasks.task import Task

MAX_ENTRIES = 2**29  # in one array


class ActionSpace(NamedTuple):
    """What turns an agent's output into a task's action, for each environment."""

    map: Array | None  # M_a, or None for the identity
    size: Array
    continuous: Array

    def turn(self, outputs: Array) -> Array:
        return outputs if self.map is None else jnp.sum(self.map * outputs[..., None, :], axis=-1)

    def used(self, actions: int) -> Array:
        return jnp.arange(actions) < self.size[..., None]


class MetaState(NamedTuple):
    """A batch of running meta-episodes. `inputs` is what the agent sees, and `start` tells it to forget."""

    inputs: Array
    start: Array
    space: ActionSpace
    task: Array
    observation_map: Array  # M_o, on observations padded to the longest
    first: Any  # every task's initial state and observation
    states: Any
    trial: Array
    step: Array


class Outcome(NamedTuple):
    """Of one step. `reward` is the task's own, and `signal` the same in the units that the agent sees."""

    reward: Array
    signal: Array
    trial_ended: Array
    ended: Array


class MetaEnv:
    """Tasks of any sizes behind one interface, in batches of meta-episodes that restart by themselves.

    A meta-episode draws a task, an observation map M_o = σ·T₂·λ(w)·T₁ and a Haar action map M_a, and keeps them for
    `config.trials` trials. The agent sees M_o·observation, its last action as M_aᵀ·action, the last reward, and flags
    for a new trial and a new meta-episode. An action is a row of length `actions`: one-hot for a discrete task.

    A learner reads `state.inputs`, clears its memory where `state.start` holds, passes its logits or means through
    `map_actions`, samples from the result, and calls `step`. That returns the next state and an outcome with `reward`,
    `trial_ended` and `ended`. To re-sample the generators, call `word_maps` again. Other fields are private.

    Args:
        tasks: Those that are drawn, uniformly.
        config: Its settings of the maps, trials and inputs apply. `env` and `resample_every` do not.
        others: Tasks that the agent must fit too, such as one held out.

    >>> import frp_rl
    >>> env = MetaEnv([frp_rl.make_task("cartpole"), frp_rl.make_task("repeat-first")], frp_rl.Config(d=8))
    >>> key = jax.random.key(0)
    >>> maps = env.word_maps(key)
    >>> state = env.reset(key, maps, 5)
    >>> chosen = jax.random.categorical(key, env.map_actions(state, jnp.ones((5, env.actions))))
    >>> state, outcome = env.step(state, jax.nn.one_hot(chosen, env.actions), key, maps)
    >>> maps.shape, state.inputs.shape, outcome.reward.shape
    ((256, 8, 4), (5, 15), (5,))
    """

    def __init__(self, tasks: Sequence[Task], config: Config, others: Sequence[Task] = ()) -> None:
        self._tasks, self._config = tuple(tasks), config
        longest, self.actions = (
            max(getattr(t, size) for t in (*tasks, *others)) for size in ("observations", "actions")
        )
        self._length, self._d = max(task.observations for task in tasks), config.d or max(longest, 4)
        self._keep = config.keep or self._d
        if max(longest, self._keep) > self._d:
            culprit = f"an observation of length {longest}" if longest > self._d else f"keep = {self._keep}"
            raise ValueError(f"{culprit} is larger than d = {self._d}; raise d")
        if config.words * self._d**2 > MAX_ENTRIES:
            raise ValueError(f"{config.words:,} words at d = {self._d} are over {MAX_ENTRIES:,} numbers; lower either")
        self.inputs = self._keep + self.actions + 2 + config.reward_input

    def word_maps(self, key: Array) -> Array:
        """M_o for every word in new generators. Pass it to `reset` and `step`; running episodes keep their own."""
        config, d = self._config, self._d
        if config.sampler == "haar":
            generators = fp.haar_orthogonal(key, d, config.generators)
        else:
            generators = lax.map(lambda x: jnp.linalg.qr(x)[0], jax.random.normal(key, (config.generators, d, d)))
        words = fp.positive_words(config.generators, config.ell)
        return config.sigma * fp.evaluate_words(generators, words, self._length)[:, : self._keep]

    def _test_maps(self, name: str, key: Array, count: int) -> Array:
        """Maps in place of words, for a single task."""
        length, keep, scale = self._length, self._keep, self._config.test_sigma or self._config.sigma
        if choice("the map", name, ("haar", "tiling", "padding", "identity")) == "haar":
            return scale * lax.map(
                lambda k: fp.haar_orthogonal(k, self._d)[:keep, :length], jax.random.split(key, count)
            )
        if keep < length or (name == "identity" and keep != length):
            need = "" if name == "identity" else "at least "
            raise ValueError(f"the {name} map needs training with keep = {need}{length}, but the agent sees {keep}")
        copies = keep // length if name == "tiling" else 1
        tiled = np.tile(np.eye(length), (copies, 1)) * scale / copies**0.5
        return jnp.asarray(np.pad(tiled, ((0, keep - len(tiled)), (0, 0))))[None]

    def reset(self, key: Array, maps: Array, count: int) -> MetaState:
        """Start `count` meta-episodes."""
        return self._begin(key, maps[jax.random.randint(jax.random.fold_in(key, 0), (count,), 0, len(maps))])

    def _begin(self, key: Array, observation_maps: Array) -> MetaState:
        count, (_, task_key, action_key, reset_key) = len(observation_maps), jax.random.split(key, 4)
        task = jax.random.randint(task_key, (count,), 0, len(self._tasks))
        action_map = fp.haar_orthogonal(action_key, self.actions, count) if self._config.action_map else None
        space = ActionSpace(action_map, self._of(task, "actions"), self._of(task, "continuous"))
        states, seen = zip(*(jax.vmap(t.reset)(jax.random.split(reset_key, count)) for t in self._tasks), strict=True)
        first, zeros, yes = (states, self._observed(seen, task)), jnp.zeros(count, int), jnp.ones(count, bool)
        inputs = self._inputs(observation_maps, first[1], jnp.zeros((count, self.actions)), zeros, yes, yes)
        return MetaState(inputs, yes, space, task, observation_maps, first, states, zeros, zeros)

    def map_actions(self, state: MetaState, outputs: Array) -> Array:
        """M_a·outputs. Past the task's own actions, a logit is −∞ and a mean is 0."""
        unused = jnp.where(state.space.continuous[:, None], 0, -jnp.inf)
        return jnp.where(state.space.used(self.actions), state.space.turn(outputs), unused)

    def step(self, state: MetaState, action: Array, key: Array, maps: Array) -> tuple[MetaState, Outcome]:
        """Act in every environment. Those whose meta-episode ends draw a new one from `maps`."""
        step_key, reset_key = jax.random.split(key)
        state, outcome = self._advance(state, action, step_key)

        def restarted() -> MetaState:
            return select(outcome.ended, self.reset(reset_key, maps, len(action)), state)

        return lax.cond(outcome.ended.any(), restarted, lambda: state), outcome

    def _advance(self, state: MetaState, action: Array, key: Array) -> tuple[MetaState, Outcome]:
        keys, rows, task = jax.random.split(key, len(action)), jnp.arange(len(action)), state.task
        results = [
            jax.vmap(t.step)(own, action[:, : t.actions] if t.continuous else action[:, : t.actions].argmax(1), keys)
            for t, own in zip(self._tasks, state.states, strict=True)
        ]
        states, seen, rewards, dones = zip(*results, strict=True)
        reward = jnp.array(rewards, float)[task, rows]
        done = jnp.array(dones, bool)[task, rows] | (state.step + 1 >= self._of(task, "max_steps"))
        states, observation = select(done, state.first, (states, self._observed(seen, task)))
        signal = reward / self._of(task, "reward_unit") if self._config.normalise else reward
        last = action if state.space.map is None else jnp.sum(state.space.map * action[:, :, None], axis=1)
        no, trial = jnp.zeros_like(done), state.trial + done
        inputs = self._inputs(state.observation_map, observation, last, signal, done, no)
        state = state._replace(inputs=inputs, start=no, states=states, trial=trial, step=(state.step + 1) * ~done)
        return state, Outcome(reward, signal, done, trial >= self._config.trials)

    def _forget(self, state: MetaState, where: Array) -> MetaState:
        """Make the start of a trial look like the start of the meta-episode."""
        blank = jnp.zeros((len(where), self.actions))
        inputs = self._inputs(state.observation_map, state.first[1], blank, blank[:, 0], where, where)
        return state._replace(inputs=select(where, inputs, state.inputs), start=where)

    def _of(self, task: Array, attribute: str) -> Array:
        return jnp.asarray(np.array([getattr(t, attribute) for t in self._tasks]))[task]

    def _observed(self, seen: Sequence[Array], task: Array) -> Array:
        padded = jnp.array([jnp.pad(own, ((0, 0), (0, self._length - own.shape[1]))) for own in seen], float)
        unit = self._of(task, "observation_unit")[:, None] if self._config.normalise else 1
        return padded[task, jnp.arange(len(task))] / unit

    def _inputs(self, maps: Array, observation: Array, action: Array, signal: Array, *flags: Array) -> Array:
        projected = jnp.sum(maps * observation[:, None], axis=2)
        return jnp.column_stack([projected, action, *[signal] * self._config.reward_input, *flags])


def select(where: Array, chosen: Any, other: Any) -> Any:
    """Rows of the first pytree where `where` holds, and of the second elsewhere."""
    return jax.tree.map(lambda a, b: jnp.where(where.reshape(-1, *[1] * (a.ndim - 1)), a, b), chosen, other)
