"""From a sample to its population, beside other estimators: python benchmarks/inference.py [PART ...]

The parts are accuracy, spikes, digits and speed. This script needs scikit-learn and non-linear-shrinkage, which is
Ledoit and Wolf's analytical shrinkage. It exits with 1 if a target is missed.
"""

import sys
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from common import describe_machine, header, row, seconds
from nonlinshrink import shrink_cov
from scipy import stats
from scipy.linalg import toeplitz
from sklearn.covariance import ledoit_wolf
from sklearn.datasets import load_digits

from freeprob import infer

P = 200
SIZES = 600, 200, 100
DRAWS = 20
SPIKE_DRAWS = 500
SHARES = 1 / 3, 1 / 2, 2 / 3  # of the dimensions, which a ridge keeps
METHODS = "freeprob", "sample", "Ledoit–Wolf", "analytical"
SCORES = "Wasserstein", "Frobenius", "minimum variance", "dimension"


def autoregression(p: int, correlation: float) -> np.ndarray:
    return np.linalg.eigvalsh(toeplitz(correlation ** np.arange(p)))


def three_levels(p: int) -> np.ndarray:
    return np.repeat([1.0, 3, 10], [p // 5, 2 * p // 5, 2 * p // 5])


def designs() -> dict[str, np.ndarray]:
    """The method's constants were chosen on the first five, and on others that are not here."""
    levels = (np.arange(P) + 0.5) / P
    return {
        "identity": np.ones(P),
        "1, 3 and 10": three_levels(P),
        "Toeplitz 0.7": autoregression(P, 0.7),
        "1/i": 1 / np.arange(1, P + 1),
        "spikes 4, 8 and 20": np.append(np.ones(P - 3), [4, 8, 20]),
        "held out: moving average 0.4": 1 + 0.8 * np.cos(np.pi * levels),
        "held out: ten blocks at 0.3": np.repeat([0.7, 6.7], [P - 10, 10]),
        "held out: 1/√i": np.arange(1, P + 1) ** -0.5,
        "held out: gamma of shape 2": stats.gamma(2).ppf(levels),
        "held out: a tenth at 0.05": np.repeat([0.05, 1], [P // 10, P - P // 10]),
    }


def dimension(values: np.ndarray, ridges: np.ndarray) -> np.ndarray:
    return np.sum(values / (values + ridges[:, None]), axis=1)


def ridges_keeping(values: np.ndarray, dimensions: np.ndarray) -> np.ndarray:
    ridges = values.mean() * np.geomspace(1e3, 1e-3, 2000)
    return np.interp(dimensions, dimension(values, ridges), ridges)


def estimates(samples: np.ndarray, ridges: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray] | None]:
    """Each method's eigenvalues, covariance and effective dimensions, or None where it fails."""
    fit = infer.population(samples, centre=False)
    yield fit.eigenvalues[::-1], fit.covariance, fit.effective_dimension(ridges)
    for peer in (
        lambda: samples.T @ samples / len(samples),
        lambda: ledoit_wolf(samples, assume_centered=True)[0],
        lambda: shrink_cov(samples, k=0),
    ):
        try:
            covariance = peer()
        except ValueError:
            yield None
        else:
            values = np.linalg.eigvalsh(covariance)
            yield values, covariance, dimension(values, ridges)


def scores(truth: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """A row for each method. The oracle keeps the sample's eigenvectors, and knows the variance along each."""
    n = len(samples)
    values, vectors = np.linalg.eigh(samples.T @ samples / n)
    variances = truth @ vectors**2
    if n < P:
        variances[: P - n] = variances[: P - n].mean()
    oracle = vectors * variances @ vectors.T

    def frobenius(covariance: np.ndarray) -> float:
        return np.sum((covariance - np.diag(truth)) ** 2)

    def portfolio_variance(covariance: np.ndarray) -> float:
        inverse = np.linalg.pinv(covariance, hermitian=True)
        return truth @ np.sum(inverse**2, axis=1) / np.trace(inverse) ** 2

    ridges = ridges_keeping(truth, min(n, P) * np.array(SHARES))
    table = np.full((len(METHODS), len(SCORES)), np.nan)
    for line, estimate in zip(table, estimates(samples, ridges), strict=True):
        if estimate:
            eigenvalues, covariance, dimensions = estimate
            line[0] = np.abs(eigenvalues - truth).mean() / truth.mean()
            line[1] = (frobenius(covariance) - frobenius(oracle)) / np.sum((values - variances) ** 2)
            line[2] = portfolio_variance(covariance) / portfolio_variance(oracle) - 1
            line[3] = np.abs(dimensions / dimension(truth, ridges) - 1).mean()
    return table


def accuracy() -> bool:
    header("design", "n", *SCORES, "where a peer wins")
    means = []
    for seed, ((name, truth), n) in enumerate(product(designs().items(), SIZES)):
        truth = np.sort(truth)
        draws = np.random.default_rng(seed).normal(size=(DRAWS, n, P)) * np.sqrt(truth)
        mean = np.nanmean([scores(truth, samples) for samples in draws], axis=0)
        best = np.nanargmin(mean, axis=0)
        wins = [f"{SCORES[k]}: {METHODS[peer]} {mean[peer, k]:.3g}" for k, peer in enumerate(best) if peer]
        row(name, n, *mean[0], "; ".join(wins))
        means.append(mean)
    logs = np.log(means)
    parts = {
        "all": logs,
        "held out": logs[len(logs) // 2 :],
        "n ≠ p": logs[np.resize(np.array(SIZES) != P, len(logs))],
    }
    header("geometric mean", "method", *SCORES)
    for part, chosen in parts.items():
        for method, line in zip(METHODS, np.exp(chosen.mean(axis=0)), strict=True):
            row(part, method, *line)
    ours, *peers = np.exp(logs.mean(axis=0))
    return ours[0] <= 0.055 and all(ours[1:3] < np.min(peers, axis=0)[1:3]) and ours[3] <= 0.02


def spike_rates(draw: Callable[[], np.ndarray]) -> np.ndarray:
    """The shares of draws with a spike, with one and no warning, and with a warning from either function."""
    outcomes = []
    for _ in range(SPIKE_DRAWS):
        samples = draw()
        found = infer.spikes(samples)
        warned = bool(found.warnings or infer.population(samples).warnings)
        outcomes.append((found.count > 0, found.count > 0 and not found.warnings, warned))
    return np.mean(outcomes, axis=0)


def spikes() -> bool:
    header("noise", "n", "a spike", "a spike and no warning", "a warning")
    rng = np.random.default_rng(0)
    colours = {"white": np.ones(P), "1, 3 and 10": three_levels(P), "Toeplitz 0.7": autoregression(P, 0.7)}
    colours["uniform on [0.8, 1.2]"] = np.linspace(0.8, 1.2, P)
    met = True
    for (name, variances), n in product(colours.items(), SIZES):
        rates = spike_rates(lambda n=n, variances=variances: rng.normal(size=(n, P)) * np.sqrt(variances))
        row(name, n, *rates)
        met &= rates[0] <= (0.02 if name == "white" else 0.05) and rates[2] <= 0.1
    for degrees, n in product((5, 8), SIZES):
        rates = spike_rates(lambda n=n, degrees=degrees: rng.standard_t(degrees, size=(n, P)))
        row(f"Student entries, {degrees} degrees", n, *rates)
        met &= rates[1] <= 0.05
    rates = spike_rates(lambda: rng.normal(size=(400, 400)) * np.sqrt(np.append(3, np.ones(399))))
    row("white, with a spike of 3 at p = 400", 400, *rates)
    return met and rates[0] >= 0.9


def digits() -> bool:
    """The handwritten digits are Alpaydin and Kaynak's (CC BY 4.0), as scikit-learn ships them."""
    data = load_digits().data
    truth = np.linalg.eigvalsh(np.cov(data.T))
    ridges = ridges_keeping(truth, truth.size * np.array(SHARES))
    rng = np.random.default_rng(0)
    results = []
    for _ in range(200):
        subset = rng.choice(data, 120, replace=False)
        peers = (dimension(np.linalg.eigvalsh(matrix), ridges) for matrix in (np.cov(subset.T), ledoit_wolf(subset)[0]))
        results.append([infer.population(subset).effective_dimension(ridges), *peers])
    errors = np.array(results) / dimension(truth, ridges) - 1
    header("from 120 digits to all", "error", *(f"keeping {share:.2f}" for share in SHARES))
    for method, bias, size in zip(METHODS, errors.mean(axis=0), np.abs(errors).mean(axis=0), strict=False):
        row(method, "of the mean", *bias)
        row(method, "mean absolute", *size)
    return np.abs(errors[:, 0]).mean(axis=0).max() <= 0.03


def speed() -> bool:
    header("p = 1,500", "n", "eigh, s", "the rest of a fit ÷ eigh", "Wasserstein")
    rng = np.random.default_rng(0)
    spectra = {"1, 3 and 10": three_levels(1500), "1/i": 1 / np.arange(1500, 0, -1)}
    worst = 0.0
    for (name, truth), n in product(spectra.items(), (4500, 1500)):
        samples = rng.normal(size=(n, truth.size)) * np.sqrt(truth)
        gram = samples.T @ samples
        decomposition = seconds(lambda gram=gram: np.linalg.eigh(gram), 3)
        ratio = seconds(lambda samples=samples: infer.population(samples).covariance, 3) / decomposition - 1
        error = np.abs(infer.population(samples).eigenvalues[::-1] - truth).mean() / truth.mean()
        row(name, n, decomposition, ratio, error)
        worst = max(worst, ratio)

    header("large input", "s", "peak memory ÷ the samples'", "Wasserstein")
    truth = three_levels(10_000)
    samples = rng.standard_normal((5000, truth.size), np.float32) * np.sqrt(truth, dtype=np.float32)
    values = np.linalg.eigvalsh((samples @ samples.T).astype(float) / 5000)

    def from_values() -> infer.Population:
        return infer.population(eigenvalues=values, n=5000, p=truth.size)

    error = np.abs(from_values().eigenvalues[::-1] - truth).mean() / truth.mean()
    row("eigenvalues, p = 10,000", seconds(from_values), "", error)
    wide = rng.normal(size=(500, 50_000))
    tracemalloc.start()
    error = np.abs(infer.population(wide).eigenvalues - 1).mean()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    row("500 samples of 50,000 features", seconds(lambda: infer.population(wide)), peak / wide.nbytes, error)
    return worst <= 5


if __name__ == "__main__":
    describe_machine()
    warnings.simplefilter("ignore", infer.FitWarning)
    parts = {part.__name__: part for part in (accuracy, spikes, digits, speed)}
    missed = [name for name in sys.argv[1:] or parts if not parts[name]()]
    print(f"\nMissed: {', '.join(missed)}" if missed else "\nEvery target is met.")
    sys.exit(int(bool(missed)))
