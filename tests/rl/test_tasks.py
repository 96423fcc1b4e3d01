"""Every task beside POPGym itself, step by step from the same hidden state."""

from importlib.util import find_spec

import jax
import numpy as np
import pytest
from popgym import envs
from scipy import stats

import frp_rl
from frp_rl._tasks.mazes import WALL, Maze

pytestmark = pytest.mark.filterwarnings("ignore:Maze environments:DeprecationWarning")


def cards(field):
    return lambda env: (getattr(env.deck, field)[env.deck.idx[::-1]], np.int32(0))


def maze(env):
    return Maze(env.maze.grid.astype(int), np.array(env.position), env.explored == 1)


ORACLES = {
    "cartpole": ("PositionOnlyCartPole", lambda env: np.array(env.state, float)),
    "pendulum": ("PositionOnlyPendulum", lambda env: np.array(env.state, float)),
    "higher-lower": ("HigherLower", cards("ranks_idx")),
    "repeat-first": ("RepeatFirst", cards("suits_idx")),
    "repeat-previous": ("RepeatPrevious", cards("suits_idx")),
    "minesweeper": ("MineSweeper", lambda env: (env.hidden_grid.ravel() == 1, env.hidden_grid.ravel() == 2)),
    "battleship": ("Battleship", lambda env: (env.board.ravel() == 1, env.guesses.ravel() == 1)),
    "concentration": ("Concentration", lambda env: (env.state, np.zeros(env.state.size, bool), np.array(-1))),
}
if find_spec("mazelib"):  # it does not install on the newest Pythons
    ORACLES |= {"labyrinth-escape": ("LabyrinthEscape", maze), "labyrinth-explore": ("LabyrinthExplore", maze)}
BOARDS = ("minesweeper", "battleship")


def encoded(seen, task):
    """One-hot, part by part, if it is discrete."""
    seen = np.atleast_1d(seen)
    return seen if seen.dtype.kind == "f" else np.eye(task.observations // seen.size)[seen].ravel()


def wall_follower(env, heading):
    """The first open move, from a left turn on. That visits all of a maze without loops."""
    clockwise = [0, 2, 1, 3]
    turns = (clockwise[(clockwise.index(heading) + turn) % 4] for turn in (-1, 0, 1, 2))
    return next(move for move in turns if env.move(move) != env.position)


def choose(family, env, task, rng, skilled, previous):
    """Some episodes are played well, to reach wins and time limits."""
    if family == "pendulum":
        return rng.normal(size=1) * 2
    if skilled and family == "cartpole":
        return int(np.dot(env.state, [0.1, 0.3, 5, 1]) > 0)
    if skilled and family == "minesweeper":
        return rng.choice(np.flatnonzero(env.hidden_grid == 0))
    if skilled and family == "battleship":
        return rng.choice(np.flatnonzero(env.board))
    if skilled and family == "concentration" and rng.random() < 0.9:
        options = ~np.isin(np.arange(task.actions), env.deck["face_up_idx"] + env.deck["in_play_idx"])
        if waiting := env.deck["in_play_idx"]:
            options &= env.state == env.state[waiting[0]]
        return rng.choice(np.flatnonzero(options))
    if skilled and family.startswith("labyrinth"):
        return wall_follower(env, previous)
    return rng.integers(task.actions)


def compare(family, level, task, episodes):
    name, hidden = ORACLES[family]
    env, rng, step, lengths = getattr(envs, name + level.title())(), np.random.default_rng(0), jax.jit(task.step), []
    key = jax.random.key(0)
    for episode in range(episodes):
        env.reset(seed=episode)
        state, ours, theirs, action = hidden(env), [], [], 0
        while not (theirs and theirs[-1][-1]):
            action = choose(family, env, task, rng, episode % 4 == 0, action)
            seen, reward, ended, cut, _ = env.step(
                divmod(action, round(task.actions**0.5)) if family in BOARDS else action
            )
            state, *result = step(state, np.asarray(action), key)
            seen = encoded(seen, task)
            if family in (
                "cartpole",
                "pendulum",
            ):  # unstable dynamics would amplify rounding, so the state is compared and then copied
                np.testing.assert_allclose(state, state := hidden(env), atol=1e-6)
            theirs.append([*seen, reward, ended or cut])
            ours.append([*np.asarray(result[0]), float(result[1]), bool(result[2]) or len(theirs) == task.max_steps])
        np.testing.assert_allclose(ours, theirs, atol=1e-6)
        lengths.append(len(ours))
    assert max(lengths) == task.max_steps
    assert min(lengths) < task.max_steps or "repeat" in family or family in ("pendulum", "higher-lower")


@pytest.mark.parametrize("family", ORACLES)
@pytest.mark.parametrize(("level", "episodes"), [("easy", 100), ("medium", 5), ("hard", 5)])
def test_steps_match_popgym(family, level, episodes):
    episodes = min(episodes, 10) if family.startswith("labyrinth") else episodes  # each has 1,023 steps
    with jax.enable_x64(True):
        compare(family, level, frp_rl.make_task(f"{family}-{level}"), episodes)


def test_the_comparison_rejects_a_lag_that_is_one_too_long():
    with pytest.raises(AssertionError):
        compare("repeat-previous", "easy", frp_rl._tasks.games.repeat_previous(1, 5), 1)


@pytest.mark.long
@pytest.mark.parametrize("family", ORACLES)
def test_initial_states_follow_popgym(family):
    name, hidden = ORACLES[family]
    env, task, theirs, seen = getattr(envs, name + "Easy")(), frp_rl.make_task(family), [], []
    for seed in range(500):
        first = env.reset(seed=seed)[0]
        seen.append(encoded(first, task))
        theirs.append(jax.tree.leaves(hidden(env))[0].ravel())
    states, observations = jax.jit(jax.vmap(task.reset))(jax.random.split(jax.random.key(0), 500))
    ours = np.hstack([jax.tree.leaves(states)[0].reshape(500, -1), observations])
    theirs = np.hstack([theirs, seen])
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > 1e-4
    assert stats.ks_2samp(ours / 2, theirs, method="asymp").pvalue.min() < 1e-4


@pytest.mark.skipif("labyrinth-explore" not in ORACLES, reason="it needs mazelib")
def test_mazes_have_as_many_dead_ends_as_popgym_s():
    def dead_ends(grids):
        free = np.asarray(grids) != WALL
        doors = sum(np.roll(free, shift, axis)[:, 1::2, 1::2] for shift in (-1, 1) for axis in (1, 2))
        return (doors == 1).sum(axis=(1, 2))

    env = envs.LabyrinthExploreMedium()
    theirs = dead_ends([env.reset(seed=seed) and env.maze.grid for seed in range(300)])
    reset = jax.jit(jax.vmap(frp_rl.make_task("labyrinth-explore-medium").reset))
    ours = dead_ends(reset(jax.random.split(jax.random.key(0), 300))[0].grid)
    assert stats.ttest_ind(ours, theirs).pvalue > 0.01 > stats.ttest_ind(ours + 0.5, theirs).pvalue


def test_bad_tasks_are_named():
    with pytest.raises(ValueError, match=r"one of cartpole.*'cartpol'"):
        frp_rl.make_task("cartpol")
    with pytest.raises(ValueError, match="cannot load the task"):
        frp_rl.make_task("math:task")
    with pytest.raises(TypeError, match=r"must be a frp_rl\.Task"):
        frp_rl.make_task("math:pi")
    with pytest.raises(ValueError, match="vectors of one length"):
        _ = frp_rl.Task(lambda key: (0, 1.0), lambda *_: (0, 1.0, 0, False), 2, 3).observations
