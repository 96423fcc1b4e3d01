"""The `freeprob` command."""

import sys
from collections.abc import Sequence

from tyro.conf import DisallowNone, FlagCreatePairsOff

from freeprob._cli.dimension import Predict, Simulate, Verify
from freeprob._cli.freeness import Freeness
from freeprob._cli.inspection import Inspect
from freeprob._cli.models import built_in_models, command_for
from freeprob._shared.command import early_value, run_command

_ABOUT = "Free probability that checks its own predictions. Example: freeprob verify --n 2 --ell 8"


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    model = early_value(words, "--model")
    # Theorem 5.1 has a command of its own, for the paper's grid and the units of a data file.
    verify = command_for(model) if model in built_in_models().keys() - {"effective-dimension"} else Verify
    commands = {"inspect": Inspect, "predict": Predict, "simulate": Simulate, "verify": verify, "freeness": Freeness}
    return run_command("freeprob", _ABOUT, commands, words, FlagCreatePairsOff, DisallowNone)
