"""The commands on one run: train and evaluate."""

import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import FlagCreatePairsOff, Positional, arg

import frp_rl
from freeprob._shared.command import early_value
from freeprob._shared.flags import Maybe, Switch
from freeprob._shared.output import print_document
from frp_rl._config import Config, MapName
from frp_rl._presets import PRESETS, PresetName, tuning


def train_command(arguments: list[str]) -> Any:
    """The preset supplies the other flags' defaults, so it is read first."""
    defaults = Config(**PRESETS.get(early_value(arguments, "--preset"), {}))
    flags = [word.partition("=")[0].replace("-", "_") for word in arguments if word.startswith("--")]
    given = {flag.removeprefix("__").removeprefix("no_") for flag in flags}

    @dataclass(frozen=True)
    class Train:
        """Train an agent, or resume the same run in the same folder, and test it.

        Example: frp-rl train --env cartpole --memory gru --ell 2 --seed 0 --out runs/first
        """

        out: Path
        """The folder for the configuration, metrics, checkpoints and learning curve."""
        preset: Maybe[PresetName] = None
        """The defaults of the other flags: smoke takes seconds, laptop minutes, and paper has the sizes and switches
        of the release. Without it, tuned, which is laptop with changes for Repeat Previous and S5 on Mine Sweeper.
        The run prints those, and the defaults below do not show them."""
        json: FlagCreatePairsOff[Switch] = False
        """Print JSON in place of the table."""
        config: Annotated[Config, arg(name="")] = defaults

        def run(self) -> int:
            from frp_rl._files import default_preset

            preset = self.preset or default_preset(self.out / "config.json")
            changes = {name: value for name, value in vars(self.config).items() if name in given}
            config = Config.preset(preset, **changes)
            tuned = {name: value for name, value in tuning(config.env, config.memory).items() if name not in given}
            if preset == "tuned" and tuned:
                print("The preset tuned sets", ", ".join(f"{k} = {v}" for k, v in tuned.items()), file=sys.stderr)
            frp_rl.train(config, self.out)
            return Evaluate(self.out, json=self.json).run()

    return Train


@dataclass(frozen=True)
class Evaluate:
    """Test the latest checkpoint of a run on whole meta-episodes, each from a clean state.

    Example: frp-rl evaluate runs/first --map haar --json
    """

    folder: Positional[Path]
    """The --out of a training run."""
    map: Maybe[MapName] = None
    """The map in place of a word. The default is the run's --test-map."""
    env: Maybe[str] = None
    """The task. The default is the run's test task."""
    episodes: int = 1024
    """The number of meta-episodes."""
    seed: int = 0
    """It fixes the maps, episodes and actions."""
    wipe_memory: FlagCreatePairsOff[Switch] = False
    """Start each trial as if it were the first."""
    json: FlagCreatePairsOff[Switch] = False
    """Print JSON in place of the table."""

    def run(self) -> int:
        options: dict[str, Any] = {name: getattr(self, name) for name in ("env", "episodes", "seed", "wipe_memory")}
        result = frp_rl.evaluate(self.folder, self.map, **options)
        if self.json:
            print_document("evaluate", asdict(result))
        else:
            print(result)
        return 0
