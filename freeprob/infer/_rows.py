"""Whether the rows look like independent draws of one size. The eigenvalues alone cannot tell."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import brentq
from scipy.special import pdtrc

from freeprob._shared.checks import Array

_LEVEL = 0.01  # the chance that a Gaussian sample has a row that is named
_REPEATS_LEVEL = 1e-3
_STANDARD_ERRORS = 4  # by which the lengths must vary more than Gaussian ones
_LONG = 0.5  # of the excess length at which one row makes a false spike
_WIDENING = 0.01  # the variance that uneven rows add to a spectrum of mean 1, from which it matters
_TILTS = 1 - np.geomspace(1e-3, 0.99, 40)  # of the greatest one, among which Chernoff's bound is sought
_MOST_NAMED = 5


def originals(lines: Array) -> Array:
    """For each row, the index of the first that equals it."""
    seen: dict[bytes, int] = {}
    return np.array([seen.setdefault((line + 0.0).tobytes(), k) for k, line in enumerate(lines)])  # −0.0 + 0.0 is 0.0


def repeat_by_chance(data: Array, original: Array) -> bool:
    """Whether independent draws from the columns' values would agree as often, as rows of a few digits do."""

    def equal_pairs(values: Array) -> int:
        counts = np.unique(values, return_counts=True)[1]
        return int(counts @ (counts - 1)) // 2

    all_pairs = len(data) * (len(data) - 1) / 2
    expected = all_pairs * np.prod([equal_pairs(column) / all_pairs for column in data.T])
    return pdtrc(equal_pairs(original) - 1, expected) > _REPEATS_LEVEL


def about_repeats(original: Array, first: int) -> str:
    repeats = np.flatnonzero(original != np.arange(original.size))
    return (
        f"There are repeated rows: {_named(repeats, first)}, of which the first equals row "
        f"{original[repeats[0]] + first}. Repeats are not new samples, and they distort the spectrum. Drop them."
    )


def about_lengths(values: Array, left: Array, n: int, ratio: float, first: int) -> Iterator[str]:
    """From the rows' leverages under a ridge, so that no strong direction hides a row.

    Gaussian data have uniform left singular vectors, whatever the covariance. So a leverage is then Σ gⱼuⱼ², for
    the ridge's shrinkages g and a uniform unit vector u.
    """
    shrinkages = values / (values + np.median(values))
    leverages = left**2 @ shrinkages * len(left) / n  # centring shortens each row of the vectors
    shrinkages = np.append(shrinkages, np.zeros(n - values.size))
    odds = leverages / np.maximum(1 - leverages, 1 / n**2)
    is_long = odds > np.median(odds) * (1 + _LONG / ratio**0.5)
    long = np.flatnonzero(is_long & (leverages > _gaussian_limit(shrinkages, _LEVEL / len(left))))
    remedy = "scale each row to the same length, which keeps the shape of the covariance and loses its size"
    if long.size:
        yield (
            f"Some rows are too long for the model, as with outliers or heavy tails: "
            f"{_named(long[np.argsort(-leverages[long])], first)}. Each can pass for a spike. Drop them, or {remedy}."
        )
    elif ratio * _excess_variance(leverages, shrinkages) > _WIDENING:
        yield (
            "The rows' lengths vary more than the model allows, as with heavy tails or mixed groups. That makes the "
            f"population's spectrum look wider than it is. To undo it, {remedy}."
        )


def _gaussian_limit(shrinkages: Array, chance: float) -> float:
    """A leverage that is passed with less than this chance, by Chernoff's bound on Σ (gⱼ − h)zⱼ² > 0."""
    values, counts = np.unique(shrinkages, return_counts=True)

    def log_odds(leverage: float) -> float:
        tilted = _TILTS[:, None] * (values - leverage) / (values[-1] - leverage)
        return np.min(-np.log1p(-tilted) @ counts / 2) - np.log(chance)

    highest = values[-1] * (1 - 1e-9)
    if shrinkages.mean() >= highest or log_odds(highest) > 0:
        return np.inf
    return brentq(log_odds, shrinkages.mean(), highest, rtol=1e-4)


def _excess_variance(leverages: Array, shrinkages: Array) -> float:
    """Of the rows' squared lengths over their mean, beyond a Gaussian sample's. It is 0 unless it is significant."""
    mean = shrinkages.mean()
    squares = (shrinkages - mean) ** 2
    expected = 2 * squares.mean() / (shrinkages.size + 2)
    kurtosis = 3 + 12 * np.sum(squares**2) / max(squares.sum() ** 2, np.finfo(float).tiny)
    excess = leverages.var() - expected
    is_significant = excess > _STANDARD_ERRORS * expected * np.sqrt((kurtosis - 1) / leverages.size)
    return is_significant * excess / (mean * (1 - mean)) ** 2


def _named(rows: Array, first: int) -> str:
    shown = ", ".join(map(str, rows[:_MOST_NAMED] + first))
    rest = f" and {rows.size - _MOST_NAMED:,} more" if rows.size > _MOST_NAMED else ""
    return f"row{'s' * (rows.size > 1)} {shown}{rest} (counting from {first})"
