"""A statistical test of asymptotic freeness, on a user's own matrices."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from freeprob._checks import Array, count, positive, single
from freeprob._progress import progress_bar
from freeprob._verification.alternating import alternating_words, centred_moments, standardised, stored_matrices
from freeprob._verification.verdict import checked_level, judge, schedule

SIZES = (16, 36, 64, 144, 324)  # even squares suit samplers that build blocks or Kronecker products
MAX_MATRICES = 26
MAX_TOLERANCE = 0.3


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
    memory: float = 2**31,
    progress: bool = True,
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

    >>> import freeprob as fp, numpy as np
    >>> fp.freeness_test(lambda rng, d: rng.normal(size=(2, d, d))).passed
    True
    >>> fp.freeness_test(lambda rng, d: [np.diag(rng.random(d)), np.diag(rng.random(d))]).witness
    'a b a b'
    """
    if not callable(sample):
        raise TypeError(f"sample must be a function of (rng, d) that returns matrices, got {type(sample).__name__}")
    seed, level, memory = count("seed", seed, 0), checked_level(level), single("memory", positive("memory", memory))
    sizes, counts = schedule(SIZES[0], sizes, trials)
    first = _draw(sample, np.random.default_rng(seed), sizes[0])
    hermitian = np.array([np.abs(matrix - matrix.conj().T).max() < 1e-4 for matrix in first])
    words = alternating_words(hermitian, degree)
    if (need := 16 * sizes[-1] ** 2 * stored_matrices(words)) > memory:
        raise ValueError(f"d = {sizes[-1]:,} needs {need:.3g} bytes, over memory = {memory:.3g}; lower sizes or degree")

    means, spreads = np.empty((2, len(sizes), 2, len(words)))
    with (
        progress_bar("Sampling", float(counts @ np.power(sizes, 2.5)), progress) as advance,
        threadpool_limits(1 if sizes[-1] <= 512 else None, "blas"),  # on a busy machine, threads cost 30 times over
    ):
        for row, (d, draws) in enumerate(zip(sizes, counts, strict=True)):
            rng, (mean, squares) = np.random.default_rng([seed, d]), np.zeros((2, 2, len(words)))
            for seen in range(1, draws + 1):
                moments = centred_moments(_draw(sample, rng, d, len(first)), words)
                change = np.stack([moments.real, moments.imag]) - mean
                mean, squares = mean + change / seen, squares + change**2 * (1 - 1 / seen)
                advance(d**2.5)
            means[row], spreads[row] = mean, np.sqrt(squares / (draws - 1))
    parts = 2 if np.abs(means[:, 1]).max() > 1e-12 else 1
    return _conclude(words, sizes, counts, means[:, :parts], spreads[:, :parts], level)


def _conclude(
    words: list[tuple[str, ...]], sizes: list[int], counts: Array, means: Array, spreads: Array, level: float
) -> FreenessVerdict:
    d, stderrs = np.reshape(sizes, (-1, 1, 1)), spreads / np.sqrt(counts)[:, None, None]
    # Whatever is fixed in the matrices keeps the ±1/d of a single draw, and no spread reveals it.
    fit = judge("", {}, np.zeros(means.shape[1:]), sizes, counts, means, stderrs, 1.5 / d, level)
    if fit.passed and fit.tolerance.max() > MAX_TOLERANCE:
        raise ValueError(
            f"sizes {sizes} are inconclusive: a moment as large as {fit.tolerance.max():.2g} would pass, where 1 is "
            "total dependence; use four or more sizes that span a factor of 8 and reach at least 100, or more trials"
        )
    excess = np.max(np.abs(fit.extrapolated) / fit.tolerance, axis=0)
    failing = sorted(np.flatnonzero(excess > 1), key=lambda k: (len("".join(words[k])), -excess[k]))[:1]
    typical = np.sqrt((means[..., failing] ** 2 if failing else means**2 + spreads**2).mean(axis=(1, 2)))
    decay = -np.polyfit(np.log(sizes), np.log(typical), 1)[0] if typical.min() > 1e-12 else np.inf
    names = [" ".join(word) for word in words]
    limits = dict(zip(names, np.dot([1, 1j][: means.shape[1]], fit.extrapolated).tolist(), strict=True))
    witness, tolerance = names[failing[0]] if failing else None, float(fit.tolerance.max())
    return FreenessVerdict(fit.passed, fit.pvalue, level, witness, float(decay), limits, tolerance, tuple(sizes))


def _draw(sample: Callable[..., Any], rng: np.random.Generator, d: int, expected: int | None = None) -> list[Array]:
    returned = sample(rng, d)
    if getattr(returned, "shape", None) == (d, d) or not hasattr(returned, "__iter__") or isinstance(returned, dict):
        found = "a single matrix" if hasattr(returned, "shape") else type(returned).__name__
        raise ValueError(f"sample must return a list of at least two d×d matrices, got {found}")
    matrices = [np.asarray(item.toarray() if hasattr(item, "toarray") else item) for item in returned]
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
    return list(map(standardised, matrices))
