import json
import shlex

import numpy as np
import pytest

import freeprob as fp
from freeprob._cli.main import main

DATA = np.random.default_rng(0).standard_normal((40, 8))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("data.csv", DATA, delimiter=",")
    np.save("spectrum.npy", np.linalg.eigvalsh(DATA.T @ DATA))
    return lambda command: (main(shlex.split(command)), *capsys.readouterr())


def test_predict_defaults_to_the_papers_setting(run):
    status, out, _ = run("predict")
    assert (status, len(out.splitlines())) == (0, 42)
    assert "0.53855" in next(line for line in out.splitlines() if line.split()[:3] == ["2", "8", "0.01"])


def test_a_data_file_gives_the_dimension_and_both_shares(run):
    document = json.loads(run("predict --data data.csv --n 2 --ell 8 --gamma 3 --json")[1])
    (row,), share = document["rows"], fp.effective_dimension(np.linalg.eigvalsh(DATA.T @ DATA), 2, 8, 3)
    assert (document["format_version"], document["d"], document["p"]) == (1, 8, 40)
    assert [row["d_eff"], row["d_eff/d"], row["d_eff/p"]] == pytest.approx([8 * share, share, share / 5])
    (row,) = json.loads(run("predict --eigenvalues spectrum.npy --n 2 --ell 8 --gamma 3 --json")[1])["rows"]
    assert row["d_eff"] == pytest.approx(8 * share)


def test_simulate_matches_the_function_and_plots(run, tmp_path):
    out = run("simulate --law uniform 0 2 --n 2 --ell 2 --gamma 0.1 --d 16 --seed 3 --json --plot figure.svg")[1]
    estimate = fp.simulate_effective_dimension(fp.Uniform(0, 2), 2, 2, 0.1, d=16, seed=3)
    assert json.loads(out)["rows"][0]["d_eff/d"] == estimate.mean
    assert "<svg" in (tmp_path / "figure.svg").read_text()


@pytest.mark.slow
def test_a_failed_verdict_exits_with_one(run):
    command = "verify --data data.csv --n 2 --ell 2 --gamma 3 --trials 32"
    status, out, _ = run(command)
    assert (status, "PASSED" in out, "d_eff/p" in out) == (0, True, True)
    status, out, _ = run(f"{command} --prediction 0.5 --json")
    assert (status, json.loads(out)["passed"]) == (1, False)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("predict --gamma -1", "gamma must be positive"),
        ("predict --n 2", "both --n and --ell"),
        ("predict --n two --ell 2", "--n"),
        ("predict --gama 1", "--gama"),
        ("predict --gamma 1 --gamma 2", "repeated"),
        ("predict --gamma --json", "at least one value"),
        ("predict --law free-poisson 1,5", "takes the numbers"),
        ("verify --n 2 --ell 2 --gamma 1 --prediction 52", "not a count"),
        ("predict --law cauchy", "must be one of"),
        ("predict --law uniform 1", "LOW HIGH"),
        ("predict --data missing.csv", "missing.csv"),
        ("predict --eigenvalues data.csv", "use --data"),
        ("predict --data data.csv --law point-mass 1", "only one of"),
        ("predict --c 0.5", "rank is at most p"),
        ("verify --plot nowhere/figure.png", "does not exist"),
        ("simulate --d 1000000", "memory budget"),
    ],
)
def test_a_mistake_gets_one_line_and_status_two(run, command, cause):
    status, out, err = run(command)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_freeness_puts_simulation_beside_exact_values(run, tmp_path):
    rows = json.loads(run("freeness --words ab ba --sizes 3 5 --ensemble permutation --json --plot w.png")[1])["rows"]
    assert [(row["v"], row["w"], row["d"], row["exact"]) for row in rows] == [
        ("ab", "ba", 3, 0.5),
        ("ab", "ba", 5, 0.25),
    ]
    assert all(abs(row["mean"] - row["exact"]) < 4 * row["stderr"] < 0.05 for row in rows)
    assert (tmp_path / "w.png").exists()
    assert "different --words" in run("freeness --words ab abAa")[2]
