"""The memories against their step forms, and PPO against known values."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import frp_rl
from frp_rl import _memories
from frp_rl._memories import GRU, S5

PROBE = partial(
    frp_rl.Config.preset, "smoke", words=4, envs=32, steps=24, updates=80, learning_rate=1e-2, entropy_weight=0
)


@pytest.mark.parametrize("kind", ["gru", "wide gru", "s5", "s5 as on a GPU"])
def test_the_sequence_form_equals_the_step_form_across_resets(kind, monkeypatch):
    if "GPU" in kind:
        monkeypatch.setattr(_memories, "_in_turn", _memories._at_once)
    key, rng = jax.random.key(0), np.random.default_rng(0)
    width = 212 if "wide" in kind else 6
    memory = jax.jit(lambda: GRU(key, width) if "gru" in kind else S5(key, 6, 2, (0.03, 1), "hippo"))()
    xs, weights = rng.normal(size=(2, 13, 3, width))
    starts, state = rng.random((13, 3)) < 0.2, rng.normal(size=memory.initial(3).shape)

    def by_steps(memory, state, xs, starts):
        return jax.lax.scan(lambda state, now: memory.step(state, *now), state, (xs, starts))[1]

    @partial(jax.jit, static_argnums=0)
    def with_gradients(form, starts):
        outputs, pull = jax.vjp(lambda *inputs: form(*inputs, starts), memory, state, xs)
        return jax.tree.leaves((outputs, pull(jnp.asarray(weights))))

    with jax.default_matmul_precision("highest"):
        expected = with_gradients(by_steps, starts)
        for ours, theirs in zip(with_gradients(type(memory).sequence, starts), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)
        assert np.abs(with_gradients(by_steps, starts & False)[0] - expected[0]).max() > 0.01


def trained(config):
    """The policy and value at the start of a meta-episode, and the last rollout's mean return."""
    trainer = frp_rl.Trainer(config)

    @jax.jit
    def run():
        state, metrics = jax.lax.scan(lambda state, _: trainer.update(state), trainer.init(0), length=config.updates)
        envs = trainer._env.reset(jax.random.key(1), trainer._maps(state.key, 0), 32)
        return *state.agent.step(state.actors.memory, *envs[:3])[1:], metrics["train_mer"][-1]

    return run()


@pytest.mark.long
def test_the_value_is_discounted_across_trials_and_cut_at_the_end():
    _, value, earned = trained(PROBE(env="probes:constant", trials=2, discount=0.8, normalise=False))
    assert earned == 6
    assert value.mean() == pytest.approx((1 - 0.8**6) / 0.2, abs=0.1)  # 2.44 for one trial, and 5 without the cut


@pytest.mark.long
def test_a_continuous_action_finds_its_target():
    policy, _, _ = trained(PROBE(env="probes:aim", trials=1, action_map=False))
    assert policy.head.mean() == pytest.approx(0.7, abs=0.05)
    assert policy.log_std < -0.5


@pytest.mark.long
@pytest.mark.parametrize("memory", ["gru", "s5"])
def test_a_cue_is_recalled(memory):
    config = PROBE(env="probes:recall", memory=memory, trials=1, action_map=False, words=1, resample_every=0)
    assert trained(config)[2] > 0.95  # 0.5 without memory


@pytest.mark.long
def test_a_bandit_is_learnt_in_context_and_not_when_memory_is_wiped(tmp_path):
    frp_rl.train(PROBE(env="probes:bandit", trials=3, updates=120, test_every=60), tmp_path)
    kept, wiped = (frp_rl.evaluate(tmp_path, wipe_memory=wipe) for wipe in (False, True))
    assert kept.chance == pytest.approx(0.5, abs=0.04)
    assert kept.trial_returns[0] == pytest.approx(0.5, abs=0.06)
    assert kept.gain > 0.3
    assert kept.mer == pytest.approx(kept.total_return, abs=0.1)
    assert abs(wiped.gain) < 3 * wiped.gain_stderr
