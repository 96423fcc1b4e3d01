"""Algorithm 1: the maps, the draws and the trials."""

from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import probes
import pytest

import freeprob as fp
from frp_rl import Config, MetaEnv, Trainer, make_task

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
    np.testing.assert_allclose(env._test_maps(name, KEY, 1)[0], 3 * expected, rtol=1e-6)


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
        ({"env": "higher-lower", "d": 8}, "observation of length 13 is larger than d = 8"),
        ({"test_env": "higher-lower", "d": 8}, "length 13"),
        ({"minibatches": 5}, "must divide"),
        ({"learning_rate": -1}, "learning_rate must be positive"),
        ({"steps": 10**9}, "lower envs or steps"),
    ],
)
def test_bad_settings_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        Trainer(Config(**changes))
