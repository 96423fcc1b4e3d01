"""The numbers by which a prediction is compared with trials."""

from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freeprob._measures.convert import as_law, is_distribution
from freeprob._measures.law import Law
from freeprob._shared.checks import Array, broadcast, count, finite, positive

MAX_POINTS = 1000
_CELLS = 12  # across the support, by default. Each end of a cell is probed, with the cell's width


@dataclass(frozen=True, eq=False)
class Entries:
    """Numbers are compared as they are."""

    shape: tuple[int, ...]
    parameters: Mapping[str, Any]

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


@dataclass(frozen=True, eq=False)
class Smoothing:
    """Laws are compared by −Im G(x + i·width)/π, which takes in atoms too and has an expansion in 1/d."""

    x: Array
    width: Array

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
        kernels = [(width / np.pi / ((spectra - x) ** 2 + width * width)).mean(axis=1) for x, width in pairs]
        return np.stack(kernels, axis=1).reshape(-1, *self.shape)

    def unseen(self, values: Array) -> Any:
        """No sample of so many values shows an event rarer than once among them. This is the effect of one."""
        return 1 / (values * np.pi * self.width)


Probes = Entries | Smoothing


def smoothing_for(law: Law, name: str, x: ArrayLike | None = None, width: ArrayLike | None = None) -> Smoothing:
    low, high = law.support()
    if low == high and width is None:
        raise ValueError(f"{name} has the single value {low:g}, so there is no spread to compare")
    points, widths = broadcast(
        x=np.linspace(low, high, _CELLS + 1) if x is None else finite("x", x),
        width=positive("width", (high - low) / _CELLS if width is None else width),
    )
    count("the number of values of x and width", points.size, 1, MAX_POINTS)
    return Smoothing(x=points, width=widths)


def probes_of(parameters: Mapping[str, Any], shape: tuple[int, ...]) -> Probes:
    """Those that a verdict with these parameters used."""
    return Smoothing(**parameters) if parameters.keys() == {"x", "width"} else Entries(shape, parameters)
