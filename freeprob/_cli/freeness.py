"""The command on the orthonormality of words."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Literal

import numpy as np

import freeprob as fp
from freeprob._shared.checks import count, whole
from freeprob._shared.flags import Counts, Maybe, Switch
from freeprob._shared.output import checked_plot, print_json
from freeprob._shared.table import format_table


@dataclass(frozen=True)
class Freeness:
    """Show that words in random generators become orthonormal as d grows, beside the exact mean inner products.

    Example: freeprob freeness --words ab ba AB --sizes 4 16 64 --plot words.png
    """

    words: tuple[str, ...] = ("ab", "ba", "AB")
    """From 2 to 12 different words, of which every pair is compared. A capital is an inverse, and 1 the identity.
    A pair too long for an exact value shows None."""
    sizes: Counts = ()
    """The sizes d. The default is 2 4 8 16 32 64."""
    ensemble: Literal["orthogonal", "unitary", "permutation"] = "orthogonal"
    """The law of the generators."""
    trials: int = 4000
    """The number of draws at each size."""
    seed: int = 0
    """It alone fixes the draws."""
    json: Switch = False
    """Print JSON in place of the table."""
    plot: Maybe[Path] = None
    """Save a figure to this file: .png, .pdf or .svg."""

    def run(self) -> int:
        checked_plot(self.plot)
        words, sizes = (
            dict.fromkeys(fp.Word("" if text == "1" else text) for text in self.words),
            np.unique(whole("--sizes", self.sizes or 2 ** np.r_[1:7])),
        )
        count("the number of different --words", len(words), 2, 12)
        pairs = list(combinations(words, 2))
        quotients = [v.inverse() * w for v, w in pairs]
        exact = np.array([[self._exact(word, d) for d in sizes] for word in quotients])
        # The largest size goes first, so that one too large for memory is refused at once.
        runs = [
            fp.simulate_expected_trace(quotients, d, self.ensemble, trials=self.trials, seed=self.seed)
            for d in sizes[::-1]
        ][::-1]
        mean, stderr = (np.transpose([getattr(run, field) for run in runs]) for field in ("mean", "stderr"))
        v, w = np.array([[str(word) or "1" for word in pair] for pair in pairs]).T[:, :, None]
        rms = np.sqrt(mean**2 + stderr**2 * (self.trials - 1))
        columns = {"v": v, "w": w, "d": sizes, "exact": exact, "mean": mean, "stderr": stderr, "rms": rms}
        title = f"Tr[λ(v)⁻¹λ(w)]/d over {self.trials} draws of {self.ensemble} generators"
        if self.json:
            print_json("freeness", {"ensemble": self.ensemble, "trials": self.trials, "seed": self.seed}, columns)
        else:
            print(title, format_table(columns, rough=("stderr", "rms")), sep="\n")
        if self.plot:
            from freeprob._plots.words import plot_orthonormality

            plot_orthonormality(title, self.plot, **columns | {"exact": exact.astype(float)})
        return 0

    def _exact(self, word: fp.Word, d: int) -> float | None:
        try:
            return float(fp.expected_trace(word, d, self.ensemble))
        except ValueError:  # the other arguments are already checked, so the word is too long
            return None
