"""Algorithm 1: the maps, the draws and the trials."""

import re
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import probes
import pytest

import freeprob as fp
from frp_rl import Config, MetaEnv, Task, Trainer, make_task

KEY, OTHER = jax.random.key(0), jax.random.key(1)


def test_word_maps_are_sigma_times_isometries_and_products_of_the_generators():
    maps = np.asarray(MetaEnv([make_task("repeat-first")], Config(d=6, ell=3, words=8, sigma=3)).word_maps(KEY))
    np.testing.assert_allclose(maps.mT @ maps, np.broadcast_to(9 * np.eye(4), (8, 4, 4)), atol=1e-4)
    words = [a @ b @ c for a, b, c in product(np.asarray(fp.haar_orthogonal(KEY, 6, 2)), repeat=3)]
    np.testing.assert_allclose(maps, 3 * np.array(words)[..., :4], atol=1e-5)


@pytest.mark.parametrize(("sampler", "negative"), [("haar", 0.5), ("qr", 1)])
def test_the_release_s_sampler_is_biased(sampler, negative):
    maps = MetaEnv([probes.constant], Config(ell=1, sampler=sampler)).word_maps(KEY)
    assert np.mean(maps[:, 0, 0] < 0) == pytest.approx(negative, abs=0.1)


@pytest.mark.parametrize(
    ("name", "keep", "expected"),
    [
        ("tiling", 5, np.vstack([np.eye(2), np.eye(2), [0, 0]]) / 2**0.5),
        ("padding", 5, np.eye(5, 2)),
        ("identity", 2, np.eye(2)),
    ],
)
def test_fixed_test_maps(name, keep, expected):
    env = MetaEnv([make_task("cartpole")], Config(d=5, keep=keep, test_sigma=3))
    np.testing.assert_allclose(env._maps.for_test(name, KEY, 1)[0], 3 * expected, rtol=1e-6)


@pytest.mark.long
@pytest.mark.parametrize("period", [1, 0])
def test_new_generators_reach_new_episodes_and_leave_running_ones_alone(period):
    trainer = Trainer(Config.preset("smoke", env="probes:constant", trials=2, steps=4, words=4, resample_every=period))
    update, state, seen = jax.jit(trainer.update), jax.jit(trainer.init)(0), []
    for _ in range(3):
        seen.append(np.asarray(state.actors.envs.observation_map))
        state = update(state)[0]
    # A meta-episode has 6 steps: the first outlasts update 0, the second starts in 1, and the third in 2.
    np.testing.assert_array_equal(seen[1], seen[0])

    def from_update(number, maps):
        return np.isclose(maps[:, None], trainer._maps(state.key, number), atol=1e-6).all(axis=(2, 3)).any(axis=1)

    assert from_update(1, seen[2]).all()
    assert from_update(0, seen[2]).tolist() == [period == 0] * 8


