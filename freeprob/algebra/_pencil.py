"""The smallest Hermitian pencil of a form: D + B*(X⁻¹ − H)⁻¹B, where X holds each variable on its own states."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from freeprob._shared.checks import Array
from freeprob._shared.roots import ConvergenceError
from freeprob.algebra._form import Form, Letter
from freeprob.algebra._probes import generic_values, glance
from freeprob.algebra._realisation import ONE, Realisation, realise
from freeprob.algebra._responses import Response, response_of, standard
from freeprob.algebra._variables import Hermitian

MAX_UNKNOWNS = 800
_RANK_TOLERANCE = 1e-11  # of entries near 1
_CHECK_SIZE = 4
_CHECK_TOLERANCE = 1e-9
_SCALES = 1e-60, 1e60  # as for a convolution


class Part(NamedTuple):
    """A variable's place in the pencil."""

    letter: Letter
    signs: Array
    response: Response
    states: Array  # a row for each side, counted from the corner's first


@dataclass(frozen=True, eq=False)
class Pencil:
    matrix: Array  # [[D, B*], [B, H]]
    corner: int  # the size of D
    parts: tuple[Part, ...]
    rows: Fraction  # of the form
    unit: float  # by which the form was divided

    @cached_property
    def entries(self) -> tuple[Array, Array]:
        """The row and the column of each of the corner's entries, and then of each unknown."""
        sides = [np.arange(self.corner), *(side for part in self.parts for side in part.states)]
        rows = np.concatenate([side.repeat(side.size) for side in sides])
        return rows, np.concatenate([np.tile(side, side.size) for side in sides])

    @cached_property
    def unknowns(self) -> int:
        return self.entries[0].size - self.corner**2

    @cached_property
    def places(self) -> list[slice]:
        """Of each part's unknowns."""
        counts = [part.states.size * part.signs.size for part in self.parts]
        return [slice(start, stop) for start, stop in pairwise(accumulate(counts, initial=0))]

    @cached_property
    def on_states(self) -> Array:
        return np.diag(np.arange(len(self.matrix)) >= self.corner)

    @cached_property
    def sources(self) -> Array:
        """[[1, B*], [0, H]]."""
        return np.where(self.on_states.diagonal(), self.matrix, np.eye(len(self.matrix)))

    @cached_property
    def sizes(self) -> Array:
        """Of the matrices at each state, in units of the form's rows."""
        sizes = np.ones(len(self.matrix))
        for part in self.parts:
            for side, size in zip(part.states, (part.letter.rows, part.letter.columns), strict=False):
                sizes[side] = size / self.rows
        return sizes


def of_hermitian(form: Form) -> Pencil:
    return _pencil(form, np.full((2, 1), 0.5**0.5))


def of_hermitisation(form: Form) -> Pencil:
    """Of [[0, p], [p*, 0]]."""
    return _pencil(form, np.eye(2))


def _pencil(form: Form, weights: Array) -> Pencil:
    """Of weights*·[[0, p], [p*, 0]]·weights."""
    spread = glance(form).spread
    if not _SCALES[0] < spread < _SCALES[1]:
        raise ValueError(f"an expression's scale must be within 1e±60, got {spread:.3g}; rescale it")
    unit = 2.0 ** round(np.log2(spread))  # which rounds nothing
    real = realise(form * (1 / unit), lambda letter: Realisation.of_letter(letter, *standard(letter.variable)))
    real = real.balanced()
    constant = weights.T @ _doubled(np.array([[real.constant]])) @ weights
    inputs = block_diag(real.output.conj()[:, None], real.input[:, None]) @ weights
    links = _doubled(real.links.conj().T)
    basis, parts = _reduced(
        [*real.letters, *(letter.adjoint() for letter in real.letters)], inputs, links, len(constant)
    )
    inputs = basis.conj().T @ inputs
    matrix = np.block([[constant, inputs.conj().T], [inputs, basis.conj().T @ links @ basis]])
    pencil = Pencil(matrix=(matrix + matrix.conj().T) / 2, corner=len(constant), parts=parts, rows=form.rows, unit=unit)
    if pencil.unknowns > MAX_UNKNOWNS:
        raise ValueError(f"its equations would have {pencil.unknowns:,} unknowns, and the limit is {MAX_UNKNOWNS}")
    _require_same_values(pencil, form, weights)
    return pencil


def _doubled(matrix: Array) -> Array:
    rows, columns = matrix.shape
    return np.block([[np.zeros((rows, rows)), matrix], [matrix.conj().T, np.zeros((columns, columns))]])


