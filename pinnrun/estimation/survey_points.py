"""Where errors are measured: the same even positions at several times, so that each time has its own mean."""

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.loss.collocation import interior
from pinnrun.loss.windows import time_range
from pinnrun.patches.rules import cut_rule
from pinnrun.problem.model import Problem
from pinnrun.problem.symbols import DOMAIN
from pinnrun.representation.tree import Tree
from pinnrun.sampling.sobol import even_points
from pinnrun.sampling.zoned import with_own_points
from pinnrun.sampling.zones import zones_of

_FEWEST_IN_A_CELL = 16
# Pulses that take more than this share of a span are hit by its even times.
_MOST_IN_PULSES = 0.25
# Along each side of a small cell, by the number of coordinates.
_NODES = (8, 4, 2)


def measured(problem: Problem) -> dict[str, sp.Expr]:
    """The fields, and the unknown functions."""
    unknown = {each.name: each.symbol for each in problem.unknowns if each.of}
    return {field.name: field.expression for field in problem.fields} | unknown


def even_positions(problem: Problem, count: int) -> Array:
    start = time_range(problem)[0]
    return even_points(interior(problem, start, start), count, np.random.default_rng(0))[0].points


def weighted_positions(problem: Problem, count: int) -> tuple[Array, Array]:
    """Even ones, and more about small features, where an error may lie and nowhere else. The weights sum to 1."""
    start, random = time_range(problem)[0], np.random.default_rng(0)
    ground = interior(problem, start, start)
    found = even_points(ground, count, random)[0]
    if (zones := zones_of(problem)) is not None:
        zones = zones if problem.time is None else zones.at_all_times(problem)
        found = with_own_points(ground, found, zones, count / 4 / len(zones.features), random)
    return found.points, found.weights / found.weights.sum()


def at_times(problem: Problem, positions: Array, span: tuple[float, float], shares: Array) -> Array:
    """[times, positions, coordinates], at these shares of the span."""
    points = np.repeat(positions[None], len(shares), axis=0)
    if problem.time_axis is not None:
        points[:, :, problem.time_axis] = (span[0] + (span[1] - span[0]) * shares)[:, None]
    return points


def survey_points(problem: Problem, span: tuple[float, float], shares: Array, count: int) -> Array:
    return at_times(problem, even_positions(problem, count), span, shares)


def survey_times(problem: Problem, span: tuple[float, float], count: int) -> tuple[Array, Array]:
    """Shares of a span, with weights that sum to one. They crowd at its start, where a sudden change has its layer.

    Short pulses get times of their own, which share their duration.
    """
    if problem.time is None:
        return np.zeros(1), np.ones(1)
    count *= 1 if problem.space_axes else 40
    middles = (np.arange(count) + 0.5) / count
    shares, weights = middles**2, 2 * middles / count
    if (zones := zones_of(problem)) is None:
        return shares, weights
    pulses = zones.only(zones.levels == 0).boxes[:, :, problem.time_axis]
    pulses = np.unique(((pulses - span[0]) / (span[1] - span[0])).clip(0, 1), axis=0)
    low, high = pulses[(np.diff(pulses)[:, 0] > 0) & (np.diff(pulses)[:, 0] < 1 / count)].T
    if not 0 < (duration := (high - low).sum()) < _MOST_IN_PULSES:
        return shares, weights
    edges, steps = np.append(0.0, np.cumsum(high - low)), count // 4
    along = (np.arange(steps) + 0.5) / steps * duration
    pulse = np.searchsorted(edges, along) - 1
    shares = np.append(shares, low[pulse] + along - edges[pulse])
    weights = np.append(weights * (1 - duration), np.full(steps, duration / steps))
    return np.sort(shares), weights[np.argsort(shares)]


def in_small_cells(problem: Problem, tree: Tree, even: Array, weights: Array) -> tuple[Array, Array]:
    """Gauss points in the cells that hold too few of the `even` ones, and the weights of both, which sum to 1."""
    dimension, sides = even.shape[1], (tree.high - tree.low)[tree.leaves]
    measure = problem.space.place(DOMAIN).measure
    small = tree.leaves[sides.prod(axis=1) < _FEWEST_IN_A_CELL * measure / len(even)]
    if not len(small):
        return even[:0], weights
    rule = cut_rule(tree.low[small], tree.high[small], _NODES[dimension - 1], None)
    inside = problem.space.holds(rule.points)
    weights = np.concatenate([measure * weights * ~np.isin(tree.leaf_of(even), small), rule.weights[inside]])
    return rule.points[inside], weights / weights.sum()


def centred(problem: Problem, name: str, values: Array, weights: Array | None = None) -> Array:
    """Values [times, positions] without their mean at each time, if the field is only fixed up to a constant."""
    free = any(field.name == name and field.up_to_constant for field in problem.fields)
    return values - np.average(values, axis=1, weights=weights, keepdims=True) if free else values
