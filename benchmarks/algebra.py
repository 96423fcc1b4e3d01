"""Expressions: speed and accuracy beside the damped iteration, growth with size, and 300 random ones.

python benchmarks/algebra.py [speed] [plane] [growth] [random]
"""

import sys
import time
from functools import reduce
from operator import add, itemgetter, matmul

import numpy as np
from common import ROOT, describe_machine, header, row, seconds

import freeprob as fp
from freeprob import algebra
from freeprob.algebra._line import Line
from freeprob.algebra._newton import by_part, resolvent, surroundings
from freeprob.algebra._pencil import of_hermitian
from freeprob.algebra._solved import solved_law

sys.path.append(str(ROOT / "tests"))
from algebra_cases import density_error, gram, line_cases, plane_cases, points_of, semicircles
from random_expressions import faults, random_expression

REPEATS = 9
HEIGHT = 1e-6
MOST_STEPS = 1000
SETTLED = 1e-9  # the change at which the iteration leaves a point
MOST_REFUSED = 0.03
SEEDS = range(1000, 1300)  # the solver was tuned on seeds below these


def plain_response(response, seen):
    """A variable's self-energy, without the cost of the derivative that only Newton's method needs."""

    def fraction(pole):
        turned = seen * response.signs
        return response.signs[:, None] * np.linalg.solve(np.eye(response.signs.size) - pole * turned, turned)

    match type(response).__name__:
        case "_Poisson":
            return fraction(response.skewness)
        case "_FewAtoms":
            return np.tensordot(response.beta.weights, [fraction(pole) for pole in response.beta.poles], 1)
        case "_Rectangular" if seen.shape[-1] == 1:
            product = seen.prod(axis=1).ravel()
            betas = [
                1 / product - 1 / beta._law.cauchy(1 / product) for beta in (response.of_rows, response.of_columns)
            ]
            return seen[:, ::-1] * np.transpose(betas)[:, :, None, None]
        case "_Semicircular" | "_Circular" | "_Haar":  # their derivatives are constants
            return response(seen)[0]
    raise NotImplementedError(type(response))


@np.errstate(all="ignore")
def damped_iteration(pencil, x):
    """The density by S ← (S + response)/2 on our own smallest pencil, and its seconds. Settled points drop out."""
    start = time.perf_counter()
    z = (x[:, None] + 1j * HEIGHT) / pencil.unit
    s = np.zeros((x.size, pencil.unknowns), complex)
    g = np.empty(x.size, complex)
    open_ = np.arange(x.size)
    for step in range(MOST_STEPS):
        full = resolvent(pencil, z[open_], s[open_], damping=float(step == 0))
        g[open_] = full[:, 0, 0]
        parts = by_part(pencil, s[open_])
        answers = [plain_response(part.response, surroundings(part, full, own).seen) for part, own in parts]
        change = np.hstack([answer.reshape(open_.size, -1) for answer in answers]) - s[open_]
        s[open_] += change / 2
        open_ = open_[np.abs(change).max(axis=1) > SETTLED]
        if not open_.size:
            break
    return -g.imag / np.pi / pencil.unit, time.perf_counter() - start


def newton(form, x):
    """The density and its seconds. As for the iteration, the pencil is given, and nothing is known of the solution."""
    line = Line(form)
    start = time.perf_counter()
    g, _ = line.cauchy(x / line.unit + 0j)
    return -g.imag / np.pi / line.unit, time.perf_counter() - start


def speed():
    header("expression", "damped: s, error", "solve: s, error", "speed-up", "checked first call: s, error", "later, ms")
    for name, case in line_cases().items():
        x = points_of(case)
        form = case.expression._bounded_form
        start = time.perf_counter()
        law = solved_law(form)  # law() would hand some of these to the scalar engine
        checked = law.pdf(x)
        first = time.perf_counter() - start
        expected = case.pdf(x) if case.pdf else checked
        turns = [(damped_iteration(of_hermitian(form), x), newton(form, x)) for _ in range(REPEATS)]
        (damped, slow), (solved, fast) = (min(runs, key=itemgetter(1)) for runs in zip(*turns, strict=True))
        row(
            name,
            f"{slow:.2f}, {density_error(damped, expected):.0e}",
            f"{fast:.3f}, {density_error(solved, expected):.0e}" if case.pdf else f"{fast:.3f}, –",
            slow / fast,
            f"{first:.2f}, {density_error(checked, expected):.0e}" if case.pdf else f"{first:.2f}, –",
            1000 * seconds(lambda law=law, x=x: law.pdf(x), REPEATS),
        )


def plane():
    header("expression", "brown_measure(), s", "32 × 32 densities, s", "largest error")
    axis = np.linspace(-2, 2, 32)
    z = (axis + 1j * axis[:, None]).ravel()
    for name, case in plane_cases().items():
        start = time.perf_counter()
        measure = case.expression.brown_measure()
        made = time.perf_counter()
        density = measure.pdf(z)
        spent = time.perf_counter() - made
        row(name, made - start, spent, f"{density_error(density, case.pdf(z) * case.inside(z) / np.pi):.0e}")


def ring(count):
    """a₁a₂ + a₂a₃ + … + aₖa₁, and its adjoint."""
    a = semicircles(count)
    p = reduce(add, map(matmul, a, a[1:] + a[:1]))
    return p + p.H


def alternating(length):
    """y + x*y* + y*xy + …, times its adjoint."""
    x, y = algebra.gaussian(), algebra.gaussian()
    letters = [x, y, x.H, y.H] * length
    return gram(reduce(add, (reduce(matmul, letters[k : 2 * k]) for k in range(1, length + 1))))


def growth():
    header("expression", "uses of variables", "unknowns", "solve, s", "checked first call, s")
    families = [(f"a ring of {k} semicircles", ring(k)) for k in (3, 6, 12, 24)]
    families += [(f"the Gram matrix of words up to length {k}", alternating(k)) for k in (2, 3, 4, 5)]
    for name, expression in families:
        form = expression._bounded_form
        first = seconds(expression.law)
        x = np.linspace(*expression.law().support(), 1002)[1:-1]
        _, solve = newton(form, x)
        row(name, expression._shape.letters, of_hermitian(form).unknowns, solve, first)


def random():
    times = []
    refused = wrong = atoms = rectangles = inverses = 0
    for seed in SEEDS:
        expression = random_expression(seed)
        rectangles += any(variable.aspect != 1 for variable in expression._shape.rows_of)
        inverses += ".inv()" in repr(expression)
        try:
            times.append(seconds(expression.law))
        except fp.ConvergenceError as error:
            refused += 1
            print(f"seed {seed} is refused: {error}", flush=True)
            continue
        atoms += bool(expression.law().atoms()[0].size)
        if found := faults(expression, expression.law()):
            wrong += 1
            print(f"seed {seed} is wrong: {expression}: {found}", flush=True)
    header("expressions", "with atoms", "rectangles", "inverses", "wrong", "refused", "median, s", "slowest, s")
    row(len(SEEDS), atoms, rectangles, inverses, wrong, refused, float(np.median(times)), max(times))
    if wrong or refused > MOST_REFUSED * len(SEEDS):
        sys.exit(1)


if __name__ == "__main__":
    describe_machine()
    parts = {part.__name__: part for part in (speed, plane, growth, random)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
