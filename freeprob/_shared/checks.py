"""Arguments in and results out: conversion to arrays, with errors that name the argument."""

import math
import reprlib
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
MAX_ENTRIES = 2**28  # of a matrix that we read or make dense: 2 GiB of float64


def numbers(name: str, value: Any, *, allow_complex: bool = False, allow_nan: bool = False) -> Array:
    """The value as a float64 array, or complex128 where that is allowed and given."""
    kind = "numbers" if allow_complex else "real numbers"
    try:
        array = np.asarray(value)
        if value is None or array.dtype.kind in "mM" or (array.dtype.kind == "c" and not allow_complex):
            raise TypeError
        array = array.astype(complex if array.dtype.kind == "c" else float, copy=False)
    except (TypeError, ValueError, OverflowError):
        raise TypeError(f"{name} must hold {kind}, got {reprlib.repr(value)}") from None
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; drop or fill them first")
    if not allow_nan:
        require(name, array, ~np.isnan(array), "a number")
    return array


def require_fits(name: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_ENTRIES:
        raise ValueError(f"{name} has the shape {shape}, which is over the limit of {MAX_ENTRIES:,} numbers")


def dense(name: str, matrix: Any) -> Any:
    """A SciPy sparse matrix as an array. Anything else is left as it is."""
    if not hasattr(matrix, "toarray"):
        return matrix
    require_fits(name, matrix.shape)
    return matrix.toarray()


def require(name: str, array: Array, valid: Any, requirement: str) -> None:
    """Raise ValueError with the first entry that is not valid."""
    if not np.all(valid):
        culprit = np.broadcast_to(array, np.shape(valid))[~np.asarray(valid)].flat[0].item()
        raise ValueError(f"{name} must be {requirement}, got {culprit:.15g}")


def finite(name: str, value: Any, *, allow_complex: bool = False) -> Array:
    array = numbers(name, value, allow_complex=allow_complex)
    require(name, array, np.isfinite(array), "finite")
    return array


def positive(name: str, value: Any) -> Array:
    array = finite(name, value)
    require(name, array, array > 0, "positive")
    return array


def whole(name: str, value: Any, least: int = 1, most: int = 2**53 - 1) -> Array:
    array = finite(name, value)
    require(name, array, (array >= least) & (array % 1 == 0), f"a whole number of at least {least}")
    require(name, array, array <= most, f"at most {most:,}")
    return array.astype(np.int64)


def single(name: str, array: Array) -> Any:
    if array.ndim:
        raise TypeError(f"{name} must be a single number, got an array of shape {array.shape}")
    return array.item()


def count(name: str, value: Any, least: int = 1, most: int = 2**53 - 1) -> int:
    return single(name, whole(name, value, least, most))


def choice(name: str, value: str, options: Collection[str]) -> str:
    if value not in options:
        raise ValueError(f"{name} must be one of {', '.join(options)}, got {value!r}")
    return value


def broadcast(**arrays: Array) -> tuple[Array, ...]:
    try:
        return tuple(np.broadcast_arrays(*arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise ValueError(f"shapes do not broadcast: {shapes}; for a grid, make one a column") from None


def unwrap(array: Any) -> Any:
    """A Python scalar for a 0-d array, so that a scalar in gives a scalar out."""
    array = np.asarray(array)
    return array if array.ndim else array.item()


def frozen(array: Any) -> Array:
    copy = np.array(array)
    copy.flags.writeable = False
    return copy


def described(error: BaseException) -> str:
    """An error of the user's code in a few words. The rest is in the traceback of the cause."""
    first_line = str(error).strip().partition("\n")[0].rstrip(".")
    return f"{type(error).__name__}: {first_line}".removesuffix(": ")


def elementwise(name: str, function: Any, x: Array) -> Array:
    """A user's function at each entry of a 1-D x. It may be written for arrays, or for one number at a time."""

    def at(point: Any) -> Any:
        try:
            return function(point)
        except ZeroDivisionError:
            return np.inf

    if not callable(function):
        raise TypeError(f"{name} must be callable, got {type(function).__name__}")
    if x.size == 1:  # older NumPy would pass it off as a number, with a warning
        return elementwise(name, function, x.repeat(2))[:1]
    try:
        values = np.broadcast_to(function(x.copy()), x.shape)
    except (TypeError, ValueError):
        values = np.array([at(point) for point in x])
    if values.shape != x.shape:
        raise ValueError(f"{name} must give one number for each point, got an array of shape {values.shape[1:]}")
    if np.iscomplexobj(values) and not np.iscomplexobj(x):
        raise TypeError(f"{name} must be real, got complex values")
    return values.astype(x.dtype)
