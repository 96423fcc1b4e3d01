"""The law of an activation's squared slope, on Gaussian inputs.

The inputs are cut into panels. Each panel's mass is projected on the Legendre polynomials of the range of its squared
slopes, and the panel is halved until that series converges. So no inverse or second derivative is needed, and mass and
moments are right even beside a turning point, where the density is infinite.
"""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from freeprob._measures.arcs import Arc, united
from freeprob._measures.discrete import Discrete, PointMass
from freeprob._measures.law import Law
from freeprob._measures.numerical import WithKnownSupport
from freeprob._measures.panels import Panels
from freeprob._measures.piecewise import MAX_PANELS, NARROWEST, TERMS, Piecewise
from freeprob._shared.checks import Array, frozen
from freeprob._shared.roots import EPS, ConvergenceError
from freeprob.models._activations import Nonlinearity
from freeprob.models._gaussian import FIRST_CUTS, normal_rule

_CONSTANT = 1e-8  # slopes that vary by less than this share add a variance below rounding
_FLOOR = 1e-50  # of the largest squared slope: a smaller one counts as 0
_TOLERANCE = 1e-12  # for a series' last terms, as a share of its first
_NOISE_GAIN = 300  # from the rounding of a value to those terms, whose polynomials are steep at their ends
_NARROWEST_INPUTS = 1e-14  # a panel of inputs that is still open at this width holds a jump or a zero
_JUMP = 1e-9  # as a share of the slope
_LIGHTEST_ATOM = 1e-10  # a lighter one within a density is its tail, where float64 cannot tell slopes apart
_ARC_BLUR = 256  # rounding errors, within which a value of the finished density belongs to some point
_TURN_MARGIN = 32  # such blurs, which cover the unresolved panels around a turn
_ORDERS = 2 * np.arange(TERMS) + 1
_GRID = legvander(np.cos(np.linspace(0, np.pi, 2 * TERMS)), TERMS - 1)


class _Images(NamedTuple):
    """Of panels of inputs, with a row for each."""

    place: Array  # the panel's low end, among the inputs
    lows: Array
    highs: Array
    direction: Array  # 1 or −1 as the squared slope rises or falls, and 0 if it turns
    masses: Array  # times each Legendre polynomial

    def only(self, chosen: Array) -> "_Images":
        return _Images(*(field[chosen] for field in self))


def squared_slopes(activation: Nonlinearity, variance: float, gain: float) -> Law:
    """The law of gain·φ′(x)², for x of that variance."""
    if activation.steps:
        return gain * activation.steps(variance)
    z, weights = (array.ravel() for array in normal_rule(FIRST_CUTS[:-1], FIRST_CUTS[1:]))
    squares = gain * activation.slopes(variance**0.5 * z) ** 2
    mean = weights @ squares
    if weights @ (squares - mean) ** 2 <= (_CONSTANT * mean) ** 2:
        return PointMass(mean)
    images = _images(activation, variance, gain, largest=squares.max())
    flat = images.only(images.lows == images.highs)
    spread = images.only(images.lows < images.highs)
    locations, index = np.unique(flat.lows, return_inverse=True)
    masses = np.bincount(index, flat.masses[:, 0], locations.size).astype(float)
    if not spread.lows.size:
        return Discrete(locations, masses)
    return SquaredSlopes(activation, spread, locations, masses)


@np.errstate(all="ignore")
def _images(activation: Nonlinearity, variance: float, gain: float, largest: float) -> _Images:
    lows = FIRST_CUTS[:-1]
    highs = FIRST_CUTS[1:]
    found: list[_Images] = []
    while lows.size:
        if lows.size + sum(part.lows.size for part in found) > MAX_PANELS:
            raise ConvergenceError(f"the activation is too rough for {MAX_PANELS:,} panels; compute it in float64")
        z, weights = normal_rule(lows, highs)
        slopes = gain**0.5 * _with_ends(activation, variance**0.5, lows, z, highs)
        images = _projected(lows, slopes, weights, floor=_FLOOR * largest)
        ranges = images.highs - images.lows
        blur = _rounding(images.highs, largest, activation.exact_tails)
        input_blur = EPS * (1 + np.abs(lows)) / (highs - lows)
        error = np.abs(images.masses[:, -3:]).max(axis=1) / images.masses[:, 0]
        matched = (error <= _TOLERANCE + _NOISE_GAIN * (blur / ranges + input_blur)) & (images.direction != 0)
        jumps = (highs - lows < _NARROWEST_INPUTS * NARROWEST) & (ranges > _JUMP * largest)
        done = (matched & ~jumps) | (ranges <= NARROWEST * blur) | (highs - lows < _NARROWEST_INPUTS)
        found.append(images.only(done & ~jumps))
        middles = (lows + highs)[~done] / 2
        lows = np.append(lows[~done], middles)
        highs = np.append(middles, highs[~done])
    whole = _Images(*map(np.concatenate, zip(*found, strict=True)))
    return whole.only(np.argsort(whole.place))


