"""An exact test of whether fixed matrices lie as if each had been turned at random."""

import math
from functools import partial
from typing import Any

import numpy as np

from freeprob._freeness.alternating import alternating_words, centred_moments, stored_matrices
from freeprob._freeness.matrices import MAX_MATRICES, as_matrices, is_self_adjoint, standardised
from freeprob._freeness.verdict import FreenessVerdict, shortest_witness
from freeprob._montecarlo.jobs import Footprint, Job, Seeded, numpy_hardware, require_room
from freeprob._montecarlo.runner import Run, Settings, each_chunk
from freeprob._montecarlo.samplers import generator
from freeprob._shared.checks import Array, count
from freeprob._shared.progress import progress_bar

MOST_TRIALS = 10**5
_RANKS = 2  # that fail, by default. With more than one, a single unlucky trial cannot hide a real witness
_ROUNDING = 1e-9  # in a moment
_TIE = 1e-4  # standard deviations, within which scores are equal


def fixed_test(given: Any, level: float, degree: int | None, trials: int, settings: Settings) -> FreenessVerdict:
    """The score of a family is its moment furthest from the mean of all families, in their standard deviations.

    That treats the given family and the turned ones alike, so under the null its rank among them is uniform.
    """
    items = _checked_items(given)
    d = np.shape(items[0])[0]
    trials = count(
        "the number of trials, at least 2/level,", max(trials, math.ceil(_RANKS / level) - 1), 1, MOST_TRIALS
    )
    require_room(d, Footprint(trial=16 * d * d * 4 * len(items)), settings.memory)
    matrices = [standardised(matrix) for matrix in _checked_entries(as_matrices(items))]
    words = alternating_words(np.array([is_self_adjoint(matrix) for matrix in matrices]), degree)
    itemsize = max(matrix.itemsize for matrix in matrices)
    footprint = Footprint(trial=itemsize * d * d * (stored_matrices(words) + len(matrices)))
    require_room(d, footprint, settings.memory)
    count("trials × moments", trials * len(words), 1, int(settings.memory) // 64)
    job = Job(d=d, draw=partial(_turned_moments, matrices, words), hardware=numpy_hardware)
    rows = [centred_moments(matrices, words)[None]]
    with progress_bar("Rotating", trials, settings.progress) as advance:
        for chunk in each_chunk(Run(job=job, footprint=footprint, trials=trials), settings):
            rows.append(chunk.values)
            advance(len(chunk.values))
    return _conclude(words, np.concatenate(rows), d, level)


def _conclude(words: list[tuple[str, ...]], moments: Array, d: int, level: float) -> FreenessVerdict:
    """The first row of moments is the given family's."""
    scores = np.abs(moments - moments.mean(axis=0)) / np.maximum(moments.std(axis=0), _ROUNDING)
    turned = np.sort(scores[1:].max(axis=1))
    pvalues = (1 + turned.size - np.searchsorted(turned, scores[0] - _TIE)) / len(moments)
    names = [" ".join(word) for word in words]
    witness = shortest_witness(words, pvalues <= level, scores[0])
    deviations = moments[1:].std(axis=0, ddof=1)
    critical = turned[-math.floor(level * len(moments))]
    return FreenessVerdict(
        passed=witness is None,
        pvalue=float(pvalues.min()),
        level=level,
        witness=None if witness is None else names[witness],
        decay=math.nan,
        limits=dict(zip(names, map(_plain, moments[0]), strict=True)),
        tolerance=float(np.max(np.abs(moments[1:].mean(axis=0)) + critical * deviations)),
        sizes=(d,),
        deviations=dict(zip(names, deviations.tolist(), strict=True)),
    )


def _plain(moment: complex) -> complex:
    return complex(moment) if abs(moment.imag) > _ROUNDING else float(moment.real)


def _turned_moments(matrices: list[Array], words: list[tuple[str, ...]], trials: Seeded) -> Array:
    """Turning all of them alike changes no trace, so the first can stay."""
    unitary = any(map(np.iscomplexobj, matrices))
    rows = []
    for number in trials.numbers:
        rng = generator(trials, number)
        turns = (_haar(rng, len(matrix), unitary) for matrix in matrices[1:])
        turned = [turn @ matrix @ turn.conj().T for turn, matrix in zip(turns, matrices[1:], strict=True)]
        rows.append(centred_moments([matrices[0], *turned], words))
    return np.array(rows)


def _haar(rng: np.random.Generator, d: int, unitary: bool) -> Array:
    normals = rng.standard_normal((d, 2 * d)).view(complex) if unitary else rng.standard_normal((d, d))
    q, r = np.linalg.qr(normals)
    return q * np.sign(np.diag(r).real)  # LAPACK leaves that diagonal real


def _checked_items(given: Any) -> list[Any]:
    if isinstance(given, str | dict) or not hasattr(given, "__iter__") or getattr(given, "ndim", 3) != 3:
        found = f"an array of shape {given.shape}" if hasattr(given, "shape") else type(given).__name__
        raise TypeError(f"sample must be a function of (rng, d), or a list of square matrices, got {found}")
    items = list(given)
    count("the number of matrices", len(items), 2, MAX_MATRICES)
    shapes = [tuple(np.shape(item)) for item in items]
    for k, shape in enumerate(shapes, start=1):
        if len(shape) != 2 or not all(shape):
            raise ValueError(f"matrix {k} must have rows and columns, got the shape {shape}")
        if shape[0] != shape[1]:
            raise ValueError(
                f"matrix {k} is {shape[0]}×{shape[1]}, but freeness needs square matrices; pass WWᵀ or WᵀW "
                "(W @ W.T or W.T @ W), whichever has the others' size"
            )
    if len(set(shapes)) > 1:
        raise ValueError(f"the matrices must have one size, got {', '.join(f'{d}×{d}' for d, _ in shapes)}")
    return items


def _checked_entries(matrices: list[Array]) -> list[Array]:
    for k, matrix in enumerate(matrices, start=1):
        if not np.can_cast(matrix.dtype, complex, "same_kind") or not np.isfinite(matrix).all():
            raise ValueError(f"matrix {k} must hold finite numbers, but has NaN, infinity or the type {matrix.dtype}")
    # The test is of these very numbers, so none of their digits counts as rounding.
    return [matrix.astype(complex) if matrix.imag.any() else matrix.real.astype(float) for matrix in matrices]
