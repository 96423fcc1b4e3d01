"""One gradient step at the paper's size, against its arithmetic: python benchmarks/training.py

Each memory has a process of its own. The peak includes a whole update, of one epoch: more epochs only repeat it.
"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from common import describe_machine, header, row, seconds
from threadpoolctl import threadpool_limits


def one_core_rate() -> float:
    """Float32 operations a second, in a large matrix product."""
    a = np.random.default_rng(0).standard_normal((2048, 2048), np.float32)
    with threadpool_limits(1):
        return 2 * len(a) ** 3 / seconds(lambda: a @ a, 5)


def measure(memory: str) -> list:
    import jax

    import frp_rl
    from frp_rl._evaluation import Tester
    from frp_rl._ppo import roll_out

    config, key, start = frp_rl.Config.preset("paper", memory=memory, epochs=1), jax.random.key(0), time.perf_counter()
    trainer = frp_rl.Trainer(config)
    state = trainer._start(0)
    update = jax.jit(trainer.update).lower(state).compile()
    jax.jit(Tester(config, "cartpole", config.test_map).mer).lower(state.agent, key).compile()
    compilation = time.perf_counter() - start

    count, maps = config.envs // config.minibatches, trainer._maps(state.key, 0)
    actors = jax.tree.map(lambda rows: rows[:count], state.actors)
    _, rollout = jax.jit(lambda agent: roll_out(trainer._env, agent, actors, key, maps, config.steps))(state.agent)
    batch = actors.memory, rollout, jax.random.normal(key, rollout.value.shape)

    def step_seconds(steps: int) -> np.ndarray:
        """CPU and wall time. Training runs its steps in one loop, which takes its memory from the system once."""

        @jax.jit
        def descend(learner, batch):
            return jax.lax.scan(lambda now, _: trainer._gradient_step(*now, *batch), learner, length=steps)

        clocks = []
        for _ in range(6):
            jax.block_until_ready(descend((state.agent, state.optimiser), batch))
            clocks.append([time.process_time(), time.perf_counter()])
        return np.median(np.diff(clocks, axis=0), axis=0) / steps

    (cpu, wall), (alone, _) = step_seconds(config.minibatches), step_seconds(1)

    # A weight costs a multiplication and an addition, once forwards and twice backwards.
    operations = 6 * count * config.steps * sum(leaf.size for leaf in jax.tree.leaves(state.agent) if leaf.ndim > 1)
    rate = one_core_rate()
    jax.block_until_ready(update(state))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return [
        memory,
        operations / 1e9,
        rate / 1e9,
        wall,
        cpu,
        cpu * rate / operations,
        alone * rate / operations,
        compilation,
        peak,
    ]


if __name__ == "__main__":
    describe_machine(device=True)
    header(
        "memory",
        "GFLOP",
        "one core, GFLOP/s",
        "wall, s",
        "CPU, s",
        "÷ arithmetic",
        "a lone step",
        "compilation, s",
        "peak, GB",
    )
    for memory in ("gru", "s5"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            row(*process.submit(measure, memory).result())
