"""An activation φ by name or as a function: its values and slopes in NumPy, and its form in JAX for the trials."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any, Literal

import numpy as np
from scipy.special import erf, erfc, expit, ndtr

from freeprob._measures.discrete import Discrete, PointMass
from freeprob._measures.law import Law
from freeprob._shared.checks import Array, choice, described, elementwise
from freeprob._shared.roots import EPS

Function = Callable[[Any], Any]
Activation = (
    Literal["linear", "relu", "leaky-relu", "hard-tanh", "tanh", "erf", "gelu", "silu", "elu", "selu"]
    | str
    | Function
    | tuple[Function, Function]
)
_LEAK = 0.01
_SELU_SCALE = 1.0507009873554805
_SELU_ALPHA = 1.6732632423543772
_JAX_POINTS = 4096  # in each call, so that it is compiled once
_IMAGINARY_STEP = 1e-100  # Im φ(x + ih)/h is φ′(x) to rounding, with no difference taken
_CHECK_POINTS = np.linspace(-3, 3, 14) + 0.0123  # off the round numbers at which kinks lie
_CHECK_STEP = 1e-6
_CHECK_TOLERANCE = 1e-5


@dataclass(frozen=True, kw_only=True, eq=False)
class Nonlinearity:
    name: str
    function: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    traced: Function  # of one number, in JAX
    steps: Callable[[float], Law] | None = None  # if it is piecewise linear, the law of φ′² at a variance
    scale_free: bool = False  # whether φ(cx) = c·φ(x) for c > 0, so that the variance does not matter
    exact_tails: bool = True  # whether small slopes keep their digits. Those of 1 − tanh² do not

    @np.errstate(all="ignore")
    def values(self, x: Array) -> Array:
        return _require_finite("", x, self.function(x.ravel()).reshape(x.shape))

    @np.errstate(all="ignore")
    def slopes(self, x: Array) -> Array:
        return _require_finite("'s slope", x, self.slope(x.ravel()).reshape(x.shape))


def _require_finite(part: str, x: Array, values: Array) -> Array:
    if not np.isfinite(values).all():
        raise ValueError(f"the activation{part} is not finite at {x[~np.isfinite(values)][0]:.6g}")
    return values


def normal_density(x: Array) -> Array:
    return np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


def _from_jax(path: str, **options: Any) -> Function:
    """JAX's own function, imported when a trial first calls it."""
    return lambda x: resolve_name(path)(x, **options)


def _hard_tanh_steps(q: float) -> Law:
    edge = (2 * q) ** -0.5
    return Discrete([0, 1], [erfc(edge), erf(edge)]) if erfc(edge) > EPS else PointMass(1)


def _exponential_unit(name: str, scale: float, alpha: float) -> Nonlinearity:
    return Nonlinearity(
        name=name,
        function=lambda x: scale * np.where(x > 0, x, alpha * np.expm1(x)),
        slope=lambda x: scale * np.where(x > 0, 1, alpha * np.exp(x)),
        traced=_from_jax(f"jax.nn:{name}"),
    )


def _rectifier(name: str, leak: float, traced: Function) -> Nonlinearity:
    return Nonlinearity(
        name=name,
        function=lambda x: np.where(x > 0, x, leak * x),
        slope=lambda x: np.where(x > 0, 1.0, leak),
        traced=traced,
        steps=lambda q: Discrete([leak**2, 1], [1, 1]),
        scale_free=True,
    )


_NAMED = (
    _rectifier("linear", 1, _from_jax("jax.numpy:positive")),
    _rectifier("relu", 0, _from_jax("jax.nn:relu")),
    _rectifier("leaky-relu", _LEAK, _from_jax("jax.nn:leaky_relu", negative_slope=_LEAK)),
    Nonlinearity(
        name="hard-tanh",
        function=lambda x: x.clip(-1, 1),
        slope=lambda x: 1.0 * (np.abs(x) < 1),
        traced=_from_jax("jax.nn:hard_tanh"),
        steps=_hard_tanh_steps,
    ),
    Nonlinearity(name="tanh", function=np.tanh, slope=lambda x: np.cosh(x) ** -2, traced=_from_jax("jax.nn:tanh")),
    Nonlinearity(
        name="erf", function=erf, slope=lambda x: np.exp(-x * x) * 2 / np.pi**0.5, traced=_from_jax("jax.lax:erf")
    ),
    Nonlinearity(
        name="gelu",
        function=lambda x: x * ndtr(x),
        slope=lambda x: ndtr(x) + x * normal_density(x),
        traced=_from_jax("jax.nn:gelu", approximate=False),
    ),
    Nonlinearity(
        name="silu",
        function=lambda x: x * expit(x),
        slope=lambda x: expit(x) * (1 + x * expit(-x)),
        traced=_from_jax("jax.nn:silu"),
    ),
    _exponential_unit("elu", 1, 1),
    _exponential_unit("selu", _SELU_SCALE, _SELU_ALPHA),
)
NAMED = {named.name: named for named in _NAMED}


