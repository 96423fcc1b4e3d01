"""A rough time for a run, without compiling it."""

import timeit
from functools import cache

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from frp_rl._config import Config
from frp_rl._evaluation import Tester
from frp_rl._ppo import Trainer

# From runs of the presets on a CPU: the time of a run over that of its arithmetic, and what has no arithmetic.
_SLOWDOWN, _STEP_SECONDS, _COMPILATION_SECONDS = 1.8, 8e-6, 20


@cache
def _operations_a_second() -> float:
    a = np.ones((1024, 1024), np.float32)
    with threadpool_limits(1):
        return 2 * len(a) ** 3 / min(timeit.repeat(lambda: a @ a, number=1, repeat=3))


@cache
def core_seconds(config: Config, seeds: int) -> float:
    """For a batch of that many seeds."""
    Tester(config, config.tested, config.test_map)
    trainer = Trainer(config)
    trainer._require_room(seeds)
    agent = jax.eval_shape(trainer.init, 0).agent
    operations = (6 * config.epochs + 2) * sum(leaf.size for leaf in jax.tree.leaves(agent))
    step = _SLOWDOWN * operations / _operations_a_second() + _STEP_SECONDS
    return _COMPILATION_SECONDS + seeds * config.updates * config.envs * config.steps * step
