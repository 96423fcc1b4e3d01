"""Every task beside POPGym itself, step by step from the same hidden state."""

import jax
import numpy as np
import pytest
from popgym import envs
from scipy import stats

import frp_rl


def cards(field):
    return lambda env: (getattr(env.deck, field)[env.deck.idx[::-1]], np.int32(0))


ORACLES = {
    "cartpole": ("PositionOnlyCartPole", lambda env: np.array(env.state, float)),
    "pendulum": ("PositionOnlyPendulum", lambda env: np.array(env.state, float)),
    "higher-lower": ("HigherLower", cards("ranks_idx")),
    "repeat-first": ("RepeatFirst", cards("suits_idx")),
    "repeat-previous": ("RepeatPrevious", cards("suits_idx")),
    "minesweeper": ("MineSweeper", lambda env: (env.hidden_grid.ravel() == 1, env.hidden_grid.ravel() == 2)),
}


def choose(family, env, task, rng, skilled):
    """Some episodes are played well, to reach wins and time limits."""
    if family == "pendulum":
        return rng.normal(size=1) * 2
    if skilled and family == "cartpole":
        return int(np.dot(env.state, [0.1, 0.3, 5, 1]) > 0)
    if skilled and family == "minesweeper":
        return rng.choice(np.flatnonzero(env.hidden_grid == 0))
    return rng.integers(task.actions)


def compare(family, level, task, episodes):
    name, hidden = ORACLES[family]
    env, rng, step, lengths = getattr(envs, name + level.title())(), np.random.default_rng(0), jax.jit(task.step), []
    key = jax.random.key(0)
    for episode in range(episodes):
        env.reset(seed=episode)
        state, ours, theirs = hidden(env), [], []
        while not (theirs and theirs[-1][-1]):
            action = choose(family, env, task, rng, episode % 4 == 0)
            seen, reward, ended, cut, _ = env.step(divmod(action, env.dims[1]) if family == "minesweeper" else action)
            state, *result = step(state, np.asarray(action), key)
            if not np.ndim(seen):
                seen = np.eye(task.observations)[seen]
            else:  # unstable dynamics would amplify rounding, so the state is compared and then copied
                np.testing.assert_allclose(state, state := hidden(env), atol=1e-6)
            theirs.append([*seen, reward, ended or cut])
            ours.append([*np.asarray(result[0]), float(result[1]), bool(result[2]) or len(theirs) == task.max_steps])
        np.testing.assert_allclose(ours, theirs, atol=1e-6)
        lengths.append(len(ours))
    assert max(lengths) == task.max_steps


@pytest.mark.parametrize("family", ORACLES)
@pytest.mark.parametrize(("level", "episodes"), [("easy", 100), ("medium", 5), ("hard", 5)])
def test_steps_match_popgym(family, level, episodes):
    with jax.enable_x64(True):
        compare(family, level, frp_rl.make_task(f"{family}-{level}"), episodes)


def test_the_comparison_rejects_a_lag_that_is_one_too_long():
    with pytest.raises(AssertionError):
        compare("repeat-previous", "easy", frp_rl._tasks.games.repeat_previous(1, 5), 1)


@pytest.mark.parametrize("family", ORACLES)
def test_initial_states_follow_popgym(family):
    name, hidden = ORACLES[family]
    env, task, theirs, seen = getattr(envs, name + "Easy")(), frp_rl.make_task(family), [], []
    for seed in range(500):
        first = env.reset(seed=seed)[0]
        seen.append(first if np.ndim(first) else np.eye(task.observations)[first])
        theirs.append(jax.tree.leaves(hidden(env))[0])
    states, observations = jax.jit(jax.vmap(task.reset))(jax.random.split(jax.random.key(0), 500))
    ours = np.hstack([jax.tree.leaves(states)[0], observations])
    theirs = np.hstack([theirs, seen])
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > 1e-4
    assert stats.ks_2samp(ours / 2, theirs, method="asymp").pvalue.min() < 1e-4


def test_bad_tasks_are_named():
    with pytest.raises(ValueError, match=r"one of cartpole.*'cartpol'"):
        frp_rl.make_task("cartpol")
    with pytest.raises(ValueError, match="cannot load the task"):
        frp_rl.make_task("math:task")
    with pytest.raises(TypeError, match=r"must be a frp_rl\.Task"):
        frp_rl.make_task("math:pi")
    with pytest.raises(ValueError, match="vectors of one length"):
        _ = frp_rl.Task(lambda key: (0, 1.0), lambda *_: (0, 1.0, 0, False), 2, 3).observations
