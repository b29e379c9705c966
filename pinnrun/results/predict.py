"""A solution at the points of a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pinnrun.arrays import Array
from pinnrun.data.columns import Columns
from pinnrun.data.labels import CASE
from pinnrun.data.request import listed
from pinnrun.data.writer import write_csv
from pinnrun.errors import BadInput, suggestion
from pinnrun.problem.build import parse_expression
from pinnrun.problem.counting import some
from pinnrun.problem.coverage import check_at_points
from pinnrun.problem.files import data_files
from pinnrun.problem.points import on_the_clock, read_points
from pinnrun.results.destination import check_destination, writing
from pinnrun.results.quantities import case_indices, evaluate_distinct, inside, quantities, quantities_in, spread_over

if TYPE_CHECKING:
    import sympy as sp

    from pinnrun.problem.model import Problem
    from pinnrun.training.solution import Solution

    # Gives the standard errors of an expression at points.
    Errors = Callable[[sp.Expr, Array], Array]

OUTSIDE = ("refuse", "skip")
OTHER_FORMATS = (".vtu", ".pvd", ".npz", ".npy", ".mat", ".xlsx", ".tsv", ".json", ".yaml", ".pt", ".png", ".onnx")


def tabulate(
    problem: Problem,
    solution: Solution,
    points: Array,
    asked: Mapping[str, sp.Expr] | None = None,
    errors: Errors | None = None,
    masked: bool = True,
) -> dict[str, Array]:
    """Real columns: the coordinates, and what is `asked` or else the quantities. If `masked`, NaN outside the domain.

    With `errors`, each quantity is followed by NAME.error, which is NaN where it has none.
    """
    columns = {coordinate.name: points[:, axis] for axis, coordinate in enumerate(problem.coordinates)}
    kept = inside(problem, points) if masked else np.ones(len(points), bool)
    # A point within the slack may lie where sqrt(x) has no value, or before the first window.
    within = np.clip(points[kept], problem.low, problem.high)

    def column(evaluate: Callable[[sp.Expr, Array], Array], expression: sp.Expr) -> Array:
        # With no point inside, one evaluation still tells whether the column is complex.
        values = evaluate_distinct(problem, evaluate, expression, within if len(within) else problem.low[None])
        return spread_over(kept, values[: len(within)])

    for name, expression in (quantities(problem) if asked is None else asked).items():
        values, bars = column(solution.evaluate, expression), errors and column(errors, expression)
        for suffix, part in {".re": np.real, ".im": np.imag}.items() if np.iscomplexobj(values) else [("", np.real)]:
            columns[name + suffix] = part(values)
            if bars is not None:
                columns[f"{name}{suffix}.error"] = np.where(np.isfinite(part(bars) + part(values)), part(bars), np.nan)
    return columns


def tabulate_cases(
    problem: Problem,
    solution: Solution,
    points: Array,
    which: Array,
    extra: Sequence[Mapping[str, sp.Expr]] = (),
    errors: Errors | None = None,
) -> dict[str, Array]:
    """The same under the plain names, after a column `case`. `which` is each row's, and `extra` has each case's."""
    blocks = {}
    for index in np.unique(which) if len(which) else [0]:
        asked = {**quantities_in(problem, problem.cases[index]), **(extra[index] if extra else {})}
        blocks[index] = tabulate(problem, solution, points[which == index], asked, errors)
    columns = {CASE: np.array([case.name for case in problem.cases])[which]}
    for index, block in blocks.items():
        for name, values in block.items():
            columns.setdefault(name, np.full(len(points), np.nan))[which == index] = values
    return columns


def notes_on_errors(columns: Mapping[str, Array]) -> Iterator[str]:
    """What the columns of errors leave out, if there are any."""
    valued = {name: np.isfinite(columns[name.removesuffix(".error")]) for name in columns if name.endswith(".error")}
    if names := [name for name, rows in valued.items() if np.isnan(columns[name][rows]).any()]:
        yield (
            f"Some or all of {', '.join(names)} is left empty, since there is no credible error. An unreliable run "
            "has none, and nor has a divergent integral, or a derivative that the estimate cannot follow."
        )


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
    case: str | None = None,
) -> None:
    check_request(problem, points_file, out, outside)
    extra = [_parse_evals(each.problem, evals, each.joint, CASE) for each in problem.cases]
    extra = extra or [_parse_evals(problem, evals, lambda expression: expression)]

    table = read_points(problem, points_file)
    which = _cases_of(problem, table, case)
    points = _timed_points(problem, table, which, say)
    strays = np.flatnonzero(~(within := inside(problem, points)))
    refuse_strays(table, strays, outside, lambda row: describe_outside(problem, points[row]))

    for index, own in enumerate(extra):
        check_at_points(problem, own.values(), points[within & (which == index)], solution.evaluate)
    if problem.cases:
        columns = tabulate_cases(problem, solution, points, which, extra, errors)
    else:
        columns = tabulate(problem, solution, points, quantities(problem) | extra[0], errors)
    write_table(out, columns, table, strays, say)


def check_request(problem: Problem, points_file: Path, out: Path, outside: str) -> None:
    if outside not in OUTSIDE:
        raise BadInput(f"--outside {outside} is not a choice. {suggestion(outside, OUTSIDE)}")
    if out.suffix.lower() in OTHER_FORMATS:
        raise BadInput(f"--out {out}: predict writes CSV. End the name in .csv; `pinnrun export` has other formats.")
    check_destination(out, [points_file, *data_files(problem.source["spec"])])


def refuse_strays(table: Columns, strays: Array, outside: str, why: Callable[[int], str]) -> None:
    if len(strays) and outside != "skip":
        raise BadInput(
            f"{table.locate(int(strays[0]))}: {why(int(strays[0]))}.\n"
            f"Rows outside: {len(strays)} of {len(table)}. Remove them, or leave them empty with --outside skip."
        )


def write_table(
    out: Path, columns: Mapping[str, Array], table: Columns, strays: Array, say: Callable[[str], None]
) -> None:
    """`strays` are the rows of the user's `table` that lie outside."""
    with writing(out) as scratch:
        write_csv(scratch, columns)
    say(f"Wrote {some(len(table), 'row')} of {', '.join(columns)} to {out}.")
    if len(strays):
        say(f"Rows outside the domain, left empty: {len(strays)}. The first is {table.locate(int(strays[0]))}.")
    for note in notes_on_errors(columns):
        say(note)
    values = [column for name, column in columns.items() if column.dtype.kind == "f" and not name.endswith(".error")]
    empty = np.count_nonzero(np.isnan(values).any(axis=0)) - len(strays)
    if empty:
        say(f"Rows with empty cells, where a value is undefined or the run has not reached the time: {empty}.")


