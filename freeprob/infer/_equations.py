"""What a sample's eigenvalues say about the population's law H, as linear equations with independent unit errors.

Let m(z) be the mean of 1/(λ − z) over the n eigenvalues of the Gram matrix, zeros included. Then
z + 1/m = c·∫ t/(1 + tm) H(dt), up to an error whose mean and covariance are known (Bai and Silverstein).
"""

from typing import NamedTuple

import numpy as np

from freeprob._shared.checks import Array

_NEIGHBOUR = 6  # a node is as high as this nearest eigenvalue is far, so that its error is about Gaussian,
_LONE_HEIGHT = 0.5  # but no more than this share of its place, so that it still sees a lone eigenvalue,
_FLUCTUATIONS = 10  # and at least this many times an eigenvalue's own fluctuation
_STEADY_FROM = 25  # of nearly square data, the smallest eigenvalues fluctuate as much as their size
_MOST_STEPS = 80  # across the spectrum, which bounds the number of nodes
_WIDEST_GAP = 2.0  # in log t. A wider one gets no more nodes or grid points than that
_OUTER_NODES = 8
_GRID = 200
_BELOW_RESOLUTION = 30  # the factor by which the grid reaches below what any node can see
_RIDGE = 0.03  # on the errors' correlations, which are only estimates
_LEAST_ERROR = 1e-9  # as a share of 1/m. Equal eigenvalues would give 0


class Equations(NamedTuple):
    """design(t) @ weights ≈ target, where the weights of the atoms t sum to 1."""

    m: Array
    ratio: float
    whitening: Array
    target: Array
    grid: Array  # of values of t that cover every plausible population

    def design(self, t: Array) -> Array:
        return self.whitening @ _stacked(self.ratio * t / (1 + t * self.m[:, None]))

    def by_log(self, t: Array) -> Array:
        """The design's derivative by log t."""
        return self.whitening @ _stacked(self.ratio * t / (1 + t * self.m[:, None]) ** 2)


def equations_of(values: Array, n: int, p: int) -> Equations:
    """From the min(n, p) positive eigenvalues, in increasing order."""
    steady = values[min(max(_STEADY_FROM - abs(n - p), 0), values.size // 2) :]
    z = _nodes(steady, n)
    points = np.append(values, 0)
    masses = np.append(np.ones(values.size), n - values.size) / n
    poles = 1 / (points - z[:, None])
    m = poles @ masses
    slope = poles**2 @ masses
    bias = (poles**3 @ masses / slope - slope / m) / (n * slope)
    whitening = _whitening(_covariance(points, masses, poles) / n**2, np.tile(_LEAST_ERROR / np.abs(m), 2))
    lowest = 1 / np.abs(m).max() / (_BELOW_RESOLUTION * max(p / n, 1))
    return Equations(
        m=m, ratio=p / n, whitening=whitening, target=whitening @ _stacked(z + 1 / m + bias), grid=_grid(steady, lowest)
    )


def _stacked(values: Array) -> Array:
    return np.concatenate([values.real, values.imag])


def _lengths(logs: Array) -> Array:
    """Along sorted logarithms, with wide gaps shortened."""
    return np.append(0, np.cumsum(np.minimum(np.diff(logs), _WIDEST_GAP)))


def _grid(values: Array, lowest: float) -> Array:
    top = np.log(values[-1]) + 0.2
    below = np.arange(np.log(min(lowest, values[0] / 2)), np.log(values[0]), 1)
    logs = np.concatenate([below, np.log(values), [top]])
    lengths = _lengths(logs)
    return np.exp(np.interp(np.linspace(0, lengths[-1], _GRID), lengths, logs))


def _nodes(values: Array, n: int) -> Array:
    """Along the spectrum, each as far from the next as from the axis. A few more lie to its left."""
    least_share = max(_FLUCTUATIONS * (2 / n) ** 0.5, _lengths(np.log(values))[-1] / _MOST_STEPS)
    neighbour = min(_NEIGHBOUR, values.size) - 1
    nodes = []
    x = values[0]
    while True:
        height = max(min(np.partition(np.abs(values - x), neighbour)[neighbour], _LONE_HEIGHT * x), least_share * x)
        nodes.append(x + 1j * height)
        if x >= values[-1]:
            break
        x = max(x + height, values[np.searchsorted(values, x, side="right")] / np.exp(_WIDEST_GAP / 2))
    radii = np.geomspace(values[0] / 2, 2 * values[-1], _OUTER_NODES)
    return np.append(nodes, radii * np.exp(0.25j * np.pi * (2 + np.arange(_OUTER_NODES) % 2)))


def _covariance(points: Array, masses: Array, poles: Array) -> Array:
    """Of the errors' real and imaginary parts, times n²."""

    def between(a: Array, b: Array) -> Array:
        """2/(m₁ − m₂)² − 2/(m₁′m₂′(z₁ − z₂)²), in a form that does not cancel as the nodes meet."""
        zeroth, first, second = ((a**2 * (masses * points**k)) @ (b**2).T for k in range(3))
        slopes = np.outer(a**2 @ masses, b**2 @ masses)
        return 2 * (zeroth * second - first**2) / ((a * masses) @ b.T) ** 2 / slopes

    plain = between(poles, poles)
    mixed = between(poles, poles.conj())
    cross = (plain - mixed).imag
    return np.block([[(mixed + plain).real, cross], [cross.T, (mixed - plain).real]]) / 2


def _whitening(covariance: Array, least: Array) -> Array:
    errors = np.maximum(np.sqrt(np.abs(covariance.diagonal())), least)
    values, vectors = np.linalg.eigh(covariance / np.outer(errors, errors))
    return (vectors / np.sqrt(np.abs(values) + _RIDGE)).T / errors
