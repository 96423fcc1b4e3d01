"""Singular values, by LAPACK on a CPU, and on an accelerator by operations that batch at every size.

CUDA takes a batch of SVDs larger than 32×32 one by one. It does batch products, and symmetric eigenproblems.
Only `gram_form` forms a Gram matrix, which loses half of the digits of the small singular values.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from freeprob._matrices.routes import Route, matmul


def _lapack_values(matrix: Array) -> Array:
    return jnp.linalg.svd(matrix, full_matrices=False, compute_uv=False)  # full matrices would be allocated, p×p


class Bidiagonal(NamedTuple):
    """The sizes of the entries of an upper bidiagonal matrix. The last of `above` is 0."""

    diagonal: Array
    above: Array


def bidiagonal_form(matrix: Array, route: Route) -> Bidiagonal:
    """A bidiagonal matrix with the same singular values. On a CPU it is their diagonal matrix, largest first."""

    def diagonal_form(matrix: Array) -> Bidiagonal:
        values = _lapack_values(matrix)
        return Bidiagonal(diagonal=values, above=jnp.zeros_like(values))

    return route(matrix, cpu=diagonal_form, default=_golub_kahan)


def _golub_kahan(matrix: Array) -> Bidiagonal:
    """Reflect from the left and the right in turn. Masks in place of slices give every step the same shapes."""
    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T

    def step(work: Array, k: Array) -> tuple[Array, Bidiagonal]:
        work, diagonal = _clear_column(work, column=k, row=k)
        turned, above = _clear_column(work.T, column=k, row=k + 1)
        return turned.T, Bidiagonal(diagonal=diagonal, above=above)

    return lax.scan(step, tall, jnp.arange(tall.shape[1]))[1]


def _clear_column(matrix: Array, column: Array, row: Array) -> tuple[Array, Array]:
    """The matrix after the reflection that zeroes a column below a row, and the size of the entry left at that row."""
    rows = jnp.arange(len(matrix))
    x = jnp.where(rows >= row, matrix[:, column], 0)
    scale = jnp.abs(x).max()
    x = x / jnp.where(scale > 0, scale, 1)  # so that no square overflows or underflows
    length = jnp.linalg.norm(x)
    lead = jnp.where(rows == row, x, 0).sum()
    normal = x + jnp.where(rows == row, jnp.where(lead == 0, 1, jnp.sign(lead)) * length, 0)
    half_square = jnp.where(scale > 0, length * (length + jnp.abs(lead)), 1)
    return matrix - jnp.outer(normal / half_square, matmul(normal.conj(), matrix)), scale * length


class _Pivots(NamedTuple):
    rest: Array
    slope: Array
    shown: Array
    hidden: Array


def ridge_sums(form: Bidiagonal, ridge: Array) -> tuple[Array, Array]:
    """Σ σ²/(σ² + γ) and Σ γ/(σ² + γ) over the singular values σ, for each ridge γ, in O(d) steps.

    With q and e the squares of the diagonal and of the entries above it, BᵀB + γ has the pivots q + t, where t starts
    at γ and moves to γ + e·t/(q + t). The second sum is γ·d/dγ of the log determinant. So t is carried in two parts,
    `slope` = γ·dt/dγ and the `rest`. Every term is positive, and nothing cancels.
    """

    def step(state: _Pivots, entries: Bidiagonal) -> tuple[_Pivots, None]:
        rest, slope, shown, hidden = state
        q = entries.diagonal**2
        e = entries.above**2
        pivot = q + rest + slope
        following = _Pivots(
            rest=e * (((rest + slope) / pivot) ** 2 + (q / pivot) * (rest / pivot)),
            slope=ridge + e * (q / pivot) * (slope / pivot),
            shown=shown + (q + rest) / pivot,
            hidden=hidden + slope / pivot,
        )
        return following, None

    zero = jnp.zeros_like(ridge)
    last, _ = lax.scan(step, _Pivots(rest=zero, slope=ridge, shown=zero, hidden=zero), form)
    return last.shown, last.hidden


class Tridiagonal(NamedTuple):
    """A real symmetric matrix. The first of `before` is 0."""

    diagonal: Array
    before: Array


def gram_form(matrix: Array) -> Tridiagonal:
    """A tridiagonal matrix with the squared singular values as eigenvalues, each within ε of the largest.

    LAPACK finds it in a third of the time of the singular values themselves.
    """
    wide = matrix if matrix.shape[0] <= matrix.shape[1] else matrix.T
    _, diagonal, beside, _ = lax.linalg.tridiagonal(matmul(wide, wide.conj().T))
    return Tridiagonal(diagonal=diagonal, before=jnp.pad(beside, (1, 0)))


def gram_sum(forms: Tridiagonal, ridges: np.ndarray) -> np.ndarray:
    """Σ t/(t + γ) over the eigenvalues t, in a row for each of a batch of forms and a column for each ridge γ.

    As in `ridge_sums`, each pivot is carried in two parts. NumPy does this in less time than it would take to compile.
    """
    diagonals, befores = (np.asarray(entries).T[:, :, None] for entries in forms)
    shown = np.zeros(ridges.shape)
    slope = pivot = ridges
    for diagonal, before in zip(diagonals, befores, strict=True):
        coupling = (before / pivot) ** 2
        rest = diagonal - coupling * (pivot + slope)
        slope = ridges + coupling * slope
        pivot = rest + slope
        shown = shown + rest / pivot
    return shown


def singular_values(square: Array, route: Route) -> Array:
    """Of a square matrix, largest first."""

    def by_dilation(square: Array) -> Array:
        values = jnp.linalg.eigvalsh(_dilation(square))[len(square) :]
        return jnp.maximum(values[::-1], 0)

    return route(square, cpu=_lapack_values, default=by_dilation)


class Projected(NamedTuple):
    """Of a real matrix U·diag(values)·right, largest first, and some targets: `targets` is Uᵀ times them."""

    values: Array
    right: Array
    targets: Array


def projected(matrix: Array, targets: Array, route: Route) -> Projected:
    """What least squares needs of a singular value decomposition. Vectors whose value is rounding mean nothing."""
    return route(matrix, targets, cpu=_projected_by_lapack, default=_projected_by_dilation)


def _projected_by_lapack(matrix: Array, targets: Array) -> Projected:
    left, values, right = jnp.linalg.svd(matrix, full_matrices=False)
    return Projected(values=values, right=right, targets=matmul(left.T, targets))


def _projected_by_dilation(matrix: Array, targets: Array) -> Projected:
    """The longer side is first reflected away, or the dilation would be huge."""
    rank = min(matrix.shape)
    if matrix.shape[1] > rank:
        left, values, _ = _square_svd(_top_rows(matrix.T, rank).T)
        right = matmul(left.T, matrix) / jnp.where(values > 0, values, 1)[:, None]
    else:
        square, targets = jnp.split(_top_rows(jnp.hstack([matrix, targets]), rank), [rank], axis=1)
        left, values, right = _square_svd(square)
    return Projected(values=values, right=right, targets=matmul(left.T, targets))


def _top_rows(matrix: Array, count: int) -> Array:
    """After the reflections that leave the first `count` columns nothing in the other rows."""
    return lax.fori_loop(0, count, lambda k, work: _clear_column(work, column=k, row=k)[0], matrix)[:count]


def _square_svd(square: Array) -> tuple[Array, Array, Array]:
    values, vectors = jnp.linalg.eigh(_dilation(square))
    left, right = jnp.split(2**0.5 * vectors[:, ::-1][:, : len(square)], 2)
    return left, values[::-1][: len(square)], right.T


def _dilation(matrix: Array) -> Array:
    """[[0, Y], [Yᴴ, 0]]. Its eigenvalues are ±σ, and its eigenvectors the singular vectors (u, ±v)/√2."""
    rows, columns = matrix.shape
    upper = jnp.pad(matrix, ((0, columns), (rows, 0)))
    return upper + upper.conj().T
