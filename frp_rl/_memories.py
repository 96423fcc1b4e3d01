"""Recurrent layers. `step` takes one time, and `sequence` all times on the first axis. A start clears the state."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax


class Linear(eqx.Module):
    weight: Array
    bias: Array

    def __init__(self, key: Array, inputs: int, outputs: int, gain: float = 1.0) -> None:
        self.weight, self.bias = gain * jax.random.orthogonal(key, inputs, m=outputs), jnp.zeros(outputs)

    def __call__(self, x: Array) -> Array:
        # XLA's matrix products on a CPU are much faster with two axes than with three.
        return (x.reshape(-1, x.shape[-1]) @ self.weight + self.bias).reshape(*x.shape[:-1], -1)


class GRU(eqx.Module):
    """The gated recurrent unit of Cho and others (2014), with the reset gate applied after the product."""

    input: Linear
    recurrent: Linear

    def __init__(self, key: Array, width: int) -> None:
        self.input, self.recurrent = (Linear(k, width, 3 * width, 3**0.5) for k in jax.random.split(key))

    def initial(self, count: int) -> Array:
        return jnp.zeros((count, len(self.input.weight)))

    def step(self, state: Array, x: Array, start: Array) -> tuple[Array, Array]:
        state = jnp.where(start[:, None], 0, state)
        state = _gate(state, self.input(x), self.recurrent(state))
        return state, state

    def sequence(self, state: Array, xs: Array, starts: Array) -> Array:
        return _gru_states(self.recurrent, state, self.input(xs), starts[..., None])


def _gate(state: Array, driven: Array, fed_back: Array) -> Array:
    (r, z, n), (hr, hz, hn) = jnp.split(driven, 3, axis=-1), jnp.split(fed_back, 3, axis=-1)
    candidate = jnp.tanh(n + jax.nn.sigmoid(r + hr) * hn)
    return candidate + jax.nn.sigmoid(z + hz) * (state - candidate)


def _times(weight: Array) -> Callable[[Array], Array]:
    """x ↦ x @ weight, for a loop. XLA would share a large weight's product among cores, which then mostly wait."""
    if weight.size < 2**17 or weight.shape[1] % 4:
        whole = lax.optimization_barrier(weight)  # or it is transposed at every step
        return lambda x: x @ whole
    blocks = lax.optimization_barrier(jnp.stack(jnp.split(weight, 4, axis=1)))
    return lambda x: (jnp.broadcast_to(x, (4, *x.shape)) @ blocks).swapaxes(0, 1).reshape(len(x), -1)


@jax.custom_vjp
def _gru_states(recurrent: Linear, state: Array, driven: Array, starts: Array) -> Array:
    """Its gradient is written out, so that the weight's is one large product and not a small one at each time."""
    return _gru_forward(recurrent, state, driven, starts)[0]


def _gru_forward(recurrent: Linear, state: Array, driven: Array, starts: Array) -> tuple[Array, Any]:
    forwards = _times(recurrent.weight)

    def advance(state: Array, inputs: tuple[Array, Array]) -> tuple[Array, Any]:
        before = jnp.where(inputs[1], 0, state)
        after = _gate(before, inputs[0], fed_back := forwards(before) + recurrent.bias)
        return after, (after, before, fed_back)

    states, befores, fed_back = lax.scan(advance, state, (driven, starts))[1]
    return states, (recurrent, befores, driven, fed_back, starts)


def _gru_backward(saved: Any, cotangents: Array) -> tuple[Any, ...]:
    recurrent, *history = saved
    backwards = _times(recurrent.weight.T)

    def retreat(carried: Array, inputs: tuple[Array, ...]) -> tuple[Array, Any]:
        cotangent, *arguments, start = inputs
        before, driven, fed_back = jax.vjp(_gate, *arguments)[1](carried + cotangent)
        return jnp.where(start, 0, before + backwards(fed_back)), (driven, fed_back)

    state, (driven, fed_back) = lax.scan(retreat, jnp.zeros_like(cotangents[0]), (cotangents, *history), reverse=True)
    return jax.vjp(lambda layer: layer(history[0]), recurrent)[1](fed_back)[0], state, driven, None


_gru_states.defvjp(_gru_forward, _gru_backward)


