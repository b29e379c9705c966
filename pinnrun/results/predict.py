"""A solution at the points of a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pinnrun.arrays import Array
from pinnrun.data.writer import write_csv
from pinnrun.errors import BadInput, suggestion
from pinnrun.problem.build import parse_expression
from pinnrun.problem.coverage import check_at_points
from pinnrun.problem.files import data_files
from pinnrun.problem.sources import read_points
from pinnrun.results.destination import check_destination, writing
from pinnrun.results.quantities import evaluate_distinct, inside, quantities, spread_over

if TYPE_CHECKING:
    import sympy as sp

    from pinnrun.problem.model import Problem
    from pinnrun.training.solution import Solution

    # Gives the standard errors of an expression at points.
    Errors = Callable[[sp.Expr, Array], Array]

OUTSIDE = ("refuse", "skip")
OTHER_FORMATS = (".vtu", ".pvd", ".npz", ".npy", ".mat", ".xlsx", ".tsv", ".json", ".yaml", ".pt", ".png")


def tabulate(
    problem: Problem,
    solution: Solution,
    points: Array,
    extra: Mapping[str, sp.Expr] | None = None,
    errors: Errors | None = None,
) -> dict[str, Array]:
    """Real columns: the coordinates, the quantities and `extra`. Rows outside the domain hold NaN.

    With `errors`, each quantity is followed by NAME.error, which is NaN where it has none.
    """
    columns = {coordinate.name: points[:, axis] for axis, coordinate in enumerate(problem.coordinates)}
    kept = inside(problem, points)
    # A point within the slack may lie where sqrt(x) has no value, or before the first window.
    within = np.clip(points[kept], problem.low, problem.high)

    def column(evaluate: Callable[[sp.Expr, Array], Array], expression: sp.Expr) -> Array:
        # With no point inside, one evaluation still tells whether the column is complex.
        values = evaluate_distinct(problem, evaluate, expression, within if len(within) else problem.low[None])
        return spread_over(kept, values[: len(within)])

    for name, expression in {**quantities(problem), **(extra or {})}.items():
        values, bars = column(solution.evaluate, expression), errors and column(errors, expression)
        for suffix, part in {".re": np.real, ".im": np.imag}.items() if np.iscomplexobj(values) else [("", np.real)]:
            columns[name + suffix] = part(values)
            if bars is not None:
                columns[f"{name}{suffix}.error"] = np.where(np.isfinite(part(bars) + part(values)), part(bars), np.nan)
    return columns


def notes_on_errors(problem: Problem, columns: Mapping[str, Array]) -> Iterator[str]:
    """What the columns of errors leave out, if there are any."""
    valued = {name: np.isfinite(columns[name.removesuffix(".error")]) for name in columns if name.endswith(".error")}
    if names := [name for name, rows in valued.items() if np.isnan(columns[name][rows]).any()]:
        yield (
            f"Some or all of {', '.join(names)} is left empty, since there is no credible error. An unreliable run "
            "has none, and nor has a divergent integral, or a derivative that the estimate cannot follow."
        )
    if valued and (names := [each.name for each in problem.unknowns if each.of]):
        yield f"The errors count the solve and the noise, but not what the data cannot see of {' and '.join(names)}."


def describe_outside(problem: Problem, point: Array) -> str:
    """The point, and which range it breaks."""
    names = [coordinate.name for coordinate in problem.coordinates]
    place = ", ".join(f"{name} = {value:.9g}" for name, value in zip(names, point, strict=True))
    excess = np.maximum(problem.low - point, point - problem.high) / (problem.high - problem.low)
    axis = int(np.argmax(excess))
    if excess[axis] <= 0:
        return f"{place} is outside the domain"
    return f"{place} is outside the domain, where {names[axis]} is in [{problem.low[axis]:g}, {problem.high[axis]:g}]"


def predict(
    problem: Problem,
    solution: Solution,
    points_file: Path,
    out: Path,
    evals: Mapping[str, str],
    outside: str,
    say: Callable[[str], None],
    errors: Errors | None = None,
) -> None:
    if outside not in OUTSIDE:
        raise BadInput(f"--outside {outside} is not a choice. {suggestion(outside, OUTSIDE)}")
    if out.suffix.lower() in OTHER_FORMATS:
        raise BadInput(f"--out {out}: predict writes CSV. End the name in .csv; `pinnrun export` has other formats.")
    check_destination(out, [points_file, *data_files(problem.source["spec"])])
    names = [coordinate.name for coordinate in problem.coordinates]
    extra = _parse_evals(problem, evals, taken={*names, *quantities(problem)})

    table = read_points(problem, points_file)
    say(table.summary())
    points = np.column_stack([table.values[name] for name in names])
    strays = np.flatnonzero(~inside(problem, points))
    if len(strays) and outside != "skip":
        raise BadInput(
            f"{table.locate(int(strays[0]))}: {describe_outside(problem, points[strays[0]])}.\n"
            f"Rows outside: {len(strays)} of {len(points)}. Remove them, or leave them empty with --outside skip."
        )

    check_at_points(problem, extra.values(), np.delete(points, strays, axis=0), solution.evaluate)
    columns = tabulate(problem, solution, points, extra, errors)
    with writing(out) as scratch:
        write_csv(scratch, columns)
    say(f"Wrote {len(points)} rows of {', '.join(columns)} to {out}.")
    if len(strays):
        say(f"Rows outside the domain, left empty: {len(strays)}. The first is {table.locate(int(strays[0]))}.")
    for note in notes_on_errors(problem, columns):
        say(note)
    values = [column for name, column in columns.items() if not name.endswith(".error")]
    empty = np.count_nonzero(np.isnan(values).any(axis=0)) - len(strays)
    if empty:
        say(f"Rows with empty cells, where a value is undefined or the run has not reached the time: {empty}.")


def _parse_evals(problem: Problem, evals: Mapping[str, str], taken: set[str]) -> dict[str, sp.Expr]:
    for name in evals:
        if not name.isidentifier():
            raise BadInput(f"--eval: {name[:40]!r} is not a name. Write NAME=EXPRESSION, as in slope=u_x.")
        if name in taken:
            raise BadInput(f"--eval {name}: the table has a column {name} already. Choose another name.")
    return {name: parse_expression(problem, text, f"--eval {name}") for name, text in evals.items()}