def _rounding(squares: Array, largest: float, exact_tails: bool) -> Array:
    return EPS * (squares if exact_tails else np.sqrt(squares * largest)) + _FLOOR * largest


def _with_ends(activation: Nonlinearity, scale: float, lows: Array, z: Array, highs: Array) -> Array:
    """The slopes at a panel's nodes and two ends. Neighbours share an end's value, unless the slope jumps there."""
    nudge = np.spacing(np.maximum(np.abs(lows), np.abs(highs)))
    slopes = activation.slopes(scale * np.column_stack([lows, highs, lows + nudge, highs - nudge, z]))
    on_ends, inside, at_nodes = np.split(slopes, [2, 4], axis=1)
    ends = np.where(np.abs(on_ends - inside) <= _JUMP * np.abs(inside) + NARROWEST * EPS, on_ends, inside)
    return np.column_stack([ends[:, 0], at_nodes, ends[:, 1]])


def _projected(place: Array, slopes: Array, weights: Array, floor: float) -> _Images:
    squares = np.where(slopes**2 > floor, slopes**2, 0)
    lows = np.where(slopes.min(axis=1) * slopes.max(axis=1) < 0, 0, squares.min(axis=1))
    highs = squares.max(axis=1)
    local = np.nan_to_num(2 * (squares[:, 1:-1] - lows[:, None]) / (highs - lows)[:, None] - 1)
    first = squares[:, 0]
    last = squares[:, -1]
    monotone = (np.minimum(first, last) == lows) & (np.maximum(first, last) == highs)
    masses = np.einsum("pn,pnk->pk", weights, legvander(local, TERMS - 1))
    return _Images(place=place, lows=lows, highs=highs, direction=np.sign(last - first) * monotone, masses=masses)


class SquaredSlopes(WithKnownSupport):
    _name: str
    _exact_tails: bool
    _table: Piecewise
    _turns: Array  # where the density may be singular

    def __init__(self, activation: Nonlinearity, spread: _Images, locations: Array, masses: Array) -> None:
        holds = (spread.lows <= locations[:, None]) & (locations[:, None] <= spread.highs)
        in_tail = (masses < _LIGHTEST_ATOM) & holds.any(axis=1)
        np.add.at(spread.masses[:, 0], holds[in_tail].argmax(axis=1), masses[in_tail])
        self._set(_name=activation.name, _exact_tails=activation.exact_tails and spread.direction.all())
        self._set(_table=_densities(spread).summed(), _turns=_turning_values(spread))
        self._set(_spans=united(zip(self._table.lows.tolist(), self._table.highs.tolist(), strict=True)))
        self._set(_atoms=(frozen(locations[~in_tail]), frozen(masses[~in_tail])))
        if not in_tail.all():
            self._set(_discrete=Discrete(*self._atoms))

    def __repr__(self) -> str:
        return f"<squared slopes of {self._name}>"

    @cached_property
    def _panels(self) -> Panels:
        return Panels(self._table)

    @cached_property
    def _arcs(self) -> list[Arc]:
        """Each turn has a narrow arc of its own, so that no neighbour holds a part of its pole."""
        margins = _TURN_MARGIN * self._resolution(self._turns)
        ends = np.ravel(self._spans)
        inner = np.abs(self._turns[:, None] - ends).min(axis=1) > _TURN_MARGIN * margins
        around = np.transpose([self._turns - margins, self._turns + margins])[inner]
        cuts = np.union1d(united(around.tolist()), ends)
        spans = [span for span in pairwise(cuts.tolist()) if self._in_intervals(np.mean(span))]
        return [Arc(*span, self._density, self._continuous_cdf, self._resolution) for span in spans]

    def _resolution(self, x: Array) -> Array:
        return _ARC_BLUR * _rounding(np.abs(x), self._spans[-1][1], self._exact_tails)

    def _density(self, x: Array) -> Array:
        return np.maximum(self._table(x), 0)

    def _continuous_cdf(self, x: Array) -> Array:
        return self._table.integral_below(x)

    def _tail(self, x: Array, upper: bool) -> Array:
        return self._table.mirrored().integral_below(-x) if upper else self._table.integral_below(x)


def _densities(images: _Images) -> Piecewise:
    """A series that rounding has left negative somewhere gives way to a line."""
    series = images.masses * _ORDERS / (images.highs - images.lows)[:, None]
    rough = (series @ _GRID.T).min(axis=1) < 0
    series[rough, 2:] = 0
    series[rough, 1] = np.clip(series[rough, 1], -series[rough, 0], series[rough, 0])
    return Piecewise(images.lows, images.highs, series)


def _turning_values(images: _Images) -> Array:
    """The extremes of the runs of panels that go one way."""
    starts = np.flatnonzero(np.diff(images.direction, prepend=np.nan))
    return np.union1d(np.minimum.reduceat(images.lows, starts), np.maximum.reduceat(images.highs, starts))
