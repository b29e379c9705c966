"""Where a problem's input breaks along one coordinate: at a switch, a table's knot, or the ends of a short pulse."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem import numeric
from pinnrun.problem.features import SMALL, features
from pinnrun.problem.intervals import Bounds
from pinnrun.problem.model import Problem
from pinnrun.problem.symbols import INITIAL
from pinnrun.problem.tables import Table

# Two breaks are one within the first share of their size. If that is over the second share of their coordinate's
# range, as for a clock's seconds, it is only the third, which is rounding.
_SAME, _OF_RANGE, _ROUNDING = 1e-13, 1e-12, 4e-15
# A search drops the bounds for mere signs once it holds so many intervals.
_MOST_INTERVALS = 200_000


@lru_cache(maxsize=8)
def switching_times(problem: Problem) -> Array:
    """Those at which the input may jump, or a pulse starts or ends."""
    assert problem.time is not None and problem.time_axis is not None
    axis, span = problem.time_axis, np.ptp([problem.low, problem.high], axis=0)[problem.time_axis]
    short = [(f.low[axis], f.high[axis]) for f in features(problem) if 0 < f.high[axis] - f.low[axis] < SMALL * span]
    exact, ends = switch_points(problem, axis), np.ravel(short)
    # A piece's box is only near its switches.
    known = np.abs(ends[:, None] - exact).min(axis=1, initial=np.inf) < 0.05 * np.repeat(np.diff(short), 2)
    return distinct(problem, axis, [exact, ends[~known]])


@lru_cache(maxsize=8)
def break_times(problem: Problem) -> Array:
    """Those, and the knots of tables."""
    assert problem.time_axis is not None
    return distinct(problem, problem.time_axis, [switching_times(problem), *table_knots(problem, problem.time_axis)])


def switch_points(problem: Problem, axis: int) -> Array:
    """Where the switches that depend on this coordinate alone change."""
    own = numeric.breaks(_expressions(problem, axis), [problem.coordinates[axis]])
    return distinct(problem, axis, [_roots(problem, axis, each) for each in own if each.free_symbols])


def table_knots(problem: Problem, axis: int) -> Iterator[Array]:
    """The rows of each table on a grid, where its argument is linear in this coordinate alone."""
    coordinate = problem.coordinates[axis]
    for table in sp.Tuple(*_expressions(problem, axis)).atoms(Table):
        for argument, rows in zip(table.args, getattr(table.rows, "axes", ()), strict=False):
            if argument.free_symbols == {coordinate} and (slope := argument.diff(coordinate)).is_number and slope:
                yield (rows - float(argument.subs(coordinate, 0))) / float(slope)


def distinct(problem: Problem, axis: int, found: Sequence[Array]) -> Array:
    """In order, and without the coordinate's ends and what lies beyond them."""
    low, high = problem.low[axis], problem.high[axis]
    points = np.unique(np.concatenate([[low, high], *found]).clip(low, high))
    gaps = np.maximum(np.minimum(_SAME * np.abs(points), _OF_RANGE * (high - low)), _ROUNDING * np.abs(points))
    return points[((np.diff(points, prepend=low) > gaps) & (high - points > gaps[-1]))]


def _expressions(problem: Problem, axis: int) -> list[sp.Expr]:
    terms = (term for term in problem.terms if term.place != INITIAL or axis != problem.time_axis)
    return [each for term in terms for each in term.residuals]


def _roots(problem: Problem, axis: int, switch: sp.Expr) -> Array:
    """Intervals are halved down to rounding while their bounds allow both signs, so that no pulse is too short."""

    def at(values: Array) -> Array:
        points = np.tile(problem.low.astype(float), (*values.shape, 1))
        points[..., axis] = values
        return points

    ends = np.array([[problem.low[axis], problem.high[axis]]], float)
    for _ in range(120):
        middles = ends.mean(axis=1)
        if not ((ends[:, 0] < middles) & (middles < ends[:, 1])).any():
            break
        ends = np.column_stack([ends[:, 0], middles, middles, ends[:, 1]]).reshape(-1, 2)
        signs = np.sign(numeric.evaluate(problem, switch, at(ends.ravel()))).reshape(-1, 2)
        least, most = Bounds(problem.coordinates, {}, at(ends)).of(switch)
        possible = (least < 0) & (most > 0) & (len(ends) < _MOST_INTERVALS)
        ends = ends[((signs[:, 0] != signs[:, 1]) | possible) & (ends[:, 0] < ends[:, 1])]
    signs = np.sign(numeric.evaluate(problem, switch, at(ends.ravel()))).reshape(-1, 2)
    roots = ends[signs[:, 0] != signs[:, 1]].mean(axis=1)
    return roots[np.abs(roots - problem.low[axis]) > 1e-30 * (problem.high - problem.low)[axis]]
