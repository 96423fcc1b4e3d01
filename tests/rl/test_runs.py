"""Run folders: what is written, and what survives."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import jax
import numpy as np
import pytest

import frp_rl
from frp_rl import _evaluation
from frp_rl._cli.main import main
from frp_rl._storage import RunFolder

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("runs")]
FLAGS = ["train", "--preset", "smoke", "--updates", "40", "--test-every", "20", "--words", "4"]
CONFIG = frp_rl.Config.preset("smoke", updates=40, test_every=20, words=4)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    frp_rl.train(CONFIG, folder := tmp_path_factory.mktemp("run"))
    return folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def assert_identical(first, second):
    assert (first / "metrics.jsonl").read_bytes() == (second / "metrics.jsonl").read_bytes()
    with np.load(RunFolder(first).checkpoints()[-1]) as a, np.load(RunFolder(second).checkpoints()[-1]) as b:
        assert {name: a[name].tobytes() for name in a} == {name: b[name].tobytes() for name in b}


def refusal(capsys, *arguments):
    assert main([str(word) for word in arguments]) == 2
    (line,) = (line for line in capsys.readouterr().err.splitlines() if not line.startswith("Training: "))
    return line


@pytest.mark.long
def test_a_killed_run_resumes_to_the_same_bits_and_a_second_process_is_refused(finished, tmp_path, capsys):
    script = "from frp_rl._cli.main import main; main()"
    with subprocess.Popen([sys.executable, "-c", script, *FLAGS, "--out", tmp_path]) as process:
        while not RunFolder(tmp_path).checkpoints():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGSTOP)  # stopped, it still holds the folder
        try:
            assert "another process is training" in refusal(capsys, *FLAGS, "--out", tmp_path)
        finally:
            process.kill()
    assert RunFolder(tmp_path).checkpoints()[-1].stem < "checkpoint-0000000040"
    assert main([*FLAGS, "--json", "--out", str(tmp_path)]) == 0
    assert_identical(tmp_path, finished)

    result, lines = json.loads(capsys.readouterr().out), (tmp_path / "metrics.jsonl").read_text().splitlines()
    assert (result["format_version"], len(result["trial_returns"]), len(lines)) == (1, 4, 40)
    assert result["chance"] == pytest.approx(22.2 / 200, abs=0.004)  # CartPole's well-known random baseline
    assert result["mmer"] == max(json.loads(line).get("test_mer", 0) for line in lines)
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.long
def test_a_full_disk_and_a_damaged_checkpoint_lose_nothing(run, finished, monkeypatch, capsys):
    *_, good, last = RunFolder(run).checkpoints()
    kept = good.read_bytes()
    last.write_bytes(last.read_bytes()[:-100])
    assert f"{last.name} is damaged" in refusal(capsys, "evaluate", run)

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match=r"No space left on device\. What was saved before is intact"):
            frp_rl.train(CONFIG, run)
    assert f"resuming from {good.name}" in capsys.readouterr().err
    assert (RunFolder(run).checkpoints(), good.read_bytes()) == ([good], kept)
    frp_rl.train(CONFIG, run)
    assert_identical(run, finished)


@pytest.mark.long
def test_mistakes_are_refused_and_change_nothing(run, finished, capsys):
    assert "ell = 2, not 1" in refusal(capsys, *FLAGS, "--ell", 1, "--out", run)
    assert "fits no whole n" in refusal(capsys, *FLAGS, "--ell", 3, "--out", run)
    assert "needs training with keep = 2" in refusal(capsys, "evaluate", run, "--map", "identity")
    assert "has 4 actions, but the agent has 2" in refusal(capsys, "evaluate", run, "--env", "repeat-first")
    assert "has no config.json" in refusal(capsys, "evaluate", run.parent)
    assert_identical(run, finished)
    (run / "config.json").write_text((finished / "config.json").read_text().replace('"trials": 4', '"trials": 5'))
    assert "trained with other settings" in refusal(capsys, "evaluate", run)
    (run / "config.json").write_text(json.dumps({"format_version": 1, "config": {}}))
    assert "it lacks 'env'" in refusal(capsys, "evaluate", run)
    (run / "config.json").write_text(json.dumps({"format_version": 3}))
    assert "format version 3" in refusal(capsys, "evaluate", run)


@pytest.mark.long
def test_a_nan_loss_stops_the_run(tmp_path, capsys):
    assert "the loss is nan at update 1" in refusal(capsys, *FLAGS, "--env", "probes:broken", "--out", tmp_path)
    run = RunFolder(tmp_path)
    state, history = run.read_checkpoint(jax.eval_shape(frp_rl.Trainer(run.read_config()).init, 0))
    assert history == []
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state.agent))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", (0, False, 600)),
        ("--action-map --discount=0.998", (0.998, True, 600)),
        ("--preset laptop", (0.998, True, 400)),
    ],
)
def test_flags_override_the_tuned_preset_which_says_what_it_sets(flags, expected, tmp_path, monkeypatch, capsys):
    configs = []
    monkeypatch.setattr(frp_rl, "train", lambda config, folder: configs.append(config))
    main(["train", "--env", "repeat-previous", *flags.split(), "--out", str(tmp_path)])
    assert [(config.discount, config.action_map, config.updates) for config in configs] == [expected]
    assert ("action_map = False" in capsys.readouterr().err) == (not flags)


@pytest.mark.slow
def test_episodes_that_do_not_fit_at_once_are_tested_in_chunks(monkeypatch):
    tester = _evaluation.Tester(frp_rl.Config(env="repeat-first"), "repeat-first", "haar")
    monkeypatch.setattr(_evaluation, "MAX_ENTRIES", 5000)
    returns, lengths = tester.episodes(None, jax.random.key(0), 200, wipe=False)
    assert (returns.shape, set(lengths.ravel())) == ((200, 4), {51})
    assert len(np.unique(returns, axis=0)) > 190
    assert returns.mean() == pytest.approx(-0.5, abs=0.015)
