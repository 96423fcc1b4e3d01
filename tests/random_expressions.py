"""Seeded random expressions, and a judge that shares nothing with the solver. benchmarks/algebra.py runs 300."""

from functools import reduce
from operator import add, matmul

import numpy as np

import freeprob as fp
from freeprob import algebra

LAWS = [
    fp.Semicircle(),
    fp.FreePoisson(2),
    fp.MarchenkoPastur(2),
    fp.Uniform(-1, 2),
    fp.Discrete([-1, 1]),
    fp.Discrete([0, 1], [3, 7]),
    fp.Discrete([-1, 0.5, 2], [1, 2, 1]),
]
COEFFICIENTS = [1, 1, -1, 2, 0.5, 1j]
MOST_DEGREE = 4
ROWS = 240  # at which every atom of these laws has a whole multiplicity
KOLMOGOROV = 0.025  # six eigenvalues
MOMENT_TOLERANCE = 1e-8


def pick(rng, options):
    return options[rng.integers(len(options))]


def factors_of_a_variable(rng):
    """Square factors, each with its degree."""
    match pick(rng, ["hermitian"] * 4 + ["unitary", "square", "rectangle", "rectangle"]):
        case "hermitian":
            a = algebra.hermitian(pick(rng, LAWS))
            return [(a, 1)] * 6 + [((a + 3).inv(), 1)]
        case "unitary":
            u = algebra.haar_unitary()
            return [(u, 1), (u.H, 1)] * 3 + [((u + 2).inv(), 1)]
        case "square":
            x = algebra.gaussian()
            return [(x, 1), (x.H, 1)]
    shape = pick(rng, [(2, 4), (4, 2), (4, 6)])
    y = pick(rng, [algebra.gaussian(*shape), algebra.rotated(np.eye(*shape) * np.arange(1, shape[1] + 1) / 2)])
    return [(y @ y.H, 2)] * 6 + [((y @ y.H + 1).inv(), 2)]


def random_word(rng, variables, degree):
    word = []
    while degree > 0:
        factor, cost = pick(rng, pick(rng, variables))
        if cost <= degree or not word:
            word.append(factor)
        degree -= cost
    return reduce(matmul, word)


def random_expression(seed):
    """Hermitian, and of degree 4 at most: a sum with its adjoint, or a Gram matrix, which may have a rectangle."""
    rng = np.random.default_rng(seed)
    kind = pick(rng, ["sum", "sum", "gram", "rectangular gram"])
    count = rng.integers(1, 3) if kind == "rectangular gram" else pick(rng, [1, 2, 2, 2, 3, 3])
    variables = [factors_of_a_variable(rng) for _ in range(count)]
    most = {"sum": MOST_DEGREE, "gram": MOST_DEGREE // 2, "rectangular gram": 1}[kind]
    degrees = rng.integers(1, most + 1, size=rng.integers(1, 4))
    p = reduce(add, (pick(rng, COEFFICIENTS) * random_word(rng, variables, degree) for degree in degrees))
    if kind == "sum":
        return p + p.H
    if kind == "rectangular gram":
        p = algebra.gaussian(*pick(rng, [(1, 2), (2, 1)])) @ p
    return p @ p.H


def kolmogorov(law, values):
    """Between the sorted values, so that rounding cannot put an atom's eigenvalues on its wrong side."""
    values = np.sort(values)
    slack = 1e-9 * max(np.abs(values).max(), 1)
    x = np.append(values - slack, values + slack)
    return float(np.abs(law.cdf(x) - np.searchsorted(values, x) / values.size).max())


def faults(expression, law):
    found = []
    eigenvalues = [np.linalg.eigvalsh(expression.sample(ROWS, seed=seed)) for seed in range(3)]
    if (distance := kolmogorov(law, np.ravel(eigenvalues))) > KOLMOGOROV:
        found.append(f"the Kolmogorov distance is {distance:.3f}")
    if ".inv()" not in repr(expression):
        size = max(expression.moment(2) ** 0.5, 1e-3)
        for order in range(1, 7):  # the solver's own check ends at 4
            exact = expression.moment(order)
            if abs(law.moment(order) - exact) > MOMENT_TOLERANCE * max(abs(exact), size**order):
                found.append(f"moment {order} is {law.moment(order)}, not {exact}")
    return found
