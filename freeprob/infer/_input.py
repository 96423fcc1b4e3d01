"""Samples or eigenvalues as users bring them, checked and reduced to what the estimates need."""

from dataclasses import replace
from typing import Any

import numpy as np

from freeprob._measures.rounding import NEGATIVE_ERRORS, nonzero_singular_values, precision_of, to_numerical_rank
from freeprob._shared.checks import Array, count, dense, finite, numbers, positive, require, require_fits, single
from freeprob.infer._observed import Basis, Observed
from freeprob.infer._rank import with_rank_explained
from freeprob.infer._rows import Leverages, about_repeats, originals, repeat_by_chance

LEAST_FREEDOM = 4
MOST_FEATURES = 10**7
_MOST_SAMPLES = 10**12
_SIZES = 1e-90, 1e90  # of the largest eigenvalue, which keeps the law within what the predictions accept
_GRAM_RANGE = 1e-9  # a smaller share of the largest eigenvalue has too few digits in a Gram matrix
_RANGE = 1e-30  # and a share below this counts as 0
_RANK_GAP = 1e-3  # values past the rank that are this far below the last one are errors of a computation


def observe(samples: Any, centre: bool, eigenvalues: Any, n: Any, p: Any, trace: Any = None) -> Observed:
    if (samples is None) == (eigenvalues is None):
        raise TypeError("give either samples, or eigenvalues= with n=")
    if samples is None:
        return _of_eigenvalues(eigenvalues, n, p, trace)
    if p is not None or trace is not None:
        raise TypeError("p= and trace= go with eigenvalues=, since samples have their own")
    return of_samples(samples, centre, n)


def checked_samples(samples: Any) -> Array:
    data = numbers("samples", dense("samples", samples), allow_nan=True)
    if data.ndim != 2 or not data.size:
        hint = "; for a spectrum, give eigenvalues= and n=" if data.ndim == 1 else ""
        raise ValueError(f"samples must be a 2-D array with a sample in each row, got shape {data.shape}{hint}")
    if not (valid := np.isfinite(data)).all():
        row, column = np.unravel_index(valid.argmin(), data.shape)
        raise ValueError(
            f"samples must be finite, but row {row}, column {column} (counting from 0) is {data[row, column]}; "
            f"drop or fill the cells like it, of which there are {np.sum(~valid):,}"
        )
    return data


def of_samples(samples: Any, centre: bool, n: Any = None, first: int = 0) -> Observed:
    """Warnings count the rows from `first`."""
    if hasattr(samples, "shape"):
        require_fits("samples", samples.shape)
    samples = dense("samples", samples)
    data = checked_samples(samples)
    centre = bool(centre)
    count("the number of features", data.shape[1], most=MOST_FEATURES)
    if len(data) < LEAST_FREEDOM + centre:
        raise ValueError(f"too few samples: at least {LEAST_FREEDOM + centre} rows are needed, got {len(data)}")
    freedom = len(data) - centre if n is None else count("n", n, LEAST_FREEDOM, len(data))
    merged, groups, weights = _merged_columns(data, centre)
    original = originals(data)
    distinct = np.unique(original).size - centre
    values, left, right = _decomposed(merged, distinct, precision_of(samples))
    values = np.trim_zeros(_within_rank(values / freedom, freedom, precision_of(samples)))
    kept = slice(-values.size, None)

    leverages = Leverages(values, left[:, kept], len(data) - centre, merged.shape[1] / freedom)
    warnings = leverages.about_long_rows(first)
    if distinct < len(data) - centre and not repeat_by_chance(merged, original):
        if distinct < LEAST_FREEDOM:
            raise ValueError(f"too few samples: of the {len(data):,} rows, only {distinct + centre} are different")
        warnings += (about_repeats(original, first),)
        freedom = min(freedom, distinct)
    observed = Observed(
        values=values,
        n=freedom,
        p=merged.shape[1],
        features=data.shape[1],
        trace=values.sum(),
        warnings=warnings or leverages.about_spread(),
        basis=Basis(right[:, kept], groups, weights),
    )
    return with_rank_explained(observed, left[:, kept], first)


