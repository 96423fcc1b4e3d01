"""Real softmax attention, and the Jacobians of real networks."""

from concurrent.futures import Executor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from freeprob._checks import Array, count
from freeprob._models.activations import NAMED, Activation
from freeprob._models.attention import attention_law
from freeprob._models.jacobian import Network, network
from freeprob._simulation.convolution import collect_spectra
from freeprob._simulation.ensembles import batch_map, gaussian, matmul, sample
from freeprob._simulation.runner import DEFAULT_MEMORY, Draw


def simulate_attention(
    beta: float,
    ratio: float = 1,
    *,
    d: int,
    trials: int = 1,
    seed: int = 0,
    memory: float = DEFAULT_MEMORY,
    progress: bool = True,
    executor: Executor | None = None,
) -> Array:
    """The values that `attention_law` describes, from softmax matrices on d tokens, sorted in a row for each trial.

    The keywords are those of `simulate_effective_dimension`.

    >>> simulate_attention(0.5, d=200, trials=4).mean().round(1).item()  # exp(β²) − 1 = 0.28
    0.3
    """
    attention_law(beta, ratio)
    draw = attention_draw(beta, ratio, d := count("d", d))
    return collect_spectra(draw, d, max(1, 1 / ratio) ** 0.5, trials, seed, memory, progress, executor)


def attention_draw(beta: float, ratio: float, d: int) -> Draw:
    if not (keys := round(d / ratio)):
        raise ValueError(f"d = {d} tokens at ratio = {ratio:g} leave the keys no coordinates; use a larger d")
    return partial(_attention, beta=float(beta), tokens=d, k=keys)


@partial(jax.jit, static_argnames=("tokens", "k"))
def _attention(key: jax.Array, numbers: Array, beta: Any, tokens: int, k: int) -> jax.Array:
    def trial(number: jax.Array) -> jax.Array:
        queries, keys = gaussian(jax.random.fold_in(key, number), (2 * tokens * k,), float).reshape(2, tokens, k)
        centred = jax.nn.softmax(beta * matmul(queries, keys.T) / k**0.5) - 1 / tokens
        return jnp.maximum(jnp.linalg.eigvalsh(tokens * matmul(centred, centred.T)), 0)

    return batch_map(trial, numbers)


def simulate_jacobian(
    depth: int,
    activation: Activation = "relu",
    weights: str = "orthogonal",
    *,
    d: int,
    variance: float | None = None,
    weight_variance: float | None = None,
    bias_variance: float | None = None,
    trials: int = 1,
    seed: int = 0,
    memory: float = DEFAULT_MEMORY,
    progress: bool = True,
    executor: Executor | None = None,
) -> Array:
    """The values that `jacobian_law` describes, from `jax.jacfwd` of networks of width d, in a row for each trial.

    The other keywords are those of `simulate_effective_dimension`.

    >>> simulate_jacobian(3, "linear", "orthogonal", d=4).round(12)
    array([[1., 1., 1., 1.]])
    """
    net, d = network(depth, activation, weights, variance, weight_variance, bias_variance), count("d", d)
    net.law()  # refuses a scale that would overflow
    return collect_spectra(jacobian_draw(net, d), d, 1, trials, seed, memory, progress, executor)


def jacobian_draw(net: Network, d: int) -> Draw:
    function = NAMED[net.activation] if isinstance(net.activation, str) else net.activation
    scales = [value**0.5 for value in (net.variance, net.weight_variance, net.bias_variance)]
    return partial(_jacobian, depth=net.depth, scales=scales, d=d, function=function, weights=net.weights)


@partial(jax.jit, static_argnames=("d", "function", "weights"))
def _jacobian(key: jax.Array, numbers: Array, depth: Any, scales: Any, d: int, function: Any, weights: str) -> Any:
    def trial(number: jax.Array) -> jax.Array:
        input_key, layer_key = jax.random.split(jax.random.fold_in(key, number))

        def layer(index: jax.Array, h: jax.Array) -> jax.Array:
            keys = jax.random.split(jax.random.fold_in(layer_key, index))
            if weights == "gaussian":
                matrix = gaussian(keys[0], (d * d,), h.dtype).reshape(d, d) / d**0.5
            else:
                matrix = sample(keys[:1], d, "orthogonal", h.dtype)[0]
            return scales[1] * matmul(matrix, jax.vmap(function)(h)) + scales[2] * gaussian(keys[1], (d,), h.dtype)

        jacobian = jax.jacfwd(partial(lax.fori_loop, 0, depth, layer))(scales[0] * gaussian(input_key, (d,), float))
        return jnp.linalg.svd(jacobian, compute_uv=False)[::-1] ** 2

    return batch_map(trial, numbers)
