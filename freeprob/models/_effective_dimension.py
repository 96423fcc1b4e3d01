"""Theorem 5.1: the effective dimension of a kernel under free random projection."""

import math
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from freeprob._measures.convert import LawLike, checked_spectrum
from freeprob._measures.law import Law
from freeprob._measures.named import FreePoisson
from freeprob._montecarlo.experiment import Experiment
from freeprob._montecarlo.jobs import MAX_COUNT, Footprint, Job, Rows
from freeprob._montecarlo.model import Model, built_in
from freeprob._shared.checks import Array, broadcast, choice, positive, require, whole
from freeprob._shared.roots import EPS, solve_increasing
from freeprob.ensembles import Ensemble, _as_ensemble
from freeprob.models._rounding import exact_size, gaussian_columns, quantiles, realised

if TYPE_CHECKING:
    import jax

    from freeprob._matrices.decompositions import Bidiagonal
    from freeprob._matrices.routes import Route
    from freeprob._montecarlo.devices import Batch

EXAMPLE = {"nu": FreePoisson(1), "n": 2, "ell": 8, "gamma": 0.01}
PRECISIONS = ("float64", "float32")
_OTHER_WORK = 6  # the data, the power and the decomposition cost about as much as this many generators
_RIDGES_AT_ONCE = 16


class Kernel(NamedTuple):
    """The theorem's arguments. The arrays share one shape."""

    law: Law
    n: Array
    ell: Array
    gamma: Array
    c: Array


def checked(nu: LawLike, n: ArrayLike, ell: ArrayLike, gamma: ArrayLike, c: ArrayLike) -> Kernel:
    arrays = broadcast(n=whole("n", n), ell=whole("ell", ell), gamma=positive("gamma", gamma), c=positive("c", c))
    kernel = Kernel(checked_spectrum(nu, "nu"), *arrays)
    locations, masses = kernel.law.atoms()
    rank = 1 - masses[locations <= 100 * EPS * kernel.law.support()[1]].sum()  # an eigensolver's zeros may be positive
    reason = f"at least 1 − nu({{0}}) = {rank:.12g}, since c = p/d and the rank is at most p"
    require("c", kernel.c, kernel.c >= rank - 1e-12, reason)
    return kernel


# The prediction


class Solution(NamedTuple):
    kappa: Array  # the effective ridge
    share: Array  # the limit y of d_eff/d


def solved(kernel: Kernel) -> Solution:
    law, n, ell, gamma, c = kernel
    kappa, share = (values.reshape(gamma.shape) for values in _solve(law, n.ravel(), ell.ravel(), gamma.ravel()))
    require("c", c, share <= c * (1 + 1e-9), "at least d_eff/d, since c = p/d and the rank is at most p")
    return Solution(kappa=kappa, share=share)


@np.errstate(all="ignore")
def _solve(law: Law, n: Array, ell: Array, gamma: Array) -> tuple[Array, Array]:
    """κ and y(κ), from an equation that increases in log κ with a slope of at least 1."""
    log_gamma, mixing = np.log(gamma), 1 - 1 / n

    def equation(log_kappa: Array, which: Array) -> tuple[Array, Array]:
        kappa, power = np.exp(log_kappa), ell[which]
        sums = law._resolvent(-kappa)
        share, rest = -sums.h, -kappa * sums.g  # y and 1 − y, each free of cancellation
        growth = np.log1p(mixing[which] * share / rest)
        decline = -kappa * sums.dh * mixing[which] / rest / (rest + mixing[which] * share)
        return log_kappa - log_gamma[which] - power * growth, 1 + power * decline

    # By Jensen's inequality y/(1 − y) ≤ mean/κ, so that log(κ/γ) ≤ reach/κ.
    reach = ell * mixing * law.mean()
    high = np.minimum(log_gamma + reach / gamma, np.maximum(log_gamma + 1, np.log(reach)))
    log_kappa = solve_increasing(equation, log_gamma, high, high)
    kappa = np.where(log_kappa > log_gamma, np.maximum(np.exp(log_kappa), gamma), gamma)
    return kappa, np.minimum(-law._resolvent(-kappa).h, 1)


# The experiment