def test_a_mixture_of_tasks_repeats_its_first_state_and_keeps_its_maps():
    tasks = [make_task("repeat-first"), probes.constant, probes.aim]
    env = MetaEnv(tasks, Config(d=5, trials=2, normalise=False))
    maps, step = env.word_maps(KEY), jax.jit(env.step)
    first = state = jax.jit(env.reset, static_argnums=2)(KEY, maps, 300)
    assert np.bincount(first.task) == pytest.approx([100] * 3, abs=30)
    np.testing.assert_allclose(np.linalg.norm(first.inputs[:, :5], axis=1), 2**0.5, rtol=1e-5)
    turn = np.asarray(first.space.map)
    np.testing.assert_allclose(turn @ turn.mT, np.broadcast_to(np.eye(4), turn.shape), atol=1e-5)

    logits = np.asarray(env.map_actions(first, jnp.tile(jnp.eye(4)[0], (300, 1))))
    for task, (size, rest) in enumerate([(4, 0), (2, -np.inf), (1, 0)]):
        rows = np.asarray(first.task == task)
        np.testing.assert_allclose(logits[rows], np.where(np.arange(4) < size, turn[rows, :, 0], rest))

    action, mine, flags = jnp.tile(jnp.eye(4)[1], (300, 1)), np.asarray(first.task == 1), []
    for time in range(1, 7):
        state, outcome = step(state, action, jax.random.fold_in(OTHER, time), maps)
        flags.append([*np.asarray(state.inputs)[mine][0, -3:], np.asarray(outcome.ended)[mine][0]])
        if time == 3:
            np.testing.assert_array_equal(state.inputs[mine, :5], first.inputs[mine, :5])
            np.testing.assert_allclose(state.inputs[mine, 5:9], turn[mine, 1], atol=1e-6)  # M_aᵀ·action
    assert flags == [[1, 0, 0, 0]] * 2 + [[1, 1, 0, 0]] + [[1, 0, 0, 0]] * 2 + [[0, 1, 1, 1]]
    assert set(np.asarray(state.task)[mine]) == {0, 1, 2}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ell": 3}, "fits no whole n"),
        ({"n": 4}, "must be the number of words"),
        ({"d": 8, "keep": 9}, "keep = 9 is larger than d = 8"),
        ({"minibatches": 5}, "must divide"),
        ({"learning_rate": -1}, "learning_rate must be positive"),
        ({"steps": 10**9}, "lower envs or steps"),
    ],
)
def test_bad_settings_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        Trainer(Config(**changes))


def first_observations(steps, trials=20, **changes):
    """What 50 agents see at the start of each trial, in a task that shows a random number and ends at once."""
    shown = Task(lambda key: (0, jax.random.normal(key, (1,))), lambda *_: (0, jnp.zeros(1), 1.0, True), 2, 1)
    env = MetaEnv([shown], Config(trials=trials, words=4, action_map=False, **changes))
    maps = env.word_maps(KEY)

    def step(state, key):
        return env.step(state, jnp.ones((50, 2)), key, maps)[0], state.inputs

    return np.asarray(jax.jit(lambda: jax.lax.scan(step, env.reset(KEY, maps, 50), jax.random.split(KEY, steps))[1])())


@pytest.mark.parametrize("fresh", [False, True])
def test_fresh_trials_draw_a_new_state_under_the_same_map(fresh):
    seen = first_observations(20, fresh_trials=fresh)[..., :4]
    directions = seen[0] / np.linalg.norm(seen[0], axis=1, keepdims=True)
    numbers = np.sum(seen * directions, axis=2) / 2**0.5
    np.testing.assert_allclose(seen, 2**0.5 * numbers[..., None] * directions, atol=1e-4)
    assert numbers.var(axis=0, ddof=1).mean() == pytest.approx(float(fresh), abs=0.15)


def test_a_blind_agent_loses_the_observation_and_nothing_else():
    sighted, blind = (first_observations(2, blind=blind) for blind in (False, True))
    assert sighted[..., :4].all()
    assert not blind[..., :4].any()
    np.testing.assert_array_equal(blind[..., 4:], sighted[..., 4:])


def test_a_long_observation_is_projected_down_by_the_stated_rule():
    env = MetaEnv([make_task("higher-lower"), probes.constant], Config(d=5, words=4, normalise=False))
    state = jax.jit(lambda: env.reset(KEY, env.word_maps(KEY), 400))()
    normals = np.random.RandomState(0).standard_normal((13, 5))
    columns = normals @ np.linalg.inv(np.linalg.cholesky(normals.T @ normals)).T  # Gram and Schmidt's
    (cards, _), _ = state.states
    shortened = np.where(state.task[:, None], np.eye(5)[0], (13 / 5) ** 0.5 * columns[cards[:, 0]])
    np.testing.assert_allclose(
        state.inputs[:, :5], np.einsum("eij,ej->ei", state.observation_map, shortened), atol=1e-5
    )

    wide = Task(lambda key: (0, jnp.ones(10**6)), lambda *_: (0, jnp.ones(10**6), 0, False), 2, 1)
    with pytest.raises(ValueError, match="length 1,000,000 down to d = 64"):
        MetaEnv([wide], Config(d=64))


