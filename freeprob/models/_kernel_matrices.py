"""The spectrum of a finite network's kernel on real inputs, where the traces are those of n×n matrices."""

from functools import reduce

import numpy as np
from scipy import linalg

from freeprob._convolution.duals import Dual
from freeprob._convolution.implicit import linearised
from freeprob._convolution.operation import Atoms, half_plane_angle
from freeprob._measures.resolvent import Resolvent
from freeprob._shared.checks import Array
from freeprob._shared.progress import each
from freeprob._shared.roots import EPS
from freeprob.models._kernel_laws import KernelLaw, Layers, Traces

_ROUNDING = 64 * EPS  # of the largest eigenvalue: smaller ones are 0, and closer ones are equal
_MOST_NEWTON_STEPS = 30
_LONGEST_STEP = 2  # in log |t|
_LAST_STEP = 1e-8  # of t. K takes it in to first order, which leaves its square
_ENTRIES_AT_ONCE = 2**14  # of all points' matrices, above which their arithmetic outweighs Python's


def numerical_rank(values: Array, scale: float) -> int:
    return int((values > _ROUNDING * scale).sum())


class MatrixKernelLaw(KernelLaw):
    """Its matrices act on the range of the kernel at infinite width. Repeated rows leave the rest, as an atom at 0."""

    _inputs: int
    _constant: Array  # D
    _additions: Array  # the Aₗ

    def __init__(self, text: str, layers: Layers, constant: Array, additions: Array) -> None:
        whole = constant + np.tensordot(layers.totals(), additions, 1)
        values, vectors = np.linalg.eigh(whole)
        self._set(_inputs=values.size, _grain=values[-1])
        if (rank := numerical_rank(values, values[-1])) < values.size:
            basis = vectors[:, -rank:]
            constant = basis.T @ constant @ basis
            additions = basis.T @ additions @ basis
        self._set(_constant=constant, _additions=additions, _points_at_once=max(1, _ENTRIES_AT_ONCE // rank**2))
        super().__init__(text, layers, values.mean(), values.var(), values[-1])

    @property
    def _null(self) -> int:
        return self._inputs - len(self._constant)

    def _possible_atoms(self) -> Atoms:
        widths = self._inputs / self._layers.ratios
        if not self._constant.any():
            # The last layer's features span no more than any earlier one's, and what the layers after that one add.
            added = np.cumsum(self._additions[:0:-1], axis=0)[::-1]
            ranks = [numerical_rank(np.linalg.eigvalsh(matrix), self._grain) for matrix in added]
            rank = min(len(self._constant), *np.add(widths, [*ranks, 0]))
            return np.zeros(1), np.array([1 - rank / self._inputs])
        # An eigenspace of D keeps what the layers' features do not span.
        values = np.linalg.eigvalsh(self._constant)
        spaces = np.split(values, 1 + np.flatnonzero(np.diff(values) > _ROUNDING * self._grain))
        left = np.array([self._null, *(space.size - widths.sum() for space in spaces)])
        return np.array([0, *(space.mean() for space in spaces)]), left / self._inputs

    def _shifted(self, w: complex, factors: Array) -> Array:
        """w − D − Σ gₗAₗ."""
        matrix = reduce(np.subtract, map(np.multiply, factors, self._additions), -self._constant)
        matrix.flat[:: len(matrix) + 1] += w
        return matrix

    def _traces(self, w: Dual, factors: list[Dual]) -> Traces:
        arguments = [w, *factors]
        points = np.transpose([argument.value for argument in arguments])
        columns = zip(*(self._traces_at(point[0], point[1:]) for point in points), strict=True)
        values, slopes, h = (np.moveaxis(np.array(column), 0, -1) / self._inputs for column in columns)
        g, *of_layers = (Dual.of(*pair, arguments) for pair in zip(values, slopes, strict=True))
        if self._null:
            g += self._null / self._inputs / w
        return Traces(of_layers=of_layers, k=Dual(h / g.value, (w - 1 / g).gradient))

    def _traces_at(self, w: complex, factors: Array) -> tuple[Array, Array, complex]:
        """The traces of I and the Aₗ against the resolvent R, their slopes in w and the gₗ, and that of wR − I."""
        matrix = self._shifted(w, factors)
        resolvent = np.linalg.inv(matrix) if np.isfinite(matrix).all() else matrix * np.nan
        products = np.empty((1 + len(factors), *matrix.shape), matrix.dtype)
        products[0] = resolvent
        np.matmul(self._additions, resolvent.view(float), out=products[1:].view(float))  # real times complex
        values = np.trace(products, axis1=1, axis2=2)
        flat = products.reshape(len(products), -1)
        slopes = np.array([flat @ product.T.ravel() for product in products])
        slopes[:, 0] *= -1
        return values, slopes, (self._constant * resolvent).sum() + factors @ values[1:]

    def _fixed_angle(self, w: Array, factors: Array) -> Array:
        angles = [_total_angle(self._shifted(*point)) for point in zip(w, factors.T, strict=True)]
        return (np.array(angles) + self._null * np.angle(w)) / self._inputs

    def _resolvent(self, z: Array) -> Resolvent:
        """Left of 0, as for an effective dimension, real arithmetic is several times faster."""
        if np.iscomplexobj(z) or not z.size or z.max() >= 0:
            return super()._resolvent(z)
        return Resolvent(*np.concatenate(each("Solving", self._left_of_zero, list(z[:, None])), axis=1))

    def _left_of_zero(self, z: Array) -> Resolvent:
        """By Newton's method on log |t|. There is one negative solution, so a small step proves it."""
        traces = np.array(self._far_unknowns(z))
        for _ in range(_MOST_NEWTON_STEPS):
            k, step = linearised(self, z, traces)
            share = step.correction / traces
            if np.abs(share).max() <= _LAST_STEP:
                return Resolvent.of_self_energy(z, z - k - step.change, k + step.change, step.slope)
            traces = traces * np.exp(np.clip(share, -_LONGEST_STEP, _LONGEST_STEP))
        return super()._resolvent(z)


def _total_angle(matrix: Array) -> float:
    """Σ arg of the eigenvalues of a symmetric matrix with a positive imaginary part. Its pivots keep that sign."""
    if not np.isfinite(matrix).all():
        return np.nan
    pivots = linalg.ldl(matrix, hermitian=False)[1]
    values = pivots.diagonal().copy()
    pairs = np.flatnonzero(pivots.diagonal(1))[:, None] + np.arange(2)
    values[pairs] = np.linalg.eigvals(pivots[pairs[:, :, None], pairs[:, None, :]])
    return float(half_plane_angle(values, 1).sum())
