"""What a solution is asked for, and where it may be asked."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pinnrun.arrays import Array
from pinnrun.data.cells import BadCell
from pinnrun.data.labels import case_numbers
from pinnrun.data.request import listed, short
from pinnrun.errors import BadInput

if TYPE_CHECKING:
    import sympy as sp
    from numpy.typing import ArrayLike

    from pinnrun.problem.model import Case, Problem

# How far outside the domain a point may lie, as a share of its size: enough for coordinates rounded in a file.
SLACK = 1e-6


def varying_axes(problem: Problem, expression: sp.Expr) -> tuple[int, ...]:
    symbols = problem.varies_with(expression)
    by_region = not symbols.isdisjoint(problem.region_parameters)
    return tuple(
        axis
        for axis, coordinate in enumerate(problem.coordinates)
        if coordinate in symbols or (by_region and axis != problem.time_axis)
    )


def quantities(problem: Problem) -> dict[str, sp.Expr]:
    """Each field, each unknown function, and each output that varies from point to point."""
    return {
        **{field.name: field.expression for field in problem.fields},
        **{unknown.name: unknown.symbol for unknown in problem.unknowns if unknown.of},
        **{name: output for name, output in problem.outputs.items() if varying_axes(problem, output)},
    }


def quantities_in(problem: Problem, case: Case) -> dict[str, sp.Expr]:
    """The same for one case, under their plain names. What varies in any case is given in all."""
    names = dict.fromkeys(name for each in problem.cases for name in quantities(each.problem))
    own = {**case.problem.outputs, **quantities(case.problem)}
    kept = {each.name for each in problem.unknowns}
    # A function of its own that the case does not use was not trained, and one that it fixes is a definition.
    unused = {each.name for each in case.problem.unknowns if kept.isdisjoint([each.name, case.named(each.name)])}
    return {name: case.joint(own[name]) for name in names if name in own.keys() - unused}


def case_indices(problem: Problem, labels: ArrayLike, key: str) -> Array:
    """The index of each of the cases that the user named, in the shape that they came in."""
    names, given = [case.name for case in problem.cases], np.asarray(labels, object)
    if not names:
        raise BadInput(f"{key}: this run has no cases. Leave it out.")
    try:
        found = case_numbers(given.ravel(), names)
    except BadCell as fault:
        found = np.where(np.arange(given.size) == fault.index, np.nan, 0)
    if np.isnan(found).any():
        label = short(given.ravel()[np.isnan(found).argmax()])
        raise BadInput(f"{key}: '{label}' is not one of the run's cases. Name one of {listed(names)}.")
    return found.astype(int).reshape(given.shape)


def inside(problem: Problem, points: Array) -> Array:
    """Which points lie in the domain and the time range."""
    margin = SLACK * (problem.high - problem.low)
    kept = np.all((points >= problem.low - margin) & (points <= problem.high + margin), axis=1)
    if problem.space_axes:
        kept[kept] = problem.space.contains(points[kept][:, problem.space_axes], SLACK)
    return kept


def evaluate_distinct(
    problem: Problem, evaluate: Callable[[sp.Expr, Array], Array], expression: sp.Expr, points: Array
) -> Array:
    """The values at the points. One that leaves coordinates out, as a time series does, is worked out only once."""
    axes = list(varying_axes(problem, expression))
    if len(axes) == len(problem.coordinates):
        return evaluate(expression, points)
    used = np.isin(np.arange(len(problem.coordinates)), axes)
    _, first, which = np.unique(points * used, axis=0, return_index=True, return_inverse=True)
    return evaluate(expression, points[first])[which.ravel()]


def spread_over(kept: Array, values: Array) -> Array:
    """The values of the kept points in their places, and NaN for the others."""
    whole = np.full(len(kept), complex(np.nan, np.nan) if np.iscomplexobj(values) else np.nan)
    whole[kept] = values
    return whole
