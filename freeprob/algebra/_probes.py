"""What a form's values on a few generic matrices and numbers tell: whether it is Hermitian, and where atoms may be."""

import math
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from freeprob._measures.law import Law
from freeprob._shared.checks import Array
from freeprob.algebra._form import Form
from freeprob.algebra._variables import BiInvariant, Gaussian, Hermitian, Rotated, Unitary, Variable, haar

_SIZE = 40  # a false identity of so large matrices has a degree of 80 or more
_WIDEST = 4  # proportions are shrunk to at most this ratio
_RARE_VALUES = 4  # light atoms that a probe shows beside its quantiles
_ASYMMETRY = 1e-10  # as a share of the spread. An inverse may cost a few digits
_ROUNDING = 1e-13  # as a share of the terms' sizes
_MOST_COMBINATIONS = 2**14
_MOST_CANDIDATES = 64


def generic_values(form: Form, size: int) -> dict[Variable, Array]:
    """Matrices with the variables' laws. Sizes keep their order, and with it most ranks."""
    letters = list(form.letters())
    shares = sorted({side for letter in letters for side in (letter.rows, letter.columns)})
    flattening = math.log(_WIDEST) / math.log(max(float(shares[-1] / shares[0]), _WIDEST))
    sizes = {share: round(size * (share / shares[0]) ** flattening) + rank for rank, share in enumerate(shares)}
    rng = np.random.default_rng(0)
    plain = dict.fromkeys(letter.adjoint() if letter.starred else letter for letter in letters)
    return {
        letter.variable: _generic(letter.variable, rng, sizes[letter.rows], sizes[letter.columns]) for letter in plain
    }


def _generic(variable: Variable, rng: np.random.Generator, rows: int, columns: int) -> Array:
    if not isinstance(variable, Hermitian | Rotated):
        return variable.draw(rng, (rows, columns), 0.5)
    size = min(rows, columns)
    left = haar(rng, (rows, size), complex)
    if isinstance(variable, Hermitian):
        return (left * _spread_over(variable.law, size)) @ left.conj().T
    return (left * _spread_over(variable.singular, size)) @ haar(rng, (columns, size), complex).T


