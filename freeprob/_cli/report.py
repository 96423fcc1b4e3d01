"""What `freeprob inspect` found, as text, as JSON and as a picture."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from freeprob._shared.checks import Array
from freeprob._shared.table import format_table, records
from freeprob.infer._dimension import dimension_of, least_ridge, population_dimension
from freeprob.infer._fit import fitted
from freeprob.infer._observed import Observed
from freeprob.infer._population import Population
from freeprob.infer._spikes import spikes_of

_MOST_SPIKES_SHOWN = 12
_WIDTH = 100


class Report:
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