def checked_activation(activation: Activation) -> Nonlinearity:
    if isinstance(activation, tuple | list) and len(activation) == 2:
        return _in_numpy(activation[0], partial(elementwise, "the activation's derivative", activation[1]))
    if not callable(activation):
        return NAMED[choice("activation, unless it is a function,", str(activation).lower().replace("_", "-"), NAMED)]
    import jax

    try:
        return _in_jax(activation)
    except jax.errors.JAXTypeError:  # it wanted real numbers, and got JAX's stand-ins
        return _in_numpy(activation, partial(_complex_step, activation))
    except TypeError as error:
        raise TypeError(f"activation must map a number to a number in JAX: {described(error)}") from None


def _name_of(function: Function) -> str:
    return getattr(function, "__name__", "custom")


def _in_jax(function: Function) -> Nonlinearity:
    import jax

    def on_arrays(scalar: Function) -> Callable[[Array], Array]:
        compiled = jax.jit(jax.vmap(lambda x: 1.0 * scalar(x)))

        def call(x: Array) -> Array:
            blocks = np.resize(x, (-(-x.size // _JAX_POINTS), _JAX_POINTS))
            with jax.enable_x64(True):
                return np.concatenate([np.asarray(compiled(block), float) for block in blocks])[: x.size]

        return call

    slope = on_arrays(jax.grad(lambda x: 1.0 * function(x)))
    slope(_CHECK_POINTS)
    return Nonlinearity(
        name=_name_of(function), function=on_arrays(function), slope=slope, traced=function, exact_tails=False
    )


def _complex_step(function: Function, x: Array) -> Array:
    try:
        return np.imag(function(x + 1j * _IMAGINARY_STEP)) / _IMAGINARY_STEP
    except (TypeError, ValueError):
        raise TypeError(
            "the activation runs neither in JAX nor on complex arrays, so its slope is unknown; give it with its "
            "derivative, as activation=(function, derivative)"
        ) from None


def _in_numpy(function: Function, slope: Callable[[Array], Array]) -> Nonlinearity:
    values = partial(elementwise, "the activation", function)
    found = Nonlinearity(
        name=_name_of(function),
        function=values,
        slope=slope,
        traced=partial(_on_host, values, slope),
        exact_tails=False,
    )
    after, before = found.values(_CHECK_POINTS + np.array([[_CHECK_STEP], [-_CHECK_STEP]]))
    differences = (after - before) / (2 * _CHECK_STEP)
    slopes = found.slopes(_CHECK_POINTS)
    worst = np.abs(slopes - differences).argmax()
    if abs(slopes - differences)[worst] > _CHECK_TOLERANCE * np.abs([differences, after]).max():
        raise ValueError(
            f"the activation has the slope {differences[worst]:.6g} at {_CHECK_POINTS[worst]:.6g}, but its derivative "
            f"came to {slopes[worst]:.6g}; write it in JAX, or in float64 as activation=(function, derivative)"
        )
    return found


def _on_host(values: Function, slope: Function, x: Any) -> Any:
    """A NumPy function inside a trial. The numbers travel as bytes, since JAX's own threads may not use float64."""
    import jax

    def called(function: Function, x: Any) -> Any:
        def on_bytes(raw: Any) -> Array:
            with np.errstate(all="ignore"):
                return function(np.ravel(raw).view(x.dtype)).astype(x.dtype).view(np.uint8).reshape(raw.shape)

        raw = jax.lax.bitcast_convert_type(x, np.uint8)
        result = jax.pure_callback(on_bytes, raw, raw, vmap_method="expand_dims")
        return jax.lax.bitcast_convert_type(result, x.dtype)

    wrapped = jax.custom_jvp(partial(called, values))
    wrapped.defjvps(lambda tangent, _, x: tangent * called(slope, x))
    return wrapped(x)


def _tanh_density(q: float, t: Array) -> Array:
    """Of t = sech⁴ x, for x of variance q. Laws that earlier releases pickled call it."""
    tanh = np.sqrt((1 - t) / (1 + np.sqrt(t)))
    x = np.log1p(tanh) - np.log(t) / 4
    return np.exp(-x * x / (2 * q)) / np.sqrt(8 * np.pi * q) / (t * tanh)
