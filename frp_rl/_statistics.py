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


def summary(values: Any) -> dict[str, float]:
    """The mean, Student's interval, and the least true mean at which that would exclude 0 with probability POWER."""
    mean, error = mean_and_error(values)
    reach, margin = (stats.t.ppf([(1 + LEVEL) / 2, POWER], len(values) - 1) * error).tolist()
    return {"mean": mean, "low": mean - reach, "high": mean + reach, "detectable": reach + margin}


def beats(first: list[float], second: list[float]) -> bool | None:
    """Whether Welch's interval for the difference of the means lies above 0. A single seed can show nothing."""
    if min(len(first), len(second)) < 2:
        return None
    samples = [(np.mean(values), np.std(values, ddof=1), len(values)) for values in (first, second)]
    test = stats.ttest_ind_from_stats(*samples[0], *samples[1], equal_var=False, alternative="greater")
    return bool(test.pvalue < (1 - LEVEL) / 2)


def number_text(mean: float | None, error: float | None = None) -> str:
    return " ± ".join(f"{value:z.2f}" for value in (mean, error) if value is not None).replace("-", "−")


def interval_text(low: float | None, high: float | None) -> str:
    return "" if low is None else f"[{number_text(low)}, {number_text(high)}]"
