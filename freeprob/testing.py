"""Hypothesis strategies and assertions for your own test suite. The strategies need the package `hypothesis`."""

from typing import TYPE_CHECKING

import freeprob as fp

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

__all__ = ["laws"]


def laws(*, nonnegative: bool = False) -> "SearchStrategy[fp.Law]":
    """Discrete laws, named laws and mixtures, of size about 1. With `nonnegative`, they lie on [0, ∞).

    Round parameters are favoured, since they give hard edges and atoms that just meet. No law is a point mass.

    >>> from hypothesis import given
    >>> @given(laws(nonnegative=True))
    ... def test_mean(mu):
    ...     assert mu.mean() > 0
    >>> test_mean()
    """
    from hypothesis import strategies as st

    size = st.sampled_from([1.0, 0.5, 2.0, 0.25, 3.0]) | st.floats(0.05, 5)
    place = st.integers(0 if nonnegative else -4, 4).map(float) | st.integers(0 if nonnegative else -400, 400).map(
        lambda k: k / 97
    )
    atoms = st.dictionaries(place, size, min_size=2, max_size=5)
    simple = st.one_of(
        atoms.map(lambda masses: fp.Discrete(list(masses), list(masses.values()))),
        st.builds(fp.MarchenkoPastur, size, size),
        st.builds(lambda low, radius: radius * (fp.Semicircle() + 2) + low, place, size),
        st.builds(lambda low, width: fp.Uniform(low, low + width), place, size),
        st.builds(lambda low, width: fp.Arcsine(low, low + width), place, size),
        st.builds(lambda a, b: fp.Wachter(a + 0.5, b + 0.5), size, size),
    )
    return simple | st.builds(fp.mixture, st.tuples(simple, simple), st.tuples(size, size))
