"""A mean and its standard error, from rows that arrive some at a time."""

import numpy as np

from freeprob._shared.checks import Array


class Tally:
    """Rows come in independent groups, of which the last may be short. Within a group they may be dependent.

    Attributes:
        eps: Of the least precise rows.
        reach: How far a row strayed from the first. It is 1 for booleans, whatever they showed.
    """

    def __init__(self, group: int) -> None:
        self.eps = 0.0
        self.reach = np.zeros(())
        self._group = group
        self._first: Array | None = None
        self._waiting: Array | None = None  # rows of a group that is not yet whole
        self._groups = 0
        self._mean = np.zeros(())  # of the whole groups' means
        self._squares = np.zeros(())  # of their deviations

    def add(self, rows: Array) -> None:
        if rows.dtype == bool:
            self.reach = np.ones(())
        else:
            self.eps = max(self.eps, float(np.finfo(rows.dtype).eps))
        rows = rows.astype(np.result_type(rows, float), copy=False)
        if self._first is None:
            self._first = rows[0]
        self.reach = np.maximum(self.reach, np.abs(rows - self._first).max(axis=0))
        if self._waiting is not None:
            rows = np.concatenate([self._waiting, rows])
        groups, left = divmod(len(rows), self._group)
        self._waiting = rows[len(rows) - left :] if left else None
        if groups:
            self._add_means(rows[: len(rows) - left].reshape(groups, self._group, *rows.shape[1:]).mean(axis=1))

    def _add_means(self, means: Array) -> None:
        """Chan's update."""
        centre = means.mean(axis=0)
        weight = len(means) / (self._groups + len(means))
        between = np.abs(centre - self._mean) ** 2 * (self._groups * weight)
        self._squares = self._squares + (np.abs(means - centre) ** 2).sum(axis=0) + between
        self._mean = self._mean + (centre - self._mean) * weight
        self._groups += len(means)

    def mean_and_stderr(self) -> tuple[Array, Array]:
        """Each group counts by its number of rows, in the mean and in its deviation from the mean."""
        if self._waiting is None:
            return self._mean, np.sqrt(self._squares / (self._groups * (self._groups - 1)))
        share = len(self._waiting) / self._group
        total = self._groups + share
        last = self._waiting.mean(axis=0)
        mean = self._mean + (last - self._mean) * (share / total)
        squares = self._squares + self._groups * np.abs(self._mean - mean) ** 2 + np.abs(share * (last - mean)) ** 2
        return mean, np.sqrt(squares * (self._groups + 1) / self._groups) / total
