"""What was observed: a sample's positive eigenvalues, with the numbers of samples and features behind them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from freeprob._shared.checks import Array, require_fits


class Basis(NamedTuple):
    """The sample's eigenvectors, with equal columns as one and without constant ones."""

    vectors: Array
    groups: Array  # for each feature, its row there
    weights: Array  # 1/√(its number of copies), or 0 if it is constant

    def matrix(self, variances: Array, elsewhere: float) -> Array:
        require_fits("the covariance", (self.groups.size,) * 2)
        merged = self.vectors * (variances - elsewhere) @ self.vectors.T
        merged[np.diag_indices_from(merged)] += elsewhere
        return (merged + merged.T)[np.ix_(self.groups, self.groups)] * np.outer(self.weights, self.weights / 2)


@dataclass(frozen=True, eq=False)
class Observed:
    values: Array  # positive and increasing. There are min(n, p), unless only the leading ones were given
    n: int  # the degrees of freedom
    p: int  # the dimensions in which the population varies
    features: int  # those, and its null space
    trace: float
    warnings: tuple[str, ...] = ()
    basis: Basis | None = None

    def is_whole(self) -> bool:
        return self.values.size == min(self.n, self.p)
