"""Sweeps in local processes and on a real Dask cluster, and their reports."""

import csv
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from distributed import Client

from freeprob._shared.machine import cores
from frp_rl._cli.main import main
from frp_rl._statistics import beats, summary
from frp_rl._sweep.grid import batches, expand, read_grids
from frp_rl._sweep.report import render, table
from frp_rl._sweep.results import Run, read_sweep
from frp_rl._sweep.workers import _slot, default_workers

ROOT = Path(__file__).parents[2]
SMALL = ["sweep", "--preset", "smoke", "--env", "probes:recall", "--words", "4", "--updates", "300"]
SMALL += ["--test-every", "150", "--action-map", "False", "--seed", "0", "1", "2"]


def run(capsys, *arguments):
    return main([str(word) for word in arguments]), *capsys.readouterr()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    assert main([*SMALL, "--workers", "1", "--out", str(folder)]) == 0
    return folder


@pytest.fixture
def cluster(tmp_path):
    port, environment = free_port(), os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    address, where = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    worker = ["worker", address, "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
    with ExitStack() as stack:
        for command in (["scheduler", "--port", str(port)], worker, worker):
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-m", "dask", *command, *where], env=environment)
            )
            stack.callback(process.kill)
        client = stack.enter_context(Client(address, timeout=60))
        client.wait_for_workers(2, timeout=60)
        yield client


@pytest.mark.long
@pytest.mark.xdist_group("sweep")
def test_a_cluster_gives_the_local_results_although_a_worker_is_killed(local, cluster, tmp_path):
    arguments = [*SMALL, "--scheduler", cluster.scheduler.address, "--out", str(out := tmp_path / "sweep")]
    processes = cluster.run(os.getpid)
    with ThreadPoolExecutor(1) as thread:
        status = thread.submit(main, arguments)
        while not list(out.glob("*/checkpoint-*")):
            assert not status.done()
            time.sleep(0.02)
        busy = [worker for worker, tasks in cluster.processing().items() if tasks]
        os.kill(processes[busy[0]], signal.SIGKILL)
        assert not list(out.glob("*/result.json"))
        assert status.result(timeout=300) == 0
    assert len(cluster.nthreads()) == 1
    assert len(list(out.glob("*/result.json"))) == 3
    assert read_sweep(out) == read_sweep(local)


