"""The command on the two fast experiments."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tyro.conf import FlagCreatePairsOff, configure

from freeprob._shared.checks import count
from freeprob._shared.flags import Maybe, Switch
from freeprob._shared.output import checked_plot, print_document

_MOST_SEEDS, _MOST_D = 10_000, 512


@configure(FlagCreatePairsOff)
@dataclass(frozen=True)
class Probe:
    """Compare FRP with RP at the paper's size, in two experiments that are fast enough to repeat over many seeds.

    Each crosses the sampler, the word length, and frozen against re-sampled words, and has a positive control.

    Example: frp-rl probe --plot probe.png
    """

    only: Maybe[Literal["higher-lower", "supervised"]] = None
    """Run one experiment: Higher Lower as a bandit, or the supervised in-context probe. The default is both."""
    ell: tuple[Literal[1, 2, 4, 8], ...] = (1, 2, 4, 8)
    """The word lengths, each with 256 words. 1 is RP, which is always run."""
    d: int = 64
    """The size of the generators."""
    seeds: int = 16
    """The number of seeds of each arm."""
    seed: int = 0
    """The first of them."""
    json: Switch = False
    """Print JSON, with every seed's result, in place of the tables."""
    plot: Maybe[Path] = None
    """Save a figure to this file: .png, .pdf or .svg."""

    def run(self) -> int:
        from frp_rl._probe import display
        from frp_rl._probe.design import probe
        from frp_rl._probe.learners import BANDIT, SUPERVISED

        checked_plot(self.plot)
        experiments = [one for one in (BANDIT, SUPERVISED) if self.only in (None, one.name)]
        d = count("--d", self.d, max(one.length for one in experiments), _MOST_D)
        first = count("--seed", self.seed, 0, 2**31 - _MOST_SEEDS)
        seeds = range(first, first + count("--seeds", self.seeds, 3, _MOST_SEEDS))
        results = [probe(one, self.ell, seeds, d) for one in experiments]
        title = f"FRP against RP at d = {d}, over {len(seeds):,} seeds"
        if self.json:
            print_document("probe", {"d": d, "seeds": len(seeds), "seed": first, "experiments": results})
        else:
            print(title, *map(display.as_tables, results), display.NOTE, sep="\n\n")
        if self.plot:
            display.as_figure(results, title).savefig(self.plot)
        return 0