def _cases_of(problem: Problem, table: Columns, case: str | None) -> Array:
    """The index of each row's case, which is zero if there are none."""
    in_file = bool(problem.cases) and CASE in table.values
    if case is not None:
        if in_file:
            raise BadInput(f"--case: {table.file} has a column `{CASE}` already. Leave out one of the two.")
        return np.full(len(table), case_indices(problem, case, "--case"))
    if len(problem.cases) > 1 and not in_file:
        names = [each.name for each in problem.cases]
        raise BadInput(
            f"{table.file} has no column `{CASE}`, and the run has the cases {listed(names)}. "
            f"Add that column, or name one for all rows, as in --case {names[0]}."
        )
    return table.values[CASE].astype(int) if in_file else np.zeros(len(table), int)


def _timed_points(problem: Problem, table: Columns, which: Array, say: Callable[[str], None]) -> Array:
    """Each case has a clock of its own."""
    points = np.empty((len(table), len(problem.coordinates)))
    for index in np.unique(which):
        own, rows, title = problem, table, ""
        if problem.cases:
            own, title = problem.cases[index].problem, f"case {problem.cases[index].name}: "
            rows = replace(table, values={**table.values, CASE: which}).of_case(index)
        rows = on_the_clock(own, rows)
        say(title + rows.summary())
        points[which == index] = np.column_stack([rows.values[each.name] for each in problem.coordinates])
    return points


def _parse_evals(
    problem: Problem, evals: Mapping[str, str], joint: Callable[[sp.Expr], sp.Expr], *reserved: str
) -> dict[str, sp.Expr]:
    check_eval_names(evals, {*reserved, *(each.name for each in problem.coordinates), *quantities(problem)})
    return {name: joint(parse_expression(problem, text, f"--eval {name}")) for name, text in evals.items()}


def check_eval_names(evals: Mapping[str, str], taken: set[str]) -> None:
    for name in evals:
        if not name.isidentifier():
            raise BadInput(f"--eval: {name[:40]!r} is not a name. Write NAME=EXPRESSION, as in slope=u_x.")
        if name in taken:
            raise BadInput(f"--eval {name}: the table has a column {name} already. Choose another name.")
