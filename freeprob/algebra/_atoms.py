"""Where a form may have atoms, and what their masses may be."""

import math
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from freeprob._shared.checks import Array
from freeprob._shared.roots import ConvergenceError
from freeprob.algebra._form import Form, Letter
from freeprob.algebra._numbers import Numbers, evaluated
from freeprob.algebra._variables import BiInvariant, Gaussian, Hermitian, Rotated, Unitary, Variable

_MOST_COMBINATIONS = 2**14
_MOST_CANDIDATES = 64
_LEAST_MASS = 1e-13  # that a law may have beside its atoms


class _Values(NamedTuple):
    """Of a form on numbers, each variable being one of its atoms or anything at all. The likeliest come first."""

    values: Array
    rounding: Array
    is_fixed: Array  # whether it is the same for any "anything"


def atom_candidates(form: Form) -> Array:
    """An atom of free variables is an eigenvalue for any matrices with the same atoms, even for diagonal ones.

    That is due to Arizmendi, Cébron, Speicher and Yin. Where there are too many, the heaviest are kept.
    """
    values, rounding, is_left = _values(form)
    found: list[complex] = []
    while is_left.any() and len(found) < _MOST_CANDIDATES:
        first = is_left.argmax()
        found.append(values[first])
        is_left = is_left & (np.abs(values - values[first]) > rounding + rounding[first])
    return np.array(found, complex)


def require_alone(form: Form, atom: complex, reach: float) -> None:
    """A solver takes all mass within its reach for the atom's. So no other value may lie that near."""
    values, rounding, _ = _values(form)
    distances = np.abs(values - atom)
    if np.any((distances > rounding + rounding[distances.argmin()]) & (distances < reach)):
        raise ConvergenceError(f"its scales differ too much for float64, which cannot resolve the mass at {atom:.6g}")


@lru_cache(maxsize=8)
def _values(form: Form) -> _Values:
    variables = form.variables()
    most = max(2, int(_MOST_COMBINATIONS ** (1 / len(variables))))
    options = [_options(variable, most) for variable in variables]
    picks = _combinations([masses.size for _, masses in options])
    weights = np.prod([masses[pick] for (_, masses), pick in zip(options, picks, strict=True)], axis=0)
    picks = picks[:, np.argsort(-weights, kind="stable")]
    rng = np.random.default_rng(0)

    def drawn() -> Numbers:
        numbers = {
            v: _numbers(v, atoms, rng)[pick] for v, (atoms, _), pick in zip(variables, options, picks, strict=True)
        }

        def of_letter(letter: Letter) -> Numbers:
            return Numbers.exact(numbers[letter.variable].conj() if letter.starred else numbers[letter.variable])

        return evaluated(form, of_letter)

    first = drawn()
    second = drawn()
    is_fixed = np.abs(first.value - second.value) <= first.rounding + second.rounding
    return _Values(values=first.cleaned(), rounding=first.rounding, is_fixed=is_fixed)


def _options(variable: Variable, most: int) -> tuple[Array, Array]:
    """Values, or singular values, with their masses. NaN stands for anything."""
    if isinstance(variable, Hermitian):
        locations, masses = variable.law.atoms()
    else:
        assert isinstance(variable, BiInvariant)
        squares, masses = variable.gram(starred=variable.aspect > 1).atoms()
        locations = np.sqrt(squares)
    heaviest = np.argsort(-masses, kind="stable")[:most]
    if heaviest.size == masses.size and masses.sum() > 1 - _LEAST_MASS:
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
