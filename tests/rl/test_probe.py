"""The two fast experiments, against the card game itself and a learner that is not trained."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib.image import imread
from scipy import stats

from frp_rl import Config, MetaEnv, make_task
from frp_rl._cli.main import main
from frp_rl._probe import learners
from frp_rl._probe.design import word_maps


@pytest.mark.parametrize("ell", [1, 2])
def test_the_maps_have_the_law_of_those_in_training(ell):
    """By a trace, which the QR sampler shifts in a generator and in the words that are squares."""

    def traces(sampler):
        env = MetaEnv([make_task("repeat-first")], Config(d=6, ell=ell, sampler=sampler, sigma=1))
        theirs = jax.jit(lambda keys: jax.lax.map(env.word_maps, keys))(jax.random.split(jax.random.key(0), 300))
        rng = np.random.default_rng(0)
        ours = np.array([word_maps(rng, sampler, ell, 6, 4) for _ in range(300)])
        np.testing.assert_allclose(ours @ ours.swapaxes(2, 3), np.broadcast_to(np.eye(4), (300, 256, 4, 4)), atol=1e-5)
        return [np.trace(maps, axis1=2, axis2=3).mean(axis=1) for maps in (ours, np.asarray(theirs))]

    haar, qr = traces("haar"), traces("qr")
    assert min(stats.ks_2samp(*pair).pvalue for pair in (haar, qr)) > 0.01
    assert stats.ks_2samp(haar[0], qr[1]).pvalue < 1e-6


def test_the_bandit_pays_what_the_card_game_does():
    task, says_lower = make_task("higher-lower"), jnp.arange(13) > 6

    def trial(key):
        def step(now, _):
            state, seen, reward, _ = task.step(now[0], says_lower[now[1].argmax()].astype(int), key)
            return (state, seen), reward

        return jax.lax.scan(step, task.reset(key), length=task.max_steps)[1].sum()

    returns = 16 * np.asarray(jax.jit(jax.vmap(trial))(jax.random.split(jax.random.key(0), 4000)), float)
    certain = [(jnp.tile(jnp.where(says_lower, -50.0, 50.0), 2)[:, None], jnp.zeros(1))]
    assert learners.BANDIT.test(certain, None) == pytest.approx(returns.mean(), abs=3 * stats.sem(returns))
    assert stats.sem(returns) < 0.03


def test_a_token_s_label_is_hidden_from_it_and_shown_to_later_ones():
    """With these weights, the learner is Hebb's rule: the sign of Σ yₛ⟨xₛ, x⟩ over the earlier tokens."""
    both_signs = np.concatenate([np.eye(4), -np.eye(4)])
    weights = np.pad(both_signs.T, ((0, 0), (0, 56))), np.pad(both_signs, ((0, 56), (0, 12))), np.zeros((64, 1))
    x = np.random.default_rng(0).normal(size=(20_000, 8, 4))
    signed = x * np.sign(x[..., :1])
    hebb = 100 * np.mean(np.sum(signed * (signed.cumsum(axis=1) - signed), axis=2) > 0)
    assert jax.jit(learners.SUPERVISED.test)(weights, jax.random.key(0)) == pytest.approx(hebb, abs=1)
    assert 55 < hebb < 65  # the first token, with nothing to go by, counts as wrong


@pytest.mark.long
def test_the_command_sees_its_controls_and_the_biased_sampler(tmp_path, capsys):
    assert main(["probe", "--ell", "2", "--seeds", "6", "--json", "--plot", str(tmp_path / "probe.png")]) == 0
    bandit, supervised = json.loads(capsys.readouterr().out)["experiments"]
    qr_rp, qr_frp, *_ = bandit["arms"]
    assert (len(bandit["arms"]), qr_rp["sampler"], qr_rp["final"] < -3) == (9, "qr", True)
    gaps, accuracies = (
        {(row["difference"], row["given"]): row["final"] for row in one["differences"]} for one in (bandit, supervised)
    )
    assert gaps["control − RP", "haar, frozen"]["low"] > 0 > accuracies["control − RP", "haar, frozen"]["high"]
    assert gaps["qr − haar", "RP, frozen"]["high"] < 0 < accuracies["re-sampled − frozen", "RP, haar"]["low"]
    assert min(arm["final"] for arm in supervised["arms"]) > 60
    paired = stats.ttest_rel(qr_frp["finals"], qr_rp["finals"]).confidence_interval()
    assert [gaps["ell 2 − RP", "qr, frozen"][end] for end in ("low", "high")] == pytest.approx(paired)
    assert imread(tmp_path / "probe.png").std() > 0.05


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--d 8", "--d must be a whole number of at least 13"),
        ("--seeds 1", "at least 3"),
        ("--ell 3", "invalid choice"),
    ],
)
def test_bad_flags_are_refused(flags, message, capsys):
    assert main(["probe", *flags.split()]) == 2
    assert message in capsys.readouterr().err
