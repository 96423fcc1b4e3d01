"""The whole law of a Hermitian form, from its pencil, and the checks that it must pass."""

from contextlib import suppress
from itertools import pairwise

import numpy as np

from freeprob._measures.discrete import Discrete
from freeprob._measures.law import Law
from freeprob._measures.piecewise import TERMS, Piecewise, Trial, fit
from freeprob._shared.checks import Array
from freeprob._shared.progress import progress_bar
from freeprob._shared.roots import ConvergenceError
from freeprob.algebra._atoms import atom_candidates, mass_unit, require_alone
from freeprob.algebra._form import Form
from freeprob.algebra._knots import knot_at, singular_point
from freeprob.algebra._line import Line, Samples
from freeprob.algebra._moments import MAX_LETTERS, exact_moment
from freeprob.algebra._survey import surveyed
from freeprob.algebra._table import Piece, Table

_MARGINS = 1, 30, 1000
_MIDDLE = 0.487  # of a run. The exact middle is often a point at which the equations degenerate
_GROWTH = 2.5  # of a panel's distance to the nearer singular point, from its one end to the other
_TOLERANCE = 2e-12  # for a panel's last terms, as a share of its density
_NOISE_ALLOWANCE = 10
_MOST_NOISE = 1e-6  # as a share of G or of 1
_MOST_OPEN_PANELS = 400
_CHECKED_MOMENTS = 4
_CHECK_TOLERANCE = 1e-8
_UNSEEN = 1e-6  # a distance by which mass might move without failing the checks
_CHECK_PLACES = np.linspace(0.05, 0.95, 7) + 0.1j  # as shares of the support's width


def solved_law(form: Form) -> Law:
    """Beside a singular point the equations may or may not be solvable. Later tries keep further off."""
    with progress_bar("Solving for the law", None):
        for margin in _MARGINS[:-1]:
            with suppress(ConvergenceError):
                return _solved(form, Line(form, margin))
        return _solved(form, Line(form, _MARGINS[-1]))


@np.errstate(all="ignore")
def _solved(form: Form, line: Line) -> Law:
    values = atom_candidates(form)
    candidates = values.real[values.imag == 0] / line.unit
    landmarks = np.union1d(candidates, 0)
    samples, cells = surveyed(line, landmarks)
    points = [singular_point(samples, cell, landmarks) for cell in cells]

    runs = [samples.only(slice(start, stop)) for start, stop in pairwise([0, *(cells + 1), samples.x.size])]
    bodies = [_body(line, run, *ends) for run, ends in zip(runs, pairwise([-line.far, *points, line.far]), strict=True)]
    samples = samples._replace(cdf=np.concatenate(list(map(_steady_cdf, runs, bodies))))

    unit = mass_unit(form)
    knots = [knot_at(x, samples, cell, x in candidates, unit) for x, cell in zip(points, cells, strict=True)]
    for knot in knots:
        if knot.atom:
            reach = min(knot.right.inner - knot.left.inner, _UNSEEN)
            require_alone(form, knot.x * line.unit, reach * line.unit)
    between = zip(pairwise(knots), bodies[1:], strict=False)
    pieces = [Piece(before.right, body, after.left) for (before, after), body in between if body]
    locations, masses = np.reshape([(knot.x, knot.atom) for knot in knots if knot.atom], (-1, 2)).T
    _require_checks(form, line, np.hstack([[locations, masses], *(piece.gauss_rule() for piece in pieces)]))
    if not pieces:
        return Discrete(locations * line.unit, masses)
    return Table("<an expression's law>", locations * line.unit, masses, [piece.scaled(line.unit) for piece in pieces])


def _steady_cdf(run: Samples, body: Piecewise | None) -> Array:
    """The cdf is noisy beside a singular point, so it is carried there from the best sample."""
    best = (run.cdf_noise + run.noise).argmin()
    gained = body.integral_below(run.x) if body else np.zeros(run.x.size)
    return run.cdf[best] + gained - gained[best]


def _body(line: Line, run: Samples, low: float, high: float) -> Piecewise | None:
    """The density across a run of samples between two singular points, unless that is a gap."""
    if not run.density.any():
        return None
    if run.x.size < 2:
        raise ConvergenceError(f"its support near {low * line.unit:.6g} is too narrow for float64")
    noise = np.empty(0)

    def density(x: Array) -> Array:
        nonlocal noise
        if x.size > _MOST_OPEN_PANELS * TERMS:
            raise ConvergenceError(f"its density is too noisy near {np.median(x) * line.unit:.6g}")
        g, noise = line.cauchy(x)
        if np.any(unsolved := ~(noise <= _MOST_NOISE * np.maximum(np.abs(g), 1))):
            raise ConvergenceError(f"its equations could not be solved at {x[unsolved][0] * line.unit:.12g}")
        return -g.imag / np.pi

    def matches(trial: Trial) -> Array:
        return trial.excess <= _TOLERANCE * trial.sizes + _NOISE_ALLOWANCE * noise.reshape(trial.x.shape).max(axis=1)

    first, last = run.x[[0, -1]]
    middle = first + _MIDDLE * (last - first)
    cuts = np.concatenate([_outwards(low, first, middle), [middle], _outwards(high, last, middle)[::-1]])
    return fit("the density", density, cuts, matches, lambda x: np.spacing(np.abs(x)))


def _outwards(end: float, first: float, middle: float) -> Array:
    panels = int(np.ceil(np.log((middle - end) / (first - end)) / np.log(_GROWTH)))
    return np.append(first, end + np.geomspace(first - end, middle - end, panels + 1)[1:-1])


def _require_checks(form: Form, line: Line, rule: Array) -> None:
    """Moments test the pencil. The transform above the axis tests the branch, the edges and the atoms."""
    x, weight = rule
    _require_close("mass", weight.sum(), 1, size=1)

    width = max(np.ptp(x), 1)
    z = x.min() + width * _CHECK_PLACES
    _require_close("Cauchy transform", 1 / (z[:, None] - x) @ weight, line.cauchy(z)[0], size=10 / width)
    if form.is_polynomial():
        for order in range(1, 1 + min(_CHECKED_MOMENTS, MAX_LETTERS // 4 // len(list(form.letters())))):
            exact = exact_moment(form * (1 / line.unit), order)
            _require_close(f"moment of order {order}", x**order @ weight, exact, size=np.abs(x) ** order @ weight)


def _require_close(name: str, found: Array | float, expected: Array | complex, size: float) -> None:
    if not (miss := np.abs(found - expected).max() / size) <= _CHECK_TOLERANCE:
        raise ConvergenceError(f"the atoms and the density that were found miss its {name} by {miss:.2g}")