def effective_dimension(
    nu: LawLike,
    n: ArrayLike,
    ell: ArrayLike,
    gamma: ArrayLike,
    c: ArrayLike = 1,
    ensemble: Ensemble | str = "orthogonal",
) -> Model:
    """Theorem 5.1, against Tr[K(K + γ)⁻¹]/(c·d) on d×d matrices, for K = XᵀBᵀBX and B = ((U₁ + … + Uₙ)/√n)ˡ.

    The prediction is `freeprob.effective_dimension`, whose arguments these are. X is Gaussian for `FreePoisson` and
    `MarchenkoPastur`. For any other law, XXᵀ has its d mid-quantiles as eigenvalues. The law fixes p, and c only
    divides the result.

    Args:
        ensemble: The law of the Uᵢ. The prediction stays that for Haar matrices, so a verdict tells whether your own
            generators can stand in for them. Unless they are Haar, X is turned at random, to be free from them.

    >>> import freeprob as fp
    >>> model = fp.models.effective_dimension(fp.FreePoisson(1), n=2, ell=8, gamma=0.01)
    >>> round(model.prediction, 2), round(fp.simulate(model, d=64).mean, 2)
    (0.54, 0.53)
    """
    kernel = checked(nu, n, ell, gamma, c)
    name = f"{'d_eff/d' if np.all(kernel.c == 1) else 'd_eff/p'} for {kernel.law!r}"
    return built_in(name, experiment(kernel, _as_ensemble(ensemble)))