@lru_cache(maxsize=64)
def _spread_over(law: Law, size: int) -> Array:
    """Quantiles, and what they would miss: an identity such as p² = p may fail on a light atom alone."""
    locations, masses = law.atoms()
    light = locations[masses < 1 / size]
    rare = np.append(light[:: 1 + light.size // _RARE_VALUES], light[-1:])
    if 0 < law._continuous_mass * size < 1 and law.intervals():
        rare = np.append(rare, np.mean(law.intervals()[0]))
    rare = rare[: size // 2]
    return np.append(rare, law.ppf((np.arange(size - rare.size) + 0.5) / (size - rare.size)))


class Glance(NamedTuple):
    """At one value of a square form."""

    matrix: Array
    centre: complex
    spread: float  # the root mean square of the singular values about the centre
    rounding: float

    @property
    def size(self) -> float:
        return math.hypot(abs(self.centre), self.spread)

    @property
    def norm(self) -> float:
        return float(np.linalg.norm(self.matrix, 2))

    @property
    def is_constant(self) -> bool:
        return self.spread <= self.rounding


@lru_cache(maxsize=32)
def glance(form: Form) -> Glance:
    values = generic_values(form, _SIZE)
    matrix = form.at(values)
    centre = complex(matrix.trace()) / len(matrix)
    sizes = [abs(times) * math.prod(_size(Form.of(f).at(values)) for f in word) for word, times in form.terms]
    spread = _size(matrix - centre * np.eye(len(matrix)))
    return Glance(matrix=matrix, centre=centre, spread=spread, rounding=_ROUNDING * sum(sizes))


def _size(matrix: Array) -> float:
    largest = np.abs(matrix).max() or 1
    return float(largest * np.linalg.norm(matrix / largest) / len(matrix) ** 0.5)


def is_hermitian(form: Form) -> bool:
    if form == form.adjoint():
        return True
    if not form.variables():
        return abs(form.constant.imag) <= _ROUNDING * abs(form.constant)
    seen = glance(form)
    return _size(seen.matrix - seen.matrix.conj().T) <= _ASYMMETRY * seen.spread + seen.rounding


@np.errstate(all="ignore")
def atom_candidates(form: Form) -> Array:
    """Values that the form takes on numbers, each variable being one of its atoms or anything at all.

    An atom of free variables is an eigenvalue for any matrices with the same atoms, even for diagonal ones (Arizmendi,
    Cébron, Speicher and Yin). Where there are too many combinations, those of the heaviest atoms are kept.
    """
    variables = form.variables()
    most = max(2, int(_MOST_COMBINATIONS ** (1 / len(variables))))
    options = [_options(variable, most) for variable in variables]
    picks = _combinations([masses.size for _, masses in options])
    weights = np.prod([masses[pick] for (_, masses), pick in zip(options, picks, strict=True)], axis=0)
    rng = np.random.default_rng(0)

    def values() -> Array:
        numbers = {
            v: _numbers(v, atoms, rng)[pick] for v, (atoms, _), pick in zip(variables, options, picks, strict=True)
        }
        stacks = {variable: column[:, None, None] for variable, column in numbers.items()}
        return form.at(stacks, invert=lambda x: np.where(x == 0, 0, 1 / x))[:, 0, 0]  # 0 stands for an empty side

    first = values()
    rounding = glance(form).rounding
    fixed = np.abs(first - values()) <= rounding + _ROUNDING * np.abs(first)
    left = first[fixed][np.argsort(-weights[fixed], kind="stable")]
    real, imaginary = (np.where(np.abs(part) <= rounding, 0, part) for part in (left.real, left.imag))
    left = real + 1j * imaginary
    found: list[complex] = []
    while left.size and len(found) < _MOST_CANDIDATES:
        found.append(left[0])
        left = left[np.abs(left - left[0]) > rounding + _ROUNDING * abs(left[0])]
    return np.array(found, complex)


def _options(variable: Variable, most: int) -> tuple[Array, Array]:
    """Values, or singular values, with their masses. NaN stands for anything."""
    if isinstance(variable, Hermitian):
        locations, masses = variable.law.atoms()
    else:
        assert isinstance(variable, BiInvariant)
        squares, masses = variable.gram(starred=variable.aspect > 1).atoms()
        locations = np.sqrt(squares)
    heaviest = np.argsort(-masses, kind="stable")[:most]
    if heaviest.size == masses.size and masses.sum() > 1 - _ROUNDING:
        return locations, masses
    return np.append(locations[heaviest[: most - 1]], np.nan), np.append(masses[heaviest[: most - 1]], 1)


def _combinations(counts: list[int]) -> Array:
    if math.prod(counts) <= _MOST_COMBINATIONS:
        return np.indices(counts).reshape(len(counts), -1)
    picks = np.random.default_rng(0).integers(counts, size=(_MOST_COMBINATIONS, len(counts))).T
    picks[:, 0] = 0
    return picks


def _numbers(variable: Variable, atoms: Array, rng: np.random.Generator) -> Array:
    if isinstance(variable, Hermitian):
        return np.where(np.isnan(atoms), rng.uniform(*variable.law._hull()), atoms)
    assert isinstance(variable, BiInvariant)
    size = variable.gram(False).mean() ** 0.5 * rng.uniform(0.5, 1.5)
    return np.where(np.isnan(atoms), size, atoms) * np.exp(2j * np.pi * rng.random())


def mass_unit(form: Form, finest: int = 10**6) -> Fraction | None:
    """A number of which every atom's mass is a multiple, if the variables' masses and sizes are simple fractions.

    That mass is a rank, and ranks in a free product are whole combinations of those in its factors.
    """
    denominator = 1
    for letter in set(form.letters()):
        variable = letter.variable
        shares = [letter.rows, letter.columns]
        if not isinstance(variable, Gaussian | Unitary):
            assert isinstance(variable, Hermitian | Rotated)
            law = variable.law if isinstance(variable, Hermitian) else variable.gram(letter.starred)
            for mass in np.unique(law.atoms()[1]).tolist():
                simple = Fraction(mass).limit_denominator(finest)
                if abs(simple - mass) > 1e-14:
                    return None
                shares.append(simple * letter.rows)
        denominator = math.lcm(denominator, *((share / form.rows).denominator for share in shares))
    return Fraction(1, denominator) if denominator <= finest else None