def test_maps_and_actions_of_the_wrong_shape_or_type_are_named():
    env = MetaEnv([make_task("repeat-first")], Config(words=4, action_map=False))
    maps, action = np.ones((4, 4, 4)), np.ones((3, 4))
    state = jax.eval_shape(lambda: env.reset(KEY, maps, 3))
    calls = {
        r"maps must have the shape \(any, 4, 4\).*got \(4, 4\)": lambda _: env.reset(KEY, maps[0], 3),
        r"maps .*got \(4, 4, 1\)": lambda state: env.step(state, action, KEY, maps[..., :1]),
        r"maps .*got \(0, 4, 4\)": lambda _: env.reset(KEY, maps[:0], 3),
        "maps must be an array of real numbers, got complex": lambda _: env.reset(KEY, 1j * maps, 3),
        r"action must have the shape \(3, 4\).*one_hot.*got \(3,\)": lambda s: env.step(s, np.arange(3), KEY, maps),
        r"action .*got \(\)": lambda state: env.step(state, 1, KEY, maps),
        r"action .*got \(3, 1\)": lambda state: env.step(state, action[:, :1], KEY, maps),
        "action must be an array of real numbers, got a str": lambda state: env.step(state, "left", KEY, maps),
        r"outputs .*got \(4,\)": lambda state: env.map_actions(state, action[0]),
    }
    for message, call in calls.items():
        with pytest.raises((ValueError, TypeError), match=message):
            jax.eval_shape(call, state)


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        (np.ones((2, 2)), r"vectors of one length as observations.*\(2, 2\)"),
        (np.ones(0), "vectors of one length as observations"),
        (
            np.ones(2, complex),
            "the observation from the reset of the task 'own-task' must be one array of real numbers, got complex",
        ),
        ({"x": np.ones(2)}, "the observation .* got a dict"),
    ],
)
def test_an_observation_of_the_wrong_shape_or_type_is_named(observation, message):
    with pytest.raises((ValueError, TypeError), match=message):
        MetaEnv([Task(lambda key: (0, observation), lambda *_: (0, observation, 0, False), 2, 1)], Config())


def test_a_step_on_a_gpu_has_no_branch_for_the_host_to_decide():
    env = MetaEnv([make_task("minesweeper")], Config(words=4, fresh_trials=True))
    maps = jnp.ones((4, 4, 3))
    traced = jax.jit(env.step).trace(jax.eval_shape(lambda: env.reset(KEY, maps, 3)), jnp.ones((3, 16)), KEY, maps)

    def decisions(platform):
        """The branches with more than one arm. The choice of a platform leaves one arm, or a constant index."""
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        return len(re.findall(r'^( +)\S+ = "stablehlo\.(?:case|if)"\((?!%c).*\n(?:\1 .*\n)*\1\}, \{', text, re.M))

    assert (decisions("cpu"), decisions("cuda")) == (2, 0)
    seeds = jax.eval_shape(jax.vmap(lambda key: env.reset(key, maps, 3)), jax.random.split(KEY))
    traced = jax.jit(jax.vmap(lambda state: env.step(state, jnp.ones((3, 16)), KEY, maps))).trace(seeds)
    assert (decisions("cpu"), decisions("cuda")) == (2, 0)  # a batch of seeds still skips its draws on a CPU


def test_a_step_on_a_gpu_gives_the_cpu_s_states(monkeypatch):
    expected = first_observations(5, trials=2, fresh_trials=True)
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *arguments, cpu, default: default(*arguments))
    np.testing.assert_allclose(first_observations(5, trials=2, fresh_trials=True), expected, atol=1e-6)
