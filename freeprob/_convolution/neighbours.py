"""Points that are already solved, as starts for others. A poor start costs time, but never the answer."""

from typing import NamedTuple

import numpy as np

from freeprob._shared.checks import Array

_CLOSE = 0.7  # in log x
_MOST_KEPT = 2**18  # unknowns × points


class Start(NamedTuple):
    height: Array
    omega: Array


class Neighbours(NamedTuple):
    """The last axis runs over the points, with the latest first."""

    z: Array
    omega: Array
    tangent: Array

    def before(self, older: "Neighbours | None") -> "Neighbours":
        if older is None:
            return self
        kept = _MOST_KEPT // len(self.omega)
        return Neighbours(*(np.concatenate(pair, axis=-1)[..., :kept] for pair in zip(self, older, strict=True)))

    def start_for(self, z: Array) -> Start:
        """As high above each point as its neighbour is far, where ω is taken for a power of z."""
        near = self._nearest(z.real)
        known, omega, tangent = (values[..., near] for values in self)
        distance = np.abs(z.real - known.real)
        height = np.maximum(np.maximum(z.imag, distance), known.imag)
        ratio = (z.real + 1j * height) / known
        return Start(height=height, omega=omega * np.exp(known * tangent / omega * np.log(ratio)))

    def _nearest(self, x: Array) -> Array:
        """By their ratio. Failing a close one, the next from 0, since a product's tail is followed inwards."""
        places, latest = np.unique(self.z.real, return_index=True)
        right = np.searchsorted(places, x).clip(max=places.size - 1)
        sides = np.array([np.maximum(right - 1, 0), right])
        logs = np.log(places[sides] / x)
        distances = np.where(logs > -_CLOSE, np.abs(logs), np.inf)
        return latest[np.choose(distances.argmin(axis=0), sides)]
