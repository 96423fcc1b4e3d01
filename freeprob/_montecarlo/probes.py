"""The numbers by which a prediction is compared with trials."""

from __future__ import annotations  # so that help() shows short names

from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freeprob._measures.convert import as_law, checked_spectrum, is_distribution
from freeprob._measures.law import Law
from freeprob._shared.checks import Array, broadcast, count, finite, positive

MAX_POINTS = 1000
_CELLS = 12
_TAIL = 1 / 32  # the mass of the outermost cells
_LEVELS = np.concatenate([[0, _TAIL], np.arange(1, _CELLS) / _CELLS, [1 - _TAIL, 1]])
_DECADES = np.arange(-2, 3)  # of the ridge, about the mean
_HEAVY = 1 / 64  # the least mass with a probe of its own: about one eigenvalue, at the sizes in use
_FINEST = 1e-24  # of the largest value. Squared singular values resolve no narrower probe
_FINEST_AT_X = 1e-10  # of a probe's own place, likewise
_WANDERS = 2  # that a probe is wide, but no wider than its distance from 0
_ROUNDING_ERRORS = 1000  # of the largest eigenvalue, that a probe must be wide for an eigensolver to resolve it


@dataclass(frozen=True, eq=False)
class Entries:
    """Numbers are compared as they are."""

    shape: tuple[int, ...]
    parameters: Mapping[str, Any]
    most_rounding = 0.05  # the share of a mean that a prediction may supply to its own test
    legend = "A row agrees if its limit is within a tolerance of the prediction. A smaller error goes unseen."

    def quantity(self, name: str) -> str:
        return name

    def of_prediction(self, prediction: Any) -> Array:
        if isinstance(prediction, Law) or is_distribution(prediction):
            raise TypeError("the sampler returns numbers, so the prediction must be numbers too, and not a law")
        values = finite("prediction", self.of_record(prediction), allow_complex=True)
        try:
            return np.broadcast_to(values, self.shape)
        except ValueError:
            raise ValueError(f"prediction must have the sampler's shape {self.shape}, got {values.shape}") from None

    def of_record(self, record: Any) -> Any:
        """The fields of a record, such as `RidgeRisk`, that the first axis names. Anything else is left as it is."""
        if not (is_dataclass(record) and "part" in self.parameters):
            return record
        names = np.reshape(self.parameters["part"], (self.shape[0], -1))[:, 0]
        return np.array([np.broadcast_to(getattr(record, name.replace(" ", "_")), self.shape[1:]) for name in names])

    def of_trials(self, rows: Array) -> Array:
        return rows

    def unseen(self, values: Array) -> Any:
        return 0.0

    def resolved(self, precision: Array) -> Any:
        return True

    def natural_scale(self, deviation: Array) -> Any:
        return deviation


@dataclass(frozen=True, eq=False)
class Smoothing:
    """Laws are compared by −Im G(x + i·width)/π, which takes in atoms too and has an expansion in 1/d."""

    x: Array
    width: Array
    most_rounding = 0.2  # a narrow probe holds only a few eigenvalues
    legend = (
        "A row is the density near x, smoothed over ± width, and agrees if its limit is within a tolerance of the\n"
        "prediction. A smaller error, or a finer feature, goes unseen."
    )

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.x)

    @property
    def parameters(self) -> Mapping[str, Any]:
        return {"width": self.width, "x": self.x}

    def quantity(self, name: str) -> str:
        return f"smoothed density for {name}"

    def of_prediction(self, prediction: Any) -> Array:
        return -np.imag(as_law(prediction, "prediction").cauchy(self.x + 1j * self.width)) / np.pi

    def of_trials(self, spectra: Array) -> Array:
        pairs = zip(self.x.flat, self.width.flat, strict=True)
        kernels = [(1 / (((spectra - x) / width) ** 2 + 1)).mean(axis=1) / (np.pi * width) for x, width in pairs]
        return np.stack(kernels, axis=1).reshape(-1, *self.shape).astype(spectra.dtype)  # which says what is rounding

    def unseen(self, values: Array) -> Any:
        """No sample of so many values shows an event rarer than once among them. This is the effect of one."""
        return 1 / (values * np.pi * self.width)

    def resolved(self, precision: Array) -> Any:
        """Whether each probe is too wide for an eigensolver's rounding to spoil it."""
        return self.width > _ROUNDING_ERRORS * precision * np.abs(self.x).max()

    def natural_scale(self, deviation: Array) -> Any:
        return 0.0


