"""The law of a Hermitian form: from the scalar engine where that applies, and from its pencil otherwise."""

from collections.abc import Callable
from functools import lru_cache, reduce
from operator import matmul

import numpy as np

from freeprob._convolution.operations import free_add, free_compress, free_multiply
from freeprob._measures.discrete import PointMass
from freeprob._measures.law import Law
from freeprob._measures.mixture import mixture
from freeprob.algebra._form import Form, Inverse, Letter, Word, adjoint_of
from freeprob.algebra._functions import argument_of, image_of
from freeprob.algebra._probes import glance, is_hermitian
from freeprob.algebra._solved import solved_law
from freeprob.algebra._table import Table
from freeprob.algebra._variables import BiInvariant, Hermitian


@lru_cache(maxsize=32)
def law_of(form: Form) -> Law:
    return _scalar(form) or _pointwise(form, law_of) or solved_law(form)


def named_law(form: Form, text: str) -> Law:
    """The scalar engine's laws have names of their own."""
    law = law_of(form)
    return law._named(text) if isinstance(law, Table) else law


def _scalar(form: Form) -> Law | None:
    if not is_hermitian(form):
        return None
    if not form.variables():
        return PointMass(form.constant.real)
    if (seen := glance(form)).is_constant:
        return PointMass(seen.centre.real if abs(seen.centre) > seen.rounding else 0)
    argument = argument_of(form)
    if argument and not argument.intervals():
        return image_of(argument, form)
    known = _pointwise(form, _scalar) or _free_sum(form) or _sandwich(form)
    return known or (argument and image_of(argument, form))


def _pointwise(form: Form, inner_law: Callable[[Form], Law | None]) -> Law | None:
    """A shift, a multiple, a power or the inverse of a simpler form."""
    if shift := form.constant.real:
        return (law := inner_law(form + Form.of(times=-shift))) and law + shift
    if len(form.terms) > 1 or form.terms[0][1].imag:
        return None
    ((word, times),) = form.terms
    if times != 1:
        return (law := inner_law(Form.of(*word))) and law * times.real
    match word:
        case (Letter(Hermitian() as variable),):
            return variable.law
    if all(isinstance(factor, Inverse) for factor in word):
        return (law := inner_law(reduce(matmul, [Form.of(factor).inverse() for factor in word[::-1]]))) and law**-1
    for length in range(1, len(word) // 2 + 1):
        power = len(word) // length
        base = Form.of(*word[:length])
        if word == word[:length] * power and _is_square(word[:length]) and is_hermitian(base):
            return (law := inner_law(base)) and law**power
    return None


def _is_square(word: Word) -> bool:
    return Form.of(*word).rows == Form.of(*adjoint_of(word)).rows


def _free_sum(form: Form) -> Law | None:
    groups: list[Form] = []
    for term in form.terms:
        joined = Form((term,))
        for group in [group for group in groups if not _are_free(group, joined)]:
            groups.remove(group)
            joined += group
        groups.append(joined)
    if len(groups) < 2:
        return None
    laws = [_scalar(group) for group in groups]
    return free_add(*laws) if all(laws) else None


def _sandwich(form: Form) -> Law | None:
    """l·m·l*, where l and m share no variable."""
    if len(form.terms) > 1 or form.terms[0][1] != 1:
        return None
    word = form.terms[0][0]
    match word:
        case (Letter(BiInvariant() as variable) as first, last) if last == first.adjoint():
            return variable.gram(first.starred)
    for length in range(1, (len(word) + 1) // 2):
        outer = Form.of(*word[:length])
        middle = Form.of(*word[length:-length])
        if word[-length:] == adjoint_of(word[:length]) and _are_free(outer, middle):
            return _product(outer, middle)
    return None


def _product(outer: Form, middle: Form) -> Law | None:
    gram = _scalar(outer @ outer.adjoint())
    law = _scalar(middle)
    if not (gram and law):
        return None
    share = float(outer.rows / middle.rows)
    if share <= 1:
        return free_multiply(gram, free_compress(law, share))
    short_gram = _scalar(outer.adjoint() @ outer)
    return short_gram and mixture([free_multiply(short_gram, law), PointMass(0)], np.array([1, share - 1]))


def _are_free(first: Form, second: Form) -> bool:
    return set(first.variables()).isdisjoint(second.variables())
