"""The trials of Theorem 5.1, in JAX. Each step is compiled on its own, and n, ell and gamma are traced."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from freeprob._matrices.decompositions import Bidiagonal, Tridiagonal, bidiagonal_form, gram_form, gram_sum, ridge_sums
from freeprob._matrices.products import power_times, sum_of_draws
from freeprob._matrices.random import gaussian, haar
from freeprob._matrices.routes import Route, each, matmul, on_any, on_cpu
from freeprob._montecarlo.devices import Batch
from freeprob._montecarlo.jobs import Rows
from freeprob.ensembles import Ensemble

_RIDGES_AT_ONCE = 16
_DATA_PLACE = 2**32 - 1  # among a trial's keys. Generators take the places from 0
# A Gram matrix blurs each σ² by ε·σ²_max, and σ²_max is about e·(ell + 1) in the data's unit. So above this ridge, in
# that unit and over ell + 1, d_eff keeps ten digits.
_LEAST_GRAM_RIDGE = 1e-6


class Control(NamedTuple):
    """The traces of W and W², for W = AAᴴ: their exact means, and for each a weight at every ridge."""

    means: np.ndarray
    weights: np.ndarray


class Setting(NamedTuple):
    """Of one pair (n, ell) at one size. Squares are in a unit in which those of X are at most about 1."""

    ensemble: Ensemble
    n: int
    ell: int
    d: int
    columns: int | None  # of a Gaussian X
    scales: np.ndarray  # its entries' standard deviation, or else the singular values of X
    ridges: np.ndarray
    divisors: np.ndarray
    control: Control


def independent(setting: Setting, batch: Batch) -> Rows:
    """Each trial draws its own generators. These are the seeded numbers of `simulate_effective_dimension`."""
    found = batch.map(_whole_trial, n=np.array(_drawn(setting)), block=batch.matrices, **_projection(setting))
    return _exact_rows(setting, batch, found)


def grouped(setting: Setting, batch: Batch) -> Rows:
    """A group of trials shares its generators under different signs, and a term of mean 0 is taken off each.

    That keeps the mean of a trial, and not its distribution. So a trial that a user builds on stays plain.
    """
    if batch.route is on_any:
        return independent(setting, batch)
    data_keys = batch.key_words(batch.numbers, _DATA_PLACE)
    by_gram = batch.route is on_cpu and _gram_suffices(setting)
    found, traces = batch.apply(
        _finish_trials,
        data_keys,
        _mixers(setting, batch),
        decompose=_by_gram if by_gram else _exactly,
        **_projection(setting),
    )
    rows = Rows(gram_sum(found, setting.ridges) / setting.divisors) if by_gram else _exact_rows(setting, batch, found)
    control = (np.asarray(traces) - setting.control.means) @ setting.control.weights
    return rows._replace(values=np.asarray(rows.values) - control / setting.divisors)


def _drawn(setting: Setting) -> int:
    return setting.n if setting.ell else 1


def _gram_suffices(setting: Setting) -> bool:
    """The bound on σ_max needs free generators and ell ≤ d. Without randomness, ten digits would be too few."""
    ensemble, n, ell, d, _, _, ridges, _, _ = setting
    return ensemble._theory().invariant and n > 1 and 0 < ell <= d and ridges.min() >= _LEAST_GRAM_RIDGE * (ell + 1)


def _projection(setting: Setting) -> dict:
    return {
        "ell": np.array(setting.ell),
        "scales": setting.scales,
        "d": setting.d,
        "columns": setting.columns,
        "ensemble": setting.ensemble,
    }


class _Decomposed(NamedTuple):
    form: Bidiagonal  # of BX. It is NaN after an overflow
    sound: Array  # whether the generators were finite


def _whole_trial(
    key: Array,
    *,
    route: Route,
    n: Array,
    block: int,
    ell: Array,
    scales: Array,
    d: int,
    columns: int | None,
    ensemble: Ensemble,
) -> _Decomposed:
    generator_key, data_key = jax.random.split(key)
    real = scales.dtype
    generators = partial(ensemble._many, d=d, real=real, route=route)
    total = sum_of_draws(generators, generator_key, n, block, jnp.zeros((d, d), ensemble._dtype(d, real)))
    return _exactly(total / jnp.sqrt(n).astype(real), ell, _data(data_key, scales, d, columns, ensemble, route), route)


def _mixers(setting: Setting, batch: Batch) -> Array:
    """A = (±U₁ ± … ± Uₙ)/√n for each trial. A group's members take their signs from rows of a Hadamard matrix."""
    n = _drawn(setting)
    block = len(batch.numbers)
    real = setting.scales.dtype
    groups, members = np.divmod(batch.numbers.astype(np.int64)[:, None], batch.group)
    totals: Any = np.zeros((block, setting.d, setting.d), setting.ensemble._dtype(setting.d, real))
    for start in range(groups[0, 0] * n, (groups[-1, 0] + 1) * n, block):
        owners, places = np.divmod(start + np.arange(block), n)
        signs = np.where(groups == owners, (-1.0) ** np.bitwise_count(members & places), 0)
        keys = batch.key_words(owners, places)
        totals = batch.apply(_add_draws, totals, (signs / n**0.5).astype(real), keys, ensemble=setting.ensemble)
        jax.block_until_ready(totals)  # or the queue of waiting steps would outgrow the budget
    return totals


