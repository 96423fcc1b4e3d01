"""The command on linearly solvable MDPs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tyro.conf import FlagCreatePairsOff, configure

from freeprob._shared.checks import broadcast, count, whole
from freeprob._shared.flags import Counts, Maybe, Switch
from freeprob._shared.output import checked_plot, print_document
from freeprob._shared.table import format_table

_NOTE = """published: the policy of the authors' release, which moves along the graph as relabelled by the first word.
fall: the first row's KL less this row's. predicted: from the cycles of one random permutation."""


@configure(FlagCreatePairsOff)
@dataclass(frozen=True)
class Lsmdp:
    """Run the talk's experiment on linearly solvable MDPs: the error of the averaged policy against word length.

    Example: frp-rl lsmdp --seeds 20000 --controls --plot lsmdp.png
    """

    graphs: tuple[str, ...] = ("tree", "lattice")
    """Any of tree, lattice, path and ring, each perhaps with its number of states, as in tree:63."""
    seeds: Maybe[int] = None
    """The number of draws of costs and generators. The default is 2000."""
    seed: int = 0
    """It fixes the draws."""
    replay: Switch = False
    """Use the ten draws of the authors' release."""
    controls: Switch = False
    """Also show the published policy with a constant desirability, and with a random word in place of the first."""
    n: Counts = ()
    """Numbers of generators, paired in order with --ell. Without either, the paper's grid."""
    ell: Counts = ()
    """Word lengths."""
    json: Switch = False
    """Print JSON, with every policy, in place of the table."""
    plot: Maybe[Path] = None
    """Save a figure to this file: .png, .pdf or .svg."""

    def run(self) -> int:
        from frp_rl import lsmdp
        from frp_rl.lsmdp._display import draw, rows_of
        from frp_rl.lsmdp._experiment import MAX_STATES

        checked_plot(self.plot)
        if self.replay and self.seeds is not None:
            raise ValueError("--replay has its own ten seeds, so it does not go with --seeds")
        if bool(self.n) != bool(self.ell):
            raise ValueError("give both --n and --ell, or neither for the paper's grid")
        options: dict[str, Any] = {"seed": self.seed, "replay": self.replay}
        options |= {} if self.seeds is None else {"seeds": self.seeds}
        if self.n:
            options["grid"] = list(zip(*broadcast(n=whole("n", self.n), ell=whole("ell", self.ell)), strict=True))
        graphs, rows = {}, []
        for name, _, size in (text.partition(":") for text in self.graphs):
            adjacency = lsmdp.graph(name, count("a graph's size", size, 2, MAX_STATES) if size else None)
            graphs[name, len(adjacency)] = adjacency
        for (name, _), adjacency in graphs.items():
            errors = lsmdp.experiment(adjacency, **options)
            rows += rows_of(name, adjacency, errors)
        seeds = len(errors.kl["published"])
        title = f"Errors against the optimal policy, over {seeds:,} seeds" + " (those of the release)" * self.replay
        if self.json:
            print_document("lsmdp", {"seeds": seeds, "seed": self.seed, "replay": self.replay, "rows": rows})
        else:
            shown = [row for row in rows if self.controls or "," not in row["policy"]]
            print(title, format_table(_columns(shown)), _NOTE, sep="\n")
        if self.plot:
            from freeprob._shared.canvas import new_figure, saved

            figure, axes = new_figure(3, title)
            styles = {"published": "-"} | ({"published, random word": ":"} if self.controls else {})
            draw(axes[0], rows, "kl", styles)
            draw(axes[1], rows, "l1", styles)
            draw(axes[2], rows, "kl", {"true dynamics": "-", "do nothing": ":"})
            for panel, text in zip(axes, ["Published policy"] * 2 + ["Policies on the true graph"], strict=True):
                panel.set_title(text, fontsize=10)
            saved(figure, self.plot)
        return 0


def _columns(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    columns = {name: [row[name] for row in rows] for name in ("graph", "states", "policy", "n", "ell")}
    for name, label in {"kl": "KL", "l1": "L1", "fall": "fall"}.items():
        columns[label] = [f"{row[name]:z.4f} ± {row[f'{name}_stderr']:.4f}" for row in rows]
    return columns | {
        "predicted": ["" if row["predicted_kl"] is None else f"{row['predicted_kl']:.2f}" for row in rows]
    }
