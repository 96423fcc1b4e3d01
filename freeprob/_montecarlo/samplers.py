"""A user's sampler as an experiment, with checks on all that it returns."""

import reprlib
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from freeprob._measures.law import Law
from freeprob._montecarlo.experiment import Experiment, Observed, usual_effort
from freeprob._montecarlo.jobs import Footprint, Job, Seeded, numpy_hardware
from freeprob._montecarlo.model import BuiltInSampler, Model, Sampler
from freeprob._montecarlo.runner import mistake, require_finite, require_shape
from freeprob._shared.checks import Array, dense, described

# Common ratios of the multiples of these sizes are whole. A sampler that rounds adds an error that is no series in 1/d.
_LEAST_SIZE_FOR_LAWS = 60
_LEAST_SIZE_FOR_NUMBERS = 20  # a number may be noisy, and small sizes afford it more trials
_MOST_EFFORT = 16  # which keeps a verdict on eigenvalues to a few seconds
_ASSUMED_MATRICES = 12  # of d×d float64. NumPy cannot tell what a function will allocate
_ROUNDING_ERRORS = 100  # of the largest entry, which a matrix may have beside its share of asymmetry
_UNSEEN_EVENTS = 2  # as large as the largest seen, which so few trials may well have missed


def experiment_of(model: Model) -> Experiment:
    if not isinstance(model, Model):
        raise TypeError(
            "expected a Model(prediction, sample), or one from freeprob.models or an expression's model(), got "
            + reprlib.repr(model)
        )
    sample = model.sample
    if isinstance(sample, BuiltInSampler):
        return sample.experiment
    shape = None if isinstance(model.prediction, Law) else np.shape(model.prediction)
    least = _LEAST_SIZE_FOR_LAWS if shape is None else _LEAST_SIZE_FOR_NUMBERS
    experiment = Experiment(
        jobs=lambda d: [Job(d=d, draw=partial(_draw, sample, Reader(d, shape)), hardware=numpy_hardware)],
        footprint=lambda d: Footprint(trial=_ASSUMED_MATRICES * 8 * d * d),
        shape=shape,
        parameters=_indices(shape),
        least_sizes=lambda sizes: [least],
        effort=lambda least: min(usual_effort(least), _MOST_EFFORT),
        retries=2,  # we cannot know how noisy it is
        doubts=lambda seen: 0.0 if shape is None else _rare_events(seen),
    )
    if not isinstance(sample, Sampler):
        return experiment
    from freeprob._montecarlo import traced

    sample = replace(sample)  # so that it is traced anew: a variable that it reads may have changed since the last call
    return replace(
        experiment,
        jobs=lambda d: [Job(d=d, draw=partial(traced.draw, sample, Reader(d, shape)))],
        footprint=partial(traced.footprint, sample),
    )


def _rare_events(seen: Observed) -> Array:
    """A standard error misses events that no trial showed. A size that showed none borrows their size from the rest."""
    reach = np.where(seen.reach > 0, seen.reach, seen.reach.max(axis=0))
    return _UNSEEN_EVENTS * reach / seen.trials


def _indices(shape: tuple[int, ...] | None) -> dict[str, Array]:
    if not shape:
        return {}
    names = ["index"] if len(shape) == 1 else [f"axis {k}" for k in range(len(shape))]
    return dict(zip(names, np.indices(shape), strict=True))


def generator(trials: Seeded, number: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(trials.entropy, spawn_key=(number,)))


def _draw(sample: Any, reader: "Reader", trials: Seeded) -> Array:
    rows: list[Array] = []
    for number in trials.numbers:
        try:
            result = sample(generator(trials, number), reader.d)
        except Exception as error:
            advice = ". If it takes a JAX key, wrap it in Sampler" if "PRNG" in str(error) else ""
            raise mistake(reader.d, number, f"raised {described(error)}{advice}") from error
        rows.extend(reader.read(_as_array(reader.d, number, result)[None], [number]))
        require_shape(reader.d, number, rows[-1].shape, trials.numbers[0], rows[0].shape)
    return np.array(rows)