class _S5Block(eqx.Module):
    """u + Linear(g)·sigmoid(Linear(g)), for g = GELU(2 Re(Cx) + D·u). A state holds Re x, then Im x."""

    log_decay: Array
    frequency: Array
    log_step: Array
    b: Array
    c: Array
    d: Array
    value: Linear
    gate: Linear

    def __init__(self, key: Array, width: int, steps: tuple[float, float], frequencies: str) -> None:
        keys = jax.random.split(key, 6)
        self.frequency = _hippo_frequencies(width) if frequencies == "hippo" else jnp.zeros(width // 2)
        self.log_decay = jnp.full(width // 2, np.log(0.5))
        self.log_step = jax.random.uniform(keys[0], (width // 2,), minval=np.log(steps[0]), maxval=np.log(steps[1]))
        self.b = jax.random.normal(keys[1], (width, 2, width // 2)) / (2 * width) ** 0.5
        self.c, self.d = jax.random.normal(keys[2], (width, width)) / width, jax.random.normal(keys[3], (width,))
        self.value, self.gate = Linear(keys[4], width, width), Linear(keys[5], width, width)

    def discretised(self) -> tuple[Array, Array]:
        """By zero-order hold: the complex factor of a step, and the real matrix that takes u to the state."""
        rate = lax.complex(-jnp.exp(self.log_decay), self.frequency)
        exponent = rate * jnp.exp(self.log_step)
        b = jnp.expm1(exponent) / rate * lax.complex(self.b[:, 0], self.b[:, 1])
        return jnp.exp(exponent), jnp.concatenate([b.real, b.imag], axis=1)

    def output(self, states: Array, u: Array) -> Array:
        g = jax.nn.gelu(states @ (2 * self.c) + self.d * u)
        return u + self.value(g) * jax.nn.sigmoid(self.gate(g))


def _hippo_frequencies(width: int) -> Array:
    root = np.sqrt(np.arange(width) + 0.5)
    lower = np.tril(np.outer(root, root), -1)  # HiPPO-LegS has the normal part −1/2 + lowerᵀ − lower
    return jnp.asarray(np.linalg.eigvalsh(1j * (lower.T - lower))[width // 2 :])


class S5(eqx.Module):
    """Diagonal state-space blocks (Smith and others, 2023) whose states can be reset (Lu and others, 2023)."""

    blocks: list[_S5Block]

    def __init__(self, key: Array, width: int, layers: int, steps: tuple[float, float], frequencies: str) -> None:
        self.blocks = [_S5Block(k, width, steps, frequencies) for k in jax.random.split(key, layers)]

    def initial(self, count: int) -> Array:
        return jnp.zeros((count, len(self.blocks), len(self.blocks[0].d)))

    def step(self, state: Array, x: Array, start: Array) -> tuple[Array, Array]:
        states = []
        for k, block in enumerate(self.blocks):
            factor, b = block.discretised()
            states.append(_turn(factor, jnp.where(start[:, None], 0, state[:, k])) + x @ b)
            x = block.output(states[-1], x)
        return jnp.stack(states, axis=1), x

    def sequence(self, state: Array, xs: Array, starts: Array) -> Array:
        x = xs.reshape(-1, xs.shape[-1])
        for k, block in enumerate(self.blocks):
            factor, b = block.discretised()
            operands = factor, state[:, k], (x @ b).reshape(xs.shape), starts[..., None]
            x = block.output(lax.platform_dependent(*operands, cpu=_in_turn, default=_at_once).reshape(x.shape), x)
        return x.reshape(xs.shape)


def _turn(factor: Array, state: Array) -> Array:
    real, imaginary = jnp.split(state, 2, axis=-1)
    parts = factor.real * real - factor.imag * imaginary, factor.real * imaginary + factor.imag * real
    return jnp.concatenate(parts, axis=-1)


def _in_turn(factor: Array, state: Array, driven: Array, starts: Array) -> Array:
    def advance(state: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        state = _turn(factor, jnp.where(inputs[1], 0, state)) + inputs[0]
        return state, state

    return lax.scan(advance, state, (driven, starts))[1]


def _at_once(factor: Array, state: Array, driven: Array, starts: Array) -> Array:
    """The same in logarithmic depth, for an accelerator."""

    def compose(earlier: tuple[Array, Array], later: tuple[Array, Array]) -> tuple[Array, Array]:
        return later[0] * earlier[0], _turn(later[0], earlier[1]) + later[1]

    factors, sums = lax.associative_scan(compose, (jnp.where(starts, 0, factor), driven))
    return _turn(factors, state) + sums