@pytest.mark.long
@pytest.mark.xdist_group("sweep")
def test_a_failed_run_stops_no_other_and_a_report_says_what_is_missing(local, tmp_path, capsys):
    folder, (first, second, third) = shutil.copytree(local, tmp_path / "sweep"), read_sweep(local)
    stamp = (folder / third / "metrics.jsonl").stat().st_mtime_ns
    for name in (first, second):
        (folder / name / "result.json").unlink()
    (folder / first / "config.json").write_text("{")
    max((folder / second).glob("checkpoint-*")).unlink()

    status, out, err = run(capsys, "report", folder)
    assert (status, "1 of 3" in out) == (0, True)
    assert f"2 of 3 runs are missing; the same sweep resumes {first}, {second}" in err
    assert "3 runs, 1 finished" in run(capsys, *SMALL, "--dry-run", "--out", folder)[1]
    status, out, _ = run(capsys, *SMALL, "--workers", 1, "--json", "--out", folder)
    assert (status, list(json.loads(out)["failed"])) == (1, [first])
    assert read_sweep(folder)[second] == read_sweep(local)[second]
    assert (folder / third / "metrics.jsonl").stat().st_mtime_ns == stamp

    assert run(capsys, "report", folder, "--summary", summary := tmp_path / "summary.json")[0] == 0
    assert read_sweep(summary) == read_sweep(folder)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("memroy = 'gru'", "no setting 'memroy'; did you mean memory?"),
        ("[[grid]]\nell = [2, 3]", "fits no whole n"),
        ("env = 'cartpol'", "a task must be one of"),
        ("env = 'tasks/mine.py:task'", "is module:variable"),
        ("[grid]\nell = 2", "start each grid with [[grid]]"),
        ("ell = [1,", "is not TOML"),
        ("seed = []", "needs at least one value"),
        ("", "holds no settings"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_is_written(text, message, tmp_path, capsys):
    (grid := tmp_path / "grid.toml").write_text(text)
    status, _, err = run(capsys, "sweep", "--grid", grid, "--out", tmp_path / "out")
    assert (status, message in err, (tmp_path / "out").exists()) == (2, True, False)


def test_an_absent_scheduler_and_an_absent_sweep_are_named(tmp_path, capsys):
    address = f"tcp://127.0.0.1:{free_port()}"
    status, _, err = run(capsys, *SMALL, "--scheduler", address, "--timeout", 0.3, "--out", tmp_path)
    assert (status, f"no Dask scheduler answered at {address}" in err) == (2, True)
    assert "is not a sweep" in run(capsys, "report", tmp_path)[2]


def test_the_shipped_grids_and_the_committed_summary():
    assert len(expand(read_grids(ROOT / "sweeps/paper.toml"))) == 400
    runs = read_sweep(ROOT / "paper_figures/laptop-sweep.json").values()
    grids = read_grids(ROOT / "sweeps/laptop.toml") + read_grids(ROOT / "sweeps/cartpole-64.toml")
    assert {run.config for run in runs if run.result} == set(expand(grids))


def test_the_report_s_numbers_and_formats(capsys):
    runs = read_sweep(path := ROOT / "paper_figures/laptop-sweep.json").values()
    rp, frp = (
        [r.evaluation.total_return for c, r in runs if (c.env, c.memory, c.ell) == (("cartpole",), "s5", ell)]
        for ell in (1, 4)
    )
    rows = list(csv.DictReader(run(capsys, "report", path, "--format", "csv")[1].splitlines()))
    (row,) = [row for row in rows if (row["memory"], row["ell"]) == ("s5", "4")]
    numbers = [float(row[key]) for key in ("return", "return_stderr", "frp_minus_rp")]
    assert numbers == pytest.approx([np.mean(frp), np.std(frp, ddof=1) / 5**0.5, np.mean(frp) - np.mean(rp)])
    assert float(row["low"]) < numbers[2] < float(row["high"])

    odd = [table(runs)[0] | {"task": "=my_task|50%"}]
    assert "'=my_task|50%" in render(odd, "csv")
    assert r"=my\_task\|50%" in render(odd, "markdown")
    assert r"=my\_task\textbar{}50\%" in render(odd, "latex")
    odd = [odd[0] | {"task": "<$x$>"}]
    assert r"\<\$x\$\>" in render(odd, "markdown")
    assert r"\textless{}\$x\$\textgreater{}" in render(odd, "latex")


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_the_interval_covers_the_truth_and_excludes_a_shift(seeds):
    found = map(summary, np.random.default_rng(0).normal(size=(400, seeds)))
    low, high = np.transpose([(one["low"], one["high"]) for one in found])
    assert np.mean((low < 0) & (high > 0)) == pytest.approx(0.95, abs=0.035)
    assert np.mean(high > 5) < 0.1


@pytest.mark.parametrize("seeds", [5, 16])
def test_the_detectable_effect_is_found_four_times_in_five(seeds):
    noise = np.random.default_rng(0).normal(size=(600, seeds))
    effect = np.mean([summary(gaps)["detectable"] ** 2 for gaps in noise]) ** 0.5
    found = [np.mean([summary(gaps + share * effect)["low"] > 0 for gaps in noise]) for share in (1, 0.5)]
    assert found[0] == pytest.approx(0.8, abs=0.05)
    assert found[1] < 0.4


def test_equal_means_rarely_count_as_beating_even_with_unequal_spreads():
    rng = np.random.default_rng(0)
    pairs = [(rng.normal(0, 1, 4), rng.normal(0, 0.1, 12)) for _ in range(600)]
    assert np.mean([beats(*pair) for pair in pairs]) == pytest.approx(0.025, abs=0.015)  # a pooled test gives 0.13
    assert np.mean([beats(first + 3, second) for first, second in pairs[:100]]) > 0.9
    assert (beats([1, 1], [0, 0]), beats([1, 1], [1, 1]), beats([9], [0, 0])) == (True, False, None)


def test_a_row_is_uninformative_unless_it_beats_the_best_blind_agents_in_its_game():
    config, result = next(iter(read_sweep(ROOT / "tests/rl/stored/summary.json").values()))

    def runs(mean, **changes):
        scored = [replace(result.evaluation, total_return=mean + 0.1 * seed) for seed in (-1, 0, 1)]
        return [
            Run(replace(config, seed=seed, **changes), result._replace(evaluation=evaluation))
            for seed, evaluation in enumerate(scored)
        ]

    blind = runs(1, blind=True, width=2) + runs(2, blind=True, width=4) + runs(9, blind=True, trials=7)
    blind += runs(8, blind=True, width=8)[:1]  # one seed shows nothing
    rows = table(runs(2.1, width=6) + runs(3, width=10) + runs(3, trials=9) + blind)
    assert [row["uninformative"] for row in rows].count(None) == 5  # the blind rows, and the game without one
    marked = {round(row["return"], 1): row["uninformative"] for row in rows if row["blind"] == pytest.approx(2)}
    assert marked == {2.1: True, 3: False}
    assert render(rows, "text").count("uninformative") == 1


def test_a_batch_holds_seeds_of_one_setting():
    configs = expand([{"ell": [1, 2], "seed": [0, 1, 2]}])
    groups = batches({f"{config.ell}.{config.seed}": config for config in configs}, 2)
    assert [list(group) for group in groups] == [["1.0", "1.1"], ["2.0", "2.1"], ["1.2"], ["2.2"]]


@pytest.mark.long
@pytest.mark.xdist_group("sweep")
def test_a_batch_of_seeds_trains_each_as_it_would_alone_from_where_it_stopped(local, tmp_path, capsys):
    names, folder = list(read_sweep(local)), tmp_path / "sweep"

    def losses(sweep, name):
        return [json.loads(line)["loss"] for line in (sweep / name / "metrics.jsonl").read_text().splitlines()]

    shutil.copytree(local / names[2], folder / names[2], ignore=shutil.ignore_patterns("result.json"))
    max((folder / names[2]).glob("checkpoint-*")).unlink()
    resumed_at = int(max((folder / names[2]).glob("checkpoint-*")).stem.partition("-")[2])
    assert run(capsys, *SMALL, "--batch", 3, "--workers", 1, "--out", folder)[0] == 0
    for name in names:
        assert len(losses(folder, name)) == 300
        assert losses(folder, name)[:4] == pytest.approx(losses(local, name)[:4], rel=1e-3)
    assert losses(folder, names[2])[resumed_at] == pytest.approx(losses(local, names[2])[resumed_at], rel=1e-3)
    assert losses(folder, names[0])[:4] != pytest.approx(losses(folder, names[1])[:4], rel=1e-2)
    assert (
        "lower --batch"
        in run(capsys, "sweep", "--steps", 10**4, "--seed", *range(20), "--batch", 20, "--out", folder)[2]
    )


@pytest.mark.long
@pytest.mark.xdist_group("sweep")
def test_a_seed_that_fails_leaves_the_rest_of_its_batch(local, tmp_path, capsys):
    folder = shutil.copytree(local, tmp_path / "sweep", ignore=shutil.ignore_patterns("result.json"))
    first, *others = read_sweep(folder)
    (folder / first / "config.json").write_text("{")
    status, out, _ = run(capsys, *SMALL, "--batch", 3, "--workers", 1, "--out", folder, "--json")
    assert (status, list(json.loads(out)["failed"])) == (1, [first])
    assert [name for name, found in read_sweep(folder).items() if found.result] == others


@pytest.mark.slow
def test_gpus_that_jax_cannot_use_are_not_counted(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(len(cores()) + 1))))
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    assert default_workers() == len(cores())


def test_gpus_that_jax_lists_are_counted(tmp_path, monkeypatch):
    devices = "[types.SimpleNamespace(platform='gpu')] * 37"
    (tmp_path / "jax.py").write_text(f"import types\ndef local_devices(): return {devices}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert default_workers() == 37


def test_workers_on_one_host_take_different_devices(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    held = [_slot.__wrapped__() for _ in range(3)]
    held[1][1].lock.release()
    assert [slot for slot, _ in [*held, _slot.__wrapped__()]] == [0, 1, 2, 1]
