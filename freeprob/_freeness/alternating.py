"""Centred alternating moments of matrices. A word is a tuple of factors like "aA", each in one matrix."""

from functools import cache
from itertools import groupby, product
from string import ascii_lowercase

import numpy as np

from freeprob._freeness.matrices import centred
from freeprob._shared.checks import Array, count

MAX_SPELLINGS = 150_000


def alternating_words(hermitian: Array, degree: int | None) -> list[tuple[str, ...]]:
    """Every mixed moment up to a degree, shortest first, once for all of its rotations and adjoints."""
    names = ascii_lowercase[: len(hermitian)]
    adjoint = {name: name if own else name.upper() for name, own in zip(names, hermitian, strict=True)}
    adjoint |= {capital: name for name, capital in adjoint.items()}
    usual = 6 if len(adjoint) <= 3 and all(hermitian) else 4 if len(adjoint) <= 8 else 3
    degree = usual if degree is None else count("degree", degree, 2, 16)
    if len(adjoint) ** degree > MAX_SPELLINGS:
        raise ValueError(
            f"{len(adjoint)} matrices and adjoints to degree {degree} spell over {MAX_SPELLINGS:,} moments; lower "
            "degree, or test fewer matrices at a time"
        )
    words: list[tuple[str, ...]] = []
    seen: set[str] = set()
    for length in range(2, degree + 1):
        for text in map("".join, product(adjoint, repeat=length)):
            if text not in seen and text[0].lower() != text[-1].lower():
                words.append(tuple("".join(run) for _, run in groupby(text, str.lower)))
                mirrored = "".join(adjoint[letter] for letter in reversed(text))
                seen.update(form[k:] + form[:k] for form in (text, mirrored) for k in range(length))
    return words


def _halves(word: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return word[: len(word) // 2], word[len(word) // 2 :]


def stored_matrices(words: list[tuple[str, ...]]) -> int:
    """A bound on the matrices that `centred_moments` holds at once."""
    products = {half[:k] for word in words for half in _halves(word) for k in range(1, len(half) + 1)}
    return len(products) + 4 * len({factor for word in words for factor in word})


def centred_moments(matrices: list[Array], words: list[tuple[str, ...]]) -> Array:
    """Of standardised matrices."""
    d = len(matrices[0])

    @cache
    def monomial(text: str) -> Array:
        if len(text) > 1:
            return monomial(text[:-1]) @ monomial(text[-1])
        matrix = matrices[ascii_lowercase.index(text.lower())]
        return matrix.conj().T if text.isupper() else matrix

    @cache
    def chain(factors: tuple[str, ...]) -> Array:
        if len(factors) > 1:
            return chain(factors[:-1]) @ chain(factors[-1:])
        factor = centred(monomial(factors[0]))
        return factor / max(np.linalg.norm(factor) / d**0.5, 1)

    moments = np.array([np.einsum("ij,ji", *map(chain, _halves(word))) for word in words]) / d
    monomial.cache_clear()  # the closures form cycles, which would wait for the garbage collector
    chain.cache_clear()
    return moments
