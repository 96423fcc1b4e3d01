"""The command that goes from a file of samples to their population."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from tyro.conf import Positional, arg

from freeprob._cli.files.flags import FileFlags
from freeprob._shared.checks import Array, positive, require_fits
from freeprob._shared.flags import Maybe, Numbers, Size, Switch
from freeprob._shared.output import checked_plot, print_document
from freeprob._shared.table import format_table, records
from freeprob.infer._dimension import dimension_of, least_ridge, population_dimension
from freeprob.infer._fit import fitted
from freeprob.infer._input import of_samples
from freeprob.infer._observed import Observed
from freeprob.infer._population import Population
from freeprob.infer._spikes import checked_level, spikes_of

_RIDGES = 0.1, 1, 10  # times the mean eigenvalue
_MOST_SPIKES_SHOWN = 12
_WIDTH = 100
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
        report = _Report(len(samples), not self.no_centre, observed, level)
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


class _Report:
    def __init__(self, samples: int, centred: bool, observed: Observed, level: float) -> None:
        self.samples = samples
        self.centred = centred
        self.observed = observed
        self.estimate = fitted(observed.values, observed.n, observed.p)
        self.fit = Population(observed, self.estimate)
        self.found = spikes_of(observed, level)

    def lines(self, ridges: Array) -> Iterator[str]:
        observed, fit, found = self.observed, self.fit, self.found
        yield (
            f"{self.samples:,} {'centred' if self.centred else 'uncentred'} samples of {observed.features:,} features, "
            f"with {observed.n:,} degrees of freedom. They vary in {observed.p:,} dimensions."
        )
        yield f"\nFit: Kolmogorov distance {fit.distance:.2g} between the sample's eigenvalues and the fitted law"
        quantiles = {"largest": 1, "median": 0.5, "smallest": 0}
        spectra = {"sample": self._padded(observed.p), "population": fit.eigenvalues[: observed.p]}
        columns = {name: np.quantile(values, list(quantiles.values())) for name, values in spectra.items()}
        yield format_table({"eigenvalue": list(quantiles)} | columns)

        noise = f"{'white' if found.white else 'coloured'} noise of mean variance {found.noise_variance:.4g}"
        yield f"\nSpikes at level {found.level:g}: {found.count or 'none'}, over {noise}"
        if found.count:
            yield format_table({name: values[:_MOST_SPIKES_SHOWN] for name, values in self._spikes().items()})
        if found.count > _MOST_SPIKES_SHOWN:
            yield "--json has the rest."

        yield "\nEffective dimension: the sum of eigenvalue/(eigenvalue + ridge)"
        dimensions = self._dimensions(ridges)
        yield format_table(dimensions | {"extrapolates": np.where(dimensions["extrapolates"], "yes", "no")})
        for warning in self._warnings():
            yield "\n" + textwrap.fill(f"Warning: {warning}", _WIDTH)
        if not self._warnings():
            yield "\nEvery check of the model passed."

    def fields(self, ridges: Array) -> dict[str, Any]:
        observed, found = self.observed, self.found
        about_noise = {name: getattr(found, name) for name in ("count", "level", "noise_variance", "white", "distance")}
        return {
            "samples": self.samples,
            "features": observed.features,
            "centred": self.centred,
            "n": observed.n,
            "dimensions": observed.p,
            "distance": self.fit.distance,
            "warnings": self._warnings(),
            "spikes": about_noise | {"rows": records(self._spikes())},
            "rows": records(self._dimensions(ridges)),
            "sample_eigenvalues": self._padded(observed.features),
            "population_eigenvalues": self.fit.eigenvalues,
        }

    def draw(self, name: str, path: Path) -> None:
        from freeprob._plots.inspection import plot_inspection

        caution = "; see the report's warnings" if self._warnings() else ""
        plot_inspection(
            f"{name}: {self.samples:,} samples of {self.observed.features:,} features{caution}",
            path,
            sample=self.observed.values[::-1],
            population=self.fit.eigenvalues[: self.observed.p],
            spikes=self.found.count,
            count_below=self.estimate.count_below,
        )

    def _padded(self, size: int) -> Array:
        return np.pad(self.observed.values[::-1], (0, size - self.observed.values.size))

    def _spikes(self) -> dict[str, Array]:
        return {"eigenvalue": self.found.eigenvalues, "size": self.found.sizes, "overlap": self.found.overlaps}

    def _dimensions(self, ridges: Array) -> dict[str, Any]:
        return {
            "ridge": ridges,
            "sample": [dimension_of(self.observed.values, ridge) for ridge in ridges],
            "population": [population_dimension(self.observed, self.estimate.population, ridge) for ridge in ridges],
            "extrapolates": ridges < least_ridge(self.observed),
        }

    def _warnings(self) -> list[str]:
        return list(dict.fromkeys(self.fit.warnings + self.found.warnings))
