"""In-context reinforcement learning with free random projection.

The names in `__all__`, here and in `frp_rl.lsmdp`, are the public interface. Those that need JAX load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from frp_rl._config import Config

__all__ = ["Config", "Evaluation", "MetaEnv", "Task", "Trainer", "evaluate", "make_task", "train"]

_LAZY = {
    "Evaluation": "_evaluation",
    "MetaEnv": "_meta",
    "Task": "_tasks.task",
    "Trainer": "_ppo",
    "evaluate": "_evaluation",
    "make_task": "_tasks",
    "train": "_run",
}

if TYPE_CHECKING:
    from frp_rl._evaluation import Evaluation, evaluate
    from frp_rl._meta import MetaEnv
    from frp_rl._ppo import Trainer
    from frp_rl._run import train
    from frp_rl._tasks import make_task
    from frp_rl._tasks.task import Task
else:

    def __getattr__(name: str) -> object:
        if name == "lsmdp":
            return import_module("frp_rl.lsmdp")
        if name not in _LAZY:
            raise AttributeError(f"module 'frp_rl' has no attribute {name!r}")
        return getattr(import_module(f"frp_rl.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
