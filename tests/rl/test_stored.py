"""What earlier releases stored opens, and resumes. Commit 63429fa wrote the files of format version 1."""

import json
import shutil
from pathlib import Path

import jax
import pytest

import frp_rl
from frp_rl._cli.main import main
from frp_rl._sweep.report import table
from frp_rl._sweep.results import read_sweep

STORED = Path(__file__).parent / "stored"
SMALL = "--width 4 --head 4 --s5-layers 1 --words 4 --envs 4 --steps 32 --updates 3 --minibatches 2 --test-every 3"
# Each began the folder of that name, whose unfinished runs have every update's metrics but only the first checkpoint.
COMMANDS = {
    "run-1": f"train --env repeat-previous {SMALL}",
    "sweep-1": f"sweep --env minesweeper --memory s5 --seed 0 1 --workers 1 {SMALL}",
    "run-2": f"train --env repeat-previous --fresh-trials {SMALL}",
    "sweep-2": f"sweep --env minesweeper --memory s5 --blind False True --workers 1 {SMALL}",
}


def losses(folder):
    files = sorted(folder.rglob("metrics.jsonl"))
    return [json.loads(line)["loss"] for file in files for line in file.read_text().splitlines()]


@pytest.mark.long
@pytest.mark.parametrize("name", COMMANDS)
def test_the_command_that_began_a_folder_resumes_it_with_the_same_losses(name, tmp_path):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    (first,) = folder.rglob("checkpoint-*")
    first.with_name("metrics.jsonl").unlink()
    for _ in range(2):  # the first time rewrites a sweep's list in today's format
        assert main([*COMMANDS[name].split(), "--out", str(folder)]) == 0
        assert losses(folder) == pytest.approx(losses(STORED / name), rel=1e-3, abs=1e-5)
    assert len(list(first.parent.glob("checkpoint-*"))) == 2


@pytest.mark.parametrize(("name", "scale"), [("sweep-1", None), ("sweep-2", 0.2)])
def test_a_sweep_keeps_its_settings_and_its_default_preset(name, scale, capsys):
    assert [run.config.value_scale for run in read_sweep(STORED / name).values()] == [scale] * 2
    assert main([*COMMANDS[name].split(), "--dry-run", "--out", str(STORED / name)]) == 0
    assert "2 runs, 1 finished" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["--preset tuned", "--discount 0"])
def test_new_settings_are_not_taken_for_those_of_an_old_run(flags, tmp_path, capsys):
    folder = shutil.copytree(STORED / "run-1", tmp_path / "run")
    assert main([*COMMANDS["run-1"].split(), *flags.split(), "--out", str(folder)]) == 2
    assert "discount = 0.998, not 0.0" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("memory", ["gru", "s5"])
def test_runs_stored_in_format_1_open_whole(memory):
    """Each was trained on two tasks. Its numbers were recorded when it was written."""
    folder = STORED / memory
    with jax.enable_x64(memory == "gru"):
        result, then = frp_rl.evaluate(folder, episodes=256), json.loads((folder / "evaluation.json").read_text())
    assert (result.env, result.updates, result.mmer) == (then["env"], then["updates"], then["mmer"])
    assert result.trial_returns == pytest.approx(then["trial_returns"], abs=4 * max(then["trial_stderrs"]))
    assert result.total_return > len(result.trial_returns) * result.chance + 6 * result.total_stderr


@pytest.mark.parametrize(("name", "rows"), [("summary.json", 2), ("summary-2.json", 2)])
def test_a_stored_summary_opens_whole(name, rows):
    stored = json.loads((STORED / name).read_text())["runs"]
    runs = read_sweep(STORED / name)
    for run_name, (config, result) in runs.items():
        assert (config.ell, result.curve) == (stored[run_name]["config"]["ell"], stored[run_name]["curve"])
        assert vars(result.evaluation).items() >= stored[run_name]["evaluation"].items()
    assert len(table(runs.values())) == rows
