"""How far a law is from a sample's eigenvalues, and whether chance explains that."""

import numpy as np

from freeprob._shared.checks import Array

_TOLERATED_DISTANCE = 0.02  # beyond what chance gives


def rank_miss(expected_ranks: Array) -> float:
    """The most by which a law miscounts the values below a point, from its count at each of them."""
    return float(np.abs(expected_ranks - np.arange(expected_ranks.size) - 0.5).max() + 0.5)


def usual_miss(size: int) -> float:
    """What `rank_miss` stays below for the right law. Eigenvalues repel, so it grows only as a logarithm."""
    return 1 + np.log(size) / 2


def about_distance(distance: float, size: int, n: int) -> tuple[str, ...]:
    if distance <= usual_miss(size) / size + _TOLERATED_DISTANCE:
        return ()
    return (
        f"No population fits these eigenvalues well. The model needs {n:,} independent samples that were not "
        "whitened. Check n, and give p= with eigenvalues that are only the leading or the positive ones.",
    )