def _as_array(d: int, number: int, result: Any) -> Array:
    if np.ma.is_masked(result):
        raise mistake(d, number, "returned masked entries; drop or fill them")
    result = dense("the sampler's matrix", result)
    try:
        array = np.array(result)  # a copy, since the sampler may write its next result into the same array
    except Exception as error:
        raise mistake(d, number, f"returned {reprlib.repr(result)}, which is not one array") from error
    if array.dtype.kind not in "biufc":
        raise mistake(d, number, f"returned {reprlib.repr(result)}, and not numbers")
    return array.astype(working_type(array.dtype), copy=False)


def working_type(dtype: np.dtype) -> np.dtype:
    """Single precision is kept, since it says how much is rounding, and so are booleans, which say what may happen."""
    if dtype in (np.bool_, np.float32, np.complex64):
        return dtype
    return np.dtype(complex if dtype.kind == "c" else float)


@dataclass(frozen=True)
class Reader:
    """Turns what trials return into rows of numbers in a `shape`, or without one into rows of eigenvalues."""

    d: int
    shape: tuple[int, ...] | None

    def takes_matrices(self, results: Any) -> bool:
        return self.shape is None and results.ndim == 3 and results.shape[1] == results.shape[2] > 0

    def read(self, results: Array, numbers: Any) -> Array:
        self._require_form(results, numbers[0])
        require_finite(self.d, numbers, results)
        if self.shape is not None:
            return results
        results = results.astype(float) if results.dtype == bool else results
        if self.takes_matrices(results):
            self.require_hermitian(is_hermitian(results), numbers)
            return np.linalg.eigvalsh(results)  # NumPy solves in double precision, and rounds to the input's
        real = _is_rounding(results.imag, results - results.mean(axis=1, keepdims=True), results, axis=1)
        if not real.all():
            raise mistake(self.d, numbers[real.argmin()], "returned complex eigenvalues, but a law is on the real line")
        return results.real

    def require_hermitian(self, hermitian: Array, numbers: Any) -> None:
        if not hermitian.all():
            raise mistake(
                self.d,
                numbers[hermitian.argmin()],
                "returned a matrix that is not Hermitian; return a @ a.conj().T for its squared singular values, "
                "(a + a.conj().T) / 2 if the cause is rounding, or its eigenvalues if they are real",
            )

    def _require_form(self, results: Array, number: int) -> None:
        shape = results.shape[1:]
        if self.shape is None and not (self.takes_matrices(results) or (len(shape) == 1 and shape[0])):
            raise mistake(self.d, number, f"returned shape {shape}, but a law needs 1-D eigenvalues or a square matrix")
        if self.shape is not None and shape != self.shape:
            spectral = self.d in shape and len(self.shape) == 1
            advice = "; for a law with these eigenvalues, predict Discrete(values)" if spectral else ""
            raise mistake(self.d, number, f"returned shape {shape}, but the prediction has shape {self.shape}{advice}")


def is_hermitian(matrices: Any) -> Any:
    """Along the last two axes, in NumPy or JAX."""
    xp = matrices.__array_namespace__()
    size = matrices.shape[-1]
    means = xp.linalg.trace(matrices)[..., None, None] / size
    centred = matrices - means * xp.eye(size, dtype=matrices.dtype)
    return _is_rounding(matrices - matrices.conj().mT, centred, matrices, axis=(-2, -1))


def _is_rounding(flaw: Any, centred: Any, whole: Any, axis: Any) -> Any:
    """A flaw may reach half of the digits, as after an ill-conditioned solve."""
    eps = np.finfo(whole.dtype).eps
    rounding = _ROUNDING_ERRORS * eps * abs(whole).max(axis=axis)
    return abs(flaw).max(axis=axis) <= eps**0.5 * abs(centred).max(axis=axis) + rounding
