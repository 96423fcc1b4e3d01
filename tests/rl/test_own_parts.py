"""Users' own tasks, generators, memories and Gymnax environments."""

from dataclasses import replace
from types import SimpleNamespace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import probes
import pytest

import frp_rl
from freeprob import ensembles
from frp_rl import Config, Memory, MetaEnv, Trainer, from_gymnax
from frp_rl._cli.main import main
from frp_rl._own_memory import OwnLayer

KEY = jax.random.key(0)


def lstm_step(cell, state, x):
    hidden, stored = cell(x, state)
    return (hidden, stored), hidden


LSTM = Memory("lstm", lambda key, n: eqx.nn.LSTMCell(n, n, key=key), lambda n: (jnp.zeros(n),) * 2, lstm_step)
MUTE = Memory("none", lambda key, n: (), lambda n: (), lambda weights, state, x: (state, 0 * x))
SIGNS = ensembles.Ensemble("signs", lambda key, d, dtype: jnp.diag(jax.random.rademacher(key, (d,), dtype)))


@pytest.mark.long
def test_a_run_with_three_objects_learns_resumes_and_says_what_it_needs(tmp_path, capsys):
    task = replace(probes.recall, name="cue")
    size = {"envs": 32, "steps": 24, "updates": 80, "test_every": 80, "learning_rate": 1e-2, "entropy_weight": 0}
    config = Config.preset("smoke", env=task, memory=LSTM, trials=1, action_map=False, test_map="padding", **size)
    config = replace(config, sampler=ensembles.Ensemble("identity", lambda key, d, dtype: jnp.eye(d)), words=4)
    history = frp_rl.train(config, tmp_path / "lstm")
    result = frp_rl.evaluate(tmp_path / "lstm", config=config)
    assert (result.env, result.total_return > 0.95) == ("cue", True)
    assert frp_rl.train(replace(config, memory=MUTE), tmp_path / "none")[-1]["test_mer"] < 0.55

    max((tmp_path / "lstm").glob("checkpoint-*")).unlink()
    assert frp_rl.train(config, tmp_path / "lstm") == history
    assert main(["evaluate", str(tmp_path / "lstm")]) == 2
    assert "needs your own env 'cue' and memory 'lstm' and sampler 'identity'" in capsys.readouterr().err
    for other in (replace(config, env=replace(task, max_steps=4)), replace(config, sampler=SIGNS)):
        with pytest.raises(ValueError, match="holds a run with"):
            frp_rl.evaluate(tmp_path / "lstm", config=other)


def test_an_own_memory_starts_from_its_initial_state_at_each_start():
    def step(weight, state, x):
        state = {"sum": state["sum"] + x, "count": state["count"] + 1}
        return state, weight * state["sum"] / state["count"]

    mean = Memory("mean", lambda key, n: jnp.full(n, 2.0), lambda n: {"sum": jnp.zeros(n), "count": 1}, step)
    layer, xs = OwnLayer(KEY, mean, 1), np.arange(1.0, 9).reshape(4, 2, 1)
    outputs = layer.sequence(layer.initial(2), xs, np.array([[0, 0], [0, 0], [1, 0], [0, 0]], bool))
    np.testing.assert_allclose(outputs[..., 0].T / 2, [[1 / 2, 4 / 3, 5 / 2, 12 / 3], [1, 2, 3, 4]], rtol=1e-6)


