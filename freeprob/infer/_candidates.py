"""Laws that fit the equations, from a few atoms to smooth ones, and their average by how well they do."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import logsumexp, softmax

from freeprob._shared.checks import Array
from freeprob.infer._equations import Equations

_PRICE = 5  # in χ², of each degree of freedom
_HOPELESS = 30  # a score this far above the best has no weight, and ends its path
_BLUR = 0.5  # in log t, which turns the spiky fit into the smooth laws' prior
_PENALTIES = np.geomspace(100, 0.03, 8)  # times p, on the divergence from that prior
_MOST_ATOMS = 50  # only a spectrum of many decades resolves more, and merging them would take seconds
_MOST_STEPS = 30
_SETTLED = 1e-3  # a gain in χ² that is not worth another step
_LONGEST_STEP = 1.0  # in the logarithm of an atom's place or mass


class _Candidate(NamedTuple):
    points: Array  # in increasing order
    masses: Array
    misfit: float  # χ²
    freedom: float

    def log_quantiles(self, p: int) -> Array:
        return np.log(self.points[np.searchsorted(np.cumsum(self.masses)[:-1], (np.arange(p) + 0.5) / p)])

    def score(self, noise: float) -> float:
        return self.misfit / noise + _PRICE * self.freedom


def averaged_quantiles(equations: Equations, p: int) -> Array:
    """The population's p eigenvalues, in increasing order."""
    spiky = _closest(equations)
    noise = max(1, spiky.misfit / max(equations.target.size - spiky.freedom, 1))
    candidates = [*_smooth_laws(equations, spiky, p, noise), *_ever_fewer_atoms(equations, spiky, noise)]
    weights = softmax([-candidate.score(noise) / 2 for candidate in candidates])
    return np.exp(sum(weight * law.log_quantiles(p) for weight, law in zip(weights, candidates, strict=True)))


def _closest(equations: Equations) -> _Candidate:
    """The best fit on the grid. It follows the noise, with too many separate atoms."""
    errors = equations.design(equations.grid) - equations.target[:, None]
    sizes = np.linalg.norm(errors, axis=0)
    # With a sum of 1 the problem is homogeneous, so the sum may be fitted and then divided out.
    rows = np.vstack([errors, np.ones(sizes.size)]) / sizes
    masses = nnls(rows, np.eye(len(rows))[-1], maxiter=100 * sizes.size)[0] / sizes
    masses /= masses.sum()
    used = masses > 0
    return _Candidate(equations.grid[used], masses[used], np.sum((errors @ masses) ** 2), used.sum() - 1)


def _ever_fewer_atoms(equations: Equations, start: _Candidate, noise: float) -> Iterator[_Candidate]:
    if start.points.size > _MOST_ATOMS:
        yield start
        return
    law = _refitted(equations, start.points, start.masses)
    best = np.inf
    while law.score(noise) < best + _HOPELESS:
        yield law
        best = min(best, law.score(noise))
        if law.points.size == 1:
            return
        law = _refitted(equations, *_merged(equations, law))


def _merged(equations: Equations, law: _Candidate) -> tuple[Array, Array]:
    """With one atom for the two neighbours that the equations tell apart least."""
    points, masses = law.points, law.masses
    totals = masses[:-1] + masses[1:]
    means = (masses[:-1] * points[:-1] + masses[1:] * points[1:]) / totals
    parts = equations.design(points) * masses
    k = np.linalg.norm(equations.design(means) * totals - parts[:, :-1] - parts[:, 1:], axis=0).argmin()
    return np.r_[points[:k], means[k], points[k + 2 :]], np.r_[masses[:k], totals[k], masses[k + 2 :]]


def _refitted(equations: Equations, points: Array, masses: Array) -> _Candidate:
    """By Levenberg and Marquardt's method, in the logarithms."""

    def errors_of(points: Array) -> Array:
        return equations.design(points) - equations.target[:, None]

    errors = errors_of(points)
    damping = 1.0
    for _ in range(_MOST_STEPS):
        residual = errors @ masses
        jacobian = np.hstack([equations.by_log(points) * masses, (errors - residual[:, None]) * masses])
        normal = jacobian.T @ jacobian
        normal += np.diag(damping + 1e-12 * normal.diagonal())
        step = -np.linalg.solve(normal, jacobian.T @ residual)
        moves, gains = np.split(step / max(1, np.abs(step).max() / _LONGEST_STEP), 2)
        new_points = np.clip(points * np.exp(moves), *equations.grid[[0, -1]])
        new_masses = softmax(np.log(masses) + gains)
        new_errors = errors_of(new_points)
        gain = residual @ residual - np.sum((new_errors @ new_masses) ** 2)
        if gain > 0:
            points, masses, errors = new_points, new_masses, new_errors
        if abs(gain) < _SETTLED:
            break
        damping *= 0.3 if gain > 0 else 10
    order = np.argsort(points)
    return _Candidate(points[order], masses[order], np.sum((errors @ masses) ** 2), 2 * points.size - 1)


def _smooth_laws(equations: Equations, spiky: _Candidate, p: int, noise: float) -> Iterator[_Candidate]:
    """Each minimises χ²/2 + penalty·KL(masses ‖ prior). Its masses are prior·exp(−errorsᵀy), normalised."""
    distances = np.log(equations.grid[:, None] / spiky.points) / _BLUR
    log_prior = logsumexp(-(distances**2) / 2, b=spiky.masses, axis=1)
    errors = equations.design(equations.grid) - equations.target[:, None]
    y = np.zeros(len(errors))
    for penalty in p * noise * _PENALTIES:
        y, masses, curvature = _dual_minimum(errors, log_prior, penalty, y)
        spread = np.abs(np.linalg.eigvalsh(curvature))
        freedom = np.sum(spread / (spread + penalty))
        yield _Candidate(equations.grid, masses, np.sum((errors @ masses) ** 2), freedom)


def _dual_minimum(errors: Array, log_prior: Array, penalty: float, y: Array) -> tuple[Array, Array, Array]:
    """By Newton's method from y. It also gives the masses there, and the covariance of the errors under them."""

    def dual(y: Array) -> float:
        return np.logaddexp.reduce(log_prior - y @ errors) + penalty * (y @ y) / 2

    for _ in range(_MOST_STEPS):
        masses = softmax(log_prior - y @ errors)
        residual = errors @ masses
        centred = errors - residual[:, None]
        curvature = centred * masses @ centred.T
        gradient = penalty * y - residual
        step = np.linalg.solve(curvature + np.diag(penalty + 1e-12 * curvature.diagonal()), gradient)
        if penalty * (gradient @ step) < _SETTLED:
            break
        current = dual(y)
        y = next((y - share * step for share in 0.5 ** np.arange(40) if dual(y - share * step) < current), y)
    return y, masses, curvature
