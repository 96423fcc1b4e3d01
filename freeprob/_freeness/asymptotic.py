"""A statistical test of asymptotic freeness, on a user's own matrices."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freeprob._freeness.alternating import alternating_words, centred_moments, standardised, stored_matrices
from freeprob._montecarlo.experiment import Experiment
from freeprob._montecarlo.jobs import Footprint, Job, Seeded, numpy_hardware
from freeprob._montecarlo.model import built_in
from freeprob._montecarlo.runner import DEFAULT_MEMORY, Settings
from freeprob._montecarlo.samplers import generator
from freeprob._montecarlo.verdict import Verdict
from freeprob._montecarlo.verification import checked_sizes, verdict_on
from freeprob._shared.checks import Array

SIZES = (16, 36, 64, 144, 324)  # even squares suit samplers that build blocks or Kronecker products
MAX_MATRICES = 26
MAX_TOLERANCE = 0.3
_SINGLE_DRAW = 1.5  # over d: whatever is fixed in the matrices keeps the error of one draw, and no spread reveals it
_ASYMMETRY = 1e-4  # in a standardised matrix, below which it counts as Hermitian
_ZERO = 1e-12  # a moment this small is rounding
_ONE_AT_A_TIME = threading.RLock()  # a sampler may seed a global generator. The moments are the costly part


@dataclass(frozen=True, eq=False, repr=False)
class FreenessVerdict:
    """Whether every tested moment tends to 0, as freeness demands. It prints as a summary.

    A moment is named like "aa B", for τ((a² − τ(a²))·b*). There τ is the trace over d, the letters a, b, … are the
    sampler's matrices with mean 0 and variance 1, a capital is an adjoint, and each factor between spaces is
    centred. A factor whose variance exceeds 1 is scaled down to that.

    Attributes:
        passed: Whether `pvalue` is at least `level`. It is also the verdict's truth value.
        pvalue: The least p-value of the moments, times their number (Bonferroni), and at most 1.
        level: The greatest chance that a free family fails.
        witness: The shortest moment that fails, or None.
        decay: The p for which moments shrink like 1/dᵖ: the witness, or else all of them. It is about 1 for
            typical free families and 0 for a witness, and infinite if every moment vanishes.
        limits: Each moment's value, extrapolated to d = ∞.
        tolerance: The largest estimate in `limits` that could have passed.
        sizes: The sampled sizes d.
    """

    passed: bool
    pvalue: float
    level: float
    witness: str | None
    decay: float
    limits: Mapping[str, Any]
    tolerance: float
    sizes: tuple[int, ...]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        finding = f"PASSED: {len(self.limits)} centred moments tend to 0, within {self.tolerance:.2g}"
        if self.witness:
            limit = np.real_if_close(np.round(self.limits[self.witness], 3) + 0)
            finding = f"FAILED: the centred moment τ({self.witness}) tends to {limit.item():.3g}, not 0"
        decay = f"Decay like d^{0 - round(self.decay, 2):.2f}" if self.decay < np.inf else "Exactly 0"
        return (
            f"{finding}\n{decay} over d = {', '.join(map(str, self.sizes))} "
            f"(p = {self.pvalue:.2g}, level {self.level:g})"
        )


def freeness_test(
    sample: Callable[[np.random.Generator, int], Any],
    *,
    seed: int = 0,
    level: float = 0.01,
    degree: int | None = None,
    sizes: ArrayLike = SIZES,
    trials: int = 24,
    memory: float = DEFAULT_MEMORY,
    progress: bool = True,
    executor: Executor | None = None,
) -> FreenessVerdict:
    """Test whether the matrices that `sample(rng, d)` returns become free as d grows.

    Matrices are free when τ(p₁(A_i₁)·p₂(A_i₂)⋯) → 0 for centred polynomials in each matrix and its adjoint, with
    neighbours from different matrices. Such moments are fitted by limit + b/d + b₂/d², and the limits tested.

    Args:
        sample: Takes a NumPy generator and a size d, and returns two or more d×d matrices, random or fixed.
        seed: It fixes the generator that `sample` is given.
        level: The greatest chance that a free family fails, over all moments together.
        degree: The most letters in a moment. By default 6 for two or three Hermitian matrices, 3 for over eight
            matrices and adjoints, and otherwise 4.
        sizes: The sizes d. Ones too small or close to decide anything raise ValueError.
        trials: The number at the largest size. Smaller sizes get more, in proportion to 1/d.
        memory: The budget for working arrays, in bytes.
        progress: Whether a long run reports on standard error.
        executor: Workers to run the trials, as in `simulate`.

    >>> import freeprob as fp, numpy as np
    >>> fp.freeness_test(lambda rng, d: rng.normal(size=(2, d, d))).passed
    True
    >>> fp.freeness_test(lambda rng, d: [np.diag(rng.random(d)), np.diag(rng.random(d))]).witness
    'a b a b'
    """
    if not callable(sample):
        raise TypeError(f"sample must be a function of (rng, d) that returns matrices, got {type(sample).__name__}")
    settings = Settings(seed, memory, progress, executor)
    sizes = checked_sizes(sizes)
    first = _draw(sample, np.random.default_rng(settings.seed), sizes[0])
    hermitian = np.array([np.abs(matrix - matrix.conj().T).max() < _ASYMMETRY for matrix in first])
    words = alternating_words(hermitian, degree)
    experiment = Experiment(
        jobs=lambda d: [Job(d=d, draw=partial(_moments, sample, d, len(first), words), hardware=numpy_hardware)],
        footprint=lambda d: Footprint(trial=16 * d * d * stored_matrices(words)),
        shape=(len(words),),
        limit=lambda: np.zeros(len(words)),
        doubts=lambda seen: _SINGLE_DRAW / seen.d,
    )
    return _conclude(words, verdict_on(built_in("centred moments", experiment), sizes, trials, level, settings))


def _moments(sample: Callable[..., Any], d: int, expected: int, words: list[tuple[str, ...]], trials: Seeded) -> Array:
    rows = []
    for number in trials.numbers:
        try:
            matrices = _draw(sample, generator(trials, number), d, expected)
        except Exception as error:
            error.add_note(f"This was at d = {d}, in trial {number}.")
            raise
        rows.append(centred_moments(matrices, words))
    return np.array(rows)


def _conclude(words: list[tuple[str, ...]], fit: Verdict) -> FreenessVerdict:
    tolerance = float(fit.tolerance.max())
    passed = fit.pvalue >= fit.level  # moments have the scale 1, so the rule for a loose verdict is our own
    if passed and tolerance > MAX_TOLERANCE:
        raise ValueError(
            f"sizes {list(fit.sizes)} are inconclusive: a moment as large as {tolerance:.2g} would pass, where 1 is "
            "total dependence; use four or more sizes that span a factor of 8 and reach at least 100, or more trials"
        )
    names = [" ".join(word) for word in words]
    excess = np.abs(fit.extrapolated) / fit.tolerance
    witness = min(np.flatnonzero(excess > 1), key=lambda k: (len("".join(words[k])), -excess[k]), default=None)
    if witness is None:  # the size of one draw's moments
        typical = np.sqrt((np.abs(fit.means) ** 2 + fit.stderrs**2 * fit.trials).mean(axis=1))
    else:
        typical = np.abs(fit.means[:, witness])
    real = np.abs(fit.means.imag).max() <= _ZERO
    return FreenessVerdict(
        passed=passed,
        pvalue=fit.pvalue,
        level=fit.level,
        witness=None if witness is None else names[witness],
        decay=float(-np.polyfit(np.log(fit.sizes), np.log(typical), 1)[0]) if typical.min() > _ZERO else np.inf,
        limits=dict(zip(names, (fit.extrapolated.real if real else fit.extrapolated).tolist(), strict=True)),
        tolerance=tolerance,
        sizes=fit.sizes,
    )


def _draw(sample: Callable[..., Any], rng: np.random.Generator, d: int, expected: int | None = None) -> list[Array]:
    with _ONE_AT_A_TIME:
        matrices = _checked_matrices(sample(rng, d), d, expected)
    return list(map(standardised, matrices))


def _checked_matrices(returned: Any, d: int, expected: int | None) -> list[Array]:
    """They are copies, since the sampler may write its next result into the same arrays."""
    if getattr(returned, "shape", None) == (d, d) or not hasattr(returned, "__iter__") or isinstance(returned, dict):
        found = "a single matrix" if hasattr(returned, "shape") else type(returned).__name__
        raise ValueError(f"sample must return a list of at least two d×d matrices, got {found}")
    matrices = [np.array(item.toarray() if hasattr(item, "toarray") else item) for item in returned]
    for k, matrix in enumerate(matrices):
        if matrix.shape != (d, d) or matrix.dtype.kind not in "biufc":
            raise ValueError(
                f"sample(rng, {d}) must return {d}×{d} matrices of numbers, but item {k} has shape {matrix.shape} and "
                f"type {matrix.dtype}; if it cannot make this size, pass sizes"
            )
        if not np.isfinite(matrix).all():
            raise ValueError(f"matrix {k} from sample(rng, {d}) holds NaN or infinity")
    if not 2 <= len(matrices) <= MAX_MATRICES or len(matrices) != (expected or len(matrices)):
        raise ValueError(
            f"sample must return {expected or f'2 to {MAX_MATRICES}'} matrices each time, got {len(matrices)}"
        )
    return matrices
