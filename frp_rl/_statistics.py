"""Means over seeds, their intervals, and how tables write them."""

from typing import Any

import numpy as np
from scipy import stats

LEVEL = 0.95
POWER = 0.8


def mean_and_error(values: Any) -> tuple[Any, Any]:
    """Over the first axis. What too few values cannot give is None."""
    values = np.asarray(values, float)
    error = (values.std(axis=0, ddof=1) / len(values) ** 0.5).tolist() if len(values) > 1 else None
    return values.mean(axis=0).tolist() if len(values) else None, error


def _critical(freedom: float) -> float:
    return float(stats.t.ppf((1 + LEVEL) / 2, freedom))


def interval(values: Any) -> tuple[float, float]:
    """Student's, for their mean."""
    mean, error = mean_and_error(values)
    reach = _critical(len(values) - 1) * error
    return mean - reach, mean + reach


def detectable(values: Any) -> float:
    """About the least true mean for which `interval` would exclude 0 with the probability POWER."""
    freedom = len(values) - 1
    return (_critical(freedom) + float(stats.t.ppf(POWER, freedom))) * mean_and_error(values)[1]


def beats(first: list[float], second: list[float]) -> bool:
    """Whether Welch's interval for the difference of the means lies above 0. A single seed can show nothing."""
    if min(len(first), len(second)) < 2:
        return False
    means, errors = np.transpose([mean_and_error(first), mean_and_error(second)])
    if not errors.any():
        return bool(means[0] > means[1])
    variance = np.sum(errors**2)
    freedom = variance**2 / np.sum(errors**4 / [len(first) - 1, len(second) - 1])
    return bool(means[0] - means[1] > _critical(freedom) * variance**0.5)


def number_text(mean: float | None, error: float | None = None) -> str:
    return " ± ".join(f"{value:z.2f}" for value in (mean, error) if value is not None).replace("-", "−")


def interval_text(low: float | None, high: float | None) -> str:
    return "" if low is None else f"[{number_text(low)}, {number_text(high)}]"