def _merged_columns(data: Array, centre: bool) -> tuple[Array, Array, Array]:
    """Centred, with the same positive eigenvalues. It also gives the groups and weights of `Basis`."""
    varies = np.any(data != (data[0] if centre else 0), axis=0)
    if not varies.any():
        raise ValueError("samples must vary, but every column is constant")
    columns, groups, copies = np.unique(originals(data.T)[varies], return_inverse=True, return_counts=True)
    merged = data[:, columns]
    if centre:
        merged -= merged[0].copy()  # exact for a large offset, which the mean would round
        merged -= merged.mean(axis=0)
    size = np.array(max(merged.max(), -merged.min()))
    require("the spread of samples", size, _SIZES[0] ** 0.5 < size < _SIZES[1] ** 0.5, "between 1e-45 and 1e45")
    merged *= np.sqrt(copies)
    rows = np.zeros(varies.size, int)
    rows[varies] = groups
    return merged, rows, varies / np.sqrt(copies[rows])


def _decomposed(matrix: Array, most: int, eps: float) -> tuple[Array, Array, Array]:
    """The positive squared singular values in increasing order, and their left and right vectors."""
    if len(matrix) < matrix.shape[1]:
        values, right, left = _decomposed(matrix.T, most, eps)
        return values, left, right
    values, right = np.linalg.eigh(matrix.T @ matrix)
    values, right = values[-most:], right[:, -most:]
    if values[0] > _GRAM_RANGE * values[-1]:
        return values, matrix @ (right / np.sqrt(values)), right
    singular = nonzero_singular_values(matrix, eps)[:most]
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    order = np.arange(singular.size)[::-1]
    return singular[order] ** 2, left[:, order], right[order].T


def _within_rank(values: Array, n: int, eps: float) -> Array:
    if values.size > n and values[-n - 1] > max(NEGATIVE_ERRORS * eps * values[-1], _RANK_GAP * values[-n]):
        raise ValueError(
            f"n = {n:,} samples give at most {n:,} positive eigenvalues, but there are {np.sum(values > 0):,}; check n"
        )
    return np.where(values > _RANGE * values[-1], values, 0)[-n:]


def _of_eigenvalues(eigenvalues: Any, n: Any, p: Any, trace: Any) -> Observed:
    if n is None:
        raise TypeError("eigenvalues need n=, the number of samples behind them, less 1 if those were centred")
    n = count("n", n, LEAST_FREEDOM, _MOST_SAMPLES)
    if np.iscomplexobj(eigenvalues):
        raise TypeError("eigenvalues must be real; for a covariance, use eigvalsh and not eigvals")
    given = finite("eigenvalues", eigenvalues)
    if given.ndim != 1 or not given.size:
        raise ValueError(f"eigenvalues must be a non-empty 1-D array, got shape {given.shape}")
    p = count("p", given.size if p is None else p, given.size, MOST_FEATURES)
    eps = precision_of(eigenvalues)
    rounding = NEGATIVE_ERRORS * eps * np.abs(given).max()
    if given.min() < -rounding:
        raise ValueError(
            f"eigenvalues must be non-negative up to rounding, got {given.min():.6g}; if they were computed in "
            "float32, give them in that type"
        )
    require("the largest eigenvalue", given.max(), _SIZES[0] < given.max() < _SIZES[1], "between 1e-90 and 1e90")
    values = to_numerical_rank(_within_rank(np.sort(given).clip(0), n, eps), eps)
    is_leading = values.size < min(n, p) and values[0] > 0
    values = values[values > 0]
    observed = Observed(values=values, n=n, p=p, features=p, trace=values.sum())
    if is_leading and trace is None:
        raise ValueError(
            f"n = {n:,} and p = {p:,} give {min(n, p):,} eigenvalues, but there are {values.size:,}; give them all, "
            "or lower n by 1 if the samples were centred. Only `spikes` can use the leading ones, with trace="
        )
    if trace is None:
        return with_rank_explained(observed)
    total = single("trace", positive("trace", trace))
    room = (min(n, p) - values.size) * values[0] * is_leading
    if not -_RANK_GAP * total <= total - observed.trace <= room + _RANK_GAP * total:
        raise ValueError(
            f"trace must be the sum of all p eigenvalues, from {observed.trace:.6g} to {observed.trace + room:.6g} for "
            f"these, got {total:.6g}; if they are only the leading ones, give p="
        )
    return replace(observed, trace=total) if is_leading else with_rank_explained(observed)
