"""Whether the rows look like independent draws of one size. The eigenvalues alone cannot tell."""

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
_REMEDY = (
    "For heavy tails, centre the columns and then scale each row to the same length. That loses the covariance's "
    "size, and understates any direction that holds much of the variance."
)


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
        f"There are repeated rows: {named(repeats, first)}, of which the first equals row "
        f"{original[repeats[0]] + first}. Repeats are not new samples, and they distort the spectrum. Drop them."
    )


class Leverages:
    """The rows' leverages under a ridge. They measure a row's length so that no strong direction hides it.

    Gaussian data have uniform left singular vectors, whatever the covariance. So a leverage is then Σ gⱼuⱼ², for
    the ridge's shrinkages g and a uniform unit vector u.
    """

    def __init__(self, values: Array, left: Array, n: int, ratio: float) -> None:
        shrinkages = values / (values + np.median(values))
        self._leverages = left**2 @ shrinkages * len(left) / n  # centring shortens each row of the vectors
        self._shrinkages = np.append(shrinkages, np.zeros(n - values.size))
        self._ratio = ratio

    def about_long_rows(self, first: int) -> tuple[str, ...]:
        leverages = self._leverages
        odds = leverages / np.maximum(1 - leverages, 1 / leverages.size**2)
        matters = odds > np.median(odds) * (1 + _LONG / self._ratio**0.5)
        long = np.flatnonzero(matters & (leverages > _gaussian_limit(self._shrinkages, _LEVEL / leverages.size)))
        if not long.size:
            return ()
        return (
            "Some rows are too long for the model, as with outliers or heavy tails: "
            f"{named(long[np.argsort(-leverages[long])], first)}. Each can pass for a spike. If they are errors, drop "
            f"them. {_REMEDY}",
        )

    def about_spread(self) -> tuple[str, ...]:
        if self._ratio * _excess_variance(self._leverages, self._shrinkages) <= _WIDENING:
            return ()
        return (
            "The rows' lengths vary more than the model allows, as with heavy tails or mixed groups. That makes the "
            f"population's spectrum look wider than it is. {_REMEDY}",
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


def named(rows: Array, first: int) -> str:
    shown = ", ".join(map(str, rows[:_MOST_NAMED] + first))
    rest = f" and {rows.size - _MOST_NAMED:,} more" if rows.size > _MOST_NAMED else ""
    return f"row{'s' * (rows.size > 1)} {shown}{rest} (counting from {first})"
