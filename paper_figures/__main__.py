"""The command: draw the figures, and save each with its numbers."""

import inspect
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
from tyro.conf import DisallowNone, FlagCreatePairsOff, Positional

import freeprob
from freeprob._shared.checks import choice, count
from freeprob._shared.command import run_command
from freeprob._shared.flags import Maybe, Switch
from frp_rl._sweep.results import read_sweep
from paper_figures import _dimension, _mdp, _models, _rl, _spectra, _words
from paper_figures._style import STYLE

FIGURES = {
    draw.__name__.replace("_", "-"): draw
    for module in (_words, _dimension, _spectra, _mdp, _rl, _models)
    for draw in module.FIGURES
}
COMMITTED_SWEEP = Path(__file__).with_name("laptop-sweep.json")


@dataclass(frozen=True)
class Figures:
    """Write figures as NAME.pdf and NAME.png, with their numbers, settings and seed in NAME.json.

    Example: python -m paper_figures effective-dimension mdp-controls --out figures
    """

    names: Positional[tuple[str, ...]] = ()
    """The figures to draw. The default is all."""
    out: Path = Path("figures")
    """The folder to write to."""
    sweep: Maybe[Path] = None
    """A sweep's folder or summary, for the RL figures. The default is the laptop sweep that comes with them."""
    seed: int = 0
    """It fixes every simulation."""
    list: Switch = False
    """Name and describe the figures."""

    def run(self) -> int:
        if self.list:
            print(*(f"{name:20} {inspect.getdoc(draw)}" for name, draw in FIGURES.items()), sep="\n")
            return 0
        chosen = {name: FIGURES[choice("a figure", name, FIGURES)] for name in self.names or FIGURES}
        seed, runs = count("--seed", self.seed, 0, 2**31 - 1), []
        if any(draw in _rl.FIGURES for draw in chosen.values()):
            runs = list(read_sweep(self.sweep or COMMITTED_SWEEP).values())
            if not any(run.result for run in runs):
                raise ValueError(f"no run in {self.sweep} has finished")
        self.out.mkdir(parents=True, exist_ok=True)
        for number, (name, draw) in enumerate(chosen.items(), 1):
            print(f"{number}/{len(chosen)} {name}", file=sys.stderr)
            with matplotlib.rc_context(STYLE):
                figure, settings, numbers = draw(seed, runs) if draw in _rl.FIGURES else draw(seed)
                figure.savefig(self.out / f"{name}.png")
                figure.savefig(self.out / f"{name}.pdf", metadata={"CreationDate": None})
            record = {"format_version": 1, "freeprob": freeprob.__version__, "figure": name, "seed": seed}
            record |= {"settings": settings, "numbers": numbers}
            text = json.dumps(record, indent=1, allow_nan=False, default=lambda value: np.asarray(value).tolist())
            (self.out / f"{name}.json").write_text(text + "\n", encoding="utf-8")
        return 0


def main(arguments: list[str]) -> int:
    return run_command("paper_figures", None, Figures, arguments, FlagCreatePairsOff, DisallowNone)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
