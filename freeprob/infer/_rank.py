"""Eigenvalues that are missing or nearly 0, because features depend on each other or because samples do."""

from dataclasses import replace

import numpy as np

from freeprob._shared.checks import Array
from freeprob.infer._observed import Observed
from freeprob.infer._rows import named

_NEAR_N = 2 / 3  # the share of n from which a rank may be what a regression left, even with fewer features
_SPREAD_SLACK = 4  # by which a sample's condition number may fall short of white noise's
_STRAY_SHARE = 1 / 6  # of the eigenvalues, at most
_STRAY_GAP = 5  # the least ratio across the gap above them,
_STRAY_NEIGHBOURS = 4  # which must also exceed the span of this many above it
_STRAY_LEVEL = 1e-6
_INVOLVED = 0.2  # a row's weight in the strays' eigenvectors, from which it is named


def with_rank_explained(observed: Observed, left: Array | None = None, first: int = 0) -> Observed:
    """Afterwards there are min(n, p) eigenvalues. The left singular vectors let a warning name rows."""
    if not observed.is_whole():
        observed = _with_exact_rank(observed)
    strays = _strays(observed)
    if not strays:
        return observed
    rows = np.flatnonzero(np.sum(left[:, :strays] ** 2, axis=1) > _INVOLVED) if left is not None else np.empty(0)
    message = (
        f"Some samples are nearly 0, or nearly repeat others{f': see {named(rows, first)}' if rows.size else ''}. "
        f"The fit counts {strays:,} fewer, but it is better to drop them."
    )
    return replace(
        observed,
        values=observed.values[strays:],
        n=observed.n - strays,
        trace=observed.values[strays:].sum(),
        warnings=(*observed.warnings, message),
        basis=observed.basis and observed.basis._replace(vectors=observed.basis.vectors[:, strays:]),
    )


def _with_exact_rank(observed: Observed) -> Observed:
    values, n, p, rank = observed.values, observed.n, observed.p, observed.values.size
    if p <= n and rank < _NEAR_N * n:
        return replace(observed, p=rank)
    root = (rank / n) ** 0.5
    # In only `rank` dimensions, even white noise would spread its eigenvalues this much.
    if p > n and _SPREAD_SLACK * values[-1] / values[0] < ((1 + root) / (1 - root)) ** 2:
        observed = replace(observed, n=rank)
        reading = "the samples depend on each other"
    else:
        observed = replace(observed, p=rank)
        reading = f"the population has only {rank:,} dimensions"
    message = (
        f"The rank is {rank:,}, though there are {n:,} degrees of freedom and {p:,} features. The fit assumes that "
        f"{reading}. If centring or a regression used up the other degrees of freedom, give n = {rank}."
    )
    return replace(observed, warnings=(*observed.warnings, message))


def _strays(observed: Observed) -> int:
    """How many eigenvalues lie far below the others, where p > n. A fit would put all unseen dimensions with them.

    By chance the ratio of the smallest two is below ε about ε^((p − n + 1)/2) of the time.
    """
    most = min(int(_STRAY_SHARE * observed.n), observed.n - _STRAY_NEIGHBOURS - 1)
    if observed.p <= observed.n or most < 1:
        return 0
    logs = np.log(observed.values)
    gaps = np.diff(logs)[:most]
    spans = (logs[_STRAY_NEIGHBOURS:] - logs[:-_STRAY_NEIGHBOURS])[1 : most + 1]
    least = max(np.log(_STRAY_GAP), -2 * np.log(_STRAY_LEVEL) / (observed.p - observed.n + 1))
    return int(np.max(np.flatnonzero(gaps > np.maximum(least, spans)) + 1, initial=0))
