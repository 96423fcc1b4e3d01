"""Expressions whose spectra are known by another route. The tests and benchmarks/algebra.py share them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import freeprob as fp
from freeprob.algebra import Expression, gaussian, haar_unitary, hermitian, rotated


class Case(NamedTuple):
    expression: Expression
    span: tuple[float, float]  # a little wider than the support
    pdf: Callable | None  # without one, POISSON_MOMENTS are the reference


POISSON_MOMENTS = [2, 14, 120, 1182, 12586]


def semicircles(count):
    return [hermitian(fp.Semicircle()) for _ in range(count)]


def projection(trace):
    return fp.Discrete([0, 1], [1 - trace, trace])


def gram(y):
    return y @ y.H


def density_of_cubic(coefficients):
    """From a real cubic for G: inside the support it has one pair of complex roots, and outside it has none."""
    return np.vectorize(lambda x: np.roots(coefficients(x)).imag.max() / np.pi, otypes=[float])


def anticommutator_of_projections(first, second):
    """Where pqp has the eigenvalue t, pq + qp has the two t ± √t."""
    inner = fp.free_multiply(projection(first), projection(second))

    def pdf(x):
        root = np.sqrt(np.maximum(1 + 4 * x, 1e-300))
        halves = np.abs([root - 1, root + 1]) / 2
        return np.where(x > -0.25, (inner.pdf(halves**2) * 2 * halves / root).sum(axis=0), 0)

    return pdf


def signal_plus_noise(x, ratio=0.5):
    """G = E[1/(zw − 1 + c − t/w)] with w = 1 − cG and t in {0, 4} (Dozier and Silverstein), followed to the axis."""
    g = 1 / (x + 100j)
    for height in [*np.geomspace(100, 1e-12, 200), 0]:
        z = x + 1j * height
        for _ in range(4):
            w = 1 - ratio * g
            t = np.array([[0], [4]])
            below = z * w - 1 + ratio - t / w
            g = g - (g - (1 / below).mean(axis=0)) / (1 - (ratio * (z + t / w**2) / below**2).mean(axis=0))
    return -g.imag / np.pi


def line_cases():
    a, b = semicircles(2)
    p = hermitian(projection(0.7))
    q = hermitian(projection(0.6))
    golden = (1 + 5**0.5) / 2
    square = fp.MarchenkoPastur(1)
    signal = rotated(np.eye(2, 4) * [0, 2, 0, 0])
    c, e = (hermitian(fp.FreePoisson(1)) for _ in range(2))
    cubic = density_of_cubic(lambda x: [x, 1, -x, 1])
    return {
        "anticommutator": Case(a @ b + b @ a, (-3.5, 3.5), cubic),
        "commutator": Case(1j * (a @ b - b @ a), (-3.5, 3.5), cubic),
        "quadratic": Case(a @ b + b @ a + a**2, (-2.5, 7), fp.free_add(golden * square, -square / golden).pdf),
        "rational": Case(
            (a + 4).inv() @ b @ (a + 4).inv(),
            (-0.3, 0.3),
            fp.free_multiply(fp.Semicircle(), (fp.Semicircle() + 4) ** -2).pdf,
        ),
        "projections": Case(p @ q + q @ p, (-0.4, 2.1), anticommutator_of_projections(0.7, 0.6)),
        "free Poisson": Case(c @ e + e @ c, (-1.2, 15), None),
        "three unitaries": Case(
            gram(haar_unitary() + haar_unitary() + haar_unitary()), (-0.2, 8.5), (fp.KestenMcKay(3) ** 2).pdf
        ),
        "signal plus noise": Case(gram(signal + gaussian(1, 2)), (-0.2, 10), signal_plus_noise),
        "two rectangles": Case(
            gram(gaussian(1, 2) @ gaussian(2, 4)),
            (-0.2, 4),
            fp.free_multiply(fp.MarchenkoPastur(0.5), fp.MarchenkoPastur(0.25)).pdf,
        ),
    }


def points_of(case, count=1000):
    """They are off the round numbers, at which edges and atoms lie."""
    return np.linspace(*case.span, count) + 1e-4 * 2**0.5


def density_error(found, expected):
    """Relative where the density exceeds 1."""
    return float((np.abs(found - expected) / np.maximum(expected, 1)).max())


class PlaneCase(NamedTuple):
    expression: Expression
    inside: Callable
    pdf: Callable  # times π, inside


def bernoulli_plus_circular(z):
    root = np.sqrt(1 + 16 * z.real**2)
    middle = (1 + root) / 2
    return 1 - 1 / middle + 8 * z.real**2 / root / middle**2


def plane_cases():
    a, b = semicircles(2)
    return {
        "circular plus Bernoulli": PlaneCase(
            gaussian() + hermitian([-1, 1]), lambda z: abs(z**2 - 1) ** 2 < abs(z) ** 2 + 1, bernoulli_plus_circular
        ),
        "elliptic": PlaneCase(
            0.75**0.5 * a + 0.5j * b, lambda z: np.hypot(z.real / 1.5, z.imag / 0.5) < 1, lambda z: 4 / 3
        ),
        "two unitaries": PlaneCase(
            haar_unitary() + haar_unitary(), lambda z: abs(z) < 2**0.5, lambda z: 4 / (4 - abs(z) ** 2) ** 2
        ),
        "two Ginibres": PlaneCase(gaussian() @ gaussian(), lambda z: abs(z) < 1, lambda z: 1 / abs(z) / 2),
        "three Ginibres": PlaneCase(
            gaussian() @ gaussian() @ gaussian(), lambda z: abs(z) < 1, lambda z: abs(z) ** (-4 / 3) / 3
        ),
    }
