"""The command on freeness: of matrices in files, or of words in random generators."""

from dataclasses import dataclass
from itertools import combinations, cycle
from pathlib import Path
from string import ascii_lowercase
from typing import Annotated, Any, Literal

import numpy as np
from tyro.conf import Positional, arg

import freeprob as fp
from freeprob._cli.files.binary import NAMED_SUFFIXES
from freeprob._cli.files.flags import FileFlags
from freeprob._shared.checks import count, positive, whole
from freeprob._shared.flags import Counts, Maybe, Switch
from freeprob._shared.output import checked_plot, print_json
from freeprob._shared.table import format_table


@dataclass(frozen=True)
class Freeness(FileFlags):
    """Test whether square matrices in files lie as if turned at random, or show words becoming orthonormal.

    Example: freeprob freeness first.npy second.npy

    Without files, it shows the inner products of words in random generators as d grows, beside their exact means.

    Example: freeprob freeness --words ab ba AB --sizes 4 16 64 --plot words.png
    """

    files: Annotated[Positional[tuple[Path, ...]], arg(metavar="[FILE ...]", help_behavior_hint="")] = ()
    """A matrix in each, or one file and several names after --array. A failure exits with status 1."""
    level: float = 0.01
    """With files, the chance that matrices which were turned at random fail."""
    degree: Maybe[int] = None
    """With files, the most letters in a moment."""
    memory_gib: float = 2.0
    """The budget for working arrays."""
    words: tuple[str, ...] = ("ab", "ba", "AB")
    """From 2 to 12 different words, of which every pair is compared. A capital is an inverse, and 1 the identity.
    A pair too long for an exact value shows None."""
    sizes: Counts = ()
    """The sizes d. The default is 2 4 8 16 32 64."""
    ensemble: Literal["orthogonal", "unitary", "permutation"] = "orthogonal"
    """The law of the generators."""
    trials: Maybe[int] = None
    """The number of draws: by default 4000 at each size, and with files at least 2/level − 1."""
    seed: int = 0
    """It alone fixes the draws."""
    json: Switch = False
    """Print JSON in place of the table."""
    plot: Maybe[Path] = None
    """Save a figure to this file: .png, .pdf or .svg."""

    def run(self) -> int:
        settings = {"seed": self.seed, "memory": positive("--memory-gib", self.memory_gib) * 2**30}
        of_words = ("words", "sizes", "ensemble", "plot")
        of_files = ("level", "degree", "array", "columns", "skip_rows", "skip_columns")
        for name in of_words if self.files else of_files:
            if getattr(self, name) != getattr(Freeness, name):
                fault = "does not go with files" if self.files else "needs files, which come before the flags"
                raise ValueError(f"--{name.replace('_', '-')} {fault}")
        return self._matrices(settings) if self.files else self._words(settings)

    def _sources(self) -> list[tuple[Path, str | None]]:
        """Names go in order to the files that hold named arrays. One file may take all, or one name serve all."""
        holders = sum(path.suffix.lower() in NAMED_SUFFIXES for path in self.files)
        if self.array and not (holders and (len(self.array) in (1, holders) or holders == 1)):
            raise ValueError(f"--array needs one name, or one for each of the {holders} files with named arrays")
        names = cycle(self.array or [None])
        sources: list[tuple[Path, str | None]] = []
        for path in self.files:
            if path.suffix.lower() not in NAMED_SUFFIXES:
                sources.append((path, None))
            else:
                sources.extend(
                    (path, next(names)) for _ in range(len(self.array) if holders == 1 and self.array else 1)
                )
        return sources

    def _matrices(self, settings: dict[str, Any]) -> int:
        readings = [self.read(path, name) for path, name in self._sources()]
        matrices = [reading.table.matrix for reading in readings]
        trials = 1 if self.trials is None else self.trials
        verdict = fp.freeness_test(matrices, level=self.level, degree=self.degree, trials=trials, **settings)
        if self.json:
            assert verdict.deviations
            outcome = {name: getattr(verdict, name) for name in ("passed", "pvalue", "level", "witness", "tolerance")}
            fields = {"inputs": [reading.fields() for reading in readings], "d": verdict.sizes[0], "seed": self.seed}
            values = np.array(list(verdict.limits.values()))
            columns = {"moment": list(verdict.limits), "real": values.real, "imaginary": values.imag}
            print_json("freeness", fields | outcome, columns | {"deviation": list(verdict.deviations.values())})
        else:
            for letter, reading in zip(ascii_lowercase, readings, strict=False):
                print(f"{letter} is {reading.name()}; {reading.summary()}")
            print(verdict)
        return 0 if verdict.passed else 1

    def _words(self, settings: dict[str, Any]) -> int:
        checked_plot(self.plot)
        trials = 4000 if self.trials is None else self.trials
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
            fp.simulate_expected_trace(quotients, d, self.ensemble, trials=trials, **settings) for d in sizes[::-1]
        ][::-1]
        mean, stderr = (np.transpose([getattr(run, field) for run in runs]) for field in ("mean", "stderr"))
        v, w = np.array([[str(word) or "1" for word in pair] for pair in pairs]).T[:, :, None]
        rms = np.sqrt(mean**2 + stderr**2 * (trials - 1))
        columns = {"v": v, "w": w, "d": sizes, "exact": exact, "mean": mean, "stderr": stderr, "rms": rms}
        title = f"Tr[λ(v)⁻¹λ(w)]/d over {trials} draws of {self.ensemble} generators"
        if self.json:
            print_json("freeness", {"ensemble": self.ensemble, "trials": trials, "seed": self.seed}, columns)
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
