"""The command that goes from a file of samples to their population."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from tyro.conf import Positional, arg

from freeprob._cli.files.flags import FileFlags
from freeprob._shared.checks import positive, require_fits
from freeprob._shared.flags import Maybe, Numbers, Size, Switch
from freeprob._shared.output import checked_plot, print_document

_RIDGES = 0.1, 1, 10  # times the mean eigenvalue
_WRITERS: dict[str, Any] = {".npy": np.save, ".csv": lambda file, matrix: np.savetxt(file, matrix, "%.17g", ",")}


@dataclass(frozen=True)
class _Source:
    """Apart, since a field without a default must come before those of `FileFlags`."""

    file: Annotated[Positional[Path], arg(metavar="FILE")]
    """A matrix with a sample in each row: a text table, perhaps as .gz or - for standard input, or .npy, .npz, .mat,
    .mtx, .parquet or .safetensors."""


@dataclass(frozen=True)
class Inspect(FileFlags, _Source):
    """Tell signal from noise in your data or weights, and estimate the population's spectrum.

    Example: freeprob inspect samples.csv --plot samples.png
    """

    ridge: Numbers = ()
    """Ridges for the effective dimension, in the units of a variance. The default is about 0.1, 1 and 10 times the
    mean variance."""
    level: float = 0.01
    """The chance that noise alone gives a spike."""
    n: Size = None
    """The degrees of freedom, if a regression used some. The default is the number of rows, less 1 for centring."""
    no_centre: Switch = False
    """Do not subtract each column's mean."""
    transpose: Switch = False
    """Take the columns for the samples."""
    json: Switch = False
    """Print JSON, with every eigenvalue, in place of the report."""
    plot: Maybe[Path] = None
    """Save a figure to this file: .png, .pdf or .svg."""
    covariance: Maybe[Path] = None
    """Save the cleaned covariance to this file: .npy or .csv."""

    def run(self) -> int:
        # These load SciPy's optimisers, which the other commands should not wait for.
        from freeprob._cli.report import Report
        from freeprob.infer._input import of_samples
        from freeprob.infer._spikes import checked_level

        checked_plot(self.plot)
        self._check_destination()
        level = checked_level("--level", self.level)
        ridges = positive("--ridge", self.ridge)
        reading = self.read_real(self.file)
        samples = reading.table.matrix.T if self.transpose else reading.table.matrix
        if samples.shape[1] == 1:
            raise ValueError(f"{reading.name()} has one feature, and so no spectrum; give the samples, not eigenvalues")
        if self.covariance:
            require_fits("the covariance", (samples.shape[1],) * 2)
        observed = of_samples(samples, not self.no_centre, self.n, first=1)
        report = Report(len(samples), not self.no_centre, observed, level)
        if not ridges.size:
            ridges = np.array([float(f"{share * observed.trace / observed.features:.2g}") for share in _RIDGES])

        if self.covariance:
            with self.covariance.open("wb") as file:
                _WRITERS[self.covariance.suffix.lower()](file, report.fit.covariance)
        if self.plot:
            report.draw(reading.name(), self.plot)
        if self.json:
            source = {"input": reading.fields(), "transposed": self.transpose}
            print_document("inspect", source | report.fields(ridges))
        else:
            print(f"{reading.name()}: {reading.summary()}", *report.lines(ridges), sep="\n")
        return 0

    def _check_destination(self) -> None:
        path = self.covariance
        if path is None:
            return
        if path.suffix.lower() not in _WRITERS:
            raise ValueError(f"--covariance must end in .npy or .csv, got {str(path)!r}")
        if not path.parent.is_dir():
            raise ValueError(f"the folder for --covariance, {str(path.parent)!r}, does not exist")
        if path.exists() and self.file.exists() and path.samefile(self.file):
            raise ValueError("--covariance would overwrite the samples; give it another name")
