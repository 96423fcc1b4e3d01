"""The MDP solver against iteration and closed forms, and the experiment against its release and brute force."""

import json
from itertools import permutations, product

import mpmath
import numpy as np
import pytest

from frp_rl import lsmdp
from frp_rl._cli.main import main

RNG = np.random.default_rng(0)
DIRECTED = RNG.random((12, 12)) * (RNG.random((12, 12)) < 0.25) + np.roll(np.eye(12), 1, axis=1)


@pytest.mark.parametrize("adjacency", [*map(lsmdp.graph, ["lattice", "tree", "path", "ring"]), DIRECTED])
@pytest.mark.parametrize("goal", [-1, 3])
def test_the_solver_agrees_with_value_iteration(adjacency, goal):
    costs, passive = np.random.default_rng(1).random((3, len(adjacency))), adjacency / adjacency.sum(axis=1)[:, None]
    costs[0, :5], value = 0, np.zeros(costs.shape)
    for _ in range(3000):
        value = costs - np.log(np.exp(-0.9 * value) @ passive.T) / 0.9
        value[:, goal] = 0
    solution, weights = lsmdp.solve(adjacency, costs, goal, 0.9), passive * np.exp(-0.9 * value)[:, None]
    np.testing.assert_allclose(solution.value, value, rtol=0, atol=1e-10)
    np.testing.assert_allclose(solution.desirability, np.exp(-0.9 * value), rtol=1e-10)
    np.testing.assert_allclose(solution.policy, weights / weights.sum(axis=2, keepdims=True), rtol=0, atol=1e-10)


def test_a_goal_may_be_terminal():
    assert lsmdp.solve([[0, 1], [0, 0]], [2, 0]).value.tolist() == [2, 0]


@pytest.mark.parametrize("cost", [0, 1e-12, 2])
def test_a_long_path_keeps_its_digits(cost):
    solution = lsmdp.solve(lsmdp.graph("path", 1500), np.full(1500, cost))
    with mpmath.workdps(40):  # z(s) ∝ cosh(rate·s)
        rate = mpmath.acosh(mpmath.exp(cost))
        value = [float(mpmath.log(mpmath.cosh(rate * 1499) / mpmath.cosh(rate * s))) for s in (0, 700)]
        forward = float(1 / (1 + mpmath.cosh(rate * 699) / mpmath.cosh(rate * 701)))
    assert solution.value[[0, 700]] == pytest.approx(value, rel=1e-11, abs=1e-10)
    assert solution.policy[700, 701] == pytest.approx(forward, abs=1e-11)


@pytest.mark.parametrize(
    ("adjacency", "costs", "message"),
    [
        (np.kron(np.eye(2), [[0, 1], [1, 0]]), np.ones(4), "cannot be reached from state 0"),
        (lsmdp.graph("path", 3), [1, -1, 1], "costs must be at least 0, got -1"),
        (np.pad(lsmdp.graph("path", 2), (1, 0)), np.ones(3), "state 0 is isolated"),
        (np.ones((2, 3)), np.ones(3), "square matrix"),
        (np.ones((3, 3)), np.ones(2), "one value for each of 3 states"),
    ],
)
def test_bad_problems_are_refused(adjacency, costs, message):
    with pytest.raises(ValueError, match=message):
        lsmdp.solve(adjacency, costs)


def command(capsys, *flags):
    assert main(["lsmdp", "--json", *map(str, flags)]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    return lambda graph, policy, key: np.array([r[key] for r in rows if (r["graph"], r["policy"]) == (graph, policy)])


def test_the_replay_gives_the_numbers_of_the_release(capsys, tmp_path):
    column = command(capsys, "--replay", "--plot", tmp_path / "curves.png")
    for key, values in {
        ("tree", "published", "kl"): [20.947140, 19.169897, 18.217570, 15.380578],
        ("lattice", "published", "kl"): [17.460253, 17.834847, 16.643722, 14.451190],
        ("tree", "published", "l1"): [1.900808, 1.785866, 1.742199, 1.499632],
        ("tree", "true dynamics", "kl"): [0.257990, 0.246460, 0.261129, 0.254666],
        ("lattice", "true dynamics", "kl"): [0.342790, 0.344990, 0.348802, 0.356633],
    }.items():
        assert column(*key) == pytest.approx(values, abs=1e-5)
    assert (tmp_path / "curves.png").stat().st_size > 10_000


@pytest.mark.long
def test_many_seeds_give_the_expected_values_and_controls(capsys):
    """The references come from another implementation, with 20,000 other seeds and so with equal errors."""
    column = command(capsys, "--seeds", 20_000)
    for key, values in {
        ("tree", "published"): [19.878, 19.578, 18.946, 17.848],
        ("lattice", "published"): [18.081, 17.890, 17.440, 16.449],
        ("tree", "true dynamics"): [0.2577, 0.2558, 0.2554, 0.2570],
        ("lattice", "true dynamics"): [0.3591, 0.3559, 0.3552, 0.3567],
    }.items():
        gaps, errors = column(*key, "kl") - values, 2**0.5 * column(*key, "kl_stderr")
        assert np.abs(gaps / errors).max() < 4 < np.abs((gaps + 0.02 * np.array(values)) / errors).min()
    for graph, fall, nothing in [("tree", 2.02, 0.255), ("lattice", 1.67, 0.354)]:
        assert column(graph, "published, constant z", "fall")[-1] == pytest.approx(fall, abs=0.25)
        assert abs(column(graph, "published, random word", "fall")[-1]) < 0.15
        assert column(graph, "do nothing", "kl") == pytest.approx(nothing, abs=0.002)
        assert column(graph, "published", "predicted_kl") == pytest.approx(column(graph, "published", "kl"), abs=0.4)


@pytest.mark.parametrize("name", ["tree", "ring", "path"])
def test_edge_survival_equals_brute_force(name):
    edges, every = lsmdp.graph(name, 6), np.array(list(permutations(range(6))))
    passive, power = edges / edges.sum(axis=1)[:, None], every
    for ell in range(1, 14):
        kept = sum(passive[s, t] * edges[power[:, s], power[:, t]].mean() for s, t in product(range(6), repeat=2)) / 6
        assert lsmdp.edge_survival(edges, ell) == pytest.approx(kept, abs=1e-14)
        power = np.take_along_axis(every, power, axis=1)