def test_words_are_products_in_the_given_ensemble():
    maps = np.asarray(MetaEnv([frp_rl.make_task("repeat-first")], Config(sampler=SIGNS, sigma=1)).word_maps(KEY))
    np.testing.assert_array_equal(np.abs(maps), np.broadcast_to(np.eye(4), maps.shape))
    np.testing.assert_array_equal(maps[::17], np.broadcast_to(np.eye(4), (16, 4, 4)))  # the squares
    assert Config(sampler=ensembles.orthogonal) == Config()
    assert Config(sampler=ensembles.hadamard(2)).sampler == "hadamard-2"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env": SIGNS}, "env must be a name or an instance of Task"),
        ({"memory": lstm_step}, "memory must be a name or an instance of Memory"),
        ({"sampler": ensembles.unitary}, "must be real, but the ensemble 'unitary' is complex"),
        ({"sampler": replace(SIGNS, draw=lambda *_: jnp.eye(3))}, "'signs' must draw a 4×4 matrix"),
        ({"memory": replace(MUTE, step=lambda _, state, x: x)}, r"'none' must return \(state, output\)"),
        ({"memory": replace(MUTE, step=lambda _, state, x: (state, x[:1]))}, r"got \(\(\), 'float32\[1\]'\)"),
        ({"memory": replace(MUTE, weights=lambda *_: [jnp.tanh])}, r"real float arrays, but weights\[0\] is not"),
        ({"memory": replace(MUTE, weights=lambda *_: 1j * jnp.ones(2))}, "split complex numbers in two"),
    ],
)
def test_a_faulty_part_is_named_before_anything_is_written(changes, message, tmp_path):
    with pytest.raises((TypeError, ValueError), match=message):
        frp_rl.train(Config.preset("smoke", **changes), tmp_path / "run")
    assert not list(tmp_path.iterdir())


class Walk:
    """Gymnax's interface: a walk that ends at 2, or after `params.max_steps_in_episode` steps, and resets itself."""

    default_params = SimpleNamespace(max_steps_in_episode=3)

    def __init__(self, actions, two_flags):
        self.action_space = lambda params: actions
        self.observation_space = lambda params: SimpleNamespace(low=0, high=9, shape=(2, 1))
        self.two_flags = two_flags

    def reset(self, key, params):
        state = jnp.array([jax.random.uniform(key), 0])
        return state[:, None], state

    def step(self, key, state, action, params):
        state = state + jnp.array([jnp.sum(action), 1])
        ends = state[0] >= 2, state[1] >= params.max_steps_in_episode
        state = jnp.where(ends[0] | ends[1], self.reset(key, params)[1], state)
        return state[:, None], state, jnp.sum(action), *(ends if self.two_flags else [ends[0] | ends[1]]), {}


@pytest.mark.parametrize("two_flags", [False, True])
def test_a_gymnax_trial_ends_either_way_and_returns_to_the_meta_episode_s_start(two_flags):
    task = from_gymnax(Walk(SimpleNamespace(n=2), two_flags), max_steps=99)
    assert (task.name, task.actions, task.observations) == ("Walk", 2, 2)
    env, maps = MetaEnv([task], Config(d=2, words=4, action_map=False)), jnp.eye(2)[None]
    state = first = env.reset(KEY, maps, 2)
    step, ends = jax.jit(env.step), []
    for time in range(6):
        state, outcome = step(state, jnp.eye(2), jax.random.key(time + 1), maps)  # one stands, and the other walks
        ends.append(outcome.trial_ended)
    assert np.transpose(ends).tolist() == [[0, 0, 1, 0, 0, 1], [0, 1, 0, 1, 0, 1]]
    np.testing.assert_array_equal(state.inputs[:, :2], first.inputs[:, :2])


def test_a_gymnax_box_clips_its_action_and_other_objects_are_refused():
    task = from_gymnax(Walk(SimpleNamespace(low=-1, high=0.25, shape=(1, 2)), True))
    assert (task.continuous, task.actions, task.max_steps) == (True, 2, 3)
    assert task.step(jnp.zeros(2), jnp.array([5, -0.5]), KEY)[2] == -0.25
    assert jax.eval_shape(Trainer(Config.preset("smoke", env=task)).init, 0).actors.envs.inputs.shape == (8, 9)
    with pytest.raises(TypeError, match="this tuple has no method reset"):
        from_gymnax((Walk, None))
    with pytest.raises(TypeError, match="must be Discrete or a Box, got dict"):
        from_gymnax(Walk({}, True))