def _add_draws(totals: Array, weights: Array, key_words: Array, *, route: Route, ensemble: Ensemble) -> Array:
    generators = ensemble._many(_keys(key_words), totals.shape[1], weights.dtype, route)
    return totals + matmul(weights, generators.reshape(len(generators), -1)).reshape(totals.shape)


def _keys(words: Array) -> Array:
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def _finish_trials(
    key_words: Array,
    mixers: Array,
    *,
    route: Route,
    decompose: Callable[..., tuple],
    ell: Array,
    scales: Array,
    d: int,
    columns: int | None,
    ensemble: Ensemble,
) -> tuple:
    def finish(inputs: tuple[Array, Array]) -> tuple:
        data_key, mixer = inputs
        squares = matmul(mixer, mixer.conj().T)
        traces = jnp.stack([jnp.trace(squares).real, jnp.vdot(squares, squares, precision="highest").real])
        return decompose(mixer, ell, _data(data_key, scales, d, columns, ensemble, route), route), traces

    return each(route, finish, (_keys(key_words), mixers))


def _data(key: Array, scales: Array, d: int, columns: int | None, ensemble: Ensemble, route: Route) -> Array:
    if columns:
        return gaussian(key, (d, columns), scales.dtype) * scales
    if ensemble._theory().invariant:
        return jnp.diag(scales)
    return haar(key[None], d, scales.dtype, route)[0] * scales  # a diagonal X need not be free from the generators


def _by_gram(mixer: Array, ell: Array, data: Array, route: Route) -> Tridiagonal:
    return gram_form(power_times(mixer, ell, data.astype(mixer.dtype)))


def _exactly(mixer: Array, ell: Array, data: Array, route: Route) -> _Decomposed:
    data = data.astype(mixer.dtype)
    projected = jnp.where(ell > 0, power_times(mixer, ell, data), data)
    finite = jnp.isfinite(projected)  # LAPACK must not see an overflow
    form = bidiagonal_form(jnp.where(finite, projected, 0), route)
    return _Decomposed(
        form=jax.tree.map(lambda entries: jnp.where(finite.all(), entries, jnp.nan), form),
        sound=jnp.isfinite(mixer).all(),
    )


def _exact_rows(setting: Setting, batch: Batch, found: _Decomposed) -> Rows:
    blur = np.array(max(setting.ell, 1) * float(np.finfo(setting.scales.dtype).eps) ** 2)
    return batch.map(_exact_sums, *found, ridges=setting.ridges, divisors=setting.divisors, blur=blur)


def _exact_sums(
    key: Array,
    form: Bidiagonal,
    sound: Array,
    *,
    route: Route,
    ridges: Array,
    divisors: Array,
    blur: Array,
) -> Rows:
    """Σ σ²/(σ² + γ) over a divisor for each γ, and how far rounding may have biased it.

    Rounding adds noise of about ε·σ_max to BX. Its first-order effect has mean zero and shows in the standard error.
    What biases the mean is that it moves each σ² by up to its square, which is `blur` times the largest σ².
    """

    def from_singular_values(form: Bidiagonal) -> tuple[Array, Array]:
        squares = form.diagonal**2
        noise = blur * squares[0]
        variants = jnp.stack([squares, squares + noise, jnp.maximum(squares - noise, 0)])

        def at(ridge: Array) -> tuple[Array, Array]:
            exact, most, least = 1 / (1 + ridge / variants)
            return exact.sum(), (most - least).sum()

        return lax.map(at, ridges, batch_size=_RIDGES_AT_ONCE)

    def from_entries(form: Bidiagonal) -> tuple[Array, Array]:
        shown, hidden = ridge_sums(form, ridges)
        noise = blur * (form.diagonal.max() + form.above.max()) ** 2
        return shown, 2 * noise * hidden / ridges  # a term's slope in σ² is below 1/(σ² + γ)

    wide = jax.tree.map(lambda entries: entries.astype(ridges.dtype), form)
    total, rounding = route(wide, cpu=from_singular_values, default=from_entries)
    # An overflow shows in `rounding`. A NaN among the values is the generators' fault.
    values = jnp.where(sound, jnp.nan_to_num(total) / divisors, jnp.nan)
    return Rows(values=values, rounding=rounding / divisors)
