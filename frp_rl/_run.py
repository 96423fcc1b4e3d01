"""A whole run, which can be stopped at any moment."""

import io
import math
import sys
import time
from os import PathLike
from typing import Any

import jax

from freeprob._shared.progress import progress_bar
from frp_rl._config import Config
from frp_rl._evaluation import Tester
from frp_rl._files import write_file
from frp_rl._ppo import Trainer, TrainState, single_precision, stream
from frp_rl._storage import DamagedCheckpoint, History, RunFolder

CHECKPOINT_SECONDS = 15.0


@single_precision()
def train(config: Config, folder: str | PathLike[str], *, progress: bool = True) -> list[dict[str, Any]]:
    """Train into `folder`, or resume the same run there, and return the metrics of every update.

    A loss that is not finite raises FloatingPointError, and leaves the last finite state as a checkpoint.

    >>> import frp_rl, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     metrics = frp_rl.train(frp_rl.Config.preset("smoke"), folder)
    ...     len(metrics), len(frp_rl.evaluate(folder, "tiling", episodes=16).trial_returns)
    (6, 4)
    """
    trainer, run = Trainer(config), RunFolder(folder)
    tester = Tester(config, config.tested, config.test_map)
    update, test = jax.jit(trainer.update), jax.jit(tester.mer)
    with run.claimed(config):
        state, history = _resume(run, trainer, config.seed)
        saved_at = time.monotonic()
        with progress_bar("Training", config.updates - len(history), progress) as advance:
            for number in range(len(history) + 1, config.updates + 1):
                following, metrics = update(state)
                if number % config.test_every == 0 or number == config.updates:
                    metrics["test_mer"], metrics["test_episodes"] = test(following.agent, stream(state.key, 2, number))
                row = {"update": number, "steps": number * config.envs * config.steps}
                row |= {name: value.item() for name, value in metrics.items()}
                if bad := [name for name in ("loss", *row) if not math.isfinite(row[name])]:
                    _save(run, state, history)
                    raise FloatingPointError(
                        f"the {bad[0]} is {row[bad[0]]} at update {number}, so the run has stopped; check the task's "
                        "rewards and observations, or lower learning_rate in a new folder"
                    )
                state = following
                history.append(row)
                if time.monotonic() - saved_at >= CHECKPOINT_SECONDS or number in (1, config.updates):
                    _save(run, state, history)
                    saved_at = time.monotonic()
                advance(1)
        run.write_metrics(history)
        write_file(run.path / "curve.png", _curve(config, history))
    return history


def _save(run: RunFolder, state: TrainState, history: History) -> None:
    run.write_checkpoint(state, history)
    run.write_metrics(history)


def _resume(run: RunFolder, trainer: Trainer, seed: int) -> tuple[TrainState, History]:
    while paths := run.checkpoints():
        try:
            return run.read_checkpoint(jax.eval_shape(trainer.init, seed))
        except DamagedCheckpoint as error:
            if len(paths) == 1:
                raise ValueError(f"{error}, and there is no earlier one; delete it to start again") from None
            print(f"{error}; setting it aside, and resuming from {paths[-2].name}", file=sys.stderr)
            paths[-1].replace(paths[-1].with_suffix(".damaged"))
    return trainer._start(seed), []


def _curve(config: Config, history: History) -> bytes:
    from freeprob._shared.canvas import COLOURS, new_figure

    title = f"{', '.join(config.env)}: {config.memory.upper()}, ell = {config.ell}, seed {config.seed}"
    figure, (axes,) = new_figure(1, title)
    trained, tested = [row for row in history if row["episodes"]], [row for row in history if row.get("test_episodes")]
    axes.plot([r["steps"] for r in trained], [r["train_mer"] for r in trained], color=COLOURS[0], lw=0.8, label="train")
    label = f"test on {config.tested}, {config.test_map} map"
    axes.plot([r["steps"] for r in tested], [r["test_mer"] for r in tested], "o-", color=COLOURS[1], ms=3, label=label)
    axes.set(xlabel="environment steps", ylabel=f"return of {config.trials} trials (MER)")
    axes.legend(frameon=False)
    figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()
