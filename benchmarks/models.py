"""The laws of wide networks, beside one sampled network: python benchmarks/models.py

It needs scikit-learn, for the handwritten digits.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from common import describe_machine, header, row, seconds
from sklearn.datasets import load_digits

import freeprob as fp
from freeprob import models

WIDTH = 1024
PERCENTILES = np.arange(1, 100) / 100
GRAM = fp.MarchenkoPastur(1)
RIDGE = 0.1
CASES = {
    "Jacobian, 100 ReLU layers, orthogonal": partial(models.jacobian, 100, "relu", "orthogonal"),
    "the same, Gaussian": partial(models.jacobian, 100, "relu", "gaussian"),
    "Jacobian, 100 tanh layers, orthogonal": partial(models.jacobian, 100, "tanh", "orthogonal"),
    "the same, Gaussian ": partial(models.jacobian, 100, "tanh", "gaussian"),
    "the same, in Xavier's setting": partial(models.jacobian, 100, "tanh", "gaussian", weight_variance=1),
    "100 residual ReLU layers": partial(models.resnet, 100, "relu"),
    "100 residual tanh layers": partial(models.resnet, 100, "tanh"),
    "their limit, beside 256 layers": partial(models.resnet, math.inf, "tanh"),
    "Fisher information, 10 tanh layers": partial(models.fisher, 10, "tanh"),
    "NNGP, 3 ReLU layers": partial(models.nngp, GRAM, [WIDTH] * 3, "relu", n=WIDTH),
    "NTK, 3 ReLU layers": partial(models.ntk, GRAM, [WIDTH] * 3, "relu", n=WIDTH),
    "NTK, 10 tanh layers": partial(models.ntk, GRAM, [WIDTH] * 10, "tanh", n=WIDTH),
}


def one_network(model: fp.Model, d: int) -> float:
    """The better of two runs, so that compilation does not count."""
    return seconds(partial(fp.simulate, model, d, trials=1, progress=False), 2)


def percentiles() -> None:
    header("model", "percentiles, s", "one network, s", "speed-up")
    for name, build in CASES.items():
        ours = seconds(lambda build=build: build().prediction.ppf(PERCENTILES), 2)
        sampled = one_network(build(), WIDTH)
        row(name.strip(), ours, sampled, sampled / ours)


def digits(n: int) -> np.ndarray:
    first = load_digits().data[:n]
    return first - first.mean(axis=0)


def dimension(build: Callable[[], fp.Model], n: int) -> float:
    return n * fp.effective_dimension(build().prediction, 1, 0, RIDGE)


def accuracy(n: int = 500) -> None:
    header("kernel", "depth", "predicted", "32 networks", "error", "the published formula")
    rows = digits(n)
    gram = fp.Discrete.from_data(rows.T / np.linalg.norm(rows, axis=1))
    for kernel in (models.nngp, models.ntk):
        for depth in (1, 3):
            build = partial(kernel, rows, [1000] * depth, "relu")
            values = fp.simulate(build(), n, trials=32, progress=False).eigenvalues
            sampled = (values / (values + RIDGE)).sum(axis=1).mean()
            ours = dimension(build, n)
            published = dimension(partial(kernel, gram, [1000] * depth, "relu", n=n), n)
            error = f"{ours / sampled - 1:.1%}"
            row(kernel.__name__.upper(), depth, f"{ours:.1f}", f"{sampled:.1f}", error, f"{published:.1f}")


def growth() -> None:
    header("digits", "NTK's effective dimension, s", "÷ the row above", "one network, s")
    last = None
    for n in (200, 400, 800, 1600):
        build = partial(models.ntk, digits(n), [1000] * 3, "relu")
        ours = seconds(partial(dimension, build, n), 2)
        row(n, ours, ours / last if last else "–", one_network(build(), n))
        last = ours
    law = models.ntk(digits(500), [1000] * 3, "relu").prediction
    print(f"\nIts density at 100 points, for 500 digits: {seconds(lambda: law.pdf(np.geomspace(1, 20, 100))):.3g} s")


if __name__ == "__main__":
    describe_machine(device=True)
    percentiles()
    accuracy()
    growth()
