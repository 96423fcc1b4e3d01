"""The `frp-rl` command."""

import os
import sys
from collections.abc import Sequence

from tyro.conf import DisallowNone

from freeprob._shared.command import run_command
from frp_rl._cli.lsmdp import Lsmdp
from frp_rl._cli.probe import Probe
from frp_rl._cli.runs import Evaluate, train_command
from frp_rl._cli.sweeps import Report, Sweep

_ABOUT = "In-context reinforcement learning with free random projection. Example: frp-rl train --out runs/first"


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    sys.path.append(os.getcwd())  # where a user's own task is
    commands = {"train": train_command(words), "evaluate": Evaluate, "sweep": Sweep, "report": Report}
    commands |= {"probe": Probe, "lsmdp": Lsmdp}
    return run_command("frp-rl", _ABOUT, commands, words, DisallowNone)
