"""The arms of a probe, their training over seeds, and their comparison."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax import Array, lax
from threadpoolctl import threadpool_limits

from freeprob._shared.machine import cores
from freeprob._shared.progress import progress_bar
from frp_rl._config import Config
from frp_rl._ppo import single_precision
from frp_rl._probe.learners import WORDS, Experiment
from frp_rl._statistics import mean_and_error, summary

ROUNDS, ROUND_UPDATES = 38, 6  # the release's 228 updates. Re-sampled words last for a round
_MEASURES = "final", "best"


class Arm(NamedTuple):
    sampler: str
    words: str  # "frozen" or "re-sampled"
    ell: int
    control: bool = False


def word_maps(rng: np.random.Generator, sampler: str, ell: int, d: int, length: int) -> np.ndarray:
    """The leading `length` columns of every word, as rows. RP's need only those columns of its generators."""
    n = Config(ell=ell, words=WORDS).generators
    q, r = np.linalg.qr(rng.standard_normal((n, d, length if ell == 1 else d), np.float32))
    generators = q * np.sign(np.diagonal(r, axis1=1, axis2=2))[:, None] if sampler == "haar" else q
    rows = generators[..., :length].transpose(0, 2, 1)
    for _ in range(ell - 1):
        rows = rows.reshape(-1, d) @ generators.transpose(0, 2, 1)
    return rows.reshape(WORDS, length, d)


@cache
def _compiled(experiment: Experiment, d: int) -> tuple[Any, Any, Any]:
    """The start, one round and the test, which serve every arm and seed."""
    optimiser = optax.adam(experiment.learning_rate)

    def start(key: Array) -> Any:
        weights = experiment.weights(key, d)
        return weights, optimiser.init(weights)

    def step(maps: Array, learner: Any, key: Array) -> tuple[Any, None]:
        change, moments = optimiser.update(jax.grad(experiment.loss)(learner[0], maps, key), learner[1])
        return (optax.apply_updates(learner[0], change), moments), None

    def update(maps: Array, learner: Any, keys: Array) -> tuple[Any, Any]:
        learner, _ = lax.scan(partial(step, maps), learner, keys)
        return learner, experiment.running_test and experiment.running_test(learner[0])

    def one_round(learner: Any, maps: Array, key: Array, number: int) -> tuple[Any, Any]:
        keys = jax.random.split(jax.random.fold_in(key, number), (ROUND_UPDATES, experiment.steps))
        return lax.scan(partial(update, maps), learner, keys)

    return jax.jit(start), jax.jit(one_round), jax.jit(experiment.test)


@single_precision()
def _trained(experiment: Experiment, arm: Arm, seed: int, d: int) -> list[float]:
    """The final test, and any best one. A seed gives every arm the same initial weights, examples and test."""
    start, one_round, test = _compiled(experiment, d)
    start_key, train_key, test_key = jax.random.split(jax.random.key(seed), 3)
    rng, learner, tests = np.random.default_rng(seed), start(start_key), []
    for number in range(ROUNDS):
        if number == 0 or arm.words != "frozen":
            maps = word_maps(rng, arm.sampler, arm.ell, d, experiment.length)
            maps = jax.device_put(experiment.planted(maps) if arm.control else maps)
        learner, running = one_round(learner, maps, train_key, number)
        tests.append(running)
    final = float(test(learner[0], test_key))
    return [final, float(np.max(tests))] if experiment.running_test else [final]


def probe(experiment: Experiment, ells: Sequence[int], seeds: range, d: int) -> dict[str, Any]:
    """Each arm's results, and the differences between arms."""
    arms = [Arm(*values) for values in product(("qr", "haar"), ("frozen", "re-sampled"), sorted({1, *ells}))]
    arms.append(Arm("haar", "frozen", 1, control=True))
    jobs, results = list(product(arms, seeds)), {arm: list[Any]() for arm in arms}
    threads = ThreadPoolExecutor(len(cores()))
    try:
        with threadpool_limits(1), progress_bar(experiment.name, len(jobs), True) as advance:
            for arm, result in threads.map(lambda job: (job[0], _trained(experiment, job[0], job[1], d)), jobs):
                results[arm].append(result)
                advance(1)
    finally:
        threads.shutdown(cancel_futures=True)
    scores = {arm: np.transpose(results[arm]) for arm in arms}  # a row for each measure that the experiment has
    differences = [
        {"difference": difference, "given": given, "best": None}
        | dict(zip(_MEASURES, map(summary, scores[first] - scores[second]), strict=False))
        for difference, given, first, second in _comparisons(arms)
    ]
    about = {name: getattr(experiment, name) for name in ("name", "title", "measure", "chance", "control")}
    return about | {"arms": [_described(arm, scores[arm]) for arm in arms], "differences": differences}


def _comparisons(arms: list[Arm]) -> Iterator[tuple[str, str, Arm, Arm]]:
    """What changes, what stays, and the two arms. The sampler and the words are compared under RP."""
    for arm in arms:
        if arm.ell > 1 or arm.control:
            change = "control" if arm.control else f"ell {arm.ell}"
            yield f"{change} − RP", f"{arm.sampler}, {arm.words}", arm, Arm(arm.sampler, arm.words, 1)
    for words in ("frozen", "re-sampled"):
        yield "qr − haar", f"RP, {words}", Arm("qr", words, 1), Arm("haar", words, 1)
    for sampler in ("qr", "haar"):
        yield "re-sampled − frozen", f"RP, {sampler}", Arm(sampler, "re-sampled", 1), Arm(sampler, "frozen", 1)


def _described(arm: Arm, scores: np.ndarray) -> dict[str, Any]:
    row = arm._asdict() | {"best": None, "best_stderr": None, "finals": scores[0].tolist()}
    for measure, values in zip(_MEASURES, scores, strict=False):
        row[measure], row[f"{measure}_stderr"] = mean_and_error(values)
    return row