@dataclass(frozen=True, eq=False)
class Ridges:
    """Laws on [0, ∞) are compared by their effective dimension, ∫ t/(t + ridge), which needs no edges or quantiles."""

    ridge: Array
    most_rounding = 0.05
    legend = (
        "A row is the effective dimension at that ridge, over the number of eigenvalues. It agrees if the simulations\n"
        "are within a tolerance of the prediction. A smaller error goes unseen."
    )

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.ridge)

    @property
    def parameters(self) -> Mapping[str, Any]:
        return {"ridge": self.ridge}

    def quantity(self, name: str) -> str:
        return f"effective dimension/n for {name}"

    def of_prediction(self, prediction: Any) -> Array:
        return -checked_spectrum(prediction, "prediction").psi(-1 / self.ridge)

    def of_trials(self, spectra: Array) -> Array:
        return np.stack([(spectra / (spectra + ridge)).mean(axis=1) for ridge in self.ridge], axis=1)

    def unseen(self, values: Array) -> Any:
        return 0.0

    def resolved(self, precision: Array) -> Any:
        return True

    def natural_scale(self, deviation: Array) -> Any:
        return 0.0


Probes = Entries | Smoothing | Ridges


def ridges_for(law: Law) -> Ridges:
    return Ridges(10.0 ** (np.round(np.log10(law.mean())) + _DECADES))


def smoothing_for(
    law: Law, name: str, x: ArrayLike | None = None, width: ArrayLike | None = None, wander: float = 0
) -> Smoothing:
    low, high = law.support()
    if low == high and width is None:
        raise ValueError(f"{name} has the single value {low:g}, so there is no spread to compare")
    if x is None and width is None:
        return _on_its_own_scales(law, wander)
    points, widths = broadcast(
        x=np.linspace(low, high, _CELLS + 1) if x is None else finite("x", x),
        width=positive("width", (high - low) / _CELLS if width is None else width),
    )
    count("the number of values of x and width", points.size, 1, MAX_POINTS)
    return Smoothing(x=points, width=widths)


@np.errstate(all="ignore")
def _on_its_own_scales(law: Law, wander: float) -> Smoothing:
    """A probe for each cell between quantiles, each heavy interval and atom, and each end of the support."""
    low, high = law.support()
    knots = np.unique(law.ppf(_LEVELS))
    atoms = _heaviest(*law.atoms())
    heavy_masses = law._atom_mass(knots) * np.isin(knots, atoms)
    filled = np.diff(law.cdf(knots)) - heavy_masses[1:] >= _HEAVY
    cells = np.stack([knots[:-1], knots[1:]], axis=1)[filled]
    spans = np.reshape(law.intervals(), (-1, 2))
    spans = _heaviest(spans, np.diff(law._mass_below(spans.ravel()).reshape(-1, 2)).ravel())
    rooms = _room_around(law, atoms)
    probes = [
        *((cell.mean(), np.ptp(cell)) for cell in cells),
        *((span.mean(), np.ptp(span) / 2) for span in spans),
        *zip(atoms, rooms / 2, strict=True),
        *((atom, abs(atom) / 2) for atom in atoms[(np.abs(atoms) < rooms / 2) & (atoms != 0)]),  # far from the rest
        *((end, (high - low) / 4) for end in (low, high)),
    ]
    x, width = np.transpose(probes)
    finest_share = np.clip(_WANDERS * wander, _FINEST_AT_X, 1)
    width = np.maximum(width, np.maximum(_FINEST * max(-low, high), finest_share * np.abs(x)))
    x, width = np.unique([x, width], axis=1)
    return Smoothing(x=x, width=width)


def _heaviest(features: Array, masses: Array) -> Array:
    order = np.argsort(-masses, kind="stable")[:_CELLS]
    return features[order[masses[order] >= _HEAVY]]


def _room_around(law: Law, atoms: Array) -> Array:
    """The distance from each atom within which either side holds less than half of a cell's mass."""
    after = law.cdf(atoms)
    levels = np.array([after - law._atom_mass(atoms) - 0.5 / _CELLS, after + 0.5 / _CELLS])
    distances = np.abs(law.ppf(levels.clip(0, 1)) - atoms)
    return np.where((levels > 0) & (levels < 1), distances, np.ptp(law.support())).min(axis=0)


def probes_of(parameters: Mapping[str, Any], shape: tuple[int, ...]) -> Probes:
    """Those that a verdict with these parameters used."""
    if parameters.keys() == {"ridge"}:
        return Ridges(**parameters)
    return Smoothing(**parameters) if parameters.keys() == {"x", "width"} else Entries(shape, parameters)