def experiment(kernel: Kernel, ensemble: Ensemble, precision: str = "float64") -> Experiment:
    law, n, ell, gamma, c = kernel
    real = np.dtype(choice("precision", precision, PRECISIONS))
    whole("n", n, 1, MAX_COUNT)

    def footprint(d: int) -> Footprint:
        column = d * ensemble._dtype(d, real).itemsize
        trial = column * (10 * d + 5 * (gaussian_columns(law, d) or d)) + 128 * (gamma.size + 4 * d)
        return Footprint(trial=trial, matrix=6 * column * d)

    def jobs(d: int) -> list[Job]:
        realised(law, d)  # refuses a size at which the data round away
        pairs = sorted(set(zip(n.ravel().tolist(), ell.ravel().tolist(), strict=True)))
        data = _data_for(law, d, real)
        generators = ensemble._untraced()
        return [_job(kernel, generators, data, *pair) for pair in pairs]

    def remedy() -> str:
        exact = exact_size(law, 2**12)
        return f"pass multiples of {exact} as sizes" if exact else "pass larger sizes"

    return Experiment(
        jobs=jobs,
        footprint=footprint,
        shape=gamma.shape,
        parameters={"n": n, "ell": ell} | ({} if np.all(c == 1) else {"c": c}) | {"gamma": gamma},
        limit=lambda: solved(kernel).share / c,
        rounded=lambda d: _share(kernel, realised(law, d)) / c,
        least_sizes=lambda sizes: _least_sizes(kernel),
        effort=lambda least: np.maximum(64 // (n + _OTHER_WORK), 1),  # few generators make a trial cheap, and noisy
        doubts=lambda seen: np.array([_transient(kernel, d) for d in seen.d.ravel().tolist()]) / c,
        remedy=remedy,
    )


def _share(kernel: Kernel, law: Law, factor: float = 1) -> Array:
    """The limit of d_eff/d for another law, at a multiple of each ridge."""
    return solved(kernel._replace(law=law, gamma=kernel.gamma * factor, c=np.ones(kernel.c.shape))).share


def _transient(kernel: Kernel, d: int) -> Array:
    """Until the ridge hides several eigenvalues, the mean is not yet a power series in 1/d. This is the excess."""
    law = realised(kernel.law, d)
    share = _share(kernel, law)
    hidden = np.maximum(1 - law.cdf(0) - share, 0)  # ∫ γ/(t + γ) over t > 0
    slope = (_share(kernel, law, 0.999) - share) / 0.001
    return np.maximum(hidden - slope, 0) * np.exp(-d * hidden) / 2  # the difference is ∫ γ²/(t + γ)²


def _least_sizes(kernel: Kernel) -> list[int]:
    """Enough for a rank of 4 and a small ell/d, and free of rounding if that is cheap."""
    law, n, ell, _, _ = kernel
    least = max(16, round(4 / max(1 - law.cdf(0), 1e-9)), 2 * int(np.where(n > 1, ell, 1).max()))
    candidates = [least] + [least << k for k in range(1, 6) if least << k <= 512]
    steps = [exact_size(law, max(64, min(2 * size, 512))) or 1 for size in candidates]
    return [step * math.ceil(size / step) for size, step in zip(candidates, steps, strict=True)]


class _Data(NamedTuple):
    """X, in a unit that keeps its squares near 1."""

    d: int
    columns: int | None  # of a Gaussian X
    scales: Array  # its entries' standard deviation, or else the singular values
    unit: float  # of the squares


def _data_for(law: Law, d: int, real: np.dtype) -> _Data:
    unit = law.support()[1]
    squares = np.full(1, law.jump / d) if isinstance(law, FreePoisson) else quantiles(law, d)
    return _Data(d=d, columns=gaussian_columns(law, d), scales=np.sqrt(squares / unit).astype(real), unit=unit)


def _job(kernel: Kernel, ensemble: Ensemble, data: _Data, n: int, ell: int) -> Job:
    chosen = (kernel.n == n) & (kernel.ell == ell)
    gamma = kernel.gamma[chosen]
    real = data.scales.dtype
    # The numbers are traced, so that all n, ell and gamma share the costly code.
    trial = {"n": np.array(n), "ell": np.array(ell), "scales": data.scales, "d": data.d, "columns": data.columns}
    sums = {
        "ridges": gamma / data.unit,
        "divisors": data.d * kernel.c[chosen],
        "blur": np.array(ell * float(np.finfo(real).eps) ** 2),
    }

    def draw(batch: "Batch") -> Rows:
        return batch.map(_sums, *batch.map(_trial, ensemble=ensemble, block=batch.matrices, **trial), **sums)

    def unresolved(spoilt: Array) -> str:
        remedy = "use float64" if real == np.float32 else "raise gamma or lower ell"
        return (
            f"precision {real} cannot resolve gamma = {gamma[spoilt].max():g} at ell = {ell}: rounding in the largest "
            f"singular values of BX swamps those near √gamma; {remedy}"
        )

    return Job(d=data.d, draw=draw, where=chosen, matrices=n, cost=n + _OTHER_WORK, unresolved=unresolved)


# The trial, in JAX


def _trial(
    key: "jax.Array",
    *,
    route: "Route",
    n: "jax.Array",
    ell: "jax.Array",
    scales: "jax.Array",
    d: int,
    columns: int | None,
    ensemble: Ensemble,
    block: int,
) -> tuple["Bidiagonal", "jax.Array"]:
    """BX in bidiagonal form, which is NaN after an overflow, and whether the generators were finite."""
    import jax
    import jax.numpy as jnp

    from freeprob._matrices.decompositions import bidiagonal_form
    from freeprob._matrices.products import power_times, sum_of_draws
    from freeprob._matrices.random import gaussian, haar

    generator_key, data_key = jax.random.split(key)
    real = scales.dtype
    dtype = ensemble._dtype(d, real)
    generators = partial(ensemble._many, d=d, real=real, route=route)
    mixer = sum_of_draws(generators, generator_key, n, block, jnp.zeros((d, d), dtype)) / jnp.sqrt(n).astype(real)
    if columns:
        data = gaussian(data_key, (d, columns), real) * scales
    elif ensemble._is_invariant():
        data = jnp.diag(scales)
    else:  # a diagonal matrix is not free from permutations, but a rotated one is
        data = haar(data_key[None], d, real, route)[0] * scales
    projected = power_times(mixer, ell, data.astype(dtype))
    finite = jnp.isfinite(projected)  # LAPACK must not see an overflow
    form = bidiagonal_form(jnp.where(finite, projected, 0), route)
    return jax.tree.map(lambda entries: jnp.where(finite.all(), entries, jnp.nan), form), jnp.isfinite(mixer).all()


def _sums(
    key: "jax.Array",
    form: "Bidiagonal",
    sound: "jax.Array",
    *,
    route: "Route",
    ridges: "jax.Array",
    divisors: "jax.Array",
    blur: "jax.Array",
) -> Rows:
    """Σ σ²/(σ² + γ) over a divisor for each γ, and how far rounding may have biased it.

    Rounding adds noise of about ε·σ_max to BX. Its first-order effect has mean zero and shows in the standard error.
    What biases the mean is that it moves each σ² by up to its square, which is `blur` times the largest σ².
    """
    import jax
    import jax.numpy as jnp

    from freeprob._matrices.decompositions import ridge_sums

    def from_singular_values(form: "Bidiagonal") -> tuple[jax.Array, jax.Array]:
        squares = form.diagonal**2
        noise = blur * squares[0]
        variants = jnp.stack([squares, squares + noise, jnp.maximum(squares - noise, 0)])

        def at(ridge: jax.Array) -> tuple[jax.Array, jax.Array]:
            exact, most, least = 1 / (1 + ridge / variants)
            return exact.sum(), (most - least).sum()

        return jax.lax.map(at, ridges, batch_size=_RIDGES_AT_ONCE)

    def from_entries(form: "Bidiagonal") -> tuple[jax.Array, jax.Array]:
        shown, hidden = ridge_sums(form, ridges)
        noise = blur * (form.diagonal.max() + form.above.max()) ** 2
        return shown, 2 * noise * hidden / ridges  # a term's slope in σ² is below 1/(σ² + γ)

    wide = jax.tree.map(lambda entries: entries.astype(ridges.dtype), form)
    total, rounding = route(wide, cpu=from_singular_values, default=from_entries)
    # An overflow shows in `rounding`. A NaN among the values is the generators' fault.
    values = jnp.where(sound, jnp.nan_to_num(total) / divisors, jnp.nan)
    return Rows(values=values, rounding=rounding / divisors)
