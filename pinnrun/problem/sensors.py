"""A column for each sensor, such as `T(0.25, t)`, becomes the rows that a file with a column for x would have."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.data.columns import Columns
from pinnrun.data.request import short
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator
from pinnrun.problem.printing import written
from pinnrun.problem.probes import probes, sought
from pinnrun.problem.symbols import DOMAIN, At


@dataclass(frozen=True)
class Series:
    """The measurements of one expression."""

    label: str
    expression: sp.Expr
    values: Array
    sigma: float | None


def needed_coordinates(problem: Problem, measured: Sequence[sp.Expr]) -> list[str]:
    """Those that the measured expressions vary along. With none of them, all."""
    symbols = sp.Tuple(*measured).free_symbols
    in_regions = bool(symbols & problem.region_parameters.keys())
    return [
        each.name
        for each in problem.coordinates
        if not measured or each in symbols or (in_regions and each != problem.time)
    ]


def stacked(
    problem: Problem, table: Columns, series: Sequence[Series]
) -> tuple[Callable[[int], str], Array, list[Series]]:
    """A block of rows for each place that is measured at. Sensors of one quantity and one error share a series."""
    # What is not measured at one point, such as an integral, has the same value wherever this is.
    anywhere = np.tile(probes(problem, DOMAIN).points[0], (len(table), 1))
    for axis, coordinate in enumerate(problem.coordinates):
        anywhere[:, axis] = table.values.get(coordinate.name, anywhere[:, axis])
    site, blocks, rows = Evaluator(problem, anywhere), [], []
    alike: dict[tuple[sp.Expr, float | None], list[int]] = defaultdict(list)
    for index, each in enumerate(series):
        expression, position = _at_one_point(problem, each.expression)
        rows.append(np.flatnonzero(~np.isnan(each.values)))
        blocks.append(np.column_stack([site.values(along) for along in position])[rows[-1]])
        alike[expression, each.sigma].append(index)
    owners, within = np.repeat(np.arange(len(series)), list(map(len, rows))), np.concatenate(rows)
    values = np.concatenate([each.values[kept] for each, kept in zip(series, rows, strict=True)])
    merged = []
    for (expression, _), members in alike.items():
        first = series[members[0]]
        stems = {series[member].label.partition("(")[0].strip() for member in members}
        label = first.label
        if expression != first.expression and sum(other == expression for other, _ in alike) == 1:
            label = written(expression) if len(stems) > 1 or label.count("(") != 1 else stems.pop()
        column = np.where(np.isin(owners, members), values, np.nan)
        merged.append(replace(first, label=label, expression=expression, values=column))

    def locate(index: int) -> str:
        label = series[int(owners[index])].label
        return f"{table.locate(int(within[index]))}, column '{short(table.headers.get(label, label))}' for {label}"

    return locate, np.concatenate(blocks), merged


def _at_one_point(problem: Problem, expression: sp.Expr) -> tuple[sp.Expr, Sequence[sp.Expr]]:
    """The expression without its point, and that point. Any other expression comes back as it is."""
    points = [each for each in sought(problem, expression) if isinstance(each, At)]
    if len({each.position for each in points}) == 1:
        position = points[0].position
        moved = {own for own, there in zip(problem.coordinates, position, strict=True) if own != there}
        around = expression.xreplace({each: sp.Dummy() for each in points})
        if not around.free_symbols & {*moved, *problem.region_parameters}:
            return expression.xreplace({each: each.inner for each in points}), position
    return expression, problem.coordinates