def _reduced(letters: list[Letter], inputs: Array, links: Array, corner: int) -> tuple[Array, tuple[Part, ...]]:
    """Of the states that the inputs reach, those that the outputs see. Each state's letter acts on its twin."""
    twin = np.roll(np.arange(len(letters)), len(letters) // 2)
    reached = _reachable(letters, inputs, links[:, twin])
    columns = [np.empty((len(letters), 0))]
    parts = []
    for letter in (letter for letter in reached if not letter.starred):
        sides, signs = _normalised(letter, reached[letter], reached[letter.adjoint()], twin)
        if signs.size:
            first = corner + sum(side.shape[1] for side in columns)
            states = first + np.arange(len(sides) * signs.size).reshape(len(sides), -1)
            parts.append(Part(letter=letter, signs=signs, response=response_of(letter.variable, signs), states=states))
            columns.extend(side[twin] for side in sides)
    return np.hstack(columns), tuple(parts)


def _reachable(letters: list[Letter], inputs: Array, step: Array) -> dict[Letter, Array]:
    """An orthonormal basis on each letter's states."""
    owned = {letter: np.array([other == letter for other in letters]) for letter in letters}
    bases = {letter: np.empty((len(letters), 0), complex) for letter in owned}
    arriving = inputs
    while arriving.size:
        fresh = []
        for letter, states in owned.items():
            known = bases[letter][states]
            rest = arriving[states]
            for _ in range(2):  # once leaves rounding along the basis
                rest = rest - known @ (known.conj().T @ rest)
            directions, sizes, _ = np.linalg.svd(rest, full_matrices=False)
            new = np.eye(len(letters))[:, states] @ directions[:, sizes > _RANK_TOLERANCE]
            bases[letter] = np.hstack([bases[letter], new])
            fresh.append(new)
        arriving = step @ np.hstack(fresh)
    return bases


def _normalised(letter: Letter, own: Array, adjoint: Array, twin: Array) -> tuple[list[Array], Array]:
    """Bases in which the variable's coefficient is a diagonal of signs."""
    coefficient = own.conj().T @ adjoint[twin]
    if isinstance(letter.variable, Hermitian):
        values, vectors = np.linalg.eigh(coefficient)
        sides = [own @ vectors]
    else:
        left, values, right = np.linalg.svd(coefficient, full_matrices=False)
        sides = [adjoint @ right.conj().T, own @ left]  # whose twins are the rows, and then the columns
    kept = np.abs(values) > _RANK_TOLERANCE
    return [side[:, kept] / np.abs(values[kept]) ** 0.5 for side in sides], np.sign(values[kept])


def _require_same_values(pencil: Pencil, form: Form, weights: Array) -> None:
    """Ranks were judged in float64, so the pencil is compared with the form on small matrices."""
    rng = np.random.default_rng(0)
    values = {v: _perturbed(v, value, rng) for v, value in generic_values(form, _CHECK_SIZE).items()}
    expected = form.at(values) / pencil.unit
    size_of = {letter.rows: values[letter.variable].shape[letter.starred] for letter in _both_ways(form)}
    blocks = [np.eye(pencil.corner * len(expected))]
    shares = [pencil.rows] * pencil.corner
    for letter, signs, _, states in pencil.parts:
        scale, shift = standard(letter.variable)
        value = np.eye(size_of[letter.rows]) if letter.variable is ONE else values[letter.variable]
        block = np.kron(np.diag(signs), (value - shift * np.eye(*value.shape)) / scale)
        blocks.append(block if len(states) == 1 else _doubled(block))
        shares += [share for share in (letter.rows, letter.columns)[: len(states)] for _ in signs]
    state = np.repeat(np.arange(len(shares)), [size_of[share] for share in shares])
    place = np.concatenate([np.arange(size_of[share]) for share in shares])
    large = pencil.matrix[np.ix_(state, state)] * (place[:, None] == place) @ block_diag(*blocks)
    k = len(blocks[0])
    found = large[:k, :k] + large[:k, k:] @ np.linalg.solve(np.eye(len(large) - k) - large[k:, k:], large[k:, :k])
    spread = np.kron(weights, np.eye(len(expected)))
    miss = np.abs(found - spread.T @ _doubled(expected) @ spread).max()
    if not miss <= _CHECK_TOLERANCE * max(1, np.abs(expected).max()):
        raise ConvergenceError("its terms differ too much in size, or cancel too nearly, for float64")


def _both_ways(form: Form) -> list[Letter]:
    return [either for letter in form.letters() for either in (letter, letter.adjoint())]


def _perturbed(variable: object, value: Array, rng: np.random.Generator) -> Array:
    """Without atoms, which at so small a size could make an inverse singular."""
    noise = rng.normal(size=value.shape) * np.abs(value).max() / 10
    return value + (noise + noise.T if isinstance(variable, Hermitian) else noise)
